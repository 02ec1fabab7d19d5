"""The CRC-32 that each of a table's files carries in its name."""

import os
from collections.abc import Callable

from zlib_ng import zlib_ng

BLOCK = 2**20  # It stays in the cache while it is summed.


def crc_of(path: str | os.PathLike[str], see: Callable[[bytes], object] = len) -> str:
    found = 0
    with open(path, "rb", buffering=0) as content:
        while block := content.read(BLOCK):
            found = zlib_ng.crc32(block, found)
            see(block)
    return f"{found:08x}"
