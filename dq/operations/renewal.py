"""After a command has taken changes out of a feed, gates those that borrowed from them."""

from collections.abc import Sequence
from dataclasses import dataclass

from dq import notify
from dq.config import Dataset
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake import Lake
from dq.pipeline import Request, gate_dates
from dq.pipeline.changes.due import borrowers


@dataclass(frozen=True)
class Renewal:
    attempts: Sequence[Attempt] = ()
    stranded: Sequence[Partition] = ()
    deliveries: Sequence[notify.Delivery] = ()

    @property
    def refused(self) -> list[Attempt]:
        """Of the partitions whose rows are as they were, because they were not published again."""
        last = {each.partition: each for each in self.attempts}.values()
        return [each for each in last if each.outcome != "published" and each.still_published]


def renew(dataset: Dataset) -> Renewal:
    """If a crash comes first, the next run finds the same ones due."""
    if dataset.changes != "debezium":
        return Renewal()
    lake = Lake(dataset)
    if not any(found := borrowers(dataset, lake.ledger)):
        return Renewal()
    notify.enrol(dataset)
    attempts = list(gate_dates(dataset, found.due, Request(lake=lake)))
    stranded = borrowers(dataset, lake.ledger).stranded
    deliveries = notify.deliver(dataset, attempts) if attempts else []
    return Renewal(attempts, stranded, deliveries + notify.report_stranded(dataset, stranded))
