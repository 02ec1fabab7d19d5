"""Text files as pieces: small ones held, plain ones by byte range, the others as one stream."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

from dq.core.executor import one_ahead
from dq.ingest import limits
from dq.ingest.formats.streams import TextFile
from dq.ingest.raw import ParsedPiece, Piece, Records, Wanted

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
    clean: bool = False  # Proven to need no care.

    def following(self) -> "Block":
        return Block(
            self.start + self.size, 0, self.position + self.records, self.line + self.lines
        )


class Syntax(Protocol):
    """How one file's text falls into records and fields."""

    @property
    def text(self) -> TextFile: ...

    def blocks(self) -> Iterator[tuple[Block, bytes]]: ...

    def parse(self, block: Block, data: bytes, wanted: Wanted | None) -> Iterator[Records]: ...


class BlockExtent(Protocol):
    def __call__(self, block: Block, data: bytes, last: bool) -> Block:
        """`block`, extended over as many whole records as `data` starts with."""


def cut(
    text: TextFile, first: Block, size: int, measure: BlockExtent
) -> Iterator[tuple[Block, bytes]]:
    """The next bytes are read, and decompressed, while the caller works on these."""
    block, rest = first, b""
    with text.opened(first.start) as read, ThreadPoolExecutor(1) as reader:
        more = read(size)
        while True:
            ahead = reader.submit(read, size) if len(more) >= size else None
            data = rest + more
            end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1 if ahead else len(data)
            whole = data[:end]
            block = measure(block, whole, not ahead) if whole else block
            if block.size:
                yield block, whole[: block.size]
            block, rest = block.following(), data[block.size :]
            if len(rest) > limits.MAX_RECORD_BYTES:
                raise limits.too_long(f"{text.url}, line {block.line}")
            if not ahead:
                return
            more = ahead.result()


def block_size(head: bytes) -> int:
    """The bytes that make about one batch, to judge by a file's first lines."""
    lines = max(head.count(b"\n"), head.count(b"\r"), 1)
    return min(limits.BATCH_BYTES, max(len(head) // lines, 2) * limits.BATCH_ROWS)


@dataclass(frozen=True)
class Range:
    syntax: Syntax
    block: Block

    @property
    def load(self) -> float:
        return min(_load(self.block), 1)

    def read(self, wanted: Wanted) -> Iterator[Records]:
        data = self.syntax.text.slice(self.block.start, self.block.size)
        return self.syntax.parse(self.block, data, wanted)


@dataclass(frozen=True)
class Stream:
    syntax: Syntax
    load: float = math.inf

    def read(self, wanted: Wanted) -> Iterator[Records]:
        blocks, parse = self.syntax.blocks(), self.syntax.parse
        return one_ahead(found for block, data in blocks for found in parse(block, data, wanted))


def _load(block: Block) -> float:
    return max(block.size / limits.BATCH_BYTES, block.records / limits.BATCH_ROWS)


def pieces(
    syntax: Syntax,
    blocks: Iterator[tuple[Block, bytes]],
    width: Callable[[], int],
    room: int,
    seekable: bool,
) -> list[Piece]:
    """A stream's `blocks` are not used up."""
    found: list[Piece] = []
    if not seekable and syntax.text.file.size > HELD_FILE_BYTES:
        return [Stream(syntax)]
    for block, data in blocks:
        small = block.start + block.size <= min(room, HELD_FILE_BYTES)
        if small and block.records * width() <= limits.BATCH_CELLS:
            parsed = list(syntax.parse(block, data, None))
            found += [ParsedPiece(records, _load(block) / len(parsed)) for records in parsed]
        elif seekable:
            found.append(Range(syntax, block))
        else:
            return [Stream(syntax)]
    return found
