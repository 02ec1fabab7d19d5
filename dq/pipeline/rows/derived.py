"""Batches that are not as the files have them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from dq.core.source import Batch


@dataclass(frozen=True)
class DerivedBatch(Batch):
    original: Batch | None = None  # The same records before `select`.
    deletes: Batch | None = None  # Its other records, which no rule sees.


def original_of(batch: Batch) -> Batch:
    return (batch.original if isinstance(batch, DerivedBatch) else None) or batch


def deletes_of(batch: Batch) -> Batch | None:
    return batch.deletes if isinstance(batch, DerivedBatch) else None


def subset(batch: Batch, mask: pl.Series) -> DerivedBatch:
    """The rows under the mask, and no rejects."""
    misfits = batch.misfits
    if misfits is not None:
        misfits = misfits.filter(mask.gather(misfits["index"]))
        misfits = misfits.with_columns(index=mask.cum_sum().gather(misfits["index"]) - 1)
    original = original_of(batch)
    return DerivedBatch(
        batch.rows.filter(mask),
        batch.file,
        batch.numbered().filter(mask),
        {name: text.filter(mask) for name, text in batch.text.items()},
        misfits if misfits is not None and misfits.height else None,
        files=None if batch.files is None else batch.files.filter(mask),
        original=None if original is batch else subset(original, mask),
    )


def with_misfits_in(batch: Batch, names: Sequence[str]) -> Batch:
    """Without its other misfits."""
    if batch.misfits is None:
        return batch
    return replace(batch, misfits=batch.misfits.filter(pl.col("column").is_in(list(names))))
