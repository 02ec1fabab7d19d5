"""While a file is compressed or unpacked, it lies there in both forms."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from dq.core.errors import DataFault, NotFound, UnreadableFile
from dq.ingest.files import archives
from dq.ingest.limits import MIB
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.file_names import is_packed
from dq.storage import FileInfo

LONGEST_PAUSE = timedelta(hours=1)  # After this, half a file is damaged and not under way.


def is_twin(file: FileInfo, original: FileInfo, contents: Contents) -> bool:
    """Whether it is what a compressor is making of the other, or has made before removing that."""
    if not (is_packed(file.url) or is_packed(original.url)):
        return False
    try:
        if contents.of(contents.checksum(file)) == contents.of(contents.checksum(original)):
            return True
        return datetime.now(UTC) - file.modified < LONGEST_PAUSE and _begins(file, original)
    except NotFound:  # The compressor has just finished.
        return True


def _begins(file: FileInfo, original: FileInfo) -> bool:
    """Whether all that can be read of it so far is how the other begins."""
    own, other = _blocks(file), _blocks(original)
    return all(next(other, b"").startswith(block) for block in own)


def _blocks(file: FileInfo) -> Iterator[bytes]:
    try:
        members = archives.members(file) if archives.is_zip(file) else []
        with archives.unpacked(file, next(iter(members), None)) as content:
            yield from iter(lambda: content.read(MIB), b"")
    except (DataFault, UnreadableFile):
        return
