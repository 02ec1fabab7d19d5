"""What the ledger says of each date, reduced to what the report shows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from dq.core.records import Attempt
from dq.lake.ledger import last_done
from dq.notify import wording as alerts
from dq.report.wording import VERDICTS, percent, verdict

PUBLISHED, WARNED = "published", "published with warnings"


@dataclass(frozen=True)
class Day:
    date: date
    latest: Attempt  # The newest that finished, if any did.
    attempts: int

    @property
    def outcome(self) -> str:
        finished = self.latest.state == "done"
        return self.latest.outcome if finished and self.latest.outcome else "unfinished"

    @property
    def state(self) -> str:
        """The outcome, with published dates told apart by whether every rule passed."""
        broken = any(verdict(rule) in ("error", "failed", "warned") for rule in self.latest.rules)
        return WARNED if self.outcome == PUBLISHED and broken else self.outcome.replace("_", " ")

    @property
    def observed(self) -> set[str]:
        """The metrics that the gate found outside their range when it judged this date."""
        return {o["MetricBasedObservation"]["StatisticId"] for o in self.latest.observations}

    @property
    def causes(self) -> list[str]:
        return [cause.message for cause in self.latest.causes]


def days_of(by_date: Mapping[date, list[Attempt]]) -> list[Day]:
    outcomes = ("published", "blocked", "not_ready", "missing", "error")
    return [
        Day(day, last_done(attempts, *outcomes) or attempts[-1], len(attempts))
        for day, attempts in sorted(by_date.items())
    ]


def reasons_of(days: Sequence[Day]) -> list[tuple[str, int, int]]:
    """Each reason with its quarantined rows and its number of dates, commonest first."""
    rows: Counter[str] = Counter()
    dates: Counter[str] = Counter()
    for day in days:
        found = {reason: count for reason, count in day.latest.reasons.items() if count}
        rows.update(found)
        dates.update(found.keys())
    return [(reason, count, dates[reason]) for reason, count in rows.most_common()]


def details_of(days: Sequence[Day]) -> dict[str, Any]:
    """Data for the panel of one date. Rules' texts repeat daily, so each is kept once."""
    texts: dict[str, int] = {}

    def text(words: str) -> int:
        return texts.setdefault(words, len(texts))

    def detail(day: Day) -> dict[str, Any]:
        attempt = day.latest
        rules = sorted(attempt.rules, key=lambda rule: VERDICTS.index(verdict(rule)))
        return {
            "outcome": day.outcome.replace("_", " "),
            "facts": _facts(day),
            "causes": day.causes,
            "notes": _notes(day),
            "rules": [
                [*map(text, (verdict(r), r.rule, r.message, r.on_fail)), r.failed] for r in rules
            ],
        }

    return {"dates": {str(day.date): detail(day) for day in days}, "texts": list(texts)}


def _facts(day: Day) -> str:
    attempt = day.latest
    facts = [
        attempt.score is not None and f"Score {percent(attempt.score)}",
        attempt.rows.read and f"Rows: {alerts.row_counts(attempt)}",
        attempt.outcome == PUBLISHED and f"Curated: {alerts.changes(attempt)}",
        f"Attempt {attempt.number} of {day.attempts}",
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
    curated = [] if day.outcome in (PUBLISHED, "unfinished") else [alerts.curated(attempt)]
    return [*curated, *missed, *waived, *observed, *attempt.notes]
