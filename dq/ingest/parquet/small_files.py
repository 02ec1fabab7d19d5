"""Small Parquet files, many to a query: each query costs a millisecond however few its rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from dq import storage
from dq.core.batching import gathered
from dq.core.columns import column
from dq.core.executor import in_threads
from dq.ingest.options import ReadOptions
from dq.ingest.parquet.parquet_reader import FAULTS, Slice, open_table, schema_of, table_of
from dq.ingest.raw import ParsedPiece, Piece, RawTable, Records, Wanted
from dq.storage import FileInfo

FILES_AT_ONCE = 100  # Each is open meanwhile.


def open_tables(files: Sequence[FileInfo]) -> list[RawTable]:
    in_threads(lambda file: storage.at(file.url).local_copy(file), files)
    tables = []
    for run, schema in _alike([(file, schema_of(file)) for file in files]):
        try:
            counts = pl.collect_all(_scan_all([file]).select(pl.len()) for file in run)
        except FAULTS:  # One at a time, to name the file.
            tables += [open_table(file, ReadOptions()) for file in run]
        else:
            tables += [table_of(f, schema, n.item()) for f, n in zip(run, counts, strict=True)]
    return tables


def read_together(pieces: Sequence[Piece], wanted: Sequence[Wanted]) -> list[Piece]:
    """The pieces, with the small Parquet files among them already read.

    A run of files that cannot be read is left for each to report its own fault.
    """
    found = list(pieces)
    slices = {n: s for n, p in enumerate(pieces) if isinstance(s := _innermost(p), Slice)}
    small = {n: s for n, s in slices.items() if s.is_small_file}
    kinds = [(n, (s.schema, [c for c in s.schema if c in wanted[n]])) for n, s in small.items()]
    for run, (_, names) in _alike(kinds):
        if len(run) < 2 or not names:
            continue
        with suppress(*FAULTS):
            rows = _scan_all([small[n].file for n in run]).select(map(column, names)).collect()
            if rows.height == sum(small[n].length for n in run):
                for n in run:
                    own, rows = rows.slice(0, small[n].length), rows.slice(small[n].length)
                    found[n] = _around(ParsedPiece(Records(own), small[n].load), pieces[n])
    return found


def _alike(items: Sequence[tuple[Any, Any]]) -> list[tuple[list[Any], Any]]:
    """Runs of items of the same kind, each with that kind."""
    runs = gathered(items, lambda _: 1, FILES_AT_ONCE, lambda a, b: a[1] == b[1])
    return [([item for item, _ in run], run[0][1]) for run in runs]


def _innermost(piece: Any) -> Piece:
    return _innermost(piece.piece) if hasattr(piece, "piece") else piece


def _around(inner: Piece, like: Any) -> Piece:
    return replace(like, piece=_around(inner, like.piece)) if hasattr(like, "piece") else inner


def _scan_all(files: Sequence[FileInfo]) -> pl.LazyFrame:
    return storage.scan_parquet(*(storage.at(f.url).local_copy(f) for f in files))
