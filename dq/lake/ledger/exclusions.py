"""Points that people have taken out of a baseline, or put back. Entries are only ever added."""

from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

from dq import storage
from dq.core.records import Record
from dq.core.series import Exclusion
from dq.lake.ledger.journal import Journal

if TYPE_CHECKING:
    from dq.config.subject import Subject

Exclusions = dict[tuple[str, date], Exclusion]


class Decision(Record):
    series: list[str]
    exclude: bool
    by: str
    reason: str
    at: datetime


def journal(dataset: "Subject") -> Journal[Decision]:
    return Journal(storage.join(dataset.audit_url, "history"), Decision)


def decide(
    dataset: "Subject", day: date, series: list[str], *, exclude: bool, by: str, reason: str
) -> None:
    decision = Decision(series=series, exclude=exclude, by=by, reason=reason, at=datetime.now(UTC))
    journal(dataset).add(day, decision)


def in_force(dataset: "Subject") -> Exclusions:
    """By series and date. The latest decision about a point stands."""
    decisions = journal(dataset)
    found: Exclusions = {}
    for day in decisions.dates():
        for entry in decisions.entries(day):
            for name in entry.series:
                if entry.exclude:
                    found[name, day] = Exclusion(entry.by, entry.reason, entry.at)
                else:
                    found.pop((name, day), None)
    return found
