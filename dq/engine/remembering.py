"""Keeps the integer keys that the pass for repeats has read, so that the scan need not again."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from dq.engine.keyset import is_whole
from dq.source import Batch, Shard, Source

LEAST_BYTES, MOST_BYTES = 4 * 2**20, 512 * 2**20  # Of files.
MOST_BATCHES = 50  # Of one column; each takes up to 4 MB, however well its file is compressed.


def remembering(source: Source, columns: Collection[str]) -> Source:
    """If the first read asks for just these columns, the second is given them from memory."""
    plain = source.retyped.isdisjoint(columns) and all(is_whole(source.schema[n]) for n in columns)
    pays = LEAST_BYTES < sum(file.size for file in source.files) <= MOST_BYTES
    if not (plain and pays and len(source.shards) * len(columns) <= MOST_BATCHES):
        return source
    order = source.schema.names()
    return replace(source, shards=[Remembering(s, order, set(columns)) for s in source.shards])


@dataclass
class Remembering:
    shard: Shard
    order: list[str]
    awaited: set[str] | None
    kept: pl.DataFrame | None = None

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        awaited, kept, self.awaited, self.kept = self.awaited, self.kept, None, None
        if columns is not None and set(columns) == awaited:
            batches = list(self.shard.read(columns))
            self.kept = pl.concat(batch.rows for batch in batches) if batches else None
            return iter(batches)
        if columns is None or kept is None:
            return self.shard.read(columns)
        return self._completed(columns, kept)

    def _completed(self, columns: Collection[str], kept: pl.DataFrame) -> Iterator[Batch]:
        shortcuts = columns if isinstance(columns, Mapping) else {}
        start = 0
        for batch in self.shard.read({n: shortcuts.get(n) for n in columns if n not in kept}):
            part = kept.slice(start, batch.rows.height)
            start += batch.rows.height
            found = {values.name: values for values in (*batch.rows, *part)}
            rows = pl.DataFrame({n: found[n] for n in self.order if n in found and n in columns})
            yield replace(batch, rows=rows)
