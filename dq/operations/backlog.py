"""The open quarantined rows, each under an id that stays the same from attempt to attempt."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from typing import Any

import polars as pl

from dq.core.columns import column
from dq.core.errors import StorageError
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.ingest.options import folded
from dq.lake import Lake
from dq.lake.ledger import repairs
from dq.lake.ledger.attempts import last_done
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.file_names import Namesakes
from dq.lake.ledger.repairs import Correction, Repair
from dq.lake.quarantine import (
    ATTEMPT,
    DATE,
    FILE,
    OPEN,
    OUTDATED,
    OWN_COLUMNS,
    REASONS,
    RECORD,
    ROW,
    RULES,
    STATUS,
)
from dq.pipeline.rows.quarantined import under_present_names

ID = "_dq_id"
CHECKSUM = "_dq_sha256"
DISCARD = "_dq_discard"
# What an export tells about each row. Edits to these are ignored.
CONTEXT = (STATUS, REASONS, FILE, ROW, RECORD)


def id_prefix(partition: Partition | str, file: str, checksum: str) -> str:
    """An id names a record of one file's content, so it lapses when the file changes."""
    digest = hashlib.sha256(f"{file} {checksum}".encode()).hexdigest()
    return f"q{partition}_{digest[:10]}_"


def id_prefixes(lake: Lake, attempt: Attempt, contents: Contents) -> dict[str, str]:
    """By file name. One that was compressed or unpacked keeps the ids that it had."""
    partition, found = attempt.partition, {}
    earlier = (lake.ledger.get(partition, number) for number in range(1, attempt.number))
    forms = list(dict.fromkeys(file for each in earlier if each for file in each.files))
    by_content = defaultdict(list)
    for file in forms if set(forms) - set(attempt.files) else ():
        by_content[contents.of(file.sha256)].append(file)
    for file in attempt.files:
        equal = by_content[contents.of(file.sha256)] if by_content else []
        first = next((each for each in equal if Namesakes([each.name]).of(file.name)), file)
        found[file.name] = id_prefix(partition, first.name, first.sha256)
    return found


def open_rows(
    lake: Lake,
    first: date | None = None,
    last: date | None = None,
    status: str | None = None,
    reason: str | None = None,
    outdated: bool = False,
) -> pl.LazyFrame:
    """A record that two attempts quarantined appears once, as the later one saw it.

    With `outdated`, earlier snapshots' failures come too, which an older export names.
    """
    rows = lake.quarantine.scan(first, last)
    rows = rows.filter(OPEN | (pl.col(STATUS) == OUTDATED) if outdated else OPEN)
    attempts = rows.select(DATE, ATTEMPT).unique().collect(engine="streaming")
    sources = pl.LazyFrame(
        list(_sources(lake, attempts)),
        schema=[(DATE, str), (ATTEMPT, int), (FILE, str), (CHECKSUM, str), (ID, str)],
        orient="row",
    )
    rows = rows.join(sources, on=[DATE, ATTEMPT, FILE], maintain_order="left")
    rows = rows.with_columns(pl.col(ID) + pl.col(ROW).cast(pl.String))
    if attempts[DATE].is_duplicated().any():
        rows = rows.filter(pl.col(ATTEMPT) == pl.col(ATTEMPT).max().over(ID))
    if status:
        rows = rows.filter(pl.col(STATUS) == status)
    if reason:
        checks = pl.col(RULES).list.join("\n").str.to_lowercase()
        rows = rows.filter(checks.str.contains(reason.lower(), literal=True))
    return under_present_names(rows, lake, attempts[DATE].unique().to_list()).sort(DATE, FILE, ROW)


def open_counts(
    lake: Lake, first: date | None, last: date | None, status: str | None, reason: str | None
) -> pl.DataFrame:
    counts = lake.quarantine.backlog(first, last).rename({"dt": "partition"})
    reasons = pl.col("reason").str.to_lowercase()
    counts = counts.filter(reasons.str.contains(reason.lower(), literal=True)) if reason else counts
    return counts.filter(status=status) if status else counts


def repaired_rows(lake: Lake, first: date | None = None, last: date | None = None) -> pl.LazyFrame:
    """The corrections and discards that are in force, in the form of open rows."""
    journal, contents, found = repairs.journal(lake.dataset), Contents(lake.dataset), []
    for partition in (at for at in journal.partitions() if at.is_within(first, last)):
        for prefix, each in _in_force(lake, partition, journal.entries(partition), contents):
            place: dict[str, Any] = {ID: f"{prefix}{each.row}", DATE: partition.id}
            place |= {CHECKSUM: each.sha256, FILE: each.file, RECORD: each.record}
            status = "discarded" if each.discard else "repaired"
            told = {STATUS: status, REASONS: [each.discard] if each.discard else [], ROW: each.row}
            found += [] if each.erased else [each.values | place | told]
    names = dict.fromkeys([*(n for row in found for n in row), ID, DATE, CHECKSUM], pl.String())
    rows = pl.LazyFrame(found, {**names, **OWN_COLUMNS})
    ids = sorted({str(row[DATE]) for row in found})
    return under_present_names(rows, lake, ids).sort(DATE, FILE, ROW)


def _in_force(
    lake: Lake, partition: Partition, entries: list[Repair], contents: Contents
) -> Iterator[tuple[str, Correction]]:
    """With their ids' prefixes. Those of a snapshot outlast its files."""
    judged = last_done(lake.ledger.attempts(partition), "published", "blocked")
    applying, lapsed = repairs.in_force(entries, judged.files if judged else [], contents)
    prefixes = id_prefixes(lake, judged, contents) if judged else {}
    yield from ((prefixes[each.file], each) for each in applying)
    for each in lapsed if lake.dataset.mode == "snapshot" else ():
        if each.original is not None:
            yield id_prefix(partition, each.file, each.sha256), each


def _sources(lake: Lake, attempts: pl.DataFrame) -> Iterator[tuple[str, int, str, str, str]]:
    contents = Contents(lake.dataset)
    for partition_id, number in attempts.iter_rows():
        if not (attempt := lake.ledger.get(Partition(partition_id), number)):
            lacking = f"no record of {partition_id}'s attempt {number}"
            raise StorageError(f"{lake.dataset.audit_url}: {lacking}")
        prefixes = id_prefixes(lake, attempt, contents)
        for file in attempt.files:
            yield partition_id, number, file.name, file.sha256, prefixes[file.name]


def data_columns(rows: pl.LazyFrame) -> list[str]:
    ours = {*OWN_COLUMNS, ID, DATE, CHECKSUM}
    return [name for name in rows.collect_schema() if name not in ours]


def for_editing(lake: Lake, rows: pl.LazyFrame) -> pl.LazyFrame:
    """All text. The dataset's columns are there even for records that could not be parsed."""
    present = data_columns(rows)
    taken = set(map(folded, present))
    spellings = lake.dataset.read_options(lake.registry(), (), lake.raw_types()).spellings()
    stored = dict.fromkeys(spellings.get(folded(name), name) for name in lake.raw_types())
    absent = [name for name in stored if folded(name) not in taken]
    blank = pl.lit(None, pl.String)
    return rows.with_columns(pl.col(REASONS).list.join("; ")).select(
        ID,
        *map(column, present),
        *(blank.alias(name) for name in [*absent, DISCARD]),
        pl.col(CONTEXT).cast(pl.String),
    )
