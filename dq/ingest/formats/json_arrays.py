"""A JSON array, or indented objects one after another, as JSON Lines, without holding it all."""

import codecs
import json
import re
from collections.abc import Iterator

from dq.core.errors import DataFault
from dq.ingest import limits
from dq.ingest.formats.blocks import Block
from dq.ingest.formats.streams import Read, TextFile

CHUNK_BYTES = 4 * limits.MIB
_SPACE = re.compile(r"[ \t\r\n]*")
_SKIMMER = json.JSONDecoder(parse_int=len, parse_float=len)  # Only where values end matters.


def as_lines(text: TextFile, start: int) -> Iterator[tuple[Block, bytes]]:
    def finished() -> tuple[Block, bytes]:
        data = "\n".join([*lines, ""]).encode()
        return Block(block.start, len(data), block.position, records=len(lines)), data

    block, size = Block(0), 0
    lines: list[str] = []
    with text.opened(start) as read:
        for value in _Cursor(text.url, read).values():
            lines.append(value.replace("\n", " ").replace("\r", " "))
            if (size := size + len(value)) >= CHUNK_BYTES:
                block, data = finished()
                yield block, data
                block, lines, size = block.following(), [], 0
    if lines:
        yield finished()


class _Cursor:
    def __init__(self, url: str, read: Read) -> None:
        self._url, self._read = url, read
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._buffer, self._at, self._count = "", 0, 0

    def values(self) -> Iterator[str]:
        while self._peek():
            if not self._take("["):
                yield self._value()
            elif not self._take("]"):
                yield self._value()
                while self._take(","):
                    yield self._value()
                if not self._take("]"):
                    raise self._broken()

    def _more(self) -> bool:
        data = self._read(CHUNK_BYTES)
        self._buffer = self._buffer[self._at :] + self._decoder.decode(data, final=not data)
        self._at = 0
        return bool(data)

    def _peek(self) -> str:
        while True:
            space = _SPACE.match(self._buffer, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._buffer) or not self._more():
                return self._buffer[self._at : self._at + 1]

    def _take(self, mark: str) -> bool:
        found = self._peek() == mark
        self._at += found
        return found

    def _value(self) -> str:
        self._peek()
        while True:
            try:
                end = _SKIMMER.raw_decode(self._buffer, self._at)[1]
            except RecursionError:
                raise limits.too_deep(f"{self._url}, record {self._count + 1}") from None
            except ValueError:
                end = None
            size = (end or len(self._buffer)) - self._at
            if size > limits.MAX_RECORD_BYTES:
                raise self._broken()
            # A number at the very end of the buffer may go on.
            if end in (None, len(self._buffer)) and self._more():
                continue
            if end is None:
                raise self._broken()
            self._at, self._count = self._at + size, self._count + 1
            return self._buffer[self._at - size : self._at]

    def _broken(self) -> DataFault:
        return DataFault(
            f"{self._url}: after record {self._count} the JSON is cut off, is not valid, or has a"
            f" record longer than the limit of {limits.MAX_RECORD_BYTES // limits.MIB} MiB"
        )
