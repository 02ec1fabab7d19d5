"""What raw files hold once they are unpacked, so that compressing one makes it no other file.

The ledger, waivers and repairs name a file by the checksum of its stored bytes. This translates
such a checksum into those of the content, and remembers it, so that a file is read only once.
"""

import hashlib
import uuid
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from pydantic import ValidationError

from dq import storage
from dq.config import Dataset
from dq.core.errors import DataFault, NotFound, StorageError, UnreadableFile
from dq.core.records import Record
from dq.ingest.files import archives
from dq.ingest.limits import MIB
from dq.lake.ledger.file_names import is_packed
from dq.storage import FileInfo

Content = tuple[str, ...]  # A SHA-256; for a zip, one for each member.


class Known(Record):
    stored: dict[str, str] = {}  # Checksums, by a hash of the file's name, size and stamp.
    unpacked: dict[str, Content] = {}  # By the checksum of a compressed file.


class Contents:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._folder = dataset, storage.join(dataset.audit_url, "contents")
        self._sources: list[str] = []
        self._has_learnt = False

    def of(self, *checksums: str) -> Content:
        """A plain file is its own content. So is one that is damaged, or was never unpacked."""
        known = self._known.unpacked
        return tuple(sorted(part for each in checksums for part in known.get(each, (each,))))

    def of_file(self, file: FileInfo) -> Content:
        """Nothing is remembered of a plain file."""
        return self.of(self.checksum(file)) if is_packed(file.url) else (storage.checksum(file),)

    def forms_of(self, content: Content) -> list[str]:
        """The checksums that a file with this content can have."""
        packed = (checksum for checksum, each in self._known.unpacked.items() if each == content)
        return [*content[:1], *packed]

    def was_unpacked(self, checksum: str) -> bool:
        return checksum in self._known.unpacked

    def knows(self, file: FileInfo) -> bool:
        return self._key(file) in self._known.stored

    def checksum(self, file: FileInfo) -> str:
        """Of its stored bytes. From now on its content is known too."""
        if found := self._known.stored.get(self._key(file)):
            return found
        found = storage.checksum(file)
        if not self.was_unpacked(found) and (content := _unpacked(file)):
            now = storage.at(file.url).stat(file.url)
            if not now or now.stamp != file.stamp:  # The two readings may be of different bytes.
                return found
            self._known.unpacked[found] = content
        self._known.stored[self._key(file)], self._has_learnt = found, True
        return found

    def learn(self, files: Iterable[FileInfo]) -> None:
        """Not while an attempt reads them, since their downloads are freed."""
        for file in files:
            self.checksum(file)
            storage.release_copies([file])

    def save(self) -> None:
        """A new file replaces those that were read, so that two writers lose nothing."""
        if self._has_learnt:
            url = storage.join(self._folder, f"{uuid.uuid4().hex}.json")
            storage.at(url).write(url, self._known.model_dump_json().encode())
            for source in self._sources:
                storage.at(source).delete(source)
            self._sources, self._has_learnt = [url], False

    def _key(self, file: FileInfo) -> str:
        listed = f"{self._dataset.project.relative(file.url)} {file.size} {file.stamp}"
        return hashlib.sha256(listed.encode(errors="backslashreplace")).hexdigest()[:32]

    @cached_property
    def _known(self) -> Known:
        store, known, tried = storage.at(self._folder), Known(), set[str]()
        while names := {n for n in store.children(self._folder) if n.endswith(".json")} - tried:
            tried |= names
            urls = [storage.join(self._folder, name) for name in names]
            for url in urls:
                with suppress(NotFound):  # Another writer has just replaced it.
                    part = _parsed(url)
                    known.stored |= part.stored
                    known.unpacked |= part.unpacked
                    self._sources.append(url)
            if set(urls) <= set(self._sources):
                break
        return known


def _parsed(url: str) -> Known:
    try:
        return Known.model_validate_json(storage.at(url).read(url))
    except ValidationError:
        raise StorageError(f"{url}: damaged; restore it from a backup, or delete it") from None


def _unpacked(file: FileInfo) -> Content:
    """Nothing for a plain file, a workbook, or an archive that cannot be read to its end."""
    try:
        if archives.is_zip(file):
            return tuple(sorted(_checksum(file, member) for member in archives.members(file)))
        return (_checksum(file),) if archives.is_compressed(file) else ()
    except (DataFault, UnreadableFile):
        return ()


def _checksum(file: FileInfo, member: archives.Member | None = None) -> str:
    digest = hashlib.sha256()
    with archives.unpacked(file, member) as content:
        while block := content.read(MIB):
            digest.update(block)
    return digest.hexdigest()
