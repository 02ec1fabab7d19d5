"""A date's files beside those of an earlier attempt: the same, expired, or another delivery."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dq import storage
from dq.config.raw_pattern import COMPRESSED
from dq.core.records import Attempt, FileRecord
from dq.storage import FileInfo

if TYPE_CHECKING:
    from dq.config import Dataset

NAMED_FILES = 3


@dataclass(frozen=True)
class Difference:
    kept: list[str]  # With the same bytes, under any name.
    gone: list[str]
    new: list[str]  # Added, or changed.
    renamed: bool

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
    dataset: "Dataset", files: Sequence[FileInfo], seen: Sequence[FileRecord]
) -> Difference:
    """Only a file that was touched, and could be one of those seen, is read."""
    now = {dataset.project.relative(file.url): file for file in files}
    unmatched = {record.name: record for record in seen}
    kept = [name for name, record in unmatched.items() if name in now and _is(now[name], record)]
    for name in kept:
        del now[name], unmatched[name]
    sizes, renamed = {record.size for record in unmatched.values()}, False
    by_content = {record.sha256: record.name for record in unmatched.values()}
    for name, file in list(now.items()):
        if file.size in sizes and (old := by_content.pop(storage.checksum(file), None)):
            kept.append(name)
            renamed = True
            del now[name], unmatched[old]
    # A file that was compressed in place is not gone, though its bytes are new.
    stems = {_stem(name) for name in now}
    kept += [name for name in unmatched if name not in now and _stem(name) in stems]
    return Difference(kept, [n for n in unmatched if _stem(n) not in stems], list(now), renamed)


def _stem(name: str) -> str:
    return re.sub(f"{COMPRESSED}$", "", name)


def _is(file: FileInfo, record: FileRecord) -> bool:
    if record.size != file.size:
        return False
    return record.stamp == file.stamp or record.sha256 == storage.checksum(file)


def same_files(dataset: "Dataset", files: Sequence[FileInfo], seen: Sequence[FileRecord]) -> bool:
    return len(files) == len(seen) and difference(dataset, files, seen).is_none


def lost_files(
    dataset: "Dataset", files: Sequence[FileInfo], published: Attempt | None
) -> list[str]:
    """The published files that have expired, whose rows gating the date again would withdraw."""
    if published is None or dataset.files == "newest":
        return []
    found = difference(dataset, files, published.files)
    return found.gone if found.lost_some else []


def about_lost(published: Attempt, lost: Sequence[str]) -> str:
    names = ", ".join(lost[:NAMED_FILES]) + (" and more" if lost[NAMED_FILES:] else "")
    command = f"dq reprocess {published.dataset} {published.partition} --drop-missing"
    return (
        f"{len(lost):,} of the {len(published.files):,} published files are gone ({names}), and "
        f"their rows would leave curated; put them back, or accept that with `{command}`"
    )
