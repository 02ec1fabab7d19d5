"""What it means that a date has no files."""

from datetime import UTC, datetime

from dq.core.errors import Missing, NotReady
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.ledger.counted import first_partition
from dq.lake.ledger.summary import DECIDED, last_done
from dq.pipeline.raw.discovery import partitions_near


class NoFiles(NotReady):
    """The date has no files and awaits none, so it stays as it was."""


def no_files(lake: Lake, claim: Attempt) -> Exception:
    """Only a deadline makes a date missing, and never one that is decided or before the first."""
    dataset, partition, ledger = lake.dataset, claim.partition, lake.ledger
    message = f"no file matches {dataset.raw} for {partition}"
    is_early = partition < (first_partition(dataset, ledger) or partition)
    is_decided = last_done(ledger.on(partition.date).get(partition, []), *DECIDED)
    has_split = any(
        at.whole == partition != at for at in partitions_near(dataset, partition, ledger)
    )
    if is_early or is_decided or has_split or partition.unit == "file":
        return NoFiles(message)
    if (due := dataset.deadline_of(partition)) and due < datetime.now(UTC):
        return Missing(f"{message}; it was due at {due:%Y-%m-%d %H:%M} UTC")
    return NotReady(f"{message} yet") if claim.trigger == "run" else NoFiles(message)
