"""One dataset's tables, and its ledger."""

import hashlib
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from dq import storage
from dq.config import Dataset
from dq.core.errors import Conflict
from dq.core.executor import in_threads
from dq.core.partition import Partition
from dq.core.records import Attempt, Trigger
from dq.ingest.changes import POSITION
from dq.ingest.options import ReadOptions, folded
from dq.lake.agreement import require_agreement
from dq.lake.changeset import Changeset, Plan
from dq.lake.commits import Commits
from dq.lake.contract import Contract, Contracts, LostContract
from dq.lake.curated import Curated
from dq.lake.ledger import repairs
from dq.lake.ledger.attempts import Ledger, last_done
from dq.lake.merge.merge_strategy import MergeStrategy
from dq.lake.merge.snapshot_strategy import SnapshotStrategy
from dq.lake.merge.strategy import Strategy
from dq.lake.outdated import follow_latest
from dq.lake.quarantine import Quarantine
from dq.lake.shape import Shape
from dq.lake.tables.damage import drop_damaged
from dq.lake.tables.deferring import Deferring
from dq.lake.tables.delta.delta_table import Delta
from dq.lake.tables.formats import curated_table
from dq.lake.tables.retries import despite_failures, until_committed
from dq.lake.tables.scratch import ScratchTable
from dq.lake.tables.staging import Staging, flat
from dq.lake.tables.table import Branching, DataFile, Files, Types
from dq.lake.versions import ATTEMPT, Versions
from dq.schema.identity import Identities, names_on
from dq.schema.model import Registry

STRATEGIES: dict[str, Strategy] = {"merge": MergeStrategy(), "snapshot": SnapshotStrategy()}


