"""What people read, in alerts and in Prefect. Plain text, with no cell values."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dq.core.records import Attempt
from dq.notify.changes import News, broken_rules, missed_targets
from dq.notify.log import Kind

MOST_LINES = 10  # Of any one list: chat and paging services cut long messages.
LONGEST_LINE = 500


@dataclass(frozen=True)
class Message:
    kind: Kind
    title: str
    body: str
    good_news: bool = False


def message(kind: Kind, title: str, lines: Sequence[str], good_news: bool = False) -> Message:
    return Message(kind, one_line(title), "\n".join(map(one_line, filter(None, lines))), good_news)


def one_line(text: str) -> str:
    """A name with a line break in it must not be able to forge a line of its own."""
    printable = "".join(c if c.isprintable() else " " for c in text[: 2 * LONGEST_LINE])
    return textwrap.shorten(printable, LONGEST_LINE, placeholder=" ...")


def first_few(lines: Sequence[str]) -> list[str]:
    more = len(lines) - MOST_LINES
    return [*lines[:MOST_LINES], f"and {more:,} more"] if more > 0 else list(lines)


def command(*words: object) -> str:
    return shlex.join(["dq", *map(str, words)])


def headline(attempt: Attempt) -> str:
    state = {"error": "could not run", "not_ready": "is not ready"}
    outcome = attempt.outcome or "unfinished"
    return f"{attempt.dataset} {attempt.partition} {state.get(outcome, f'is {outcome}')}"


def causes(attempt: Attempt) -> list[str]:
    if attempt.causes:
        return [cause.message for cause in attempt.causes]
    scores = attempt.column_scores
    return [
        f'column "{name}" scored {scores[name].score:.4g}, below its target {scores[name].target}'
        for name in missed_targets(attempt)
    ]


def failed_rules(attempt: Attempt) -> list[str]:
    """Those that the causes, as far as they are shown, do not already name."""
    said = "\n".join(map(one_line, first_few(causes(attempt))))
    return [
        rule.rule + (f" ({rule.failed:,} failing)" if rule.failed else "")
        for rule in broken_rules(attempt)
        if f"{one_line(rule.rule)} (" not in said
    ]


def waivers(attempt: Attempt) -> list[str]:
    """A date that was let through must not read as one that was fixed."""
    return [f"{waiver.target}, by {waiver.by}" for waiver in attempt.waivers]


def changes(attempt: Attempt) -> str:
    return listed(attempt.model_dump(include={"added", "replaced", "deleted", "withdrawn"}))


def listed(counts: Mapping[str, int]) -> str:
    """Most datasets never delete, so that is said only when one does."""
    return ", ".join(f"{n:,} {name}" for name, n in counts.items() if n or name != "deleted")


def curated(attempt: Attempt) -> str:
    if attempt.state == "prepared":
        return "Curated holds all of this attempt or none of it; the next run settles which."
    if attempt.curated_changed:
        return f"Curated changed: now at version {attempt.curated_version}; {changes(attempt)}."
    if attempt.still_published is not None and attempt.outcome != "published":
        older = f"the older rows of attempt {attempt.still_published}"
        return f"Curated is unchanged: it still holds {older}."
    return "Curated is unchanged."


def row_counts(attempt: Attempt) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in attempt.rows if count)


def next_steps(attempt: Attempt) -> list[tuple[str, str]]:
    """What to do, and the command that does it."""
    explain = ("See the details", command("explain", attempt.dataset, "--date", attempt.partition))
    again = command("reprocess", attempt.dataset, attempt.partition)
    if any(cause.kind == "schema" for cause in attempt.causes):
        return [explain, ("Correct the raw files or the columns in dq.yaml, then", again)]
    if attempt.outcome == "blocked":
        return [explain, ("Correct the raw files or the rules, then", again)]
    if attempt.outcome == "error":
        return [("Remove the cause, then", again)]
    if attempt.outcome in ("missing", "not_ready"):
        return [("Once the files are there", command("run", attempt.dataset))]
    return [explain]


def tally(attempts: Sequence[Attempt]) -> str:
    latest = {attempt.partition: attempt.outcome for attempt in attempts}
    counts = Counter(latest.values()).most_common()
    dates = f"{len(latest):,} date{'' if len(latest) == 1 else 's'}"
    return f"{dates}: " + ", ".join(f"{count:,} {outcome}" for outcome, count in counts)


def link(run_url: str | None) -> str:
    return f"Run: {run_url}" if run_url else ""


def about_one(change: News, batch: Sequence[Attempt]) -> Message:
    attempt = change.attempt
    title = headline(attempt)
    if change.recovered:
        title = f"{attempt.dataset} {attempt.partition} recovered and is published"
    elif attempt.outcome == "published" and attempt.withdrawn:
        title += f" and withdrew {attempt.withdrawn:,} row(s)"
    elif attempt.outcome == "published":
        title += " below target" if missed_targets(attempt) else " with failed rules"
    lines = [
        f"{title}.",
        *first_few([f"Cause: {cause}" for cause in causes(attempt)]),
        *first_few([f"Failed rule: {rule}" for rule in failed_rules(attempt)]),
        *first_few([f"Waived: {waiver}" for waiver in waivers(attempt)]),
        f"Rows: {row_counts(attempt)}." if attempt.rows.read else "",
        curated(attempt),
        *first_few([f"Note: {note}" for note in attempt.notes]),
        f"This run: {tally(batch)}." if len({a.partition for a in batch}) > 1 else "",
        link(attempt.run_url),
        *(f"{advice}: {words}" for advice, words in next_steps(attempt)),
    ]
    return message("recovery" if change.recovered else "alert", title, lines, change.recovered)


def _summary_line(change: News) -> str:
    attempt = change.attempt
    if change.recovered:
        return f"{attempt.partition} recovered and is published."
    why = next(iter(causes(attempt) + failed_rules(attempt)), "rows withdrawn").rstrip(".")
    return f"{attempt.partition} {attempt.outcome}: {why}. {curated(attempt)}"


def about_many(news: Sequence[News], batch: Sequence[Attempt]) -> Message:
    worst_first = sorted(news, key=lambda c: (c.recovered, c.attempt.outcome == "published"))
    worst = worst_first[0]
    dataset = worst.attempt.dataset
    changed = len({attempt.partition for attempt in batch if attempt.curated_changed})
    title = f"{dataset}, {tally(batch)}"
    advice, words = next_steps(worst.attempt)[0]
    lines = [
        f"{title}.",
        *first_few([_summary_line(change) for change in worst_first]),
        f"Dates that changed curated: {changed:,}.",
        link(batch[-1].run_url),
        f"See every date: {command('status', dataset)}",
        f"{advice}: {words}",
    ]
    return message("summary", title, lines, worst.recovered)


def about_failure(dataset: str, cause: str, run_url: str | None) -> Message:
    title = f"{dataset} could not run"
    lines = [
        f"{title}.",
        *first_few(f"Cause: {cause}".splitlines()),
        "This failure changed nothing in curated.",
        link(run_url),
        f"Remove the cause, then: {command('run', dataset)}",
    ]
    return message("alert", title, lines)


def about_running_again(dataset: str, run_url: str | None) -> Message:
    title = f"{dataset} recovered and runs again"
    lines = [f"{title}.", link(run_url), f"See every date: {command('status', dataset)}"]
    return message("recovery", title, lines, good_news=True)
