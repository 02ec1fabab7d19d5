"""Joins small inputs, since a query or a file costs milliseconds however few its rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TypeVar

import polars as pl

from dq.core.source import Batch, Shard, Source

T = TypeVar("T")
ENOUGH_ROWS, ENOUGH_BYTES = 100_000, 32 * 2**20


def gathered(
    items: Iterable[T],
    size: Callable[[T], float],
    enough: float,
    may_follow: Callable[[T, T], bool] = lambda last, item: True,
    overshoot: bool = True,
) -> Iterator[list[T]]:
    """Consecutive items in groups of `enough`. Without `overshoot`, only a lone item exceeds it."""
    group: list[T] = []
    total = 0.0
    for item in items:
        weight = size(item)
        if group and not (may_follow(group[-1], item) and (overshoot or total + weight <= enough)):
            yield group
            group, total = [], 0.0
        group.append(item)
        del item  # Or it would stay in memory while the next is made.
        if (total := total + weight) >= enough and overshoot:
            yield group
            group, total = [], 0.0
    if group:
        yield group


def stacked(source: Source) -> Source:
    if len(source.files) < 2:
        return source
    return replace(source, shards=[Stacked(shard) for shard in source.shards])


@dataclass(frozen=True)
class Stacked:
    shard: Shard

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        found = self.shard.read(columns)
        return map(_joined, gathered(found, _load, 1, _may_follow))


def _load(batch: Batch) -> float:
    return max(batch.rows.height / ENOUGH_ROWS, batch.rows.estimated_size() / ENOUGH_BYTES)


def _may_follow(last: Batch, batch: Batch) -> bool:
    """Rejects belong to their batch's `file`, and a subclass has more: such batches stay alone."""
    whole = all(type(b) is Batch and b.rejects is None and b.files is None for b in (last, batch))
    alike = last.text.keys() == batch.text.keys() and last.rows.dtypes == batch.rows.dtypes
    return whole and alike and last.file != batch.file


def _joined(group: Sequence[Batch]) -> Batch:
    if len(group) == 1:
        return group[0]
    heights = [batch.rows.height for batch in group]
    misfits = [
        batch.misfits.with_columns(pl.col("index") + start)
        for batch, start in zip(group, accumulate(heights, initial=0), strict=False)
        if batch.misfits is not None
    ]
    files = pl.Series([batch.file for batch in group])
    return Batch(
        pl.concat([batch.rows for batch in group], rechunk=True),
        group[0].file,
        pl.concat([batch.numbered() for batch in group], rechunk=True),
        {name: pl.concat([b.text[name] for b in group], rechunk=True) for name in group[0].text},
        pl.concat(misfits) if misfits else None,
        files=files.repeat_by(pl.Series(heights)).explode(empty_as_null=False),
    )
