"""The positions of DMS's records, which say nothing of a log: `order_by` has to."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from dq.config import Dataset
from dq.core.errors import ConfigError, did_you_mean
from dq.core.partition import Partition
from dq.core.source import Batch, Shard, Source
from dq.ingest.changes import OP, POSITION, READ
from dq.ingest.options import folded
from dq.ingest.raw import VALUE
from dq.ingest.type_syntax import MAX_PRECISION
from dq.ingest.types import type_label
from dq.ingest.values.notation import only
from dq.ingest.values.render import rendered


def positioned(dataset: Dataset, source: Source, partition: Partition | None) -> Source:
    """A loaded row has the time of its arrival, and a change that of its commit.

    So a change that is made during a load can seem older than the row that it changes, unless
    all of the load's rows take its earliest time.
    """
    if dataset.changes != "dms" or OP not in source.schema:
        return source
    names = [_spelled(dataset, source, name) for name in dataset.order_by]
    if names:
        batches = (batch.rows for shard in source.shards for batch in shard.read([OP, names[0]]))
        firsts = (_sortable(rows[names[0]].filter(rows[OP] == READ)).min() for rows in batches)
        start = min((str(first) for first in firsts if first is not None), default="")
    else:
        start = partition.id if partition else ""
    shards = [_Positioned(shard, names, start) for shard in source.shards]
    return replace(
        source, schema=pl.Schema({**source.schema, POSITION: pl.String()}), shards=shards
    )


def _spelled(dataset: Dataset, source: Source, name: str) -> str:
    meant = dataset.read_options().spellings().get(folded(name), name)
    found = next((own for own in source.schema if folded(own) == folded(meant)), None)
    if found is None:
        hint = did_you_mean(name, source.schema) or "check the name, and DMS's TimestampColumnName"
        raise ConfigError(f'{dataset.place_of("order_by")}: the files have no "{name}"; {hint}')
    dtype = source.schema[found]
    is_whole = dtype.is_integer() or isinstance(dtype, pl.Decimal) and not dtype.scale
    if not (is_whole or dtype in (pl.String, pl.Null, pl.Date, pl.Datetime)):
        raise ConfigError(
            f'{dataset.place_of("order_by")}: "{name}" is {type_label(dtype)}, and under `changes:'
            " dms` it must be a time, a whole number or text"
        )
    return found


def _sortable(values: pl.Series) -> pl.Series:
    """Text that sorts as they do, whether a number has come as one or as text."""
    values = values.alias(VALUE)
    if values.dtype.is_temporal():
        return values.cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.6f")
    text = rendered(only(values, values >= 0) if values.dtype.is_numeric() else values)
    is_number = text.str.contains("^[0-9]+$").fill_null(False)
    return text.str.zfill(MAX_PRECISION).zip_with(is_number, text)


@dataclass(frozen=True)
class _Positioned:
    shard: Shard
    order_by: Sequence[str]
    start: str  # Of the full load; with no `order_by`, of every record.

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        if columns is not None and POSITION not in columns:
            return self.shard.read(columns)
        needed = columns and {*columns, OP, *self.order_by}
        return map(self._placed, self.shard.read(needed))

    def _placed(self, batch: Batch) -> Batch:
        parts = [pl.lit(_sortable(batch.rows[name])) for name in self.order_by]
        changed = pl.concat_str(*parts or [pl.lit(self.start)], pl.lit("1"), separator="/")
        loaded = pl.lit(self.start + "/" * max(len(parts), 1) + "0")
        position = pl.when(pl.col(OP) == READ).then(loaded).otherwise(changed)
        return replace(batch, rows=batch.rows.with_columns(position.alias(POSITION)))
