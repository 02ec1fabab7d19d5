"""Where a block's quotes and delimiters are, with a bit for each byte.

A pattern takes ten times as long to prove the same.
"""

from dataclasses import dataclass

import numpy as np

_ONE, _LAST = np.uint64(1), np.uint64(63)


@dataclass(frozen=True)
class Outline:
    """Of the whole records that a block starts with."""

    size: int
    records: int
    lines: int
    delimiters: int  # Outside quotes.


def outline_of(data: bytes, delimiter: str, quote: str) -> Outline | None:
    """None unless quotes only enclose whole fields, and each CR is before an LF."""
    text = np.frombuffer(data, np.uint8)
    quotes, marks, breaks = (_bits(text, mark) for mark in (quote, delimiter, "\n"))
    returns = _bits(text, "\r") if b"\r" in data else np.zeros_like(breaks)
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

    return Outline(64 * word + width, count(ends), count(breaks), count(marks & ~inside))


def _bits(text: np.ndarray, mark: str) -> np.ndarray:
    packed = np.packbits(text == ord(mark), bitorder="little")
    return np.concatenate([packed, np.zeros(8 - len(packed) % 8, np.uint8)]).view("<u8")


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
