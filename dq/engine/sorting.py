"""Repeated integers, found by sorting: faster than hashing, and in a fraction of the memory."""

import polars as pl

from dq.core.executor import in_threads

FEW, MOST_SHARES = 200_000, 4
MANY = 25_000_000  # From here on, sorting in place matters more than sorting on every core.


def narrowed(values: pl.Series) -> pl.Series:
    """In 32 bits if they fit, which halves both the memory and the sort."""
    fits = values.is_empty() or (values.min() >= 0 and values.max() < 2**32)  # type: ignore[operator]
    return values.cast(pl.UInt32, wrap_numerical=True) if fits else values


def repeated_values(parts: list[pl.Series]) -> pl.Series:
    """Each value that occurs more than once. May empty `parts`, to free them as it goes."""
    dtype = next((part.dtype for part in parts if part.dtype != pl.UInt32), pl.UInt32())
    size = sum(map(len, parts))
    if size >= MANY:
        return _twice(_sorted_in_place(parts, dtype, size))
    # Polars' own parallel sort is no faster than one thread. Equal values share a remainder.
    shares = min(pl.thread_pool_size(), MOST_SHARES) if size > FEW else 1

    def among(remainder: int) -> pl.Series:
        share = (p.filter(p % shares == remainder) if shares > 1 else p for p in parts)
        return _twice(pl.concat(part.cast(dtype) for part in share).sort(multithreaded=False))

    return pl.concat(in_threads(among, range(shares)))


def _twice(ordered: pl.Series) -> pl.Series:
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
