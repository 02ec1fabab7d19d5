"""Sets of keys that are built once and probed by every batch.

Polars' `is_in` and joins build their hash table again on each call, which would make a large
reference cost its size for every batch.
"""

import functools
import operator
from collections.abc import Callable

import polars as pl

# Tells, for each row of a frame with the keys' types, whether it is one of them. NULL equals NULL.
KeySet = Callable[[pl.DataFrame], pl.Series]

FEW, FEW_INTEGERS = 5000, 20_000  # Few enough to hash again for each batch.
BITS_ALWAYS_AFFORDABLE, BITS_PER_KEY = 2**24, 256
SLOTS_PER_KEY = 4


def key_set(keys: pl.DataFrame) -> KeySet:
    first = keys.to_series()
    if keys.is_empty():
        return _nowhere
    if keys.width == 1 and is_whole(first.dtype) and not first.has_nulls():
        whole = first.to_physical()
        low, high = whole.to_frame().select(a=pl.first().min(), b=pl.first().max()).row(0)
        if high - low >= 2 * len(whole) and len(whole) <= FEW_INTEGERS:
            return _Listed(first)
        if high - low < min(max(BITS_ALWAYS_AFFORDABLE, BITS_PER_KEY * len(whole)), 2**31):
            return _Bitmap(whole, low, high)
    if keys.width == 1 and first.dtype == pl.String and len(first) <= FEW:
        return _Listed(first)
    return _Hashed(keys.rechunk())


def is_whole(dtype: pl.DataType) -> bool:
    """Whether values are integers of 32 or 64 bits underneath."""
    return dtype in (pl.Int32, pl.Int64, pl.UInt32, pl.UInt64, pl.Date, pl.Datetime)


def _nowhere(probe: pl.DataFrame) -> pl.Series:
    return _falses(probe.height)


def _falses(length: int) -> pl.Series:
    return pl.repeat(False, length, eager=True)


class _Listed:
    def __init__(self, keys: pl.Series) -> None:
        self.keys = keys.implode()

    def __call__(self, probe: pl.DataFrame) -> pl.Series:
        return probe.to_series().is_in(self.keys, nulls_equal=True)


class _Bitmap:
    """A bit for each integer from the least key to the greatest; none if there are no gaps."""

    def __init__(self, keys: pl.Series, low: int, high: int) -> None:
        self.low, self.high = low, high
        bits = _falses(high - low + 1).scatter(keys - low, True)
        self.bits = None if bits.all() else bits

    def __call__(self, probe: pl.DataFrame) -> pl.Series:
        values = probe.to_series().to_physical()
        found = ((values >= self.low) & (values <= self.high)).fill_null(False)
        if self.bits is None:
            return found
        offsets = (values - self.low).cast(pl.UInt32, wrap_numerical=True)
        return self.bits.gather(offsets if found.all() else offsets * found.cast(pl.UInt32)) & found


class _Hashed:
    """Each slot holds one key. Those that lost theirs go to a smaller table of this kind."""

    def __init__(self, keys: pl.DataFrame, seed: int = 0) -> None:
        self.keys, self.seed, self.size = keys, seed, SLOTS_PER_KEY * keys.height
        slots, index = self._slots(keys), pl.int_range(keys.height, dtype=pl.UInt32, eager=True)
        self.owners = pl.repeat(None, self.size, dtype=pl.UInt32, eager=True).scatter(slots, index)
        owners = self.owners.gather(slots)
        losers = keys.filter((owners != index) & ~_equal(keys[owners], keys))
        self.rest = _Hashed(losers, seed + 1) if losers.height else None

    def __call__(self, probe: pl.DataFrame) -> pl.Series:
        return _falses(probe.height).scatter(self._positions(probe), True)

    def _slots(self, keys: pl.DataFrame) -> pl.Series:
        return (keys.hash_rows(self.seed) % self.size).cast(pl.UInt32)

    def _positions(self, probe: pl.DataFrame) -> pl.Series:
        owners = self.owners.gather(self._slots(probe))
        occupied = owners.is_not_null()
        positions, candidates = occupied.arg_true(), probe.filter(occupied)
        equal = _equal(self.keys[owners.drop_nulls()], candidates)
        found = positions.filter(equal)
        if self.rest and not equal.all():
            elsewhere = self.rest._positions(candidates.filter(~equal))
            found.append(positions.filter(~equal).gather(elsewhere))
        return found


def _equal(left: pl.DataFrame, right: pl.DataFrame) -> pl.Series:
    pairs = zip(left.iter_columns(), right.iter_columns(), strict=True)
    return functools.reduce(operator.and_, (a.eq_missing(b) for a, b in pairs))
