"""What a dataset sees when it refers to itself."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from dq.core.columns import column
from dq.core.executor import Executor
from dq.core.partition import DATE_LENGTH, Partition
from dq.core.source import Batch, Shard, Source
from dq.engine.keyset import KeySet, key_set
from dq.lake import Lake
from dq.lake.merge.ranks import Side
from dq.lake.shape import Shape
from dq.lake.stored_rows import StoredShard, schema_of, shards_of
from dq.lake.tables.table import Files


@dataclass(frozen=True)
class OtherDates:
    """The curated rows of a dataset's other dates."""

    files: Files
    date_column: str
    version: int

    @classmethod
    def of(cls, lake: Lake, partition: Partition) -> "OtherDates":
        files = [file for file in lake.curated.table.files() if file.partition != partition.id]
        return cls(files, lake.dataset.partition_column, lake.curated.version or 0)

    def beside(
        self, source: Source, shape: Shape, is_deleted: KeySet | None, executor: Executor
    ) -> Source:
        """Under the date's columns, less the keys that it has or deletes."""
        taken = [is_deleted] if is_deleted else []
        if shape.key and self.files:
            found = executor.map(partial(_keys_in, shape), source.shards)
            keys = [frame for frames in found for frame in frames]
            taken += [key_set(pl.concat(keys).drop_nulls())] if keys else []
        shards = shards_of([Side(self.files)], shape, self.date_column)
        return Source(schema_of(shape, self.date_column), [_Less(b, taken) for b in shards])


def _keys_in(shape: Shape, shard: Shard) -> list[pl.DataFrame]:
    types = shape.table_types()
    keys = [column(name).cast(types[name]) for name in shape.key]
    return [batch.rows.select(keys) for batch in shard.read(shape.key)]


@dataclass(frozen=True)
class _Less:
    shard: StoredShard
    taken: Sequence[KeySet]

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        key = self.shard.shape.key
        rows = self.shard.read(columns and {*columns, *key})
        for is_taken in self.taken:
            rows = rows.filter(~is_taken(rows.select(map(column, key))))
        rows = rows.with_columns(column(self.shard.date_column).str.head(DATE_LENGTH))
        wanted = [values for values in rows if columns is None or values.name in columns]
        yield Batch(pl.DataFrame(wanted) if wanted else rows, "")
