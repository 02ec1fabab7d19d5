"""A file's SHA-256 and CRC-32, taken once. Bytes that are read anyway are not read again."""

import hashlib
import threading
from collections.abc import Callable
from functools import lru_cache

from zlib_ng import zlib_ng

from dq.core.file_info import FileInfo
from dq.storage.crc import BLOCK


class Sums:
    """Of a file's first bytes, and in the end of all."""

    def __init__(self) -> None:
        self.is_wanted = False
        self._lock, self._is_whole = threading.Lock(), False
        self._size, self._sha256, self._crc = 0, hashlib.sha256(), 0

    def offer(self, start: int, data: bytes) -> None:
        """Bytes from this offset. They count as far as they follow on, and nobody waits."""
        if self.is_wanted and self._lock.acquire(blocking=False):
            try:
                if start <= self._size and not self._is_whole:
                    self._add(memoryview(data)[self._size - start :])
            finally:
                self._lock.release()

    def whole(self, path: Callable[[], str]) -> tuple[str, str]:
        with self._lock:
            if not self._is_whole:
                with open(path(), "rb", buffering=0) as content:
                    content.seek(self._size)
                    while block := content.read(BLOCK):
                        self._add(memoryview(block))
                self._is_whole = True
            return self._sha256.hexdigest(), f"{self._crc:08x}"

    def _add(self, data: memoryview) -> None:
        try:
            self._sha256.update(data)
            self._crc, self._size = zlib_ng.crc32(data, self._crc), self._size + len(data)
        except BaseException:  # Such as Ctrl-C, which would leave the three out of step.
            self._size, self._sha256, self._crc = 0, hashlib.sha256(), 0
            raise


@lru_cache(maxsize=4096)
def sums_of(file: FileInfo) -> Sums:
    """Remembered while the file's stamp stays the same."""
    return Sums()
