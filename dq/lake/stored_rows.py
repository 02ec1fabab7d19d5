"""Stored rows under curated's present columns, in shards of a size that is worth a read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from dq.core.batching import gathered
from dq.core.columns import column
from dq.lake.merge.ranks import Scan, Side
from dq.lake.shape import Shape
from dq.lake.tables.table import DataFile

SHARD_ROWS = 250_000
KEPT_BYTES = 32 * 2**20  # The columns that are read of a table this small stay in memory.


class Piece(NamedTuple):
    file: DataFile
    scan: Scan
    start: int
    rows: int


@dataclass(frozen=True)
class StoredShard:
    pieces: Sequence[Piece]
    shape: Shape
    date_column: str
    kept: dict[str, pl.Series] | None

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker reads its own."""
        return StoredShard, (self.pieces, self.shape, self.date_column, None)

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    @property
    def first_partition(self) -> str:
        return min(piece.file.partition for piece in self.pieces)

    def read(self, columns: Collection[str] | None) -> pl.DataFrame:
        """These columns, and the partition's id under the date's name."""
        wanted = [name for name in self.shape.types if columns is None or name in columns]
        known = {} if self.kept is None else self.kept
        if (unread := [name for name in wanted if name not in known]) or not known:
            rows = pl.concat(self._scan(each, unread) for each in self.pieces).collect()
            known.update(rows.rechunk().to_dict())
        return pl.DataFrame([known[name] for name in (*wanted, self.date_column)])

    def _scan(self, piece: Piece, names: Sequence[str]) -> pl.LazyFrame:
        rows = piece.scan(replace(piece.file, window=(piece.start, piece.rows)))
        types, found = self.shape.table_types(), self.shape.expressions(rows.collect_schema())
        values = {name: found.get(name, pl.lit(None, types[name])) for name in names}
        values[self.date_column] = pl.lit(piece.file.partition)
        named = rows.with_columns(value.alias(name) for name, value in values.items())
        return named.select(map(column, values))


def shards_of(sides: Sequence[Side], shape: Shape, date_column: str) -> list[StoredShard]:
    """Every row of the sides' files, in order."""
    pieces = [
        Piece(file, side.scan, start, min(SHARD_ROWS, file.rows - start))
        for side in sides
        for file in side.files
        for start in range(0, file.rows, SHARD_ROWS)
    ]
    is_small = sum(file.size for side in sides for file in side.files) <= KEPT_BYTES
    groups = gathered(pieces, lambda piece: piece.rows, SHARD_ROWS)
    return [StoredShard(group, shape, date_column, {} if is_small else None) for group in groups]


def schema_of(shape: Shape, date_column: str) -> pl.Schema:
    return pl.Schema({**shape.table_types(), date_column: pl.String()})
