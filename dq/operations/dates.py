"""Which dates a request to run or to reprocess means."""

from dataclasses import replace
from datetime import date

from dq.config import Dataset
from dq.core.errors import BadRequest
from dq.core.partition import Partition
from dq.lake import Lake
from dq.lake.ledger.attempts import Ledger, last_done, published_in
from dq.lake.summaries import summarise
from dq.operations.naming import named
from dq.pipeline import RunContext, Survey, survey
from dq.pipeline.raw.delivery import about_lost, lost_files
from dq.pipeline.raw.discovery import files_by_partition, files_of
from dq.pipeline.undo.handover import hand_over
from dq.pipeline.undo.resumption import resume


def to_run(
    dataset: Dataset,
    first: date | None,
    last: date | None,
    expected: Partition | None = None,
    dry_run: bool = False,
    lake: Lake | None = None,
) -> Survey:
    """With nothing due, mistakes still show before the next date does."""
    require_order(first, last)
    lake = lake or Lake(dataset)
    resumed = [] if dry_run else resume(lake)
    found = survey(dataset, first, last, expected, lake.ledger, learns=not dry_run)
    lake.require_in_step(opening=bool(found.due))
    hand_over(lake, [] if dry_run else found.handed_over)
    if not found.due:
        RunContext().ruleset(dataset)
        RunContext().references.available(dataset)
        dataset.require_sql()
        lake.require_same_key()
        if not dry_run:
            summarise(lake, has_written=bool(resumed or found.handed_over))
    return replace(found, resumed=resumed)


def require_order(first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise BadRequest(f"the last date, {last}, is before the first, {first}; swap them")


def to_reprocess(
    dataset: Dataset,
    first: date | Partition,
    last: date | Partition | None,
    drop_missing: bool,
    file: str | None = None,
) -> list[Partition]:
    """Those that still have files."""
    ledger, start = Ledger(dataset), Partition.parse(str(first))
    if last:
        require_order(start.date, (end := Partition.parse(str(last))).date)
        if file or end.unit != "day" and end < start:
            raise BadRequest("a range runs from one date or hour to a later one, with no --file")
        raw = files_by_partition(dataset, start.date, end.date, ledger)
        raw = {at: files for at, files in raw.items() if is_between(at, start, end)}
    else:
        raw = {at: files_of(dataset, at, ledger) for at in named(dataset, start, file, ledger)}
    if not (partitions := [at for at, files in raw.items() if files]):
        raise nothing_to_gate(dataset, next(iter(raw)) if len(raw) == 1 else start, last)
    if not drop_missing:
        require_whole(dataset, partitions, ledger)
    return partitions


def require_whole(dataset: Dataset, partitions: list[Partition], ledger: Ledger) -> None:
    for at in partitions:
        published = last_done(ledger.on(at.date).get(at, []), "published")
        if published and (lost := lost_files(dataset, files_of(dataset, at, ledger), published)):
            raise BadRequest(f"{dataset.name} {at}: {about_lost(published, lost)}")


def is_between(partition: Partition, first: Partition, last: Partition) -> bool:
    return first <= partition and (partition.whole if last.unit == "day" else partition) <= last


def expired(
    dataset: Dataset, first: Partition, last: Partition, in_raw: list[Partition]
) -> list[Partition]:
    """The published partitions of a range that have no raw files any more."""
    ledger = Ledger(dataset)
    dated = ledger.on(*(day for day in ledger.dates() if first.date <= day <= last.date))
    return [at for at in published_in(dated) if is_between(at, first, last) and at not in in_raw]


def nothing_to_gate(
    dataset: Dataset, first: Partition, last: date | Partition | None = None
) -> BadRequest:
    dates, ledger = f"{first} to {last}" if last else first, Ledger(dataset)
    published = not last and any(
        is_between(at, first, first) for at in published_in(ledger.on(first.date))
    )
    kept = "; curated keeps its rows, so put its files back to gate it again" if published else ""
    return BadRequest(f"{dataset.name}: no file matches {dataset.raw} for {dates}{kept}")
