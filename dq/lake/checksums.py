"""The CRC-32 that each of a table's files carries in its name."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from zlib_ng import zlib_ng

BLOCK = 2**18  # It stays in the cache while it is summed and written.


def checksum_of(path: Path) -> str:
    found = 0
    for block in _blocks(path):
        found = zlib_ng.crc32(block, found)
    return f"{found:08x}"


def copied(source: Path, target: Path) -> tuple[str, str]:
    """The SHA-256 and the checksum of what was written."""
    digest, found = hashlib.sha256(), 0
    with target.open("wb", buffering=BLOCK) as copy:
        for block in _blocks(source):
            digest.update(block)
            found = zlib_ng.crc32(block, found)
            copy.write(block)
    return digest.hexdigest(), f"{found:08x}"


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb", buffering=0) as content:
        while block := content.read(BLOCK):
            yield block
