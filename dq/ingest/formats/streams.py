"""A file's content as UTF-8 bytes, whatever its compression and encoding."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import polars as pl

from dq import storage
from dq.core.errors import DataFault, UnreadableFile
from dq.storage import FileInfo
from dq.storage.local import explained

Read = Callable[[int], bytes]
_GZIP, _ZSTD = b"\x1f\x8b", (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")


@contextmanager
def stored_bytes(file: FileInfo) -> Iterator[io.BufferedReader]:
    with explained(file.url), open(storage.at(file.url).local_copy(file), "rb") as stream:
        yield stream


@contextmanager
def unpacked(file: FileInfo) -> Iterator[IO[bytes]]:
    """The content, decompressed if its first bytes say that it is gzip or zstd."""
    with stored_bytes(file) as stream:
        damage: tuple[type[Exception], ...] = (EOFError, zlib.error, gzip.BadGzipFile)
        content: Any = stream
        if stream.peek(4).startswith(_GZIP):
            content = gzip.GzipFile(fileobj=stream)
        elif stream.peek(4).startswith(_ZSTD):
            if sys.version_info >= (3, 14):
                from compression import zstd
            else:
                from backports import zstd

            content, damage = zstd.ZstdFile(stream), (EOFError, zstd.ZstdError)
        elif file.url.lower().endswith((".gz", ".zst")) and file.size < 4:
            raise _cut_off(file)
        try:
            yield content
        except damage as error:
            raise _cut_off(file) from error


def _cut_off(file: FileInfo) -> DataFault:
    return DataFault(f"{file.url}: the archive is cut off or damaged; have it delivered again")


@dataclass(frozen=True)
class TextFile:
    file: FileInfo
    encoding: str

    @property
    def url(self) -> str:
        return self.file.url

    @property
    def _is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    def is_plain(self) -> bool:
        """Whether offsets in the text are offsets in the file."""
        with stored_bytes(self.file) as stream:
            return self._is_utf8 and not stream.read(4).startswith((_GZIP, *_ZSTD))

    @contextmanager
    def opened(self, start: int = 0) -> Iterator[Read]:
        """A function that reads about so many more bytes, from offset `start` of the text."""
        with unpacked(self.file) as stream:
            try:
                if self._is_utf8:
                    stream.seek(start)
                    yield stream.read
                    return
                decoded = io.TextIOWrapper(stream, self.encoding, newline="")
                while start > 0 and (character := decoded.read(1)):
                    start -= len(character.encode())
                yield lambda size: decoded.read(size).encode()
            except UnicodeError as error:
                raise self.undecodable() from error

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
        return UnreadableFile(
            f"{self.url}: it is not {self.encoding} text; set csv.encoding (--encoding)"
            " to the one it was saved in, such as cp1252, cp949, shift_jis or utf-16"
        )
