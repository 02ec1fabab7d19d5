"""The published rows. Its commit is the moment at which a date is published."""

import secrets
from datetime import date
from typing import TYPE_CHECKING

from dq import storage
from dq.errors import ConfigError
from dq.lake import merge
from dq.lake.key_index import KeyIndex
from dq.lake.shape import Shape
from dq.lake.staging import Staging, flat
from dq.lake.table import Change, DataFile, Table, branch_name
from dq.lake.twins import without_twins
from dq.lake.versions import Versions
from dq.parallel import Executor, in_threads
from dq.records import Record
from dq.schema.model import Registry

if TYPE_CHECKING:
    from dq.config import Dataset

CONTRACT = "dq:contract"


class Contract(Record):
    """What curated was built under. An immutable file, named by a marker of the commit."""

    key: list[str] | None = None  # None until the first publish.
    order_by: str | None = None
    registry: Registry = Registry()


class Curated:
    def __init__(self, dataset: "Dataset", table: Table, versions: Versions) -> None:
        self._dataset, self.table, self._versions = dataset, table, versions
        self._contracts = {0: Contract()}
        self._index = KeyIndex()

    def published_attempt(self, day: date | str) -> int:
        return self.table.marker(f"dq:published:{day}")

    def contract(self) -> Contract:
        number = self.table.marker(CONTRACT)
        if number not in self._contracts:
            url = self._contract_url(number)
            self._contracts[number] = Contract.model_validate_json(storage.at(url).read(url))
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

    def withdrawn(self, day: date, new: list[DataFile], shape: Shape, executor: Executor) -> int:
        return merge.withdrawn(*without_twins(new, self.files_of(day)), shape, executor)

    def plan(
        self, day: date, attempt: int, new: list[DataFile], shape: Shape, staging: Staging
    ) -> merge.Merge:
        """Writes to staging only."""
        stored = self.table.files(shape.key)
        kept = []
        if shape.key and any(file.partition == str(day) for file in stored):
            self._versions.table.refresh()
            kept = self._versions.table.files(shape.key)
        planner = merge.Planner(
            shape, staging, str(day), attempt, self.published_attempt, self._index
        )
        planned = planner.plan(new, stored, kept)
        removed = set(planned.remove)
        rewritten, outdated = self._reshaped(
            [f for f in stored if f not in removed], shape, staging
        )
        planned.add, planned.remove = without_twins(
            planned.add + rewritten, planned.remove + outdated
        )
        return planned

    def publish(
        self, day: date, attempt: int, planned: merge.Merge, shape: Shape, registry: Registry
    ) -> int:
        contract = Contract(key=list(shape.key), order_by=shape.order_by, registry=registry)
        markers = {f"dq:published:{day}": attempt, **self._stored(contract)}
        change = Change(planned.add, planned.remove, shape.table_types(), markers)
        change.branch = branch_name("audit", day, attempt)
        return self.table.commit(change)

    def register(self, registry: Registry, shape: Shape, staging: Staging) -> None:
        """Commit a new schema alone."""
        contract = self.contract().model_copy(update={"registry": registry})
        rewritten, outdated = self._reshaped(self.table.files(), shape, staging)
        self.table.commit(Change(rewritten, outdated, shape.table_types(), self._stored(contract)))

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
