"""Corrections to raw records, kept in the lake so that raw is never written."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from dq.core.records import FileRecord, Record
from dq.lake.journal import Journal

if TYPE_CHECKING:
    from dq.config import Dataset


class Correction(Record):
    file: str
    sha256: str  # It applies to this content only.
    row: int
    values: dict[str, str | None]
    record: str | None = None  # The text of a record that could not be parsed.
    discard: str | None = None  # The reason, if the row is dropped and not replaced.
    erased: bool = False  # The record is dropped, and nothing of it is kept.
    revokes: bool = False  # The record is read as raw has it again.


class Repair(Record):
    by: str
    at: datetime
    corrections: list[Correction]


def journal(dataset: "Dataset") -> Journal[Repair]:
    return Journal(dataset.url_in("repairs"), Repair)


def in_force(
    repairs: Sequence[Repair], files: Sequence[FileRecord]
) -> tuple[list[Correction], list[Correction]]:
    """The latest correction of each record: those that apply, and those whose file has changed."""
    latest = {(c.file, c.sha256, c.row): c for repair in repairs for c in repair.corrections}
    present, names = {(f.name, f.sha256) for f in files}, {f.sha256: f.name for f in files}
    applying, outdated = {}, []
    for correction in latest.values():
        if (correction.file, correction.sha256) not in present and correction.sha256 in names:
            correction = correction.model_copy(
                update={"file": names[correction.sha256]}
            )  # Renamed.
        if correction.sha256 in names:
            applying[correction.file, correction.row] = correction
        elif not (correction.revokes or correction.erased):
            outdated.append(correction)
    return [correction for correction in applying.values() if not correction.revokes], outdated
