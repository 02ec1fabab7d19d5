"""Text files as pieces. Each block is parsed when its file is opened, and kept if there is room."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol, TypeVar

from dq.core.errors import DataFault
from dq.core.executor import one_ahead
from dq.ingest import limits
from dq.ingest.formats.streams import Read, TextFile
from dq.ingest.raw import ParsedPiece, Piece, Records, Wanted
from dq.ingest.spool import Room, Spooled

T = TypeVar("T")
HELD_FILE_BYTES = 4 * limits.MIB


@dataclass(frozen=True)
class Block:
    """Whole records, as a range of a file's text."""

    start: int
    size: int = 0
    position: int = 1  # The number of its first record.
    line: int = 1  # The number of its first line.
    records: int = 0
    lines: int = 0

    def following(self) -> "Block":
        return Block(
            self.start + self.size, 0, self.position + self.records, self.line + self.lines
        )


# A block, and its records a batch at a time.
Parsed = tuple[Block, Iterator[Records]]


class Syntax(Protocol):
    """How one file's text falls into records and fields."""

    @property
    def text(self) -> TextFile: ...

    def blocks(self) -> Iterator[Parsed]: ...

    def too_long(self, place: str) -> DataFault: ...

    def parse(self, block: Block, data: bytes, last: bool) -> Parsed:
        """`block`, extended over as many whole records as `data` starts with."""


def cut(syntax: Syntax, first: Block, size: int) -> Iterator[Parsed]:
    """The next bytes are read, and decompressed, while these are parsed."""
    block, rest, text = first, b"", syntax.text
    with text.opened(first.start) as read, closing(_ahead(text, _lines(read, size))) as chunks:
        for whole, begun, last in chunks:
            if data := rest + whole:
                block, records = syntax.parse(block, data, last)
                if block.size:
                    yield block, records
                block, rest = block.following(), data[block.size :]
            if len(rest) + begun > limits.MAX_RECORD_BYTES:
                raise syntax.too_long(f"{text.url}, line {block.line}")


def _lines(read: Read, size: int) -> Iterator[tuple[bytes, int, bool]]:
    """Whole lines, the size of the line that is begun after them, and whether they are the last."""
    begun = b""
    while len(more := read(size)) >= size:
        end = more.rfind(b"\n") + 1 or more.rfind(b"\r", 0, -1) + 1
        whole = b"".join((begun, memoryview(more)[:end])) if end else b""
        begun = more[end:] if end else begun + more
        yield whole, len(begun), False
    yield begun + more, 0, True


def _ahead(text: TextFile, items: Iterator[T]) -> Generator[T, None, None]:
    """A thread would cost a small file more than it saves."""
    yield from one_ahead(items) if text.file.size > HELD_FILE_BYTES // 8 else items


def block_size(head: bytes) -> int:
    """The bytes that make about one batch, to judge by a file's first lines."""
    lines = max(head.count(b"\n"), head.count(b"\r"), 1)
    return min(limits.BATCH_BYTES, max(len(head) // lines, 2) * limits.BATCH_ROWS)


@dataclass(frozen=True)
class Range:
    """A block that is parsed again for each read."""

    syntax: Syntax
    block: Block

    @property
    def load(self) -> float:
        return min(_load(self.block), 1)

    def read(self, wanted: Wanted) -> Iterator[Records]:
        own, text = self.block, self.syntax.text
        block, found = self.syntax.parse(own, text.slice(own.start, own.size), True)
        if block.size != own.size or block.lines != own.lines:
            raise DataFault(f"{text.url}: the file changed while it was being read")
        footer = range(own.following().position, block.following().position)
        return (records.without(footer).narrowed(wanted) for records in found)


@dataclass(frozen=True)
class Stream:
    """A file that is parsed again from its start for each read."""

    syntax: Syntax
    load: float = math.inf

    def read(self, wanted: Wanted) -> Iterator[Records]:
        found = (records for _, each in self.syntax.blocks() for records in each)
        return one_ahead(records.narrowed(wanted) for records in found)


def _load(block: Block) -> float:
    return max(block.size / limits.BATCH_BYTES, block.records / limits.BATCH_ROWS)


def pieces(
    syntax: Syntax, room: Room, seekable: bool, see: Callable[[Records], None] | None = None
) -> tuple[list[Piece], int | None]:
    """With the number of records. Unless all must be seen, a stream may be left uncounted."""
    found: list[Piece] = []
    count, streamed = 0, False
    with closing(_ahead(syntax.text, syntax.blocks())) as blocks:
        for block, parsed in blocks:
            origin = Range(syntax, block) if seekable else None
            batches = _seen(parsed, see) if see else parsed
            kept = None if streamed else _kept(block, batches, room, origin)
            streamed = kept is None and origin is None
            if streamed and not see:
                return [Stream(syntax)], None
            deque(batches if see else (), maxlen=0)
            found += kept if kept is not None else [origin] if origin else []
            count += block.records
    return [Stream(syntax)] if streamed else found, count


def _seen(batches: Iterator[Records], see: Callable[[Records], None]) -> Iterator[Records]:
    for records in batches:
        see(records)
        yield records


def _kept(
    block: Block, batches: Iterator[Records], room: Room, origin: Piece | None
) -> list[Piece] | None:
    """In memory if the file is small, or else in the spool; None if there is no room."""
    small, kept = block.start + block.size <= min(room.memory, HELD_FILE_BYTES), list[Piece]()
    for records in batches:
        load = min(_load(block), 1) * records.count / max(block.records, 1)
        if small and block.records * records.frame.width <= limits.BATCH_CELLS:
            kept.append(ParsedPiece(records, load))
            continue
        if not room.spool:
            return None
        try:
            whole = records.count == block.records
            kept.append(Spooled.of(records, room.spool, load, origin if whole else None))
        except OSError:
            return None
    return kept
