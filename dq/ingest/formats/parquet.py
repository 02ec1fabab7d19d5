"""Parquet files, in slices. Small ones are read many to a query, since each costs a millisecond."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from dq import storage
from dq.columns import column
from dq.errors import UnreadableFile
from dq.ingest import limits
from dq.ingest.formats.parquet_shortcuts import Shortcuts, shortcuts_for
from dq.ingest.options import ReadOptions
from dq.ingest.raw import Held, Piece, Records, Table, Wanted, frame_of
from dq.parallel import in_threads
from dq.source import Shortcut
from dq.storage import FileInfo

SLICE_BYTES = 32 * limits.MIB  # As stored, that is, compressed.
LARGE_LOAD = 0.25  # Below it, finding the shortcuts takes longer than they save.
FILES_AT_ONCE = 100  # Each is open meanwhile.
_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


@contextmanager
def _scan(file: FileInfo) -> Iterator[pl.LazyFrame]:
    path = storage.at(file.url).local_copy(file)
    try:
        yield storage.scan_parquet(path)
    except _FAULTS as error:
        raise UnreadableFile(
            f"{file.url}: it cannot be read as Parquet; it may be cut off, damaged or of"
            " another format",
            detail=str(error),
        ) from None


@dataclass(frozen=True)
class Slice:
    file: FileInfo
    schema: Mapping[str, pl.DataType]
    start: int
    length: int
    load: float
    whole: bool  # Whether it is all of its file.

    def read(self, wanted: Wanted) -> Iterator[Records]:
        with _scan(self.file) as scan:
            schema = {name: dtype for name, dtype in self.schema.items() if name in wanted}
            shortcuts = self._shortcuts(schema, wanted)
            frame = frame_of([], self.length)
            if chosen := [shortcuts.expression(n) for n in schema if n not in shortcuts.complete]:
                frame = scan.slice(self.start, self.length).select(chosen).collect()
        shortcuts.learn_from(frame)
        if shortcuts.complete:
            present = pl.repeat(True, self.length, eager=True)
            frame = frame_of([*frame, *map(present.alias, shortcuts.complete)], self.length)
        yield Records(frame, self.start + 1)

    def _shortcuts(self, schema: Mapping[str, pl.DataType], wanted: Wanted) -> Shortcuts:
        offered = {name: wanted[name] for name in schema} if self.load >= LARGE_LOAD else {}
        coded = (name for name, way in offered.items() if way is Shortcut.CODES)
        texts = tuple(name for name in coded if schema[name] == pl.String)
        others = tuple(name for name, way in offered.items() if way is Shortcut.PRESENCE)
        return shortcuts_for(self.file, texts, others) if texts or others else Shortcuts()


def open_table(file: FileInfo, options: ReadOptions, room: int) -> Table:
    schema = _schema(file)
    with _scan(file) as scan:
        rows = scan.select(pl.len()).collect().item()
    return _table(file, schema, rows)


def open_tables(files: Sequence[FileInfo]) -> list[Table]:
    in_threads(lambda file: storage.at(file.url).local_copy(file), files)
    tables = []
    for run, schema in _alike([(file, _schema(file)) for file in files]):
        try:
            counts = pl.collect_all(_scan_all([file]).select(pl.len()) for file in run)
        except _FAULTS:  # One at a time, to name the file.
            tables += [open_table(file, ReadOptions(), 0) for file in run]
        else:
            tables += [_table(f, schema, n.item()) for f, n in zip(run, counts, strict=True)]
    return tables


def read_together(pieces: Sequence[Piece], wanted: Sequence[Wanted]) -> list[Piece]:
    """The pieces, with the small Parquet files among them already read.

    A run of files that cannot be read is left for each to report its own fault.
    """
    found = list(pieces)
    slices = {n: s for n, p in enumerate(pieces) if isinstance(s := _innermost(p), Slice)}
    small = {n: s for n, s in slices.items() if s.whole and s.load < LARGE_LOAD}
    kinds = [(n, (s.schema, [c for c in s.schema if c in wanted[n]])) for n, s in small.items()]
    for run, (_, names) in _alike(kinds):
        if len(run) < 2 or not names:
            continue
        with suppress(*_FAULTS):
            rows = _scan_all([small[n].file for n in run]).select(map(column, names)).collect()
            if rows.height == sum(small[n].length for n in run):
                for n in run:
                    own, rows = rows.slice(0, small[n].length), rows.slice(small[n].length)
                    found[n] = _around(Held(Records(own), small[n].load), pieces[n])
    return found


def _alike(items: Sequence[tuple[Any, Any]]) -> list[tuple[list[Any], Any]]:
    """Runs of items of the same kind, each with that kind."""
    runs: list[tuple[list[Any], Any]] = []
    for item, kind in items:
        if not runs or runs[-1][1] != kind or len(runs[-1][0]) == FILES_AT_ONCE:
            runs.append(([], kind))
        runs[-1][0].append(item)
    return runs


def _innermost(piece: Any) -> Piece:
    return _innermost(piece.piece) if hasattr(piece, "piece") else piece


def _around(inner: Piece, like: Any) -> Piece:
    return replace(like, piece=_around(inner, like.piece)) if hasattr(like, "piece") else inner


def _scan_all(files: Sequence[FileInfo]) -> pl.LazyFrame:
    return storage.scan_parquet(*(storage.at(f.url).local_copy(f) for f in files))


def _schema(file: FileInfo) -> pl.Schema:
    with _scan(file) as scan:
        schema = scan.collect_schema()
    limits.check_columns(file.url, len(schema))
    return schema


def _table(file: FileInfo, schema: pl.Schema, rows: int) -> Table:
    step = min(limits.batch_rows(len(schema)), max(rows * SLICE_BYTES // file.size, 1))
    lengths = {start: min(step, rows - start) for start in range(0, rows, step)}
    slices = [Slice(file, schema, at, n, n / step, n == rows) for at, n in lengths.items()]
    table = Table(file.url, schema, slices)
    if pl.Datetime("ns") in schema.dtypes():
        from dq.ingest.formats import int96

        return int96.repaired(table, file)
    return table
