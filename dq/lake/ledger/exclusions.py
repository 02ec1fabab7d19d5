"""Points that people have taken out of a baseline, or put back. Entries are only ever added."""

from datetime import UTC, datetime

from dq import storage
from dq.config.subject import Subject
from dq.core.partition import Partition
from dq.core.records import Record
from dq.core.series import Exclusion
from dq.lake.ledger.journal import Journal

Exclusions = dict[tuple[str, Partition], Exclusion]


class Decision(Record):
    series: list[str]
    exclude: bool
    by: str
    reason: str
    at: datetime


def journal(dataset: Subject) -> Journal[Decision]:
    return Journal(storage.join(dataset.audit_url, "history"), Decision)


def decide(
    dataset: Subject,
    partition: Partition,
    series: list[str],
    *,
    exclude: bool,
    by: str,
    reason: str,
) -> None:
    decision = Decision(series=series, exclude=exclude, by=by, reason=reason, at=datetime.now(UTC))
    journal(dataset).add(partition, decision)


def in_force(dataset: Subject) -> Exclusions:
    """By series and date. The latest decision about a point stands."""
    decisions = journal(dataset)
    found: Exclusions = {}
    for partition in decisions.partitions():
        for entry in decisions.entries(partition):
            for name in entry.series:
                if entry.exclude:
                    found[name, partition] = Exclusion(entry.by, entry.reason, entry.at)
                else:
                    found.pop((name, partition), None)
    return found
