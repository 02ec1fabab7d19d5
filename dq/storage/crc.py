"""The CRC-32 that each of a table's files carries in its name."""

import os

from zlib_ng import zlib_ng

BLOCK = 2**20  # It stays in the cache while it is summed.


def crc_of(path: str | os.PathLike[str]) -> str:
    found = 0
    with open(path, "rb", buffering=0) as content:
        while block := content.read(BLOCK):
            found = zlib_ng.crc32(block, found)
    return f"{found:08x}"
