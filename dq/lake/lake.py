"""One dataset's tables, and its ledger."""

import hashlib
import uuid
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from datetime import date
from typing import Any

import polars as pl

from dq import storage
from dq.config import Dataset
from dq.core.errors import StorageError
from dq.core.records import Attempt, Trigger
from dq.ingest.options import ReadOptions, folded
from dq.lake.commits import Commits
from dq.lake.contract import Contract, Contracts, LostContract
from dq.lake.curated import TOTAL, Curated
from dq.lake.ledger import repairs
from dq.lake.ledger.attempts import Ledger, last_done
from dq.lake.quarantine import Quarantine
from dq.lake.shape import Shape
from dq.lake.tables.delta.delta_table import Delta
from dq.lake.tables.formats import curated_table
from dq.lake.tables.retries import until_committed
from dq.lake.tables.scratch import ScratchTable
from dq.lake.tables.staging import Staging
from dq.lake.tables.table import Table, Types
from dq.lake.versions import ATTEMPT, Versions
from dq.schema.identity import Identities, names_on
from dq.schema.model import Registry


class Lake(Commits):
    def __init__(self, dataset: Dataset, ledger: Ledger | None = None) -> None:
        self.dataset, self._in_step = dataset, False
        ledger, partition = ledger or Ledger(dataset), dataset.partition_column
        self.versions = Versions(Delta(dataset.url_in("versions"), partition), ledger)
        self.curated = Curated(
            dataset, curated_table(dataset), self.versions, ledger, Contracts(dataset)
        )
        quarantine = Quarantine(Delta(dataset.quarantine_url, partition))
        super().__init__(dataset, ledger, self.curated, quarantine)

    @property
    def tables(self) -> tuple[Table, Table, Table]:
        return self.curated.table, self.versions.table, self.quarantine.table

    def on_scratch(self, registry: Registry, staging: Staging) -> "Lake":
        """With empty tables of this schema in place of curated and versions."""
        lake, dataset = copy(self), self.dataset
        lake.versions = Versions(ScratchTable(staging.folder), self.ledger)
        first = None
        with suppress(LostContract):  # What `select` has read is a part of the schema.
            first = Contract(selected_from=self.curated.contract().selected_from)
        table, contracts = ScratchTable(staging.folder), Contracts(None, first)
        lake.curated = Curated(dataset, table, lake.versions, self.ledger, contracts)
        lake.destination = lake.curated
        lake.curated.register(registry, lake.shape(registry), staging)
        return lake

    def workspace(self, purpose: str) -> Staging:
        """For work that is no attempt. Maintenance clears it once it has lain still."""
        return Staging(storage.join(self.dataset.url_in("staging"), f"{purpose}-{uuid.uuid4()}"))

    def out_of_step(self, refresh: bool = True) -> list[date]:
        """The dates on which curated and the ledger disagree, as after a restore of either."""
        # A commit's record is written before it, so the ledger is read on both sides of curated.
        before = self.ledger.committed()
        if refresh:
            self.curated.table.refresh()
            self.quarantine.table.refresh()
        curated, altered = self.curated, self.curated.altered()

        def is_complete(attempt: Attempt) -> bool:
            """Whether its quarantined rows and its repairs are still there."""
            day = attempt.partition
            if attempt.repairs and repairs.journal(self.dataset).count(day) < attempt.repairs:
                return False
            return self.quarantine.decided(day, "published") >= attempt.number

        # Asking about every date takes seconds. These few tell whether that is needed.
        newest = sorted(before.values(), key=lambda attempt: attempt.curated_version or 0)[-1:]
        telling = [*newest, *(attempt for attempt in before.values() if attempt.repairs)]
        total = sum(attempt.number for attempt in before.values())
        if (
            not altered
            and curated.table.marker(TOTAL) == total > 0
            and all(map(is_complete, telling))
        ):
            return []
        stored = {
            date.fromisoformat(file.partition) for table in self.tables for file in table.files()
        }

        def agrees(day: date) -> bool:
            number = curated.published_attempt(day)
            if str(day) in altered or (day in before and number < before[day].number):
                return False
            if day in before and not is_complete(before[day]):
                return False
            record = self.ledger.get(day, number) if number else None
            return not number or bool(record and record.outcome in ("published", "retracted"))

        return [day for day in sorted({*before, *stored}) if not agrees(day)]

    def require_in_step(self, opening: bool = False) -> None:
        """`opening` saves requests for a caller who needs the tables anyway."""
        self.ledger.last_seen()
        for table in self.tables if opening else ():
            table.refresh()
        with self.ledger.finding("in step", self.stamp) as known:
            if not known:
                self._require_in_step(refresh=not opening)
        self._in_step = True

    def require_same_key(self) -> None:
        """Before any file has shown a column's new name, its alias stands for the rename."""
        dataset = self.dataset
        settings = f"{dataset.key} {dataset.order_by} {dataset.mode} {dataset.columns}"
        with self.ledger.finding("same key", lambda: self.ledger.digest() + settings) as known:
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

    def _require_in_step(self, refresh: bool) -> None:
        if days := self.out_of_step(refresh):
            self.registry()  # If that is lost too, no reprocessing helps.
            name, span = self.dataset.name, f"{days[0]} --to {days[-1]}" if days[1:] else days[0]
            listed = ", ".join(map(str, days[:10])) + (" and more" if days[10:] else "")
            raise StorageError(
                f"{self.dataset.lake}: {name} disagrees with its ledger on {listed}; a part of "
                "the lake was restored from a backup, or changed by another writer. Restore the "
                f"whole lake from one backup, or run `dq reprocess {name} {span}`. For a date "
                f"that has no raw files, use `dq retract {name} DATE --reason WHY`"
            )

    def claim(self, day: date, trigger: Trigger, run_url: str | None, **fields: Any) -> Attempt:
        """A number that no table has rows under, even if the ledger has forgotten some."""
        if trigger in ("reprocess", "retract", "rebuild"):  # These mend a lake that is out of step.
            self.catch_up(day)
            self.versions.table.refresh()
            self.ledger.skip_to(day, self.last_number(day))
        elif not self._in_step:
            self.require_in_step(opening=True)
        return self.ledger.claim(day, trigger, run_url, **fields)

    def last_number(self, day: date) -> int:
        """The date's last attempt that any table knows of."""
        own = (f for f in self.versions.table.files() if f.partition == str(day))
        used = []
        for file in own:
            with suppress(FileNotFoundError, pl.exceptions.ComputeError):  # A rebuild drops it.
                used.append(file.scan().select(pl.col(ATTEMPT).max()).collect().item())
        quarantined = (self.quarantine.decided(day, each) for each in ("published", "blocked"))
        return max(*used, self.curated.published_attempt(day), *quarantined)

    def registry(self) -> Registry:
        return self.curated.contract().registry

    def register(self, change: Callable[[Registry], Registry]) -> Registry:
        staging = self.workspace("schema")

        def commit() -> Registry:
            if (registry := change(self.registry())) != self.registry():
                self.curated.register(registry, self.shape(registry), staging)
            return registry

        self.require_in_step()
        try:
            return until_committed(self.curated.table, commit)
        finally:
            staging.clear()

    def former_names(self, day: date, registry: Registry) -> list[tuple[str, str]]:
        if not any(version.renamed for version in registry.versions):
            return []
        published = last_done(self.ledger.attempts(day), "published")
        return names_on(registry, day, published.schema_version if published else None)

    def read_options(self, day: date, registry: Registry, raw: Types | None = None) -> ReadOptions:
        options = self.dataset.read_options(registry, self.former_names(day, registry), raw)
        return replace(options, partition=(self.dataset.partition_column, day))

    def raw_types(self) -> Types:
        """The files' columns, as far as the lake knows them."""
        contract = self.curated.contract()
        return contract.raw_types() or contract.registry.stored_types()

    def shape(self, registry: Registry) -> Shape:
        return self._shape(registry, self.dataset)

    def built_shape(self) -> Shape:
        """Under the key that curated has, whatever the settings say by now."""
        built = self.curated.contract()
        return self._shape(built.registry, built)

    def _shape(self, registry: Registry, given: Dataset | Contract) -> Shape:
        """The key is spelled as the registry spells it."""
        types, renames = registry.stored_types(), registry.renames()
        spelling = {n.casefold(): n for n in types} | {o.casefold(): n for o, n in renames.items()}
        key, order_by = (
            tuple(spelling.get(name.casefold(), name) for name in names)
            for names in (given.key or (), given.order_by)
        )
        identities, snapshot = Identities.of(registry), given.mode == "snapshot"
        return Shape(types, key, order_by, renames, self.dataset.timezone, identities, snapshot)
