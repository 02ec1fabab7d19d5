"""What the ledger says of each partition and of each date, reduced to what the report shows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from itertools import groupby
from typing import get_args

from dq.core.partition import DAY, HOUR, Partition
from dq.core.records import Attempt, Outcome
from dq.lake.ledger.attempts import Dated, last_done
from dq.report.phrases import verdict

PUBLISHED, RETRACTED, SKIPPED = "published", "retracted", "skipped"
WARNED, WAIVED = "published with warnings", "published with a waiver"
OPEN_STATES = ("error", "blocked", "missing", "unfinished", "not ready")
STATES = (*OPEN_STATES, WAIVED, WARNED, PUBLISHED, RETRACTED, SKIPPED)  # Worst first.


@dataclass(frozen=True)
class Entry:
    """One partition."""

    partition: Partition
    latest: Attempt  # The newest that finished, if any did.
    attempts: Sequence[Attempt]
    # Its place on a time axis, by the dataset's clock. A date's files share the date evenly.
    moment: datetime
    span: timedelta

    @cached_property
    def date(self) -> date:
        return self.partition.date

    @cached_property
    def x(self) -> str:
        """As Plotly takes it."""
        return str(self.date if self.partition.unit == "day" else self.moment)

    @property
    def outcome(self) -> str:
        finished = self.latest.state == "done"
        return self.latest.outcome if finished and self.latest.outcome else "unfinished"

    @property
    def is_open(self) -> bool:
        return self.outcome not in (PUBLISHED, RETRACTED, SKIPPED)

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


@dataclass(frozen=True)
class Day:
    """One square: a date, with the partitions that it has."""

    date: date
    entries: Sequence[Entry]

    @property
    def is_split(self) -> bool:
        return self.entries[-1].partition.unit != "day"

    @cached_property
    def worst_first(self) -> list[Entry]:
        return sorted(self.entries, key=lambda entry: STATES.index(entry.state))

    @property
    def state(self) -> str:
        return self.worst_first[0].state

    @property
    def open(self) -> list[Entry]:
        return [entry for entry in self.worst_first if entry.is_open]


def days_of(ledger: Dated, troubled: Sequence[Attempt] = ()) -> list[Day]:
    """`troubled` has the last word: one can be overdue or stuck with no record that says so."""
    outcomes = get_args(Outcome)
    latest = {at: last_done(each, *outcomes) or each[-1] for at, each in ledger.items()}
    latest |= {attempt.partition: attempt for attempt in troubled}
    days = []
    for day, group in groupby(sorted(latest), lambda at: at.date):
        own, midnight, entries = list(group), datetime.combine(day, time()), []
        for index, at in enumerate(own):
            span = DAY / len(own) if at.hour is None else HOUR
            moment = midnight + span * (index if at.hour is None else at.hour)
            entries.append(Entry(at, latest[at], ledger.get(at, ()), moment, span))
        days.append(Day(day, entries))
    return days


def reasons_of(entries: Sequence[Entry]) -> list[tuple[str, int, int]]:
    """Each reason with its quarantined rows and its number of partitions, commonest first."""
    rows: Counter[str] = Counter()
    dates: Counter[str] = Counter()
    for entry in entries:
        found = {reason: count for reason, count in entry.latest.reasons.items() if count}
        rows.update(found)
        dates.update(found.keys())
    return [(reason, count, dates[reason]) for reason, count in rows.most_common()]
