"""The published rows. Its commit is the moment at which a date is published."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

import polars as pl

from dq.core.errors import ConfigError, StorageError
from dq.core.executor import Executor, in_threads
from dq.core.records import Attempt
from dq.lake.contract import Contract, Contracts, LostContract
from dq.lake.ledger.attempts import Ledger
from dq.lake.merge import withdrawals
from dq.lake.merge.key_index import KeyIndex
from dq.lake.merge.key_types import require_same_keys
from dq.lake.merge.planner import Merge, Update
from dq.lake.merge.ranks import Side, under
from dq.lake.merge.snapshots import Neighbours, SnapshotPlanner
from dq.lake.merge.upserts import MergePlanner
from dq.lake.shape import Shape
from dq.lake.tables.identical import without_identical
from dq.lake.tables.staging import Staging, flat
from dq.lake.tables.table import Change, DataFile, Table, branch_name, rows_in
from dq.lake.versions import ATTEMPT, ROW, VersionReader, Versions, has_only_rows, kind_in
from dq.schema.model import Registry
from dq.schema.renames import is_declared

if TYPE_CHECKING:
    from dq.config import Dataset

CONTRACT, TOTAL = "dq:contract", "dq:total"
VERSIONS = "dq:versions"  # The version of that table which curated relies on.
CHANGED = "dq:changed"  # The last version that changed rows.


class Curated:
    def __init__(
        self,
        dataset: "Dataset",
        table: Table,
        versions: Versions,
        ledger: Ledger,
        contracts: Contracts,
    ) -> None:
        self._ledger = ledger
        self._dataset, self.table, self._versions = dataset, table, versions
        self._contracts = contracts
        self._index = KeyIndex()

    @property
    def version(self) -> int | None:
        return self.table.version

    def refresh(self) -> None:
        self.table.refresh()

    def published_attempt(self, day: date | str) -> int:
        """The date's last attempt that curated took, which may be a retraction."""
        return self.table.marker(f"dq:published:{day}")

    def is_published(self, day: date | str) -> bool:
        number = self.published_attempt(day)
        return bool(number) and number != self.table.marker(f"dq:retracted:{day}")

    def snapshot_attempt(self, day: date | str) -> int:
        """As above, but it outlasts damage, since the earlier snapshots are stored against it."""
        return self.table.marker(f"dq:snapshot:{day}")

    def changed_since(self, version: int) -> bool:
        return self.table.marker(CHANGED) > version

    def total(self) -> int:
        """The sum of every date's published attempt: one question in place of one for each date."""
        if total := self.table.marker(TOTAL):
            return total
        return sum(map(self.published_attempt, self._ledger.dates()))

    def standing(self) -> tuple[int, int]:
        """Differs once any date is published or retracted, or the schema changes."""
        return self.table.marker(TOTAL), self.table.marker(CONTRACT)

    def altered(self) -> set[str]:
        """The dates that a restore or another writer has changed since dq's last commit."""
        needed, versions = self.table.marker(VERSIONS), self._versions.table
        if needed > (versions.version or 0):
            versions.refresh()
        if needed > (versions.version or 0):  # Any date may have lost the rows that it had there.
            return {str(day) for day in self._ledger.dates()}
        altered = self.table.altered_by_others()
        # Gating the last snapshot writes all of curated anew.
        last = altered and self._snapshots_around("").last
        return {last} if last else altered

    def contract(self) -> Contract:
        return self._contracts.get(self.table.marker(CONTRACT))

    def require_same_key(self, shape: Shape) -> None:
        built = self.contract()
        key, order_by = (
            [shape.renames.get(n, n) for n in ns] for ns in (built.key or (), built.order_by)
        )
        differs = {
            "key": set(key) != set(shape.key),
            "order_by": order_by != list(shape.order_by),
            "mode": built.mode != self._dataset.mode,
        }
        if built.key is not None and (setting := next(filter(differs.get, differs), None)):
            raise ConfigError(
                f"{self._dataset.place_of(setting)}: curated was built with key {built.key}, "
                f"order_by {built.order_by} and mode {built.mode}; put them back, or build it "
                f"again from raw with `dq rebuild {self._dataset.name}`"
            )

    def files_of(self, day: date) -> list[DataFile]:
        return [file for file in self.table.files() if file.partition == str(day)]

    def stored_rows(self, shape: Shape) -> Iterator[tuple[str, pl.DataFrame]]:
        """Every row that is in curated or may return to it, with its date, a file at a time."""
        for file in self.table.files():
            yield from ((file.partition, shape.conform(rows)) for _, rows in file.slices())
        yield from self._live_versions(shape, rows_only=True)

    def update(
        self,
        day: date,
        passed: Sequence[DataFile],
        deletes: Sequence[DataFile],
        failed_keys: Sequence[DataFile],
        shape: Shape,
        executor: Executor,
        is_anew: bool = False,
    ) -> Update:
        """`is_anew`: no file corrects a published one, so only an identical row succeeds a row."""
        stored = [file for file in self.table.files(shape.key) if file.partition == str(day)]
        new, own = without_identical(passed, stored)
        count = withdrawals.without_equal if is_anew and not shape.key else withdrawals.withdrawn
        withdrawn = count([*new, *deletes], own, shape, executor)
        of_deletes = self._deletes_lost(str(day), [*passed, *deletes], shape, executor)
        return Update(
            passed, deletes, failed_keys, new, own, rows_in(stored), withdrawn, *of_deletes
        )

    def _deletes_lost(
        self, day: str, new: Sequence[DataFile], shape: Shape, executor: Executor
    ) -> tuple[int, int]:
        """How many of the date's deletes win, and how many of those these versions take back."""
        if shape.snapshot or not (self.contract().has_deletes and self.is_published(day)):
            return 0, 0
        self._versions.table.refresh()
        kept = [file for file in self._versions.files(shape) if not has_only_rows(file)]
        live = under({each: self.published_attempt(each) for each in {f.partition for f in kept}})
        deletes = Side(kept, self._versions.reader(shape).scan, live & (pl.col("kind") != ROW))
        stored = self.table.files(shape.key)
        return withdrawals.undeleted(day, deletes, stored, new, shape, executor)

    def plan(
        self, day: date, attempt: int, update: Update | None, shape: Shape, staging: Staging
    ) -> Merge:
        """With no update, the date is taken out.

        Writes to staging only. Raises DataFault if the table cannot take the rows.
        """
        stored, has_deletes = self.table.files(shape.key), self.contract().has_deletes
        retracts, update = (
            not update,
            update or self.update(day, (), (), (), shape, staging.executor),
        )
        kept, reader = [], VersionReader(shape)
        if shape.key and (update.own or has_deletes or shape.snapshot):
            self._versions.table.refresh()
            kept, reader = self._versions.files(shape), self._versions.reader(shape)
        self._require_convertible(shape, update.new)
        given = shape, staging, str(day), attempt
        if shape.snapshot:
            around = self._snapshots_around(str(day))
            is_damaged = self._is_damaged("" if retracts else str(day), around)
            chain = SnapshotPlanner(*given, self.snapshot_attempt, reader, around, is_damaged)
            planned = chain.without(stored, kept) if retracts else chain.plan(update, stored, kept)
        else:
            planned = MergePlanner(
                *given, self.published_attempt, reader, self._index, has_deletes
            ).plan(update, stored, kept)
        removed = set(planned.remove)
        rewritten, outdated = self._reshaped(
            [f for f in stored if f not in removed], shape, staging
        )
        add, remove = without_identical(planned.add + rewritten, planned.remove + outdated)
        planned = replace(planned, add=add, remove=remove)
        self.table.require_constraints(planned.add, shape.table_types(), shape.renames)
        return planned

    def _snapshots_around(self, day: str) -> Neighbours:
        days = sorted(map(str, self._ledger.dates()))
        searches = [d for d in days if d < day][::-1], [d for d in days if d > day], days[::-1]
        return Neighbours(*(next(filter(self.snapshot_attempt, ds), None) for ds in searches))

    def _is_damaged(self, day: str, around: Neighbours) -> bool:
        """Whether another writer has changed the last snapshot, which must then be mended first."""
        if (damaged := bool(around.last and self.table.altered_by_others())) and day != around.last:
            raise StorageError(
                f"{self.table.url}: another writer has changed it; first run "
                f"`dq reprocess {self._dataset.name} {around.last}`"
            )
        return damaged

    def publish(
        self, records: Sequence[Attempt], planned: Merge, shape: Shape, contract: Contract
    ) -> int:
        """The commit that decides these attempts, each of another date."""
        # Dates that others have altered count as unpublished until they are gated again.
        attempts = dict.fromkeys(self.altered(), 0) | {str(r.partition): r.number for r in records}
        rise = sum(number - self.published_attempt(each) for each, number in attempts.items())
        markers = {f"dq:published:{each}": number for each, number in attempts.items()}
        markers |= {TOTAL: self.total() + rise, VERSIONS: self._versions.table.version or 0}
        for record in records:
            day, retracted = record.partition, record.outcome == "retracted"
            markers |= {f"dq:retracted:{day}": record.number} if retracted else {}
            if shape.snapshot or record.undoes:
                markers[f"dq:snapshot:{day}"] = record.number * (shape.snapshot and not retracted)
        change = self._change(planned, shape, markers | self._stored(contract))
        if not records[0].undoes:
            change.branch = branch_name("audit", records[0].partition, records[0].number)
        return self.table.commit(change)

    def amend(self, planned: Merge, shape: Shape) -> None:
        """Change rows, and leave each date's attempt as it is."""
        markers = {VERSIONS: self._versions.table.version or 0}
        self.table.commit(self._change(planned, shape, markers))

    def _change(self, planned: Merge, shape: Shape, markers: Mapping[str, int]) -> Change:
        changed = {CHANGED: (self.version or 0) + 1} if planned.add or planned.remove else {}
        types, markers = shape.table_types(), {**markers, **changed}
        return Change(planned.add, planned.remove, types, markers, renames=shape.renames)

    def register(self, registry: Registry, shape: Shape, staging: Staging) -> None:
        """Commit a new schema alone."""
        contract = self.contract().but(registry=registry)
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
        if not (changed and shape.key) or self.contract().key is None:
            return
        for name in set(changed) & set(shape.key):
            declared = is_declared(self._dataset.columns.get(name))
            require_same_keys(name, before[name], shape, self.table.files(), new, declared)
        deque(self._live_versions(shape, rows_only=shape.snapshot), maxlen=0)

    def _live_versions(self, shape: Shape, rows_only: bool) -> Iterator[tuple[str, pl.DataFrame]]:
        """Raises DataFault if the shape cannot hold them."""
        self._versions.table.refresh()
        reader = self._versions.reader(shape)
        for file in self._versions.table.files():
            rows = file.scan().filter(pl.col(ATTEMPT) == self.published_attempt(file.partition))
            rows = rows.filter(kind_in(rows.collect_schema()) == ROW) if rows_only else rows
            yield file.partition, reader.conform(rows.collect(), file.partition)

    def _reshaped(
        self, files: list[DataFile], shape: Shape, staging: Staging
    ) -> tuple[list[DataFile], list[DataFile]]:
        """New files for those that a widened or renamed column outdates, and those files."""
        if shape.fits(self.table.types()):
            return [], []
        outdated = [file for file in files if not shape.fits(file.scan().collect_schema())]
        rewritten = in_threads(
            lambda f: flat([staging.write(shape.conform(r), f.partition) for _, r in f.slices()]),
            outdated,
        )
        return flat(rewritten), outdated

    def _stored(self, contract: Contract) -> dict[str, int]:
        with suppress(LostContract):  # A rebuild replaces one that is lost.
            if contract == self.contract():
                return {}
        return {CONTRACT: self._contracts.add(contract)}
