"""The records that must stay out of the lake, known only by keyed hashes of their values."""

import uuid
from datetime import date, datetime

from pydantic import TypeAdapter

from dq import storage
from dq.config import Dataset
from dq.core.errors import NotFound
from dq.core.partition import Partition
from dq.core.records import FrozenRecord
from dq.lake.ledger.journal import Journal

EVER = Partition.of(date.min)  # An erasure is of no one date.
LISTED = TypeAdapter(set[tuple[Partition, str]])


class Match(FrozenRecord):
    """A column has one of some values."""

    column: str
    schema_version: int  # Under which the column had that name, and that type.
    type: str
    digests: list[str]
    lengths: list[int]  # To find the values in a record that could not be parsed.
    joined: list[str] = []  # Other stored columns that were declared as its aliases.


class Erasure(FrozenRecord):
    by: str
    reason: str
    at: datetime
    key: str
    matches: list[Match]  # A record is erased if it meets all of them.
    select: list[str] = []  # That gave these columns. A later one may drop or disguise them.
    zones: list[str] = []  # That the dataset had had, its own last.


class Renaming(FrozenRecord):
    """Stand-ins for what holds an erased value. It is kept only until it is carried out."""

    names: dict[str, str]  # Of raw files.
    ids: dict[str, str]  # Of their partitions.


def journal(dataset: Dataset) -> Journal[Erasure]:
    return Journal(storage.join(dataset.audit_url, "erasures"), Erasure)


def in_force(dataset: Dataset) -> list[Erasure]:
    return journal(dataset).entries(EVER)


def unfinished(dataset: Dataset) -> bool:
    """Whether the lake may still hold records of one."""
    if not (count := journal(dataset).count(EVER)):
        return False
    return not storage.at(url := _receipt(dataset, count)).stat(url) or bool(renaming(dataset))


def begin_renaming(dataset: Dataset, planned: Renaming) -> None:
    """The erasure is unfinished again, so that a purge follows whatever happens."""
    storage.at(url := _receipt(dataset, journal(dataset).count(EVER))).delete(url)
    storage.at(url := _renaming(dataset)).write(url, planned.model_dump_json().encode())


def renaming(dataset: Dataset) -> Renaming | None:
    try:
        return Renaming.model_validate_json(storage.at(url := _renaming(dataset)).read(url))
    except NotFound:
        return None


def end_renaming(dataset: Dataset) -> None:
    storage.at(url := _renaming(dataset)).delete(url)


def mark_finished(dataset: Dataset, count: int) -> None:
    """The first so many."""
    storage.at(url := _receipt(dataset, count)).write(url, b"")


def listed_files(dataset: Dataset) -> set[tuple[Partition, str]]:
    """The raw files that people were told to scrub, by date and by their name in the ledger."""
    store = storage.at(folder := storage.join(dataset.audit_url, "erasures"))
    lists = (storage.join(folder, n) for n in store.children(folder) if n.endswith(".listed"))
    return {file for url in lists for file in LISTED.validate_json(store.read(url))}


def note_listed(dataset: Dataset, files: set[tuple[Partition, str]]) -> None:
    url = storage.join(dataset.audit_url, "erasures", f"{uuid.uuid4().hex}.listed")
    storage.at(url).write(url, LISTED.dump_json(files))


def _renaming(dataset: Dataset) -> str:
    return storage.join(dataset.audit_url, "erasures", "renaming")


def _receipt(dataset: Dataset, count: int) -> str:
    return storage.join(dataset.audit_url, "erasures", f"{count:06d}.finished")
