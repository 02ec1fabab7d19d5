"""What curated was built under."""

import secrets
from typing import Annotated, Any

import polars as pl
from pydantic import BeforeValidator, ValidationError

from dq import storage
from dq.config.subject import Subject
from dq.core.errors import NotFound, StorageError
from dq.core.records import FrozenRecord
from dq.ingest.types import parse_type
from dq.schema.model import Registry


def _listed(names: Any) -> Any:
    """Format 1 has one name, or none."""
    return [names] if isinstance(names, str) else names or []


class Contract(FrozenRecord):
    """An immutable file, named by a marker of the commit."""

    key: list[str] | None = None  # None until the first publish.
    order_by: Annotated[list[str], BeforeValidator(_listed)] = []
    mode: str = "merge"
    delete_when: str | None = None  # No stored row meets it, unless its raw has expired.
    has_deletes: bool = False
    source_table: str | None = None  # The one that its change records have named.
    positioned_by: list[str] = []  # The columns of which DMS's positions are made.
    registry: Registry = Registry()
    selected_from: dict[str, str] = {}  # The types of the files' columns that `select` reads.
    selected_in: str = "UTC"  # The time zone that `select` has worked in.
    zones: list[str] = []  # That dates have been published under.

    def raw_types(self) -> dict[str, pl.DataType]:
        return {name: parse_type(text) for name, text in self.selected_from.items()}


class LostContract(StorageError):
    pass


class Contracts:
    """By number. Without a dataset, they are kept in memory alone."""

    def __init__(self, dataset: Subject | None, first: Contract | None = None) -> None:
        self._folder = storage.join(dataset.audit_url, "schemas") if dataset else ""
        self._known = {0: first or Contract()}

    def get(self, number: int) -> Contract:
        if number not in self._known:
            url = storage.join(self._folder, f"{number}.json")
            try:
                self._known[number] = Contract.model_validate_json(storage.at(url).read(url))
            except (NotFound, ValidationError):
                raise LostContract(
                    f"{url}: curated's schema is missing or damaged; restore the ledger from a "
                    "backup as new as curated, or build the dataset from raw with `dq rebuild`"
                ) from None
        return self._known[number]

    def add(self, contract: Contract) -> int:
        number = secrets.randbits(62) + 1  # Racing writers must not share a name.
        if self._folder:
            url = storage.join(self._folder, f"{number}.json")
            storage.at(url).write(url, contract.model_dump_json().encode())
        self._known[number] = contract
        return number
