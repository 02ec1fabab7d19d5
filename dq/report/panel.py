"""The panel of one date, hour or file: what happened to it, and what to do about it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from dq.config.dataset import Limits
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger.waivers import LIMITS
from dq.notify import wording as alerts
from dq.notify.wording import command
from dq.operations.status import EFFECTS, outcome_of
from dq.operations.waive import blocking
from dq.pipeline import choice
from dq.pipeline.rows.split import UNPARSED
from dq.report.days import PUBLISHED, RETRACTED, SKIPPED, Day, Entry
from dq.report.lines import Line
from dq.report.phrases import VERDICTS, moment, percent, verdict

WAIVABLE = (*LIMITS, "critical_rule", "rule_error")
FIX = "fix.csv"
TEXTS_OF = attrgetter("verdict", "rule", "message", "on_fail")


def details_of(
    days: Sequence[Day], unparsed: Mapping[Partition, list[str]], limits: Limits
) -> dict[str, Any]:
    """By date, and by the key of each hour or file. Rules' texts repeat, so each is kept once."""
    texts: dict[str, int] = {}

    def text(words: str) -> int:
        return texts.setdefault(words, len(texts))

    def detail(entry: Entry) -> dict[str, Any]:
        lines = _lines(entry, unparsed.get(entry.partition, []))
        return {
            "state": entry.state,
            "facts": _facts(entry),
            "causes": entry.causes,
            "notes": _notes(entry),
            "steps": steps_of(entry, limits),
            "attempts": _attempts(entry),
            "rules": [[*map(text, TEXTS_OF(line)), line.failed_rows] for line in lines],
        }

    dates, parts = {}, {}
    for day in days:
        first = day.entries[0]
        dates[str(day.date)] = own = detail(first) if first.partition.unit == "day" else _whole(day)
        if day.is_split:
            own |= {"square": [day.state, tally(day)], "parts": _listed(day)}
        for entry in (each for each in day.entries if each.partition.unit != "day"):
            at = entry.partition
            label = at.file or f"{at.hour:02}"
            parts[at.key] = detail(entry) | {
                "id": at.id,
                "unit": at.unit,
                "label": label,
                "x": entry.x,
            }
    return {"dates": dates, "parts": parts, "texts": list(texts)}


def tally(day: Day) -> str:
    states = Counter(entry.state for entry in day.worst_first)
    total = alerts.counted(len(day.entries), alerts.noun_of(e.partition for e in day.entries))
    return f"{total}: " + ", ".join(f"{count:,} {state}" for state, count in states.items())


def _listed(day: Day) -> list[str]:
    """Files can be hundreds, so those that are open come first."""
    parts = [entry for entry in day.entries if entry.partition.unit != "day"]
    parts.sort(key=lambda entry: entry.partition.unit == "file" and not entry.is_open)
    return [entry.partition.key for entry in parts]


def _whole(day: Day) -> dict[str, Any]:
    """Of a date that has only hours or files."""
    causes = [f"{entry.partition}: {cause}" for entry in day.open for cause in entry.causes[:1]]
    again = (
        "To gate all of the date again",
        command("reprocess", day.entries[0].latest.dataset, day.date),
    )
    steps = [again] if day.open[1:] and any(entry.latest.files for entry in day.open) else []
    return {
        "state": day.state,
        "facts": tally(day),
        "causes": alerts.first_few(causes),
        "steps": steps,
    }


def steps_of(entry: Entry, limits: Limits) -> Sequence[tuple[str, ...]]:
    """The ways forward: each is advice, and then its commands."""
    name, when = entry.latest.dataset, entry.partition
    if entry.outcome in (PUBLISHED, SKIPPED):
        return []
    if entry.outcome == RETRACTED:
        return [(f"To bring the {when.noun} back", command("reprocess", name, when))]
    if entry.outcome == "unfinished":
        return [("If no run is under way", command("run", name))]
    return [*alerts.next_steps(entry.latest), *_other_ways(entry, limits)]


def _other_ways(entry: Entry, limits: Limits) -> Iterator[tuple[str, ...]]:
    """Repairs and waivers answer only rules and limits, not a bad file or a bad schema."""
    name, when = entry.latest.dataset, entry.partition
    if entry.outcome == "blocked" and all(cause.kind in WAIVABLE for cause in entry.latest.causes):
        if _is_repairable(entry.latest, limits):
            yield (
                "Or export the failed rows, correct them and hand them back",
                command("quarantine", name, "--date", when, "--status", "failed", "--export", FIX),
                command("repair", name, FIX),
            )
        yield (
            "Or, if the data is right this once",
            *_waivers(entry),
            command("reprocess", name, when),
        )
    if entry.attempts and entry.outcome != "not_ready":
        retract = command("retract", name, when, "--reason", "WHY")
        yield f"Or give the {when.noun} up, with any rows that it has in curated", retract


