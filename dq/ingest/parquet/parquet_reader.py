"""Parquet files, in pieces."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from dq import storage
from dq.core.columns import column
from dq.core.errors import DataFault
from dq.core.source import Shortcut
from dq.ingest import limits
from dq.ingest.options import ReadOptions
from dq.ingest.parquet import int96
from dq.ingest.parquet.cuts import cuts_of
from dq.ingest.parquet.omissions import UncountedPiece, unreadable, with_index
from dq.ingest.parquet.shortcuts import Shortcuts
from dq.ingest.raw import RawTable, Records, Wanted, frame_of
from dq.storage import FileInfo

LARGE_LOAD = 0.25  # Below it, finding the shortcuts takes longer than they save.
FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


@contextmanager
def _scan(file: FileInfo, as_types: int96.Types | None = None) -> Iterator[pl.LazyFrame]:
    path = storage.at(file.url).local_copy(file)
    try:
        yield int96.scan(path, as_types) if as_types else storage.scan_parquet(path)
    except FAULTS as error:
        raise unreadable(file, str(error)) from None


@dataclass(frozen=True)
class ParquetPiece:
    file: FileInfo
    schema: Mapping[str, pl.DataType]
    start: int
    length: int
    load: float
    shortcuts: Shortcuts
    whole: bool
    has_int96: bool

    @property
    def is_small_file(self) -> bool:
        return self.whole and self.load < LARGE_LOAD and not self.has_int96

    def read(self, wanted: Wanted) -> Iterator[Records]:
        with _scan(self.file, self.schema if self.has_int96 else None) as scan:
            schema = {name: dtype for name, dtype in self.schema.items() if name in wanted}
            offered = (n for n in schema if wanted[n] is Shortcut.CODES and schema[n] == pl.String)
            texts = set(offered) if self.load >= LARGE_LOAD else set()
            self.shortcuts.consider(scan.slice(self.start, self.length), texts)
            frame = frame_of([], self.length)
            if chosen := [
                self.shortcuts.expression(n) if n in texts else column(n) for n in schema
            ]:
                rows = scan if self.whole else scan.slice(self.start, self.length)
                frame = rows.select(chosen).collect()
        if frame.height != self.length:
            raise DataFault(
                f"{self.file.url}: its footer miscounts its rows; have it written again"
            )
        self.shortcuts.learn_from(frame)
        yield Records(frame, self.start + 1)


def open_table(file: FileInfo, options: ReadOptions) -> RawTable:
    schema = schema_of(file)
    with _scan(file) as scan:
        rows = scan.select(pl.len()).collect().item()
    return table_of(file, schema, rows)


def schema_of(file: FileInfo) -> pl.Schema:
    with _scan(file) as scan:
        schema = scan.collect_schema()
    limits.check_columns(file.url, len(schema))
    return schema


def table_of(file: FileInfo, schema: pl.Schema, rows: int) -> RawTable:
    path, shortcuts = storage.at(file.url).local_copy(file), Shortcuts()
    with _scan(file):
        cuts = cuts_of(path, schema, rows)
        instants = int96.types_of(file.url, path, schema, [cut[:2] for cut in cuts])
        types = {**schema, **instants}
        traits = shortcuts, len(cuts) == 1, bool(instants)
        pieces = [ParquetPiece(file, types, *cut, *traits) for cut in cuts]
        return with_index(RawTable(file.url, types, pieces or [UncountedPiece(file)]), path)
