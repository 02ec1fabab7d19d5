"""What people read, in alerts and in Prefect. Plain text, with no cell values."""

import re
import shlex
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from dq.core.partition import Partition
from dq.core.plural import counted
from dq.core.records import Attempt, Waiver
from dq.notify.changes import News, broken_rules, missed_targets
from dq.notify.log import Kind

MOST_LINES = 10  # Of any one list.
LONGEST_LINE = 1000
CUT = " ... "
WAITS_FOR = re.compile(r"(?:^|: )it waits for ([^\s,]+)")  # As a reference to a dataset says it.


@dataclass(frozen=True)
class Message:
    kind: Kind
    title: str
    details: tuple[str, ...] = ()
    ending: tuple[str, ...] = ()  # Links and next steps.
    good_news: bool = False
    subject: str = ""  # The same for an alert and for its recovery.
    links: tuple[str, ...] = ()

    @property
    def body(self) -> str:
        return self._with(self.details, self.ending)

    def within(self, fits: Callable[[str], bool]) -> str:
        """As much of the body as fits. Details give way to the ending, from the last one up."""
        if fits(self.body):
            return self.body
        details, ending = "\n".join(self.details), list(self.ending)
        while ending and not fits(self._with([details[:80] + CUT], ending)):
            ending.pop()

        def cut_at(length: int) -> str:
            return self._with([details[:length].rstrip() + CUT.rstrip()], ending)

        if longest := bisect(range(1, len(details) + 1), False, key=lambda n: not fits(cut_at(n))):
            return cut_at(longest)
        lengths = range(1, len(self.title) + 1)
        return self.title[: bisect(lengths, False, key=lambda n: not fits(self.title[:n]))]

    def _with(self, details: Sequence[str], ending: Sequence[str]) -> str:
        return "\n".join([f"{self.title}.", *details, *ending])


def message(
    kind: Kind,
    title: str,
    details: Sequence[str] = (),
    steps: Sequence[str] = (),
    *,
    good_news: bool = False,
    subject: str = "",
    run_url: str | None = None,
    report_url: str | None = None,
) -> Message:
    links = {name: url for name, url in (("Run", run_url), ("Report", report_url)) if url}
    ending = [*(f"{name}: {url}" for name, url in links.items()), *steps]
    shown = (tuple(map(one_line, filter(None, lines))) for lines in (details, ending))
    urls = tuple(links.values())
    return Message(kind, one_line(title), next(shown), next(shown), good_news, subject, urls)


def one_line(text: str, longest: int = LONGEST_LINE) -> str:
    """A name with a line break in it must not be able to forge a line of its own.

    A long line loses its middle, since a cause ends with its cure.
    """
    half = (longest - len(CUT)) // 2
    text = text if len(text) <= longest else f"{text[:half]}{CUT}{text[-half:]}"
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def first_few(lines: Sequence[str]) -> list[str]:
    more = len(lines) - MOST_LINES
    return [*lines[:MOST_LINES], f"and {more:,} more"] if more > 0 else list(lines)


def last_few(items: Sequence[object], most: int = MOST_LINES) -> str:
    earlier = f" and {len(items) - most:,} earlier" if items[most:] else ""
    return ", ".join(map(str, items[-most:])) + earlier


def command(*words: object) -> str:
    return shlex.join(["dq", *map(str, words)])


def spoken(outcome: str | None) -> str:
    return str(outcome).replace("_", " ")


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


def waivers_of(attempt: Attempt) -> list[Waiver]:
    """One for each target: the last, unless only an earlier one publishes the failing rows."""
    ranked = sorted(attempt.waivers, key=lambda waiver: waiver.publish_rows)
    return list({waiver.target: waiver for waiver in ranked}.values())


def waivers(attempt: Attempt) -> list[str]:
    """A date that was let through must not read as one that was fixed."""
    return [f"{waiver.target}, by {waiver.by}" for waiver in waivers_of(attempt)]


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


def awaited(attempt: Attempt) -> str | None:
    """The dataset that it waits for."""
    causes = attempt.causes if attempt.outcome in ("missing", "not_ready") else []
    return next((found[1] for cause in causes if (found := WAITS_FOR.search(cause.message))), None)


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
    if other := awaited(attempt):
        return [
            (f"See what keeps {other}", command("status", other)),
            (f"Once {other} has published", command("run", attempt.dataset)),
        ]
    if attempt.outcome in ("missing", "not_ready"):
        return [("Once the files are there", command("run", attempt.dataset))]
    if attempt.outcome == "retracted":
        return [explain, ("To bring it back", again)]
    return [explain]