def _is_repairable(attempt: Attempt, limits: Limits) -> bool:
    """Whether the rules would let the date through if its failed rows were right."""
    rules = [r.but(result="PASS") if attempt.reasons.get(r.rule) else r for r in attempt.rules]
    lacks_score = any(cause.kind == "min_score" for cause in attempt.causes)
    if blocking(attempt.but(rules=rules, causes=[])) or not attempt.rows.quarantined:
        return False
    return not lacks_score or choice.score(rules) >= limits.min_score


def _waivers(entry: Entry) -> list[str]:
    """One for everything that blocks the date."""
    waive = "waive", entry.latest.dataset, entry.partition
    return [
        command(*waive, "--limit" if target in LIMITS else "--rule", target, "--reason", "WHY")
        for target in blocking(entry.latest)
    ]


def _lines(entry: Entry, unparsed: Sequence[str]) -> list[Line]:
    lines = [Line(verdict(r), r.rule, r.message, r.failed, r.on_fail) for r in entry.latest.rules]
    for why, rows in entry.faults.items():
        places = list(unparsed) if why == UNPARSED else []
        more = [f"and {rows - len(places):,} more"] if 0 < len(places) < rows else []
        lines.append(Line("failed", why, "\n".join(places + more), rows, "quarantine"))
    return sorted(lines, key=lambda line: VERDICTS.index(line.verdict))


def _facts(entry: Entry) -> str:
    attempt = entry.latest
    facts = [
        attempt.score is not None and f"Score {percent(attempt.score)}",
        attempt.rows.read and f"Rows: {alerts.row_counts(attempt)}",
        attempt.outcome == PUBLISHED and _effect(entry),
        attempt.number and f"Attempt {attempt.number} of {entry.attempts[-1].number}",
        attempt.schema_version and f"Schema version {attempt.schema_version}",
    ]
    return " · ".join(str(fact) for fact in facts if fact)


def _effect(entry: Entry) -> str:
    """An attempt that found nothing to change leaves the counts of the one that did."""
    published = (a for a in entry.attempts[::-1] if outcome_of(a) == PUBLISHED and _has_changed(a))
    last = entry.latest if _has_changed(entry.latest) else next(published, entry.latest)
    by = "" if last.number == entry.latest.number else f" unchanged since attempt {last.number}"
    return f"Curated{by}: {alerts.changes(last)}"


def _has_changed(attempt: Attempt) -> bool:
    return any(getattr(attempt, name) for name in EFFECTS)


def _attempts(entry: Entry) -> list[list[str]]:
    """Newest first, each as its number, outcome, time and result. Repeats share a line."""
    lines = []
    several = entry.attempts[::-1] if entry.attempts[1:] else ()
    for (outcome, result), alike in groupby(several, lambda a: (outcome_of(a), _result(a))):
        last, *earlier = alike
        number = f"{earlier[-1].number}–{last.number}" if earlier else str(last.number)
        when = f"{last.trigger}, {moment(last.started)}"
        lines.append([number, alerts.spoken(outcome), when, result])
    return lines


def _result(attempt: Attempt) -> str:
    has_committed = outcome_of(attempt) in (PUBLISHED, RETRACTED)
    parts = [
        attempt.rows.read and f"Rows: {alerts.row_counts(attempt)}",
        has_committed and f"Curated: {alerts.changes(attempt)}",
        *(cause.message for cause in attempt.causes),
    ]
    return "\n".join(str(part) for part in parts if part)


def _notes(entry: Entry) -> list[str]:
    attempt = entry.latest
    missed = [
        f'Column "{name}" scored {percent(column.score)}; its target is {percent(column.target)}.'
        for name, column in attempt.column_scores.items()
        if column.missed
    ]
    waived = [f"{w.by} waived {w.target}: {w.reason}" for w in alerts.waivers_of(attempt)]
    observed = [observation["Description"] for observation in attempt.observations]
    curated = [alerts.curated(attempt)] if entry.is_open and entry.outcome != "unfinished" else []
    return [*curated, *missed, *waived, *observed, *attempt.notes]
