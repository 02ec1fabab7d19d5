"""Parquet files, in slices."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from dq import storage
from dq.errors import UnreadableFile
from dq.ingest import limits
from dq.ingest.options import ReadOptions
from dq.ingest.raw import Piece, Records, Table, Wanted, frame_of
from dq.storage import FileInfo

SLICE_BYTES = 32 * limits.MIB  # As stored, that is, compressed.


@contextmanager
def _scan(file: FileInfo) -> Iterator[pl.LazyFrame]:
    path = storage.at(file.url).local_copy(file)
    try:
        yield storage.scan_parquet(path)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise UnreadableFile(
            f"{file.url}: it cannot be read as Parquet; it may be cut off, damaged or of"
            " another format",
            detail=str(error),
        ) from None


@dataclass(frozen=True)
class Slice:
    file: FileInfo
    start: int
    length: int
    load: float

    def read(self, wanted: Wanted) -> Iterator[Records]:
        with _scan(self.file) as scan:
            names = scan.collect_schema().names()
            frame = frame_of([], self.length)
            if chosen := [number for number, name in enumerate(names) if name in wanted]:
                frame = scan.slice(self.start, self.length).select(pl.nth(chosen)).collect()
        yield Records(frame, self.start + 1)


def open_table(file: FileInfo, options: ReadOptions, room: int) -> Table:
    with _scan(file) as scan:
        schema = scan.collect_schema()
        limits.check_columns(file.url, len(schema))
        rows = scan.select(pl.len()).collect().item()
    table = Table(file.url, schema, _slices(file, rows, len(schema)))
    if pl.Datetime("ns") in schema.dtypes():
        from dq.ingest.formats import int96

        return int96.repaired(table, file)
    return table


def _slices(file: FileInfo, rows: int, width: int) -> list[Piece]:
    step = min(limits.batch_rows(width), max(rows * SLICE_BYTES // file.size, 1))
    lengths = {start: min(step, rows - start) for start in range(0, rows, step)}
    return [Slice(file, start, length, length / step) for start, length in lengths.items()]