def noun_of(partitions: Iterable[Partition]) -> str:
    [noun, *others] = {partition.noun for partition in partitions} or {"date"}
    return "partition" if others else noun


def tally(attempts: Sequence[Attempt]) -> str:
    latest = {attempt.partition: attempt.outcome for attempt in attempts}
    counts = Counter(latest.values()).most_common()
    listed = ", ".join(f"{count:,} {spoken(outcome)}" for outcome, count in counts)
    return f"{counted(len(latest), noun_of(latest))}: {listed}"


def about_one(change: News, batch: Sequence[Attempt], report_url: str | None) -> Message:
    attempt = change.attempt
    title = headline(attempt)
    if change.recovered:
        title = f"{attempt.dataset} {attempt.partition} recovered and is {attempt.outcome}"
    elif attempt.outcome == "published" and attempt.withdrawn:
        title += f" and withdrew {attempt.withdrawn:,} row(s)"
    elif attempt.outcome == "published":
        title += " below target" if missed_targets(attempt) else " with failed rules"
    lines = [
        *first_few([f"Cause: {cause}" for cause in causes(attempt)]),
        *first_few([f"Failed rule: {rule}" for rule in failed_rules(attempt)]),
        *first_few([f"Waived: {waiver}" for waiver in waivers(attempt)]),
        f"Rows: {row_counts(attempt)}." if attempt.rows.read else "",
        curated(attempt),
        *first_few([f"Note: {note}" for note in attempt.notes]),
        f"This run: {tally(batch)}." if len({a.partition for a in batch}) > 1 else "",
    ]
    return message(
        "recovery" if change.recovered else "retraction" if change.closes else "alert",
        title,
        lines,
        [f"{advice}: {words}" for advice, words in next_steps(attempt)],
        good_news=change.closes,
        subject=f"{attempt.dataset}/{attempt.partition.date}",
        run_url=attempt.run_url,
        report_url=report_url,
    )


def _summary_line(change: News) -> str:
    attempt = change.attempt
    if change.recovered:
        return f"{attempt.partition} recovered and is {attempt.outcome}."
    if change.closes:
        return f"{attempt.partition} is retracted. {curated(attempt)}"
    why = next(iter(causes(attempt) + failed_rules(attempt)), "rows withdrawn").rstrip(".")
    return f"{attempt.partition} {attempt.outcome}: {why}. {curated(attempt)}"


def worst_first(news: Sequence[News]) -> list[News]:
    return sorted(news, key=lambda change: (change.closes, change.attempt.outcome == "published"))


def about_many(news: Sequence[News], batch: Sequence[Attempt], report_url: str | None) -> Message:
    """`news` has the worst first."""
    dataset = news[0].attempt.dataset
    changed = len({attempt.partition for attempt in batch if attempt.curated_changed})
    advice, words = next_steps(news[0].attempt)[0]
    nouns = f"{noun_of(attempt.partition for attempt in batch).title()}s"
    return message(
        "summary",
        f"{dataset}, {tally(batch)}",
        [*first_few(list(map(_summary_line, news))), f"{nouns} that changed curated: {changed:,}."],
        [f"See every date: {command('status', dataset)}", f"{advice}: {words}"],
        good_news=news[0].closes,
        run_url=batch[-1].run_url,
        report_url=report_url,
    )


def about_failure(dataset: str, cause: str, run_url: str | None, report_url: str | None) -> Message:
    return message(
        "alert",
        f"{dataset} could not run",
        [*first_few(f"Cause: {cause}".splitlines()), "This failure changed nothing in curated."],
        [f"Remove the cause, then: {command('run', dataset)}"],
        subject=dataset,
        run_url=run_url,
        report_url=report_url,
    )


def about_silence(dataset: str, since: datetime | None, report_url: str | None) -> Message:
    subject, steps = f"{dataset}/silence", [f"See every date: {command('status', dataset)}"]
    if not since:
        title = f"{dataset} recovered and gets files again"
        return message("recovery", title, (), steps, good_news=True, subject=subject)
    title = f"{dataset} has had no file since {since.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    cause = "Cause: that is longer ago than ready.every allows; check whatever writes the files."
    return message("alert", title, [cause], steps, subject=subject, report_url=report_url)


def about_running_again(dataset: str, run_url: str | None) -> Message:
    title = f"{dataset} recovered and runs again"
    steps = [f"See every date: {command('status', dataset)}"]
    return message("recovery", title, (), steps, good_news=True, subject=dataset, run_url=run_url)
