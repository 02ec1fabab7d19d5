"""A file's text in blocks that end where a line does."""

from collections.abc import Generator, Iterator
from functools import cache
from typing import NamedTuple, TypeVar

from dq.core.executor import made_ahead
from dq.ingest import limits
from dq.ingest.files.text import TextFile

T = TypeVar("T")
LINE_BYTES = 1 << 14  # Few lines are longer.


class RawBlock(NamedTuple):
    """Not yet parsed, so a record with line breaks may go on in the next."""

    lines: bytes
    begun: int = 0  # The size so far of the line after them. Past the limit, no block follows.
    last: bool = False


def ahead(text: TextFile, items: Iterator[T], count: int = 1) -> Generator[T, None, None]:
    yield from made_ahead(items, count) if text.staged else items


def of(text: TextFile, start: int, size: int) -> Generator[RawBlock, None, None]:
    """The next bytes are read, and decompressed, while these are parsed."""
    return ahead(text, _cut(text, start, size))


def _cut(text: TextFile, start: int, size: int) -> Iterator[RawBlock]:
    begun, plain = b"", text.file.size > size and text.is_plain()
    tail = 0 if plain else min(LINE_BYTES, size // 2)
    if min(size, text.file.size) > limits.MIB:
        _keep_freed_memory()
    with text.opened(start) as read:
        while len(begun) <= limits.MAX_RECORD_BYTES:
            # To stop at a line's end, where one can be looked for, saves a copy.
            wanted = size + (text.slice(start + size, LINE_BYTES).find(b"\n") + 1 if plain else 0)
            reads = [read(wanted - tail), read(tail)]
            if sum(map(len, reads)) < wanted:
                reads.insert(0, begun)
                yield RawBlock(_taken(reads), last=True)
                return
            start += wanted
            # Cutting only the tail leaves the copying to `join`, which releases the GIL.
            more = reads.pop() if b"\n" in reads[-1] else _taken(reads)
            end = more.rfind(b"\n") + 1 or more.rfind(b"\r", 0, -1) + 1
            if end:
                reads, begun = [begun, *reads, more[:end]], b""
            begun += more[end:]
            del more
            yield RawBlock(_taken(reads), len(begun))


def _taken(reads: list[bytes]) -> bytes:
    """Joined. The list is emptied, so that no text stays in memory twice."""
    joined = b"".join(filter(None, reads))
    reads.clear()
    return joined


@cache  # A second buffer would come from the heap, and be filled with zeros.
def _keep_freed_memory() -> None:
    """glibc holds on to twice the largest buffer that it has seen freed, of up to 32 MiB.

    Otherwise each block's pages go back to the kernel, and faulting them in again costs 5%.
    """
    bytes(31 * limits.MIB)
