"""Curated as it would be without its later partitions, put together from curated and versions."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import polars as pl

from dq.core.executor import Executor
from dq.core.partition import DATE_LENGTH, Partition
from dq.core.source import Batch, Source
from dq.lake.lake import Lake
from dq.lake.merge import spans
from dq.lake.merge.ranks import Side, key_names, under
from dq.lake.merge.strategy import Spans
from dq.lake.shape import Shape
from dq.lake.stored_rows import StoredShard, schema_of, shards_of
from dq.lake.tables.table import DataFile, Files, rows_in
from dq.lake.versions import VersionReader

RANKS_AT_ONCE = 10_000_000  # Rows.


class Timeline:
    """Of one version of curated. The keys are compared once, however many dates are asked for."""

    def __init__(self, lake: Lake, published: Sequence[Partition], executor: Executor) -> None:
        """`published` are in order."""
        shape, self._published = lake.built_shape(), list(published)
        self._schema = schema_of(shape, lake.dataset.partition_column)
        stored, attempts, standing = shape.strategy.past(lake.curated, published, shape)
        files, reader = lake.versions.fresh(shape) if shape.key else ([], VersionReader(shape))
        kept = _by_date([file for file in files if file.partition in attempts])
        sides = Side(_by_date(stored)), Side(kept, reader.scan, under(attempts), len(stored))
        self._shards = shards_of(sides, shape, lake.dataset.partition_column)
        self._spans = _spans(sides, shape, standing, executor) if shape.key else None

    def on(self, partition: Partition, horizon: Partition) -> Source:
        """With the rows that first come after it, up to `horizon`. Both are published."""
        last, positions = horizon.id, map(self._published.index, (partition, horizon))
        if self._spans is None:
            shards = [
                _Chosen(shard, last) for shard in self._shards if shard.first_partition <= last
            ]
            return Source(self._schema, shards)
        places, shards = self._spans.filter(spans.standing_on(*positions))["place"], []
        starts = list(accumulate((shard.rows for shard in self._shards), initial=0))
        cuts = places.search_sorted(pl.Series(starts, dtype=pl.Int64), "left")
        for shard, start, low, high in zip(self._shards, starts, cuts, cuts[1:], strict=False):
            if low < high:
                shards.append(_Chosen(shard, last, places[low:high] - start))
        return Source(self._schema, shards)


@dataclass(frozen=True)
class _Chosen:
    shard: StoredShard
    last: str  # A partition.
    positions: pl.Series | None = None  # Without them, the rows up to that one.

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        name = self.shard.date_column
        rows, day, last = self.shard.read(columns), pl.col(name), pl.lit(self.last)
        rows = rows.filter(day <= last) if self.positions is None else rows[self.positions]
        if columns is None or name in columns:  # A snapshot's row is stored under its last date.
            rows = rows.with_columns(
                pl.when(day <= last).then(day).otherwise(last).str.head(DATE_LENGTH)
            )
        elif rows.width > 1:
            rows = rows.drop(name)
        yield Batch(rows, "")


def _by_date(files: Files) -> list[DataFile]:
    return sorted(files, key=lambda file: file.partition)


def _spans(sides: Sequence[Side], shape: Shape, compare: Spans, executor: Executor) -> pl.DataFrame:
    """In the order of `place`, which counts rows through all the files."""
    keys, files = key_names(shape), [file for side in sides for file in side.files]
    parts = [part for side in sides for part in side.parts(1)] or [Side()]
    reads, shares = [partial(p.ranks, shape) for p in parts], rows_in(files) // RANKS_AT_ONCE + 1
    found = pl.concat(executor.by_key(compare, [reads], pl.struct(keys), shares))
    starts = pl.Series(accumulate((file.rows for file in files), initial=0), dtype=pl.Int64)
    place = starts.gather(found["file"]) + found["row"]
    return found.drop("file", "row").with_columns(place=place).sort("place")
