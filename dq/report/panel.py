"""The panel of one date: what happened to it, and what to do about it."""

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
from dq.report.days import PUBLISHED, RETRACTED, Day
from dq.report.lines import Line
from dq.report.phrases import VERDICTS, moment, percent, verdict

WAIVABLE = (*LIMITS, "critical_rule", "rule_error")
FIX = "fix.csv"
TEXTS_OF = attrgetter("verdict", "rule", "message", "on_fail")


def details_of(
    days: Sequence[Day], unparsed: Mapping[Partition, list[str]], limits: Limits
) -> dict[str, Any]:
    """Rules' texts repeat daily, so each is kept once."""
    texts: dict[str, int] = {}

    def text(words: str) -> int:
        return texts.setdefault(words, len(texts))

    def detail(day: Day) -> dict[str, Any]:
        lines = _lines(day, unparsed.get(day.partition, []))
        return {
            "state": day.state,
            "facts": _facts(day),
            "causes": day.causes,
            "notes": _notes(day),
            "steps": steps_of(day, limits),
            "attempts": _attempts(day),
            "rules": [[*map(text, TEXTS_OF(line)), line.failed_rows] for line in lines],
        }

    return {"dates": {str(day.date): detail(day) for day in days}, "texts": list(texts)}


def steps_of(day: Day, limits: Limits) -> Sequence[tuple[str, ...]]:
    """The ways forward: each is advice, and then its commands."""
    name, when = day.latest.dataset, day.partition
    if day.outcome == PUBLISHED:
        return []
    if day.outcome == RETRACTED:
        return [("To bring the date back", command("reprocess", name, when))]
    if day.outcome == "unfinished":
        return [("If no run is under way", command("run", name))]
    return [*alerts.next_steps(day.latest), *_other_ways(day, limits)]


def _other_ways(day: Day, limits: Limits) -> Iterator[tuple[str, ...]]:
    """Repairs and waivers answer only rules and limits, not a bad file or a bad schema."""
    name, when = day.latest.dataset, day.partition
    if day.outcome == "blocked" and all(cause.kind in WAIVABLE for cause in day.latest.causes):
        if _is_repairable(day.latest, limits):
            yield (
                "Or export the failed rows, correct them and hand them back",
                command("quarantine", name, "--date", when, "--status", "failed", "--export", FIX),
                command("repair", name, FIX),
            )
        yield "Or, if the data is right this once", *_waivers(day), command("reprocess", name, when)
    if day.attempts and day.outcome != "not_ready":
        retract = command("retract", name, when, "--reason", "WHY")
        yield "Or give the date up, with any rows that it has in curated", retract


def _is_repairable(attempt: Attempt, limits: Limits) -> bool:
    """Whether the rules would let the date through if its failed rows were right."""
    rules = [r.but(result="PASS") if attempt.reasons.get(r.rule) else r for r in attempt.rules]
    lacks_score = any(cause.kind == "min_score" for cause in attempt.causes)
    if blocking(attempt.but(rules=rules, causes=[])) or not attempt.rows.quarantined:
        return False
    return not lacks_score or choice.score(rules) >= limits.min_score


def _waivers(day: Day) -> list[str]:
    """One for everything that blocks the date."""
    waive = "waive", day.latest.dataset, day.partition
    return [
        command(*waive, "--limit" if target in LIMITS else "--rule", target, "--reason", "WHY")
        for target in blocking(day.latest)
    ]


def _lines(day: Day, unparsed: Sequence[str]) -> list[Line]:
    lines = [Line(verdict(r), r.rule, r.message, r.failed, r.on_fail) for r in day.latest.rules]
    for why, rows in day.faults.items():
        places = list(unparsed) if why == UNPARSED else []
        more = [f"and {rows - len(places):,} more"] if 0 < len(places) < rows else []
        lines.append(Line("failed", why, "\n".join(places + more), rows, "quarantine"))
    return sorted(lines, key=lambda line: VERDICTS.index(line.verdict))


def _facts(day: Day) -> str:
    attempt = day.latest
    facts = [
        attempt.score is not None and f"Score {percent(attempt.score)}",
        attempt.rows.read and f"Rows: {alerts.row_counts(attempt)}",
        attempt.outcome == PUBLISHED and _effect(day),
        attempt.number and f"Attempt {attempt.number} of {day.attempts[-1].number}",
        attempt.schema_version and f"Schema version {attempt.schema_version}",
    ]
    return " · ".join(str(fact) for fact in facts if fact)


def _effect(day: Day) -> str:
    """An attempt that found nothing to change leaves the counts of the one that did."""
    published = (a for a in day.attempts[::-1] if outcome_of(a) == PUBLISHED and _has_changed(a))
    last = day.latest if _has_changed(day.latest) else next(published, day.latest)
    by = "" if last.number == day.latest.number else f" unchanged since attempt {last.number}"
    return f"Curated{by}: {alerts.changes(last)}"


def _has_changed(attempt: Attempt) -> bool:
    return any(getattr(attempt, name) for name in EFFECTS)


def _attempts(day: Day) -> list[list[str]]:
    """Newest first, each as its number, outcome, time and result. Repeats share a line."""
    lines = []
    several = day.attempts[::-1] if day.attempts[1:] else ()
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


def _notes(day: Day) -> list[str]:
    attempt = day.latest
    missed = [
        f'Column "{name}" scored {percent(column.score)}; its target is {percent(column.target)}.'
        for name, column in attempt.column_scores.items()
        if column.missed
    ]
    waived = [f"{w.by} waived {w.target}: {w.reason}" for w in alerts.waivers_of(attempt)]
    observed = [observation["Description"] for observation in attempt.observations]
    curated = [alerts.curated(attempt)] if day.is_open and day.outcome != "unfinished" else []
    return [*curated, *missed, *waived, *observed, *attempt.notes]