class Lake(Commits):
    def __init__(self, dataset: Dataset, ledger: Ledger | None = None) -> None:
        self.dataset, self._in_step = dataset, False
        ledger, partition = ledger or Ledger(dataset), dataset.partition_column
        kept, failed = (
            Deferring(Delta(dataset.url_in(name), partition), dataset, name)
            for name in ("versions", "quarantine")
        )
        table = Deferring(curated_table(dataset), dataset, "curated")
        self.versions = Versions(kept, ledger)
        self.curated = Curated(dataset, table, self.versions, ledger, Contracts(dataset))
        super().__init__(dataset, ledger, self.curated, Quarantine(failed))

    @property
    def tables(self) -> tuple[Deferring, Deferring, Deferring]:
        return self.curated.table, self.versions.table, self.quarantine.table

    def commit(self, claims: Sequence[Attempt], plan: Plan) -> list[Attempt]:
        """The one way in which curated's rows change. One swap decides all of the attempts.

        What is written before the swap counts only once that lands, so a crash may come anywhere.
        """
        made, written = [plan.made] if plan.made else [], set[DataFile]()

        def swap() -> list[Attempt]:
            plan.require_current()
            changes = made.pop() if made else None
            if not changes or changes.version != self.curated.version:
                changes = plan.make()
                self.curated.refresh()  # Versions must be planned from one state of the lake.
                if changes.version != self.curated.version:
                    raise Conflict
            merge, landing = changes.merge, (changes.version or 0) + 1
            if not (claims or merge.remove or merge.dropped):
                return []
            displaced = [file for file in merge.displaced if file not in written]
            self.versions.write(displaced, merge.dropped, changes.shape)
            written.update(displaced)
            records = self._prepare(
                *(each.but(curated_version=landing) for each in changes.records)
            )
            self.curated.publish(records, merge, changes.shape, changes.contract)
            return records

        return self.decide(claims, swap)

    def open_rows(self, attempt: Attempt) -> None:
        super().open_rows(attempt)
        if self.dataset.mode == "snapshot":
            follow_latest(self.quarantine, self.ledger, attempt.partition, self.staging(attempt))

    def build(self, changes: Changeset) -> None:
        """A step of a rebuild or of a group, on tables in memory. The ledger hears of it later."""
        self.versions.write(changes.merge.displaced, (), changes.shape)
        self.curated.publish(changes.records, changes.merge, changes.shape, changes.contract)

    def put_on_branches(self, branches: Mapping[str, Files], types: Types, outcome: str) -> None:
        assert isinstance(table := self.curated.table.stored, Branching)
        types = self.curated.table.stored_types(types, flat(list(branches.values()))) or types
        until_committed(table, partial(table.put_on_branches, branches, types, outcome))

    def drop_damaged(self, partition: Partition | None = None) -> None:
        """Before the rows of one partition, or of all, are replaced without being read."""
        drop_damaged(self.quarantine.table.stored, partition)
        # Other snapshots are stored against this one's versions.
        if not (partition and self.curated.last_snapshot()):
            drop_damaged(self.versions.table.stored, partition)

    def purge(self) -> None:
        """Leave no file and no bound of the rows that the tables no longer hold."""
        for table in self.tables:
            despite_failures(partial(until_committed, table, table.purge))

    def on_scratch(self, registry: Registry, staging: Staging) -> "Lake":
        """With empty tables of this schema in place of curated and versions."""
        lake, dataset = copy(self), self.dataset
        table, kept = (Deferring(ScratchTable(staging.folder), dataset) for _ in range(2))
        lake.versions = Versions(kept, self.ledger)
        first = None
        with suppress(LostContract):  # What `select` has read is a part of the schema.
            first = Contract(selected_from=self.curated.contract().selected_from)
        lake.curated = Curated(dataset, table, lake.versions, self.ledger, Contracts(None, first))
        lake.destination = lake.curated
        lake.curated.register(registry, lake.shape(registry), staging)
        return lake

    @contextmanager
    def workspace(self, purpose: str, is_local: bool = False) -> Iterator[Staging]:
        """For work that is no attempt. After a crash, maintenance clears it."""
        shared = storage.join(self.dataset.url_in("staging"), f"{purpose}-{uuid.uuid4()}")
        staging = Staging(tempfile.mkdtemp(prefix="dq-") if is_local else shared)
        try:
            yield staging
        finally:
            staging.clear()

    def require_in_step(self, opening: bool = False) -> None:
        """`opening` saves requests for a caller who needs the tables anyway."""
        self.ledger.summaries()
        in_threads(Deferring.refresh, self.tables if opening else ())
        with self.ledger.finding("in step", self.stamp()) as known:
            if not known:
                require_agreement(self, refresh=not opening)
        self._in_step = True

    def require_same_key(self) -> None:
        """Before any file has shown a column's new name, its alias stands for the rename."""
        dataset = self.dataset
        settings = f"{dataset.key} {dataset.ranked_by} {dataset.mode} {dataset.columns}"
        with self.ledger.finding("same key", self.ledger.digest() + settings) as known:
            if not known:
                shape, declared = self.shape(self.registry()), dataset.read_options().spellings()
                used = {*shape.key, *shape.order_by}
                coming = {
                    n: new
                    for n in shape.types.keys() - used
                    if (new := declared.get(folded(n))) in used
                }
                self.curated.require_same_key(replace(shape, renames={**shape.renames, **coming}))

    def stamp(self) -> str:
        repaired = repairs.journal(self.dataset).names()
        facts = [self.ledger.digest(), *(table.stamp() for table in self.tables), *repaired]
        return hashlib.sha256("\n".join(facts).encode()).hexdigest()

    def claim(
        self, partition: Partition, trigger: Trigger, run_url: str | None, **fields: Any
    ) -> Attempt:
        """A number that no table has rows under, even if the ledger has forgotten some."""
        if trigger in ("reprocess", "retract", "rebuild"):  # These mend a lake that is out of step.
            self.catch_up(partition)
            self.versions.table.refresh()
            self.ledger.skip_to(partition, self.last_number(partition))
        elif not self._in_step:
            self.require_in_step(opening=True)
        return self.ledger.claim(partition, trigger, run_url, **fields)

    def last_number(self, partition: Partition) -> int:
        """The date's last attempt that any table knows of."""
        table, used = self.versions.table, []
        for whole in (file for file in table.whole_files() if file.date == partition.whole.id):
            with suppress(FileNotFoundError, pl.exceptions.ComputeError):  # A rebuild drops it.
                for file in (f for f in table.parts([whole]) if f.partition == partition.id):
                    used.append(file.scan().select(pl.col(ATTEMPT).max()).collect().item())
        quarantined = (self.quarantine.decided(partition, o) for o in ("published", "blocked"))
        return max(*used, self.curated.published_attempt(partition), *quarantined)

    def registry(self) -> Registry:
        return self.curated.contract().registry

    def register(self, change: Callable[[Registry], Registry]) -> Registry:
        def commit() -> Registry:
            if (registry := change(self.registry())) != self.registry():
                self.curated.register(registry, self.shape(registry), staging)
            return registry

        self.require_in_step()
        with self.workspace("schema") as staging:
            return until_committed(self.curated.table, commit)

    def former_names(self, partition: Partition, registry: Registry) -> list[tuple[str, str]]:
        if not any(version.renamed for version in registry.versions):
            return []
        # A retraction does not change what its files' names meant.
        attempts = [a for a in self.ledger.attempts(partition) if a.outcome != "retracted"]
        published = last_done(attempts, "published")
        return names_on(registry, partition.date, published.schema_version if published else None)

    def read_options(
        self, partition: Partition, registry: Registry, raw: Types | None = None
    ) -> ReadOptions:
        options = self.dataset.read_options(registry, self.former_names(partition, registry), raw)
        return replace(options, partition=(self.dataset.partition_column, partition.date))

    def raw_types(self) -> Types:
        """The files' columns, as far as the lake knows them."""
        contract = self.curated.contract()
        return contract.raw_types() or contract.registry.stored_types()

    def shape(self, registry: Registry) -> Shape:
        return self._shape(registry, self.dataset, self.dataset.ranked_by)

    def built_shape(self) -> Shape:
        """Under the key that curated has, whatever the settings say by now."""
        built = self.curated.contract()
        return self._shape(built.registry, built, built.order_by)

    def _shape(self, registry: Registry, given: Dataset | Contract, order: list[str]) -> Shape:
        """The key is spelled as the registry spells it."""
        types, renames = registry.stored_types(), registry.renames()
        spelling = {n.casefold(): n for n in types} | {o.casefold(): n for o, n in renames.items()}
        key, order_by = (
            tuple(spelling.get(name.casefold(), name) for name in names)
            for names in (given.key or (), order)
        )
        identities, strategy = Identities.of(registry), STRATEGIES[given.mode]
        if POSITION in order_by and POSITION not in types:  # It is no part of the schema.
            types, identities.numbers[POSITION] = {**types, POSITION: pl.String()}, 0
        return Shape(types, strategy, key, order_by, renames, self.dataset.timezone, identities)
