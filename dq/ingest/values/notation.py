"""How a column's values are spelled, and the tallies from which that is worked out."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import polars as pl

# How many values of a column are of each sort. Tallies of a column's batches add up.
Evidence = Counter[Any]


@dataclass(frozen=True)
class Notation:
    decimal: str | None = "."  # None until something decides; only digits can be read then.
    thousands: str | None = ""  # None for any of the usual marks.
    day_first: bool | None = None
    date_format: str | None = None
    timestamp_format: str | None = None
    timezone: str = "UTC"
    rounds: bool = False  # Whether a fraction may be rounded to the nearest float.
    format: str | None = None  # The column's own.
    truncates: bool = False
    currency: str | None = None  # The sign or code that its amounts have.


def only(values: pl.Series, keep: pl.Series) -> pl.Series:
    """`values`, with NULL wherever `keep` is not true."""
    if keep.all() and keep.null_count() <= values.null_count():
        return values
    return values.zip_with(keep.fill_null(False), values.clear(1))


def null_if_empty(text: pl.Series) -> pl.Series:
    values = text.alias("text")
    return only(values, values != "").alias(text.name)


def patched(values: pl.Series, indices: pl.Series, patches: pl.Series) -> pl.Series:
    """`values` with `patches` at `indices`. Unlike `scatter`, it takes every type."""
    if len(indices) == len(values):
        return patches.alias(values.name)
    order = pl.int_range(len(values) + len(patches), dtype=pl.UInt32, eager=True)
    picks = order.head(len(values)).scatter(indices, order.slice(len(values)))
    return pl.concat([values, patches.alias(values.name)]).gather(picks)


def count(mask: pl.Series) -> int:
    return int(mask.sum())
