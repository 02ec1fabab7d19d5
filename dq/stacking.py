"""Joins the batches of small files, since a batch costs milliseconds however few its rows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import polars as pl

from dq.source import Batch, Shard, Source

ENOUGH_ROWS = 100_000


def stacked(source: Source) -> Source:
    if len(source.files) < 2:
        return source
    return replace(source, shards=[Stacked(shard) for shard in source.shards])


@dataclass(frozen=True)
class Stacked:
    shard: Shard

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        pile: list[Batch] = []
        height = 0
        for batch in self.shard.read(columns):
            if pile and not _may_follow(pile[-1], batch):
                yield _joined(pile)
                pile, height = [], 0
            pile.append(batch)
            if (height := height + batch.rows.height) >= ENOUGH_ROWS:
                yield _joined(pile)
                pile, height = [], 0
        if pile:
            yield _joined(pile)


def _may_follow(last: Batch, batch: Batch) -> bool:
    """Rejects belong to their batch's `file`, so such a batch stays alone."""
    whole = all(each.rejects is None and each.files is None for each in (last, batch))
    alike = last.text.keys() == batch.text.keys() and last.rows.dtypes == batch.rows.dtypes
    return whole and alike and last.file != batch.file


def _joined(pile: Sequence[Batch]) -> Batch:
    if len(pile) == 1:
        return pile[0]
    heights = [batch.rows.height for batch in pile]
    misfits = [
        batch.misfits.with_columns(pl.col("index") + start)
        for batch, start in zip(pile, accumulate(heights, initial=0), strict=False)
        if batch.misfits is not None
    ]
    files = pl.Series([batch.file for batch in pile])
    return Batch(
        pl.concat([batch.rows for batch in pile], rechunk=True),
        pile[0].file,
        pl.concat([batch.numbered() for batch in pile], rechunk=True),
        {name: pl.concat([b.text[name] for b in pile], rechunk=True) for name in pile[0].text},
        pl.concat(misfits) if misfits else None,
        files=files.repeat_by(pl.Series(heights)).explode(empty_as_null=False),
    )
