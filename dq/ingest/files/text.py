"""A file's content as UTF-8 bytes, whatever its compression and encoding."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import IO

import polars as pl

from dq.core.errors import UnreadableFile
from dq.ingest import limits
from dq.ingest.files.archives import Member, is_compressed, unpacked
from dq.ingest.files.suffixes import unsupported
from dq.storage import FileInfo, sums_of

Read = Callable[[int], bytes]
_BINARY_FORMATS = {rb"PAR1\x15": "parquet", rb"ORC[\x00-\x08\x11-\x1f]": "orc", rb"Obj\x01": "avro"}
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office file",
    rb"\x04\x22\x4d\x18": "an lz4 archive",
    rb"7z\xbc\xaf|Rar!\x1a|\x89LZO|\x1f\x9d|\xff\x06\0\0sNaPpY": "this kind of archive",
    rb"(?s:.{257})ustar[ \0]": "a tar archive",
    rb"PK\x03\x04": "a zip inside another archive",
    rb"%PDF-\d|ARROW1\0|SQLite format 3\0|-----BEGIN PGP": "its format",
}

_ANY_FORMAT = re.compile(b"|".join([*_BINARY_FORMATS, *_OTHER_FORMATS]))


@dataclass(frozen=True)
class TextFile:
    file: FileInfo
    encoding: str
    member: Member | None = None
    staged: bool = False  # Whether each stage of reading it has a thread.

    @property
    def url(self) -> str:
        """Its place, for messages."""
        return f"{self.file.url}, member {self.member.name}" if self.member else self.file.url

    @property
    def _is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    def is_plain(self) -> bool:
        """Whether offsets in the text are offsets in the file."""
        return self._is_utf8 and not self.member and not is_compressed(self.file)

    def require_text(self) -> None:
        """No encoding or delimiter would help with a file of another format."""
        with unpacked(self.file, self.member) as stream:
            head = stream.read(512)
        if not _ANY_FORMAT.match(head):
            return
        for magic, name in _BINARY_FORMATS.items():
            if re.match(magic, head):
                fix = f"name it .{name}, or set raw_format (--input-format) to {name}"
                raise UnreadableFile(f"{self.url}: it is not text; {fix}")
        for magic, what in _OTHER_FORMATS.items():
            if re.match(magic, head):
                raise unsupported(self.url, f"{what} is")

    @contextmanager
    def opened(self, start: int = 0) -> Iterator[Read]:
        """A function that reads about so many more bytes, from offset `start` of the text."""
        with unpacked(self.file, self.member) as stream:
            try:
                if self._is_utf8:
                    (stream.seek if stream.seekable() else stream.read)(start)
                    is_stored = stream.seekable() and not self.member
                    yield partial(self._summed, stream) if is_stored else stream.read
                    return
                decoded = io.TextIOWrapper(stream, self.encoding, newline="")
                while start > 0 and (character := decoded.read(1)):
                    start -= len(character.encode())
                yield lambda size: decoded.read(size).encode()
            except UnicodeError as error:
                raise self.undecodable() from error

    def _summed(self, stored: IO[bytes], size: int) -> bytes:
        start = stored.tell()
        sums_of(self.file).offer(start, data := stored.read(size))
        return data

    def slice(self, start: int, size: int) -> bytes:
        with self.opened(start) as read:
            return read(size)

    def series(self, data: bytes) -> pl.Series:
        """The bytes as one string."""
        try:
            return pl.Series("line", [data], pl.Binary).cast(pl.String)
        except pl.exceptions.PolarsError:
            raise self.undecodable() from None

    def lines(self, data: bytes) -> pl.Series:
        try:
            # Polars would take some first bytes, such as `x^`, for a sign of compression.
            return pl.read_lines(b"\n" + data).to_series().slice(1)
        except pl.exceptions.PolarsError:
            raise self.undecodable() from None

    def undecodable(self) -> UnreadableFile:
        return self.wrong_encoding(self._first_undecodable_line())

    def wrong_encoding(self, line: int | None = None) -> UnreadableFile:
        place, or_else = (f", line {line}", "; or correct that line") if line else ("", "")
        return UnreadableFile(
            f"{self.url}{place}: it is not {self.encoding} text; set csv.encoding (--encoding)"
            f" to the one it was saved in, such as cp1252, cp949, shift_jis or utf-16{or_else}"
        )

    def _first_undecodable_line(self) -> int | None:
        line, decoder = 1, codecs.getincrementaldecoder(self.encoding)()
        with unpacked(self.file, self.member) as stream, suppress(UnicodeError):
            try:
                while data := stream.read(limits.MIB):
                    line += decoder.decode(data).count("\n")
                decoder.decode(b"", final=True)
            except UnicodeDecodeError as error:
                before = error.object[: error.start].decode(self.encoding, "ignore")
                return line + before.count("\n")
        return None
