"""Where a block's quotes and delimiters are, with a bit for each byte.

A pattern takes ten times as long to prove the same.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_CACHED_BYTES = 1 << 19
_ONE, _LAST = np.uint64(1), np.uint64(63)


@dataclass(frozen=True)
class Outline:
    """Of the whole records that a block starts with."""

    size: int
    records: int
    lines: int
    delimiters: int  # Outside quotes.
    _ends: np.ndarray
    _quoted_delimiters: np.ndarray

    def enclosed(self) -> np.ndarray:
        """How many delimiters each record has in quotes, with any in the 64 bytes around it."""
        before = np.concatenate([[0], np.bitwise_count(self._quoted_delimiters).cumsum(dtype=int)])
        lasts = np.flatnonzero(self._ends)
        firsts = np.concatenate([[0], lasts[:-1]])
        return np.repeat(before[lasts + 1] - before[firsts], np.bitwise_count(self._ends[lasts]))


def outline_of(data: bytes, delimiter: str, quote: str) -> Outline | None:
    """None unless quotes only enclose whole fields, and each CR is before an LF."""
    quotes, marks, breaks, returns = _bits(data, f"{quote}{delimiter}\n\r")
    inside, edges = _between(quotes), quotes | marks | breaks | returns
    opened = _moved_on(edges)
    opened[0] |= _ONE
    stray = (quotes & inside & ~opened) | (_moved_on(quotes & ~inside) & ~edges)
    ends = breaks & ~inside
    if (stray | (_moved_on(returns) & ~breaks)).any() or not ends.any():
        return None
    word = int(np.flatnonzero(ends)[-1])
    width = int(ends[word]).bit_length()

    def count(bits: np.ndarray) -> int:
        return int(np.bitwise_count(bits[:word]).sum()) + (int(bits[word]) % 2**width).bit_count()

    size, delimiters = 64 * word + width, count(marks & ~inside)
    return Outline(size, count(ends), count(breaks), delimiters, ends, marks & inside)


def quotes_and_controls(data: bytes) -> int:
    """Flipping one bit of each byte puts the quote next to the control characters."""
    return sum(int(np.count_nonzero(text ^ 2 <= ord('"') ^ 2)) for _, text in _arrays(data))


def _arrays(data: bytes) -> Iterator[tuple[int, np.ndarray]]:
    """Each is short enough to stay in the processor's cache."""
    text = np.frombuffer(data, np.uint8)
    return ((at, text[at : at + _CACHED_BYTES]) for at in range(0, len(text), _CACHED_BYTES))


def _bits(data: bytes, marks: str) -> np.ndarray:
    """A row of words for each mark."""
    bits = np.zeros((len(marks), 8 * (len(data) // 64 + 1)), np.uint8)
    for at, text in _arrays(data):
        for row, mark in zip(bits, marks, strict=True):
            packed = np.packbits(text == ord(mark), bitorder="little")
            row[at // 8 : at // 8 + len(packed)] = packed
    return bits.view("<u8")


def _moved_on(bits: np.ndarray) -> np.ndarray:
    """Each byte gets the bit of the one before it."""
    moved = bits << _ONE
    moved[1:] |= bits[:-1] >> _LAST
    return moved


def _between(quotes: np.ndarray) -> np.ndarray:
    """Set from each odd quote up to the next: the running XOR, within words and then across."""
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << np.uint64(shift)
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> _LAST)
    return inside
