"""A date's files beside those of an earlier attempt: the same, expired, or another delivery."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dq.config import Dataset
from dq.core.records import Attempt, FileRecord
from dq.lake.ledger.contents import Content, Contents
from dq.lake.ledger.file_names import Namesakes, folder_values, is_packed
from dq.pipeline.raw.twins import is_twin
from dq.storage import FileInfo

NAMED_FILES = 3


@dataclass(frozen=True)
class Difference:
    kept: list[str]  # With the same content, under any name.
    gone: list[str]
    new: list[str]  # Added, or changed.
    renamed: bool = False
    repacked: bool = False  # Compressed or unpacked where it lies, which changes nothing.
    replacing: Mapping[str, FileRecord] = field(default_factory=dict)  # For those that changed.

    @property
    def is_none(self) -> bool:
        return not (self.gone or self.new or self.renamed)

    @property
    def lost_some(self) -> bool:
        """With no file left as it was, the date has been delivered anew."""
        return bool(self.gone and self.kept)

    @property
    def is_expiry(self) -> bool:
        return bool(self.gone) and not self.new


def difference(
    dataset: Dataset,
    files: Sequence[FileInfo],
    seen: Sequence[FileRecord],
    contents: Contents | None = None,
) -> Difference:
    """Only a file that was touched, and could be one of those seen, is read."""
    present = {dataset.project.relative(file.url): file for file in files}
    pairing = Pairing(present, seen, contents or Contents(dataset))
    if not pairing.now:
        return Difference(pairing.kept, list(pairing.left), [])
    repacked = pairing.by_name() | pairing.as_bundle()
    renamed = pairing.by_content()
    pairing.drop_twins()
    replacing = {name: old for name in pairing.now for old in pairing.namesakes(name)}
    replaced = {old.name for old in replacing.values()}
    # A file that was compressed or unpacked, and cannot be compared, may be as it was.
    kept = pairing.kept + [old.name for n, old in replacing.items() if pairing.is_opaque(n, old)]
    gone = [name for name in pairing.left if name not in replaced]
    return Difference(kept, gone, list(pairing.now), renamed, repacked, replacing)


class Pairing:
    """Takes pairs out of the files that are there `now`, and the records that are `left`."""

    def __init__(
        self, present: Mapping[str, FileInfo], seen: Sequence[FileRecord], contents: Contents
    ) -> None:
        self._present, self._contents = present, contents
        self.now, self.left = dict(present), {record.name: record for record in seen}
        self.kept: list[str] = []
        for record in seen:
            file = present.get(record.name)
            if file and (file.size, file.stamp) == (record.size, record.stamp):
                self._pair([record.name], [record.name])
        self._old_names = Namesakes(self.left)

    def namesakes(self, name: str) -> list[FileRecord]:
        return [self.left[old] for old in self._old_names.of(name) if old in self.left]

    def is_opaque(self, name: str, old: FileRecord) -> bool:
        sums = {name: self._contents.checksum(self.now[name]), old.name: old.sha256}
        unread = (is_packed(n) and not self._contents.was_unpacked(s) for n, s in sums.items())
        return name != old.name and any(unread)

    def by_name(self) -> bool:
        """Returns whether any was stored in another way."""
        repacked = False
        for name in sorted(self.now, key=lambda name: name not in self.left):
            for old in self.namesakes(name):
                if self._content(name) == self._contents.of(old.sha256):
                    repacked |= self._contents.checksum(self.now[name]) != old.sha256
                    self._pair([name], [old.name])
                    break
        return repacked

    def as_bundle(self) -> bool:
        """Returns whether several files were put into one zip, or taken out of it."""
        names = [*self.now, *self.left]
        if not (self.now and self.left and any(name.lower().endswith(".zip") for name in names)):
            return False
        if len(self.now) == len(self.left) or len(set(map(folder_values, names))) > 1:
            return False
        if self._content(*self.now) != self._contents.of(*(r.sha256 for r in self.left.values())):
            return False
        self._pair(list(self.now), list(self.left))
        return True

    def by_content(self) -> bool:
        """Returns whether any was renamed."""
        before, alike = len(self.kept), defaultdict(list)
        for record in self.left.values() if self.now else ():
            alike[self._contents.of(record.sha256)].append(record.name)
        for name in list(self.now):
            if self.left and (old := alike[self._content(name)]):
                self._pair([name], [old.pop()])
        return len(self.kept) > before

    def drop_twins(self) -> None:
        kept = Namesakes(self.kept)
        for name, file in list(self.now.items()):
            if any(is_twin(file, self._present[other], self._contents) for other in kept.of(name)):
                del self.now[name]

    def _content(self, *names: str) -> Content:
        return self._contents.of(*(self._contents.checksum(self.now[name]) for name in names))

    def _pair(self, names: Sequence[str], old_names: Sequence[str]) -> None:
        self.kept += names
        for name in names:
            del self.now[name]
        for name in old_names:
            del self.left[name]


def same_files(dataset: Dataset, files: Sequence[FileInfo], seen: Sequence[FileRecord]) -> bool:
    return difference(dataset, files, seen).is_none


def lost_files(
    dataset: Dataset,
    files: Sequence[FileInfo],
    published: Attempt | None,
    contents: Contents | None = None,
) -> list[str]:
    """The published files that have expired, whose rows gating the date again would withdraw."""
    if published is None or dataset.files == "newest":
        return []
    if {f.name for f in published.files} <= {dataset.project.relative(f.url) for f in files}:
        return []
    found = difference(dataset, files, published.files, contents)
    return found.gone if found.lost_some else []


def about_lost(published: Attempt, lost: Sequence[str]) -> str:
    names = ", ".join(lost[:NAMED_FILES]) + (" and more" if lost[NAMED_FILES:] else "")
    command = f"dq reprocess {published.dataset} {published.partition.argument} --drop-missing"
    return (
        f"{len(lost):,} of the {len(published.files):,} published files are gone ({names}), and "
        f"their rows would leave curated; put them back, or accept that with `{command}`"
    )
