"""Small Parquet files, many to a query: each query costs a millisecond however few its rows."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from dq import storage
from dq.core.batching import gathered
from dq.core.columns import column
from dq.core.executor import in_threads
from dq.ingest.options import ReadOptions
from dq.ingest.parquet.parquet_reader import FAULTS, ParquetPiece, open_table, schema_of, table_of
from dq.ingest.raw import ParsedPiece, Piece, RawTable, Records, Wanted, changed_like, innermost
from dq.storage import FileInfo

FILES_AT_ONCE = 100  # Each is open meanwhile.


def open_tables(files: Sequence[FileInfo]) -> list[RawTable]:
    in_threads(lambda file: storage.at(file.url).local_copy(file), files)
    tables = []
    for group, schema in _alike([(file, schema_of(file)) for file in files]):
        try:
            counts = pl.collect_all(_scan_all([file]).select(pl.len()) for file in group)
        except FAULTS:  # One at a time, to name the file.
            tables += [open_table(file, ReadOptions()) for file in group]
        else:
            tables += [table_of(f, schema, n.item()) for f, n in zip(group, counts, strict=True)]
    return tables


def read_together(pieces: Sequence[Piece], wanted: Sequence[Wanted]) -> list[Piece]:
    """The pieces, with the small Parquet files among them already read.

    A group of files that cannot be read is left for each to report its own fault.
    """
    found = list(pieces)
    parquet = {n: s for n, p in enumerate(pieces) if isinstance(s := innermost(p), ParquetPiece)}
    small = {n: s for n, s in parquet.items() if s.is_small_file}
    kinds = [(n, (s.schema, [c for c in s.schema if c in wanted[n]])) for n, s in small.items()]
    for group, (_, names) in _alike(kinds):
        if len(group) < 2 or not names:
            continue
        with suppress(*FAULTS):
            rows = _scan_all([small[n].file for n in group]).select(map(column, names)).collect()
            if rows.height == sum(small[n].length for n in group):
                for n in group:
                    own, rows = rows.slice(0, small[n].length), rows.slice(small[n].length)
                    found[n] = changed_like(pieces[n], ParsedPiece(Records(own), small[n].load))
    return found


def _alike(items: Sequence[tuple[Any, Any]]) -> list[tuple[list[Any], Any]]:
    """Groups of items of the same kind, each with that kind."""
    groups = gathered(items, lambda _: 1, FILES_AT_ONCE, lambda a, b: a[1] == b[1])
    return [([item for item, _ in group], group[0][1]) for group in groups]


def _scan_all(files: Sequence[FileInfo]) -> pl.LazyFrame:
    return storage.scan_parquet(*(storage.at(f.url).local_copy(f) for f in files))
