"""The open quarantined rows, each under an id that stays the same from attempt to attempt."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import polars as pl

from dq.core.columns import column
from dq.core.errors import ConfigError, StorageError
from dq.core.records import FileRecord
from dq.ingest.options import folded
from dq.lake import Lake
from dq.lake.quarantine import ATTEMPT, FILE, OPEN, OWN_COLUMNS, REASONS, RECORD, ROW, RULES, STATUS
from dq.operations import spreadsheet

ID = "_dq_id"
DATE = "_dq_date"
CHECKSUM = "_dq_sha256"
DISCARD = "_dq_discard"
# What an export tells about each row. Edits to these are ignored.
CONTEXT = (STATUS, REASONS, FILE, ROW, RECORD)


def id_prefix(day: date | str, file: FileRecord) -> str:
    """An id names a record of one file's content, so it lapses when the file changes."""
    digest = hashlib.sha256(f"{file.name} {file.sha256}".encode()).hexdigest()
    return f"q{day}_{digest[:10]}_"


def open_rows(
    lake: Lake,
    first: date | None = None,
    last: date | None = None,
    status: str | None = None,
    reason: str | None = None,
) -> pl.LazyFrame:
    """A record that two attempts quarantined appears once, as the later one saw it."""
    rows = lake.quarantine.scan(first, last).filter(OPEN)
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
    days = attempts[DATE].unique().to_list()
    return under_present_names(rows, lake, days).sort(DATE, FILE, ROW)


def under_present_names(rows: pl.LazyFrame, lake: Lake, days: list[str]) -> pl.LazyFrame:
    """Quarantine keeps the name that a column had when each row came."""
    registry, names = lake.registry(), data_columns(rows)
    options = lake.dataset.read_options(registry, (), lake.raw_types())
    spellings, known = options.spellings(), {folded(name): name for name in names}
    moves: dict[tuple[str, str], list[str]] = defaultdict(list)
    for day in sorted(days):
        former = lake.former_names(date.fromisoformat(day), registry)
        for old, new in [*((name, name) for name in names), *former]:
            now = spellings.get(folded(new), new)
            if folded(old) in known and folded(now) != folded(old):
                moves[known[folded(old)], known.get(folded(now), now)].append(day)
    for (old, new), dates in moves.items():
        has = column(new) if new in rows.collect_schema() else pl.lit(None, pl.String)
        moving = pl.col(DATE).is_in(dates) & has.is_null()
        rows = rows.with_columns(
            pl.when(moving).then(column(old)).otherwise(has).alias(new),
            pl.when(~moving).then(column(old)).alias(old),
        )
    emptied = [
        old
        for (old, _), dates in moves.items()
        if set(dates) == set(days) and spellings.get(folded(old)) != old
    ]
    return rows.select(column(name) for name in rows.collect_schema() if name not in emptied)


def _sources(lake: Lake, attempts: pl.DataFrame) -> Iterator[tuple[str, int, str, str, str]]:
    for day, number in attempts.iter_rows():
        attempt = lake.ledger.get(date.fromisoformat(day), number)
        if attempt is None:
            raise StorageError(f"{lake.dataset.audit_url}: no record of {day}'s attempt {number}")
        for file in attempt.files:
            yield day, number, file.name, file.sha256, id_prefix(day, file)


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


def export(lake: Lake, rows: pl.LazyFrame, path: Path) -> int:
    table = for_editing(lake, rows).collect()
    try:
        if path.suffix.lower() == ".parquet":
            table.write_parquet(path)
        elif path.suffix.lower() == ".csv":
            numeric = {n for n, t in lake.raw_types().items() if t.is_numeric()}
            table.select(
                spreadsheet.guarded(column(n), n in numeric).alias(spreadsheet.guarded_name(n))
                for n in table.columns
            ).write_csv(path, include_bom=True)  # Without a BOM, Excel does not assume UTF-8.
        else:
            raise ConfigError(f"{path}: export to a name that ends in .csv or .parquet")
    except OSError as error:
        raise StorageError(f"{path}: cannot write: {error}") from None
    return table.height
