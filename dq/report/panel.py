"""The panel of one date: what happened to it, and what to do about it."""

from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

from dq.core.partition import Partition
from dq.lake.ledger.waivers import LIMITS
from dq.notify import wording as alerts
from dq.notify.wording import command
from dq.pipeline.choice import counted as scored_rules
from dq.pipeline.rows.split import UNPARSED
from dq.report.days import PUBLISHED, RETRACTED, Day
from dq.report.lines import Line
from dq.report.phrases import VERDICTS, percent, verdict

WAIVABLE = (*LIMITS, "critical_rule", "rule_error")
FIX = "fix.csv"
TEXTS_OF = attrgetter("verdict", "rule", "message", "on_fail")


def details_of(days: Sequence[Day], unparsed: Mapping[Partition, list[str]]) -> dict[str, Any]:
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
            "steps": steps_of(day),
            "rules": [[*map(text, TEXTS_OF(line)), line.failed_rows] for line in lines],
        }

    return {"dates": {str(day.date): detail(day) for day in days}, "texts": list(texts)}


def steps_of(day: Day) -> Sequence[tuple[str, ...]]:
    """The ways forward: each is advice, and then its commands."""
    name, when = day.latest.dataset, day.partition
    if day.outcome == PUBLISHED:
        return []
    if day.outcome == RETRACTED:
        return [("To bring the date back", command("reprocess", name, when))]
    if day.outcome == "unfinished":
        return [("If no run is under way", command("run", name))]
    return [*alerts.next_steps(day.latest), *_other_ways(day)]


def _other_ways(day: Day) -> Iterator[tuple[str, ...]]:
    """Repairs and waivers answer only rules and limits, not a bad file or a bad schema."""
    name, when = day.latest.dataset, day.partition
    if day.outcome == "blocked" and all(cause.kind in WAIVABLE for cause in day.latest.causes):
        if day.latest.rows.quarantined:
            yield (
                "Or export the failed rows, correct them and hand them back",
                command("quarantine", name, "--date", when, "--status", "failed", "--export", FIX),
                command("repair", name, FIX),
            )
        yield "Or, if the data is right this once", *_waivers(day), command("reprocess", name, when)
    if day.attempts and day.outcome != "not_ready":
        retract = command("retract", name, when, "--reason", "WHY")
        yield "Or give the date up, with any rows that it has in curated", retract


def _waivers(day: Day) -> list[str]:
    """One for everything that blocks the date."""
    attempt = day.latest
    targets = [
        ("--rule", rule.rule)
        for rule in scored_rules(attempt.rules)
        if rule.result == "ERROR" or (rule.result == "FAIL" and rule.on_fail == "block")
    ]
    targets += [("--limit", cause.kind) for cause in attempt.causes if cause.kind in LIMITS]
    return [
        command("waive", attempt.dataset, day.partition, *target, "--reason", "WHY")
        for target in dict.fromkeys(targets)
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
        attempt.outcome == PUBLISHED and f"Curated: {alerts.changes(attempt)}",
        attempt.number and f"Attempt {attempt.number} of {day.attempts}",
        attempt.schema_version and f"Schema version {attempt.schema_version}",
    ]
    return " · ".join(str(fact) for fact in facts if fact)


def _notes(day: Day) -> list[str]:
    attempt = day.latest
    missed = [
        f'Column "{name}" scored {percent(column.score)}; its target is {percent(column.target)}.'
        for name, column in attempt.column_scores.items()
        if column.missed
    ]
    waived = [f"{w.by} waived {w.target}: {w.reason}" for w in attempt.waivers]
    observed = [observation["Description"] for observation in attempt.observations]
    curated = [alerts.curated(attempt)] if day.is_open and day.outcome != "unfinished" else []
    return [*curated, *missed, *waived, *observed, *attempt.notes]
