"""What the ledger says of each date, reduced to what the report shows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import get_args

from dq.core.partition import Partition
from dq.core.records import Attempt, Outcome
from dq.lake.ledger.attempts import Dated, last_done
from dq.report.phrases import verdict

PUBLISHED, RETRACTED = "published", "retracted"
WARNED, WAIVED = "published with warnings", "published with a waiver"


@dataclass(frozen=True)
class Day:
    partition: Partition
    latest: Attempt  # The newest that finished, if any did.
    attempts: Sequence[Attempt]

    @cached_property
    def date(self) -> date:
        return self.partition.date

    @property
    def outcome(self) -> str:
        finished = self.latest.state == "done"
        return self.latest.outcome if finished and self.latest.outcome else "unfinished"

    @property
    def is_open(self) -> bool:
        return self.outcome not in (PUBLISHED, RETRACTED)

    @cached_property
    def state(self) -> str:
        """The outcome, with published dates told apart by how cleanly they passed."""
        attempt = self.latest
        if self.outcome != PUBLISHED:
            return self.outcome.replace("_", " ")
        if attempt.waivers:
            return WAIVED
        failed = any(verdict(rule) in ("error", "failed", "warned") for rule in attempt.rules)
        missed = any(column.missed for column in attempt.column_scores.values())
        return WARNED if failed or missed or self.faults else PUBLISHED

    @property
    def faults(self) -> dict[str, int]:
        """Rows that failed the gate's own checks: of parsing, of types and of keys."""
        rules = {rule.rule for rule in self.latest.rules}
        return {why: rows for why, rows in self.latest.reasons.items() if rows and why not in rules}

    @property
    def observed(self) -> set[str]:
        """The metrics that the gate found outside their range when it judged this date."""
        return {o["MetricBasedObservation"]["StatisticId"] for o in self.latest.observations}

    @property
    def causes(self) -> list[str]:
        return [cause.message for cause in self.latest.causes]


def days_of(ledger: Dated, troubled: Sequence[Attempt] = ()) -> list[Day]:
    """`troubled` has the last word: a date can be overdue or stuck with no record that says so."""
    outcomes = get_args(Outcome)
    latest = {at: last_done(each, *outcomes) or each[-1] for at, each in ledger.items()}
    latest |= {attempt.partition: attempt for attempt in troubled}
    return [Day(at, latest[at], ledger.get(at, ())) for at in sorted(latest)]


def reasons_of(days: Sequence[Day]) -> list[tuple[str, int, int]]:
    """Each reason with its quarantined rows and its number of dates, commonest first."""
    rows: Counter[str] = Counter()
    dates: Counter[str] = Counter()
    for day in days:
        found = {reason: count for reason, count in day.latest.reasons.items() if count}
        rows.update(found)
        dates.update(found.keys())
    return [(reason, count, dates[reason]) for reason, count in rows.most_common()]
