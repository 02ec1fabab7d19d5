"""Text files as pieces. Each block is parsed when its file is opened, and kept if it fits."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from dq.core.errors import DataFault
from dq.ingest import limits
from dq.ingest.files.raw_blocks import ahead
from dq.ingest.files.spool import Buffering, SpooledPiece
from dq.ingest.files.text import TextFile
from dq.ingest.raw import LateColumn, ParsedPiece, Piece, Records, Wanted

HELD_FILE_BYTES = 4 * limits.MIB
HEAD_BYTES = limits.MIB
BLOCKS_AHEAD = 2  # As many as the next stage takes at once.


@dataclass(frozen=True)
class Block:
    """Whole records, at their place in a file's text."""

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

    def blocks(self, size: int = 0) -> Iterator[Parsed]:
        """Of about `size` bytes, if that is given."""

    def parse(self, block: Block, data: bytes, last: bool) -> Parsed:
        """`block`, extended over as many whole records as `data` starts with."""


def block_size(head: bytes) -> int:
    """The bytes that make about one batch, to judge by a file's first lines."""
    lines = max(head.count(b"\n"), head.count(b"\r"), 1)
    return min(limits.BLOCK_BYTES, max(len(head) // lines, 2) * limits.BATCH_ROWS)


@dataclass(frozen=True)
class BlockPiece:
    """A block that is parsed again for each read."""

    syntax: Syntax
    block: Block

    @property
    def load(self) -> float:
        return min(
            max(self.block.size / limits.BATCH_BYTES, self.block.records / limits.BATCH_ROWS), 1
        )

    def read(self, wanted: Wanted) -> Iterator[Records]:
        own, text = self.block, self.syntax.text
        block, found = self.syntax.parse(own, text.slice(own.start, own.size), True)
        if block.size != own.size or block.lines != own.lines:
            raise DataFault(f"{text.url}: the file changed while it was being read")
        footer = range(own.following().position, block.following().position)
        return (records.without(footer).narrowed(wanted) for records in found)


@dataclass(frozen=True)
class FilePiece:
    """A file that is parsed again from its start for each read."""

    syntax: Syntax
    names: frozenset[str] | None = None  # The columns, if they are only a guess.
    load: float = math.inf

    def read(self, wanted: Wanted) -> Iterator[Records]:
        found = (records for _, each in self.syntax.blocks() for records in each)
        for records in ahead(self.syntax.text, found, BLOCKS_AHEAD):
            if self.names is not None and not self.names.issuperset(records.frame.columns):
                raise LateColumn
            yield records.narrowed(wanted)

    def head(self) -> list[Records]:
        """Its first records."""
        _, batches = next(self.syntax.blocks(min(HEAD_BYTES, limits.BLOCK_BYTES)), (None, []))
        return list(islice(batches, 1))


def is_left_for_later(text: TextFile, buffering: Buffering) -> bool:
    return buffering.once and not text.member and text.file.size > HELD_FILE_BYTES


def pieces(
    syntax: Syntax,
    buffering: Buffering,
    seekable: bool,
    see: Callable[[Records], None] | None = None,
) -> tuple[list[Piece], int | None]:
    """With the number of records. A FilePiece is only read now if its records must be seen."""
    needed = see or syntax.text.member  # The next member's numbers follow on.
    later = is_left_for_later(syntax.text, buffering)
    if not needed and (later or not (seekable or buffering.spool)):
        return [FilePiece(syntax)], None
    found: list[Piece] | None = []
    count = 0
    with closing(ahead(syntax.text, syntax.blocks(), BLOCKS_AHEAD)) as blocks:
        for block, parsed in blocks:
            batches, count = _seen(parsed, see) if see else parsed, count + block.records
            if found is not None:
                origin = BlockPiece(syntax, block) if seekable else None
                kept = _kept(block, batches, buffering, origin)
                if kept is None and origin:
                    kept = [origin]
                found = None if kept is None else found + kept
            if found is None and not needed:
                return [FilePiece(syntax)], None
            deque(batches, maxlen=0)
    return [FilePiece(syntax)] if found is None else found, count


def _seen(batches: Iterator[Records], see: Callable[[Records], None]) -> Iterator[Records]:
    for records in batches:
        see(records)
        yield records


def _kept(
    block: Block, batches: Iterator[Records], buffering: Buffering, origin: Piece | None
) -> list[Piece] | None:
    """In memory if the file is small, or else in the spool; None if there is no space."""
    small, kept = block.start + block.size <= min(buffering.memory, HELD_FILE_BYTES), list[Piece]()
    for records in batches:
        if small and block.records * records.frame.width <= limits.BATCH_CELLS:
            kept.append(ParsedPiece(records, records.load))
            continue
        if not buffering.spool:
            return None
        try:
            whole = records.count == block.records
            kept.append(SpooledPiece.of(records, buffering.spool, origin if whole else None))
        except OSError:
            return None
    return kept
