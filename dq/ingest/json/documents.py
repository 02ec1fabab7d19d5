"""JSON that is not a record a line, as JSON Lines, without holding it all."""

import codecs
import json
import re
from collections.abc import Iterator

from dq.core.batching import gathered
from dq.core.errors import DataFault
from dq.ingest import limits
from dq.ingest.files.text import Read, TextFile

BLOCK_BYTES = 8 * limits.MIB
_SPACE = re.compile(r"[ \t\r\n]*")
_SKIMMER = json.JSONDecoder(parse_int=len, parse_float=len)  # Only where values end matters.


def as_lines(text: TextFile, start: int, path: str, size: int = 0) -> Iterator[bytes]:
    size = size or BLOCK_BYTES
    with text.opened(start) as read:
        records = Cursor(text.url, read, size).records(path)
        lines = (record.replace("\n", " ").replace("\r", " ") for record in records)
        for some in gathered(lines, len, size):
            yield "\n".join([*some, ""]).encode()


class Cursor:
    def __init__(self, url: str, read: Read, size: int) -> None:
        self._url, self._read, self._size = url, read, size
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._buffer, self._at, self._count = "", 0, 0

    def records(self, path: str) -> Iterator[str]:
        """Each value, or each item of a list; or the same of what lies at `path` in those."""
        while self._peek():
            for record in self._at_path(path):
                self._count += 1
                yield record

    def gap(self) -> str:
        """The space before the next value, and its first character; nothing at the end."""
        on_its_line = not _SPACE.match(self._buffer, self._at)[0].strip(" \t")  # type: ignore[index]
        return "\n" * (not on_its_line) + mark if (mark := self._peek()) else ""

    def _at_path(self, path: str) -> Iterator[str]:
        for _ in self._each("[]") if self._peek() == "[" else [None]:
            if path:
                yield from self._within(path)
            else:
                yield self.value()

    def _within(self, path: str) -> Iterator[str]:
        found = False
        for _ in self._each("{}") if self._peek() == "{" else ():
            key = json.loads(self.value()) if self._peek() == '"' else None
            if key is None or not self._take(":"):
                raise self._broken()
            if f"{path}.".startswith(f"{key}."):  # A key may have dots of its own.
                found = True
                yield from self._at_path(path[len(key) + 1 :])
            else:
                self.value()
        if not found:
            raise DataFault(
                f'{self._url}: after record {self._count}, a value has no member "{path}";'
                " check json.records (--json-records)"
            )

    def _each(self, brackets: str) -> Iterator[None]:
        """Stops before each item, for the caller to take it."""
        self._take(brackets[0])
        if not self._take(brackets[1]):
            yield
            while self._take(","):
                yield
            if not self._take(brackets[1]):
                raise self._broken()

    def _more(self) -> bool:
        # Doubling keeps the cost of a long value in step with its size.
        data = self._read(max(self._size, len(self._buffer) - self._at))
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

    def value(self) -> str:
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
            self._at += size
            return self._buffer[self._at - size : self._at]

    def _broken(self) -> DataFault:
        return DataFault(
            f"{self._url}: after record {self._count} the JSON is cut off, is not valid, or has a"
            f" record longer than the limit of {limits.MAX_RECORD_BYTES // limits.MIB} MiB."
            " If one object holds the records, set json.records (--json-records)"
        )
