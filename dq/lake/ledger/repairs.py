"""Corrections to raw records, kept in the lake so that raw is never written."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from dq.config import Dataset
from dq.core.partition import Partition
from dq.core.records import FileRecord, Record
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.file_names import Namesakes, folder_values
from dq.lake.ledger.journal import Journal


class Correction(Record):
    file: str
    sha256: str  # It applies to this content only.
    row: int
    values: dict[str, str | None]
    record: str | None = None  # The text of a record that could not be parsed.
    discard: str | None = None  # The reason, if the row is dropped and not replaced.
    erased: bool = False  # The record is dropped, and nothing of it is kept.
    revokes: bool = False  # The record is read as raw has it again.
    original: dict[str, str] | None = None  # In a snapshot: its cells as they were exported.


Corrections = Mapping[Partition, list[Correction]]


class Repair(Record):
    by: str
    at: datetime
    corrections: list[Correction]


def journal(dataset: Dataset) -> Journal[Repair]:
    return Journal(dataset.url_in("repairs"), Repair)


def in_force(
    repairs: Sequence[Repair], files: Sequence[FileRecord], contents: Contents
) -> tuple[list[Correction], list[Correction]]:
    """The latest correction of each record: those that apply, and those whose file has changed."""
    given = [correction for repair in repairs for correction in repair.corrections]
    named = {(correction.file, correction.sha256) for correction in given}
    today = {each: _file_today(*each, files, contents) for each in named}
    applying, outdated = {}, {}
    for each in given:
        if file := today[each.file, each.sha256]:
            applying[file.name, each.row] = each.model_copy(update={"file": file.name})
        else:
            outdated[each.file, each.sha256, each.row] = each
    return (
        [each for each in applying.values() if not each.revokes],
        [each for each in outdated.values() if not (each.revokes or each.erased)],
    )


def _file_today(
    name: str, checksum: str, files: Sequence[FileRecord], contents: Contents
) -> FileRecord | None:
    """It may have been compressed or renamed. An equal file of another store is another file."""
    if exact := next((f for f in files if (f.name, f.sha256) == (name, checksum)), None):
        return exact
    equal = {f.name: f for f in files if contents.of(f.sha256) == contents.of(checksum)}
    moved = [other for other in equal if not _differ(folder_values(other), folder_values(name))]
    return next((equal[other] for other in [*Namesakes(equal).of(name), *moved]), None)


def _differ(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether a column has another value in each. A project that moves may gain or lose some."""
    own, theirs = (dict(folder.split("=", 1) for folder in each) for each in (one, other))
    return any(own[column] != theirs[column] for column in own.keys() & theirs.keys())
