"""A file's text in chunks that end where a line does."""

from collections.abc import Generator, Iterator
from functools import cache
from typing import NamedTuple, TypeVar

from dq.core.executor import made_ahead
from dq.ingest import limits
from dq.ingest.files.text import TextFile

T = TypeVar("T")
LINE_BYTES = 1 << 14  # Few lines are longer.


class Chunk(NamedTuple):
    lines: bytes
    begun: int = 0  # The size so far of the line after them. Past the limit, no chunk follows.
    last: bool = False


def ahead(text: TextFile, items: Iterator[T], count: int = 1) -> Generator[T, None, None]:
    yield from made_ahead(items, count) if text.staged else items


def of(text: TextFile, start: int, size: int) -> Generator[Chunk, None, None]:
    """The next bytes are read, and decompressed, while these are parsed."""
    return ahead(text, _chunks(text, start, size))


def _chunks(text: TextFile, start: int, size: int) -> Iterator[Chunk]:
    begun, plain = b"", text.file.size > size and text.is_plain()
    tail = 0 if plain else min(LINE_BYTES, size // 2)
    if min(size, text.file.size) > limits.MIB:
        _keep_freed_memory()
    with text.opened(start) as read:
        while len(begun) <= limits.MAX_RECORD_BYTES:
            # To stop at a line's end, where one can be looked for, saves a copy.
            wanted = size + (text.slice(start + size, LINE_BYTES).find(b"\n") + 1 if plain else 0)
            parts = [read(wanted - tail), read(tail)]
            if sum(map(len, parts)) < wanted:
                parts.insert(0, begun)
                yield Chunk(_taken(parts), last=True)
                return
            start += wanted
            # Cutting only the tail leaves the copying to `join`, which releases the GIL.
            more = parts.pop() if b"\n" in parts[-1] else _taken(parts)
            end = more.rfind(b"\n") + 1 or more.rfind(b"\r", 0, -1) + 1
            if end:
                parts, begun = [begun, *parts, more[:end]], b""
            begun += more[end:]
            del more
            yield Chunk(_taken(parts), len(begun))


def _taken(parts: list[bytes]) -> bytes:
    """Joined. The list is emptied, so that no text stays in memory twice."""
    joined = b"".join(filter(None, parts))
    parts.clear()
    return joined


@cache  # A second block would come from the heap, and be filled with zeros.
def _keep_freed_memory() -> None:
    """glibc holds on to twice the largest block that it has seen freed, of up to 32 MiB.

    Otherwise each chunk's pages go back to the kernel, and faulting them in again costs 5%.
    """
    bytes(31 * limits.MIB)
