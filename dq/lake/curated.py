"""The published rows. Its commit is the moment at which a date is published."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

import polars as pl
from pydantic import ValidationError

from dq import storage
from dq.core.errors import ConfigError, NotFound, StorageError
from dq.core.executor import Executor, in_threads
from dq.core.records import Record
from dq.lake import merge
from dq.lake.identical import without_identical
from dq.lake.key_index import KeyIndex
from dq.lake.key_types import require_same_keys
from dq.lake.ledger import Ledger
from dq.lake.shape import Shape
from dq.lake.staging import Staging, flat
from dq.lake.table import Change, DataFile, Table, branch_name, rows_in
from dq.lake.versions import ATTEMPT, VersionReader, Versions
from dq.schema.columns import is_declared
from dq.schema.model import Registry

if TYPE_CHECKING:
    from dq.config import Dataset

CONTRACT, TOTAL = "dq:contract", "dq:total"
VERSIONS = "dq:versions"  # The version of that table which curated relies on.


class Contract(Record):
    """What curated was built under. An immutable file, named by a marker of the commit."""

    key: list[str] | None = None  # None until the first publish.
    order_by: str | None = None
    registry: Registry = Registry()


class Curated:
    def __init__(
        self, dataset: "Dataset", table: Table, versions: Versions, ledger: Ledger
    ) -> None:
        self._ledger = ledger
        self._dataset, self.table, self._versions = dataset, table, versions
        self._contracts = {0: Contract()}
        self._index = KeyIndex()

    @property
    def version(self) -> int | None:
        return self.table.version

    def refresh(self) -> None:
        self.table.refresh()

    def published_attempt(self, day: date | str) -> int:
        return self.table.marker(f"dq:published:{day}")

    def total(self) -> int:
        """The sum of every date's published attempt: one question in place of one for each date."""
        if total := self.table.marker(TOTAL):
            return total
        return sum(map(self.published_attempt, self._ledger.dates()))

    def altered(self) -> set[str]:
        """The dates that a restore or another writer has changed since dq's last commit."""
        needed, versions = self.table.marker(VERSIONS), self._versions.table
        if needed > (versions.version or 0):
            versions.refresh()
        if needed > (versions.version or 0):  # Any date may have lost the rows that it had there.
            return {str(day) for day in self._ledger.dates()}
        return self.table.altered_by_others()

    def contract(self) -> Contract:
        number = self.table.marker(CONTRACT)
        if number not in self._contracts:
            url = self._contract_url(number)
            try:
                self._contracts[number] = Contract.model_validate_json(storage.at(url).read(url))
            except (NotFound, ValidationError):
                raise StorageError(
                    f"{url}: curated's schema is missing or damaged; restore the ledger from a "
                    "backup as new as curated, or give the dataset a new name to build it from raw"
                ) from None
        return self._contracts[number]

    def require_same_key(self, shape: Shape) -> None:
        built = self.contract()
        key = {shape.renames.get(name, name) for name in built.key or ()}
        order_by = built.order_by and shape.renames.get(built.order_by, built.order_by)
        if built.key is not None and (key, order_by) != (set(shape.key), shape.order_by):
            raise ConfigError(
                f"{self._dataset.place_of('key')}: curated was built with key {built.key} and "
                f"order_by {built.order_by}; put them back, or give the dataset a new name to "
                "build a new table from raw"
            )

    def files_of(self, day: date) -> list[DataFile]:
        return [file for file in self.table.files() if file.partition == str(day)]

    def update(
        self, day: date, passed: Sequence[DataFile], shape: Shape, executor: Executor
    ) -> merge.Update:
        stored = [file for file in self.table.files(shape.key) if file.partition == str(day)]
        new, own = without_identical(passed, stored)
        return merge.Update(new, own, rows_in(stored), merge.withdrawn(new, own, shape, executor))

    def plan(
        self, day: date, attempt: int, update: merge.Update, shape: Shape, staging: Staging
    ) -> merge.Merge:
        """Writes to staging only. Raises DataFault if the table cannot take the rows."""
        stored = self.table.files(shape.key)
        kept, reader = [], VersionReader(shape)
        if shape.key and update.own:
            self._versions.table.refresh()
            kept, reader = self._versions.files(shape), self._versions.reader(shape)
        self._require_convertible(shape, update.new)
        planner = merge.Planner(
            shape, staging, str(day), attempt, self.published_attempt, self._index, reader
        )
        planned = planner.plan(update, stored, kept)
        removed = set(planned.remove)
        rewritten, outdated = self._reshaped(
            [f for f in stored if f not in removed], shape, staging
        )
        add, remove = without_identical(planned.add + rewritten, planned.remove + outdated)
        planned = replace(planned, add=add, remove=remove)
        self.table.require_constraints(planned.add, shape.table_types(), shape.renames)
        return planned

    def publish(
        self, day: date, attempt: int, planned: merge.Merge, shape: Shape, registry: Registry
    ) -> int:
        contract = Contract(key=list(shape.key), order_by=shape.order_by, registry=registry)
        # Dates that others have altered count as unpublished until they are gated again.
        attempts = dict.fromkeys(self.altered(), 0) | {str(day): attempt}
        rise = sum(number - self.published_attempt(each) for each, number in attempts.items())
        markers = {f"dq:published:{each}": number for each, number in attempts.items()}
        markers |= {TOTAL: self.total() + rise, VERSIONS: self._versions.table.version or 0}
        markers |= self._stored(contract)
        change = Change(planned.add, planned.remove, shape.table_types(), markers)
        change.renames = shape.renames
        change.branch = branch_name("audit", day, attempt)
        return self.table.commit(change)

    def register(self, registry: Registry, shape: Shape, staging: Staging) -> None:
        """Commit a new schema alone."""
        contract = self.contract().model_copy(update={"registry": registry})
        rewritten, outdated = self._reshaped(self.table.files(), shape, staging)
        self._require_convertible(shape, [])
        types, markers = shape.table_types(), self._stored(contract)
        self.table.commit(Change(rewritten, outdated, types, markers, renames=shape.renames))

    def _require_convertible(self, shape: Shape, new: Sequence[DataFile]) -> None:
        """A new type must hold the rows that may yet fall back, and must not split a key in two."""
        before = {
            shape.renames.get(n, n): t for n, t in self.contract().registry.stored_types().items()
        }
        changed = [
            name for name, dtype in before.items() if dtype not in (pl.Null, shape.types[name])
        ]
        if not (changed and shape.key):
            return
        for name in set(changed) & set(shape.key):
            declared = is_declared(self._dataset.columns.get(name))
            require_same_keys(name, before[name], shape, self.table.files(), new, declared)
        self._versions.table.refresh()
        reader = self._versions.reader(shape)
        for file in self._versions.table.files():
            rows = file.scan().filter(pl.col(ATTEMPT) == self.published_attempt(file.partition))
            reader.conform(rows.collect(), file.partition)

    def _reshaped(
        self, files: list[DataFile], shape: Shape, staging: Staging
    ) -> tuple[list[DataFile], list[DataFile]]:
        """New files for those that a widened or renamed column outdates, and those files."""
        if shape.fits(self.table.types()):
            return [], []
        outdated = [file for file in files if not shape.fits(file.scan().collect_schema())]
        rewritten = in_threads(
            lambda f: staging.write(shape.conform(f.read()), f.partition), outdated
        )
        return flat(rewritten), outdated

    def _stored(self, contract: Contract) -> dict[str, int]:
        if contract == self.contract():
            return {}
        number = secrets.randbits(62) + 1  # Racing writers must not share a name.
        url = self._contract_url(number)
        storage.at(url).write(url, contract.model_dump_json().encode())
        return {CONTRACT: number}

    def _contract_url(self, number: int) -> str:
        return storage.join(self._dataset.audit_url, "schemas", f"{number}.json")
