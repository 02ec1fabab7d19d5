"""Corrections to raw records, kept in the lake so that raw is never written."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from dq.lake.journal import Journal
from dq.records import FileRecord, Record

if TYPE_CHECKING:
    from dq.config import Dataset


class Correction(Record):
    file: str
    sha256: str  # It applies to this content only.
    row: int
    values: dict[str, str | None]
    record: str | None = None  # The text of a record that could not be parsed.
    discard: str | None = None  # The reason, if the row is dropped and not replaced.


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
    present = {(file.name, file.sha256) for file in files}
    return (
        [c for c in latest.values() if (c.file, c.sha256) in present],
        [c for c in latest.values() if (c.file, c.sha256) not in present],
    )
