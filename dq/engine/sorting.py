"""Repeated integers, found by sorting: faster than hashing, and in a fraction of the memory."""

import polars as pl

# Polars sorts on every core, but into a copy. From here on, memory matters more.
MANY = 25_000_000


def narrowed(values: pl.Series) -> pl.Series:
    """In 32 bits if they fit, which halves both the memory and the sort."""
    narrow = values.cast(pl.UInt32, strict=False)
    return values if narrow.has_nulls() else narrow


def repeated_values(parts: list[pl.Series]) -> pl.Series:
    """Each value that occurs more than once. Empties `parts`, to free them as it goes."""
    dtype = next((part.dtype for part in parts if part.dtype != pl.UInt32), pl.UInt32())
    size = sum(map(len, parts))
    if size < MANY:
        ordered = pl.concat(part.cast(dtype) for part in parts).sort()
    else:
        ordered = _sorted_in_place(parts, dtype, size)
    parts.clear()
    later = ordered.slice(1)
    is_copy = later == ordered.head(len(later))
    return later.filter(is_copy & ~is_copy.shift(fill_value=False))


def _sorted_in_place(parts: list[pl.Series], dtype: pl.DataType, size: int) -> pl.Series:
    import numpy as np

    values = np.empty(size, pl.Series(dtype=dtype).to_numpy().dtype)
    while parts:
        part = parts.pop()
        values[size - len(part) : size] = part.to_numpy()
        size -= len(part)
    values.sort()
    return pl.Series(values)
