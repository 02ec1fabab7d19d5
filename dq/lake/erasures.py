"""The records that must stay out of the lake, known only by keyed hashes of their values."""

from datetime import date, datetime
from typing import TYPE_CHECKING

from dq import storage
from dq.core.records import FrozenRecord
from dq.lake.journal import Journal

if TYPE_CHECKING:
    from dq.config import Dataset

EVER = date.min  # An erasure is of no one date.


class Match(FrozenRecord):
    """A column has one of some values."""

    column: str
    schema_version: int  # Under which the column had that name, and that type.
    type: str
    digests: list[str]
    lengths: list[int]  # To find the values in a record that could not be parsed.


class Erasure(FrozenRecord):
    by: str
    reason: str
    at: datetime
    key: str
    matches: list[Match]  # A record is erased if it meets all of them.
    select: list[str] = []  # That gave these columns. A later one may drop or disguise them.


def journal(dataset: "Dataset") -> Journal[Erasure]:
    return Journal(storage.join(dataset.audit_url, "erasures"), Erasure)


def in_force(dataset: "Dataset") -> list[Erasure]:
    return journal(dataset).entries(EVER)


def unfinished(dataset: "Dataset") -> bool:
    """Whether the lake may still hold records of one."""
    count = journal(dataset).count(EVER)
    return bool(count) and not storage.at(url := _receipt(dataset, count)).stat(url)


def mark_finished(dataset: "Dataset", count: int) -> None:
    """The first so many."""
    storage.at(url := _receipt(dataset, count)).write(url, b"")


def _receipt(dataset: "Dataset", count: int) -> str:
    return storage.join(dataset.audit_url, "erasures", f"{count:06d}.finished")
