"""The published rows. Its commit is the moment at which a date is published."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from dq.config import Dataset
from dq.core.errors import ConfigError
from dq.core.executor import Executor, in_threads
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.contract import Contract, Contracts, LostContract
from dq.lake.ledger.attempts import Ledger
from dq.lake.merge import withdrawals
from dq.lake.merge.key_index import KeyIndex
from dq.lake.merge.key_types import require_same_keys
from dq.lake.merge.planner import Merge, Planner, Update
from dq.lake.merge.ranks import under
from dq.lake.merge.snapshots import Neighbours
from dq.lake.shape import Shape
from dq.lake.tables.deferring import Deferring
from dq.lake.tables.identical import without_identical
from dq.lake.tables.staging import Staging, flat
from dq.lake.tables.table import Change, DataFile, Files, branch_name, rows_in
from dq.lake.versions import ATTEMPT, VersionReader, Versions, kind_in
from dq.schema.model import Registry
from dq.schema.renames import is_declared

CONTRACT, TOTAL = "dq:contract", "dq:total"
VERSIONS = "dq:versions"  # The version of that table which curated relies on.
CHANGED = "dq:changed"  # The last version that changed rows.


class Curated:
    def __init__(
        self,
        dataset: Dataset,
        table: Deferring,
        versions: Versions,
        ledger: Ledger,
        contracts: Contracts,
    ) -> None:
        self._ledger = ledger
        self.dataset, self.table, self.versions = dataset, table, versions
        self._contracts = contracts
        self.key_index = KeyIndex()

    @property
    def version(self) -> int | None:
        return self.table.version

    def refresh(self) -> None:
        self.table.refresh()

    def published_attempt(self, partition: Partition | str) -> int:
        """The date's last attempt that curated took, which may be a retraction."""
        return self.table.marker(f"dq:published:{partition}")

    def is_published(self, partition: Partition | str) -> bool:
        number = self.published_attempt(partition)
        return bool(number) and number != self.table.marker(f"dq:retracted:{partition}")

    def snapshot_attempt(self, partition: Partition | str) -> int:
        """As above, but it outlasts damage, since the earlier snapshots are stored against it."""
        return self.table.marker(f"dq:snapshot:{partition}")

    def changed_since(self, version: int) -> bool:
        return self.table.marker(CHANGED) > version

    def total(self) -> int:
        """The sum of every date's published attempt: one question in place of one for each date."""
        if total := self.table.marker(TOTAL):
            return total
        return sum(map(self.published_attempt, self._ledger.partitions()))

    def standing(self) -> tuple[int, int]:
        """Differs once any date is published or retracted, or the schema changes."""
        return self.table.marker(TOTAL), self.table.marker(CONTRACT)

    def altered(self) -> set[str]:
        """The dates that a restore or another writer has changed since dq's last commit."""
        needed, versions = self.table.marker(VERSIONS), self.versions.table
        if needed > (versions.version or 0):
            versions.refresh()
        if needed > (versions.version or 0):  # Any date may have lost the rows that it had there.
            return {partition.id for partition in self._ledger.partitions()}
        altered = self.table.altered_by_others()
        # Gating the last snapshot writes all of curated anew.
        last = altered and self.last_snapshot()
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
            "mode": built.mode != self.dataset.mode,
        }
        if built.key is not None and (setting := next(filter(differs.get, differs), None)):
            raise ConfigError(
                f"{self.dataset.place_of(setting)}: curated was built with key {built.key}, "
                f"order_by {built.order_by} and mode {built.mode}; put them back, or build it "
                f"again from raw with `dq rebuild {self.dataset.name}`"
            )

    def files_of(self, partition: Partition) -> list[DataFile]:
        return self.table.files_of(partition)

    def live_in(self, kept: Files) -> pl.Expr:
        """Of the ranks of these files of versions, those that count."""
        return under({at: self.published_attempt(at) for at in {file.partition for file in kept}})

    def update(
        self,
        partition: Partition,
        passed: Files,
        deletes: Files,
        failed_keys: Files,
        shape: Shape,
        executor: Executor,
        is_anew: bool = False,
    ) -> Update:
        """`is_anew`: no file corrects a published one, so only an identical row succeeds a row."""
        stored = self.table.files_of(partition, shape.key)
        new, own = without_identical(passed, stored)
        count = withdrawals.without_equal if is_anew and not shape.key else withdrawals.withdrawn
        withdrawn = count([*new, *deletes], own, shape, executor)
        arriving = [*passed, *deletes]
        of_deletes = shape.strategy.deletes_lost(self, partition, arriving, shape, executor)
        return Update(
            passed, deletes, failed_keys, new, own, rows_in(stored), withdrawn, *of_deletes
        )

    def plan(
        self,
        partition: Partition,
        attempt: int,
        update: Update | None,
        shape: Shape,
        staging: Staging,
    ) -> Merge:
        """With no update, the date is taken out.

        Writes to staging only. Raises DataFault if the table cannot take the rows.
        """
        self._require_convertible(shape, update.new if update else ())
        reader = VersionReader(shape)
        planner = Planner(shape, staging, partition.id, attempt, self.published_attempt, reader)
        planned = shape.strategy.plan(self, planner, update)
        rewritten, outdated = self._reshaped(shape, staging, set(planned.remove))
        add, remove = without_identical(planned.add + rewritten, planned.remove + outdated)
        planned = replace(planned, add=add, remove=remove)
        self.table.require_constraints(planned.add, shape.table_types(), shape.renames)
        return planned

    def last_snapshot(self) -> str | None:
        self.keep_ledger_up()
        return self._snapshot_among(at for at, _ in self._ledger.backwards())

    def snapshots_around(self, partition: str) -> Neighbours:
        ledger, own = self._ledger, Partition(partition)
        self.keep_ledger_up()
        earlier = (at for at, _ in ledger.backwards(own.date) if at < own)
        later = (at for d in ledger.dates() if d >= own.date for at in ledger.on(d) if at > own)
        return Neighbours(
            self._snapshot_among(earlier), self._snapshot_among(later), self.last_snapshot()
        )

    def _snapshot_among(self, partitions: Iterable[Partition]) -> str | None:
        return next((at.id for at in partitions if self.snapshot_attempt(at)), None)

    def keep_ledger_up(self) -> None:
        """Let it know of every attempt that this snapshot of curated has taken."""
        if self.table.marker(TOTAL) != self._ledger.total():
            self._ledger.refresh()

    def publish(
        self, records: Sequence[Attempt], planned: Merge, shape: Shape, contract: Contract
    ) -> None:
        """The swap that decides these attempts. With none, it only changes rows."""
        markers = {VERSIONS: self.versions.table.version or 0, **self._stored(contract)}
        markers |= self._deciding(records, shape) if records else {}
        markers |= {CHANGED: (self.version or 0) + 1} if planned.add or planned.remove else {}
        types, run = shape.table_types(), next((r for r in records if not r.undoes), None)
        change = Change(planned.add, planned.remove, types, markers, renames=shape.renames)
        change.branch = branch_name("audit", run.partition, run.number) if run else None
        self.table.commit(change)

    def _deciding(self, records: Sequence[Attempt], shape: Shape) -> dict[str, int]:
        # Partitions that others have altered count as unpublished until they are gated again.
        attempts = dict.fromkeys(self.altered(), 0) | {r.partition.id: r.number for r in records}
        rise = sum(number - self.published_attempt(each) for each, number in attempts.items())
        markers = {f"dq:published:{each}": number for each, number in attempts.items()}
        for record in records:
            markers |= shape.strategy.markers(record)
            if record.outcome == "retracted":
                markers[f"dq:retracted:{record.partition}"] = record.number
        return markers | {TOTAL: self.total() + rise}

    def register(self, registry: Registry, shape: Shape, staging: Staging) -> None:
        """Commit a new schema alone."""
        contract = self.contract().but(registry=registry)
        rewritten, outdated = self._reshaped(shape, staging)
        self._require_convertible(shape, [])
        types, markers = shape.table_types(), self._stored(contract)
        self.table.commit(Change(rewritten, outdated, types, markers, renames=shape.renames))

    def _require_convertible(self, shape: Shape, new: Files) -> None:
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
            declared = is_declared(self.dataset.columns.get(name))
            require_same_keys(name, before[name], shape, self.table.files(), new, declared)
        deque(self.live_versions(shape, shape.strategy.converting), maxlen=0)

    def live_versions(
        self, shape: Shape, of_kind: Callable[[pl.Expr], pl.Expr]
    ) -> Iterator[tuple[str, pl.DataFrame]]:
        """Raises DataFault if the shape cannot hold them."""
        self.versions.table.refresh()
        reader = self.versions.reader(shape)
        for file in self.versions.table.files():
            rows = file.scan().filter(pl.col(ATTEMPT) == self.published_attempt(file.partition))
            rows = rows.filter(of_kind(kind_in(rows.collect_schema())))
            yield file.partition, reader.conform(rows.collect(), file.partition)

    def _reshaped(
        self, shape: Shape, staging: Staging, leaving: Collection[DataFile] = ()
    ) -> tuple[list[DataFile], list[DataFile]]:
        """New files for those that a widened or renamed column outdates, and those files."""
        if shape.fits(self.table.types()):
            return [], []
        files = [file for file in self.table.files(shape.key) if file not in leaving]
        outdated = [file for file in files if not shape.fits(file.scan().collect_schema())]

        def rewritten(file: DataFile) -> list[DataFile]:
            parts = (shape.conform(rows) for _, rows in file.slices())
            return flat([staging.like(file).write(rows, file.partition) for rows in parts])

        return flat(in_threads(rewritten, outdated)), outdated

    def _stored(self, contract: Contract) -> dict[str, int]:
        with suppress(LostContract):  # A rebuild replaces one that is lost.
            if contract == self.contract():
                return {}
        return {CONTRACT: self._contracts.add(contract)}
