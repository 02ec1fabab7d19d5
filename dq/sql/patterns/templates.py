"""A shortcut for text of a few shapes, such as AB-1234, INV7 or a UUID: faster than a search.

Characters that no part of a regex tells apart can stand in for each other. So values that match
give ranges of bytes for each position, and whatever lies within those ranges matches too. Only
the other values go to the regex.
"""

import functools
import operator
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

import polars as pl

ENOUGH_VALUES, SAMPLE = 20_000, 300
WORTH_LEARNING = 150_000  # Values in all. Finding the templates takes as long as searching those.
LEAST_SHARE, LEAST_SHARE_IN_ALL, NEARLY_ALL = 0.02, 0.5, 0.9
LONGEST = 64
ROWS_AT_ONCE = 16_384
PRINTABLE = range(0x20, 0x7F)


@dataclass(eq=False)
class Matcher:
    """`str.contains`, for a regex whose parts that read a character are the `atoms`."""

    regex: str
    atoms: frozenset[str]
    _shares: "dict[Template, float] | None" = None  # Kept for as long as they hold.
    _seen: int = 0

    def __call__(self, values: pl.Series) -> pl.Series:
        values = values.alias("value")
        self._seen += len(values)
        if len(values) < ENOUGH_VALUES or self._seen < WORTH_LEARNING:
            return values.str.contains(self.regex)
        shares = self._shares or _usual(values, self.regex, self.atoms)
        if (covered := sum(shares.values())) < LEAST_SHARE_IN_ALL:
            return values.str.contains(self.regex)
        likeliest = max(shares, key=shares.__getitem__)
        if shares[likeliest] >= NEARLY_ALL:
            others = likeliest.misses(values)
        else:
            others = _misses_by_length(values, list(shares))
        others = others.unique().sort()
        self._shares = shares if 1 - len(others) / len(values) >= covered * NEARLY_ALL else None
        found = values.gather(others).str.contains(self.regex)
        return pl.repeat(True, len(values), eager=True).scatter(others, found)


@dataclass(frozen=True, eq=False)
class Template:
    length: int
    # Each position's least byte and how far above it may go, repeated for many rows. A position
    # such as a hex digit's has several ranges.
    ranges: list[tuple[pl.Series, pl.Series]]

    def misses(self, values: pl.Series) -> pl.Series:
        """The indices of the values that do not fit, some of them more than once."""
        rows = values.cast(pl.Binary).bin.reinterpret(dtype=pl.Array(pl.UInt8, self.length))
        flat, step = rows.reshape((-1,)), ROWS_AT_ONCE * self.length
        parts = [self._outside(flat.slice(start, step)) for start in range(0, len(flat), step)]
        found = rows.is_null().arg_true() if rows.has_nulls() else pl.Series(dtype=pl.UInt32)
        if any(part.any() for part in parts):
            found.append(pl.concat(parts).arg_true() // self.length)
        return found

    def _outside(self, flat: pl.Series) -> pl.Series:
        size = len(flat)  # A byte below its range wraps around, and so lands above it.
        each = (flat - lows.slice(0, size) > spans.slice(0, size) for lows, spans in self.ranges)
        return functools.reduce(operator.and_, each)


def _misses_by_length(values: pl.Series, templates: list[Template]) -> pl.Series:
    lengths = values.str.len_bytes().fill_null(0)
    masks = [lengths == template.length for template in templates]
    found = (~functools.reduce(operator.or_, masks)).arg_true()
    for template, mask in zip(templates, masks, strict=True):
        if len(misses := template.misses(values.filter(mask))):
            every = pl.int_range(len(values), dtype=pl.UInt32, eager=True)
            found.append(every.filter(mask).gather(misses))  # Several times faster than arg_true.
    return found


def _usual(values: pl.Series, regex: str, atoms: frozenset[str]) -> dict[Template, float]:
    """For each common length, a template of its commonest shape and the share that it covers."""
    sample = values.gather_every(len(values) // SAMPLE)
    kinds, lows = _alphabet(atoms)
    by_shape = defaultdict(list)
    for value in sample.filter(sample.str.contains(regex)).to_list():
        if 0 < len(encoded := value.encode()) <= LONGEST:
            by_shape[encoded.translate(kinds)].append(encoded.translate(lows))
    by_length = {len(alike[0]): alike for alike in sorted(by_shape.values(), key=len)}
    return {
        _template(tuple(bytes(sorted({*seen})) for seen in zip(*alike, strict=True)), lows): share
        for alike in by_length.values()
        if (share := len(alike) / len(sample)) >= LEAST_SHARE
    }


@functools.lru_cache(maxsize=32)
def _template(positions: tuple[bytes, ...], lows: bytes) -> Template:
    """From the least bytes of each position's ranges."""
    layers = [[each[n % len(each)] for each in positions] for n in range(max(map(len, positions)))]
    spans = [[lows.count(low) - 1 for low in layer] for layer in layers]
    ranges = zip(map(_repeated, layers), map(_repeated, spans), strict=True)
    return Template(len(positions), list(ranges))


def _repeated(numbers: list[int]) -> pl.Series:
    size = len(numbers) * ROWS_AT_ONCE
    whole = pl.Series([bytes(numbers) * ROWS_AT_ONCE])
    return whole.bin.reinterpret(dtype=pl.Array(pl.UInt8, size)).reshape((-1,))


@functools.lru_cache(maxsize=4096)
def _alphabet(atoms: frozenset[str]) -> tuple[bytes, bytes]:
    """For each byte, the first that all atoms treat alike, and the first of its run of those."""
    characters = pl.Series(map(chr, PRINTABLE))
    verdicts = [characters.str.contains(rf"\A(?:{atom})\z").to_list() for atom in atoms]
    kinds, lows = bytearray(range(256)), bytearray(range(256))
    firsts: dict[tuple[bool, ...], int] = {}
    for kind, run in groupby(PRINTABLE, lambda b: tuple(v[b - PRINTABLE[0]] for v in verdicts)):
        alike = list(run)
        for byte in alike:
            kinds[byte], lows[byte] = firsts.setdefault(kind, alike[0]), alike[0]
    return bytes(kinds), bytes(lows)
