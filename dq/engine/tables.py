"""Sources as rules see them, with what has been worked out about them."""

import copy
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from dq.core.errors import ConfigError
from dq.core.executor import Executor
from dq.core.source import Batch, Outgrown, Shard, Source
from dq.engine.inputs import Reading, inputs_of, no_rows, numbered
from dq.engine.keyset import KeySet, key_set
from dq.engine.scan import Cell, Scan, first_reject
from dq.engine.steps import Interned, Steps
from dq.rules.aggregates import Aggregate
from dq.rules.errors import RuleError
from dq.rules.fields import Columns

# Files this small are read once and kept, however many passes the rules need.
SMALL_DECODED_BYTES = 64 * 2**20
SMALL_BYTES = 4 * 2**20


class SourceTable(Columns):
    schema: pl.Schema

    def __init__(self, source: Source, label: str, executor: Executor) -> None:
        super().__init__(source.schema, source.from_text, label)
        self.source, self.executor = source, executor
        self._with_late_keys: SourceTable | None = None
        self._names = Interned("result")
        self._results: dict[str, Any] = {}

    def read_by(self, executor: Executor) -> "SourceTable":
        """The same table, sharing what has been worked out."""
        table = copy.copy(self)
        table.executor = executor
        return table

    def with_late_keys(self) -> "SourceTable":
        """With the rows that came soon after the date that it is read as of, if there are any."""
        return self._with_late_keys.read_by(self.executor) if self._with_late_keys else self

    def aggregate(self, *aggregates: Aggregate) -> list[Any]:
        names = [self._names.name(type(each), each.values) for each in aggregates]
        pairs = zip(names, aggregates, strict=True)
        cells = {
            n: Cell(each, each.reduce(*each.values)) for n, each in pairs if n not in self._results
        }
        if cells:
            scan = Scan(self.source, Steps(), cells)
            state = scan.run(self.source, self.executor.map, scan.reading.columns)
            for fault in scan.faults.values():
                raise RuleError(fault.message)
            self._results |= scan.results(state)
        return [self._results[name] for name in names]

    def select(self, values: Sequence[pl.Expr]) -> pl.DataFrame:
        reading, values = Reading(self.source, inputs_of(values)), numbered(values)
        shards = self.executor.map(partial(_all_selected, reading, values), self.source.shards)
        frames = [frame for frames in shards for frame in frames]
        return pl.concat(frames or [reading.frame(no_rows(self.source)).select(values)])

    def keys(self, values: Sequence[pl.Expr]) -> KeySet:
        name = self._names.name("keys", values)
        if name not in self._results:
            self._results[name] = key_set(self.select(values))
        return self._results[name]


def selected(reading: Reading, values: list[pl.Expr], shard: Shard) -> Iterator[pl.DataFrame]:
    return (reading.frame(batch).select(values) for batch in shard.read(reading.columns))


def _all_selected(reading: Reading, values: list[pl.Expr], shard: Shard) -> list[pl.DataFrame]:
    return list(selected(reading, values, shard))


@dataclass
class CachedShard:
    """A shard that is read once, whole, and from then on served from memory if it proves small."""

    shard: Shard | None
    batches: list[Batch] | None = None
    is_large: bool = False
    width: int = -1  # Of its source. Whoever asks for all of that gets what comes beside it too.

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        if self.shard and self.batches is None and not self.is_large:
            self.batches = _whole_if_small(self.shard)
            self.is_large = self.batches is None
        if self.shard and self.is_large:
            yield from self.shard.read(columns)
        for batch in self.batches or ():
            is_all = columns is None or len(columns) == self.width
            if columns is not None and not (is_all or set(batch.rows.columns) <= set(columns)):
                kept = [column for column in batch.rows.iter_columns() if column.name in columns]
                batch = replace(batch, rows=pl.DataFrame(kept) if kept else batch.rows)
            yield batch


def _whole_if_small(shard: Shard) -> list[Batch] | None:
    """A small file may decode to gigabytes."""
    batches, size = [], 0.0
    for batch in shard.read():
        if (size := size + batch.rows.estimated_size()) > SMALL_DECODED_BYTES:
            return None
        batches.append(batch)
    return batches


def held_if_small(source: Source) -> Source:
    size = sum(file.size for file in source.files)
    if not source.files or size > SMALL_BYTES or len(source.shards) > 1:
        return source
    return replace(source, shards=[CachedShard(s, width=len(source.schema)) for s in source.shards])


def frame_table(frame: pl.DataFrame, label: str) -> SourceTable:
    return SourceTable(
        Source(frame.schema, [CachedShard(None, [Batch(frame, "")])]), label, Executor()
    )


class ReferenceOutgrown(Outgrown):
    """A reference outgrew its inferred types: the primary dataset must not be widened for it."""

    def __init__(self, alias: str, outgrown: Outgrown) -> None:
        super().__init__(outgrown.widen)
        self.args, self.alias = (alias, outgrown), alias


@dataclass(frozen=True)
class _ReferenceShard:
    alias: str
    shard: Shard

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        try:
            for batch in self.shard.read(columns):
                if reject := first_reject(batch):  # Without it, good rows would fail.
                    raise ConfigError(f'reference "{self.alias}" cannot be parsed at {reject}')
                yield batch
        except Outgrown as outgrown:
            raise ReferenceOutgrown(self.alias, outgrown) from None


class Reference:
    """Other data for rules. While it is kept, so is what has been worked out about it."""

    def __init__(
        self, source: Source, alias: str, with_late_keys: "Reference | None" = None
    ) -> None:
        self.alias = alias
        self._take(source)
        self.table._with_late_keys = with_late_keys.table if with_late_keys else None

    def widen(self, outgrown: ReferenceOutgrown) -> None:
        self._take(outgrown.widen(self.source))

    def _take(self, source: Source) -> None:
        self.source, shards = source, [_ReferenceShard(self.alias, s) for s in source.shards]
        guarded = held_if_small(replace(source, shards=shards))
        self.table = SourceTable(guarded, f"Reference {self.alias}", Executor())
