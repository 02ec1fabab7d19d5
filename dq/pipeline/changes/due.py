"""The partitions to gate again because the changes before their placeholders have changed."""

from typing import NamedTuple

from dq.config import Dataset
from dq.core.partition import Partition
from dq.lake.ledger.attempts import Ledger, last_done
from dq.pipeline.changes.borrowers import outdated
from dq.pipeline.raw.delivery import lost_files
from dq.pipeline.raw.discovery import files_of


class Borrowers(NamedTuple):
    due: list[Partition]
    stranded: list[Partition]  # Their raw files have expired, so their rows stay as they are.


def borrowers(dataset: Dataset, ledger: Ledger) -> Borrowers:
    found = Borrowers([], [])
    for partition in outdated(dataset, ledger):
        files = files_of(dataset, partition, ledger)
        published = last_done(ledger.attempts(partition), "published")
        if files and not lost_files(dataset, files, published):
            found.due.append(partition)
        elif published:
            found.stranded.append(partition)
    return found
