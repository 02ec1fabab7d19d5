"""A file's content, whatever it is packed in."""

import bz2
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

from zlib_ng import gzip_ng, zlib_ng

from dq import storage
from dq.core.errors import DataFault, UnreadableFile
from dq.ingest import limits
from dq.ingest.files.suffixes import is_hidden, unsupported
from dq.storage import FileInfo
from dq.storage.local import explained

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_CODECS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip_ng,
    rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18": zstd,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2,
    rb"\xfd7zXZ\x00": lzma,
}
_DAMAGE: tuple[Any, ...] = (
    EOFError,
    zlib.error,
    zlib_ng.error,
    zstd.ZstdError,
    lzma.LZMAError,
    zipfile.BadZipFile,
)
_PACKED = (".gz", ".zst", ".bz2", ".xz", ".zip")
_NOTES = re.compile(r"(?i)(read_?me|licen[cs]e)(\.|$)")
_WORKBOOK_PART = "xl/workbook.xml"


@dataclass(frozen=True)
class Member:
    """A file in a zip. Its name may be another's too."""

    number: int
    name: str


@contextmanager
def stored_bytes(file: FileInfo) -> Iterator[io.BufferedReader]:
    with explained(file.url), open(storage.at(file.url).local_copy(file), "rb") as stream:
        yield stream


def is_compressed(file: FileInfo) -> bool:
    with stored_bytes(file) as stream:
        return _codec(stream) is not None


def is_zip(file: FileInfo) -> bool:
    with stored_bytes(file) as stream:
        return stream.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def members(file: FileInfo) -> list[Member]:
    """A zip's data files, in the order of their names."""
    with stored_bytes(file) as stream, _whole(file), zipfile.ZipFile(stream) as archive:
        entries = archive.infolist()
    if any(entry.filename == _WORKBOOK_PART for entry in entries):
        raise UnreadableFile(
            f"{file.url}: it is a workbook; set raw_format (--input-format) to xlsx"
        )
    limits.check_inflation(file.url, file.size, sum(entry.file_size for entry in entries))
    found = [
        Member(number, entry.filename)
        for number, entry in enumerate(entries)
        if not (entry.is_dir() or any(map(_is_no_data, entry.filename.split("/"))))
    ]
    return sorted(found, key=lambda member: member.name)


def _is_no_data(name: str) -> bool:
    return name not in (".", "..") and (is_hidden(name) or bool(_NOTES.match(name)))


@contextmanager
def unpacked(
    file: FileInfo, member: Member | None = None, wary: bool = True
) -> Iterator[IO[bytes]]:
    """The content, decompressed if its first bytes say that it is compressed."""
    if file.url.lower().endswith(_PACKED) and file.size < 10:
        raise cut_off(file)
    with stored_bytes(file) as stored, _whole(file), ExitStack() as stack:
        content: Any = stored
        if member:
            content = stack.enter_context(_opened(file, stored, member))
        if codec := _codec(content):
            trial = partial(_inflate_all, file, member) if wary else None
            content = _Bounded(stack.enter_context(codec.open(content)), stored, file.url, trial)
        yield content


def _inflate_all(file: FileInfo, member: Member | None) -> None:
    with unpacked(file, member, wary=False) as content:
        while content.read(limits.MIB):
            pass


def _opened(file: FileInfo, stored: IO[bytes], member: Member) -> IO[bytes]:
    archive = zipfile.ZipFile(stored)
    try:
        return archive.open(archive.infolist()[member.number])
    except RuntimeError:
        what = f"the encryption or compression of {member.name} is"
        raise unsupported(file.url, what, "deliver it unpacked, or as gzip") from None


def _codec(stream: Any) -> Any:
    head = stream.peek(10)
    return next((codec for magic, codec in _CODECS.items() if re.match(magic, head)), None)


class _Bounded(io.BufferedIOBase):
    """Stops inflating at the limit, to judge by the stored bytes that have been used.

    Parsing up to the limit could take minutes, so `trial` is called once it is heading there.
    """

    def __init__(
        self, content: IO[bytes], stored: IO[bytes], url: str, trial: Callable[[], None] | None
    ) -> None:
        self._content, self._stored, self._url, self._trial = content, stored, url, trial
        self._size = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        data = self._content.read(-1 if size is None else size)
        self._size += len(data)
        limits.check_inflation(self._url, self._stored.tell(), self._size)
        # A codec reads ahead, which hides the ratio of the first megabytes.
        if self._trial and self._size > max(
            limits.MIB, limits.MAX_INFLATION // 4 * self._stored.tell()
        ):
            trial, self._trial = self._trial, None
            trial()
        return data

    read1 = read


@contextmanager
def _whole(file: FileInfo) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise cut_off(file) from error
    except OSError as error:
        if error.errno is not None:  # The disk's, and not a codec's.
            raise
        raise cut_off(file) from error


def cut_off(file: FileInfo) -> DataFault:
    return DataFault(f"{file.url}: the archive is cut off or damaged; have it delivered again")
