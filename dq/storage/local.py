"""Files on a local or mounted disk."""

import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path

from dq.core.errors import NotFound, StorageError
from dq.core.refusals import full_tmpdir
from dq.storage.store import FileInfo

SLOW_TO_FLUSH = 2**20  # Bytes.
SYNC_FILE_RANGE_WRITE = 2


@contextmanager
def explained(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise NotFound(f"{path}: no such file") from error
    except OSError as error:
        otherwise = f"{path}: {error.strerror or error}"
        raise StorageError(full_tmpdir(error, path) or otherwise) from error


@contextmanager
def drafted(path: str, content: bytes) -> Iterator[Path]:
    """A complete, hidden and synced copy beside `path`, for the caller to give its name."""
    draft = Path(path).with_name(f".{uuid.uuid4().hex}.tmp")
    with explained(path):
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            yield draft
        finally:
            draft.unlink(missing_ok=True)


class LocalStore:
    def stat(self, url: str) -> FileInfo | None:
        with explained(url):
            return _described(url)

    def walk(self, folder: str, after: str = "") -> list[FileInfo]:
        try:
            return list(_walked(folder, after))
        except OSError as error:
            with explained(error.filename or folder):
                raise

    def children(self, folder: str) -> list[str]:
        with explained(folder):
            try:
                return sorted(os.listdir(folder))
            except (FileNotFoundError, NotADirectoryError):
                return []

    def read(self, url: str) -> bytes:
        with explained(url):
            return Path(url).read_bytes()

    def write(self, url: str, content: bytes) -> None:
        with drafted(url, content) as draft:
            draft.replace(url)

    def create(self, url: str, content: bytes) -> bool:
        with drafted(url, content) as draft:
            try:
                os.link(draft, url)
            except FileExistsError:
                return False
        return True

    def put(self, path: str, url: str) -> None:
        with explained(url):
            Path(url).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, url)
            _start_writing(url)

    def flush(self, url: str) -> None:
        with explained(url), open(url, "rb+") as file:
            os.fsync(file.fileno())

    def copy(self, source: str, url: str) -> None:
        with explained(url):
            Path(url).parent.mkdir(parents=True, exist_ok=True)
            os.link(source, url)
            os.utime(url)  # Vacuum spares files by their age.
        self.flush(url)

    def delete(self, url: str) -> None:
        with explained(url):
            Path(url).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        with explained(folder), suppress(FileNotFoundError):
            shutil.rmtree(folder)

    def local_copy(self, file: FileInfo) -> str:
        return file.url

    def release_copies(self, files: list[FileInfo]) -> None:
        """Local files are read in place."""

    def client_options(self) -> dict[str, str]:
        return {}


def _described(path: str) -> FileInfo | None:
    try:
        found = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not stat.S_ISREG(found.st_mode):
        return None
    # ctime catches a rewrite that keeps the size and restores the modification time.
    stamp = f"{found.st_mtime_ns}-{found.st_ctime_ns}"
    return FileInfo(path, found.st_size, datetime.fromtimestamp(found.st_mtime, UTC), stamp)


def _walked(folder: str, after: str) -> Iterator[FileInfo]:
    try:
        entries = sorted(os.scandir(folder), key=attrgetter("name"))
    except (FileNotFoundError, NotADirectoryError):
        return
    for entry in entries:
        if not entry.is_dir():
            if entry.name > after and (file := _described(entry.path)):
                yield file
        elif after.startswith(inside := f"{entry.name}/"):
            yield from _walked(entry.path, after.removeprefix(inside))
        elif inside > after:
            yield from _walked(entry.path, "")


def _start_writing(path: str) -> None:
    """Sets the disk to work now, or the commit would wait for all of its files at once.

    It promises nothing and takes no error away from `flush`. Only Linux has the call.
    """
    if sys.platform == "linux" and os.path.getsize(path) >= SLOW_TO_FLUSH:
        import ctypes

        with open(path, "rb") as file:
            whole = ctypes.c_int64(0)
            ctypes.CDLL(None).sync_file_range(file.fileno(), whole, whole, SYNC_FILE_RANGE_WRITE)


def has_time_of(file: FileInfo, stamp: str) -> bool:
    """Whether a local file was last modified when the one with this stamp was, as after a move."""
    return "://" not in file.url and file.stamp.partition("-")[0] == stamp.partition("-")[0]
