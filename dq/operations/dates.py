"""Which dates a request to run or to reprocess means."""

from dataclasses import replace
from datetime import date

from dq.config import Dataset
from dq.core.errors import BadRequest
from dq.core.partition import Partition
from dq.lake import Lake
from dq.lake.ledger.attempts import Ledger, last_done
from dq.lake.summaries import summarise
from dq.pipeline import RunContext, Survey, survey
from dq.pipeline.raw.delivery import about_lost, lost_files
from dq.pipeline.raw.discovery import files_by_partition, files_of
from dq.pipeline.undo.resumption import resume


def to_run(
    dataset: Dataset,
    first: date | None,
    last: date | None,
    expected: date | None = None,
    dry_run: bool = False,
    lake: Lake | None = None,
) -> Survey:
    """With nothing due, mistakes still show before the next date does."""
    require_order(first, last)
    lake = lake or Lake(dataset)
    resumed = [] if dry_run else resume(lake)
    found = survey(dataset, first, last, expected, lake.ledger, learns=not dry_run)
    lake.require_in_step(opening=bool(found.due))
    if not found.due:
        RunContext().ruleset(dataset)
        RunContext().references.available(dataset)
        dataset.require_sql()
        lake.require_same_key()
        if not dry_run:
            summarise(lake, has_written=bool(resumed))
    return replace(found, resumed=resumed)


def require_order(first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise BadRequest(f"the last date, {last}, is before the first, {first}; swap them")


def to_reprocess(
    dataset: Dataset, first: date, last: date | None, drop_missing: bool
) -> list[Partition]:
    require_order(first, last)
    partitions = list(files_by_partition(dataset, first, last)) if last else [Partition.of(first)]
    if not (partitions if last else files_of(dataset, partitions[0])):
        raise nothing_to_gate(dataset, first, last)
    if not drop_missing:
        require_whole(dataset, partitions)
    return partitions


def expired(dataset: Dataset, first: date, last: date, in_raw: list[Partition]) -> list[Partition]:
    """The published dates of a range that have no raw files any more."""
    published = Ledger(dataset).published()
    return [at for at in published if at.is_within(first, last) and at not in in_raw]


def nothing_to_gate(dataset: Dataset, first: date, last: date | None = None) -> BadRequest:
    dates = f"{first} to {last}" if last else first
    published = not last and last_done(Ledger(dataset).attempts(Partition.of(first)), "published")
    kept = "; curated keeps its rows, so put its files back to gate it again" if published else ""
    return BadRequest(f"{dataset.name}: no file matches {dataset.raw} for {dates}{kept}")


def require_whole(dataset: Dataset, partitions: list[Partition]) -> None:
    ledger = Ledger(dataset)
    for partition in partitions:
        published = last_done(ledger.attempts(partition), "published")
        if published and (lost := lost_files(dataset, files_of(dataset, partition), published)):
            raise BadRequest(f"{dataset.name} {partition}: {about_lost(published, lost)}")
