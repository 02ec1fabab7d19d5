"""One dataset's tables, and its ledger."""

import uuid
from collections.abc import Callable
from dataclasses import replace
from datetime import date

import polars as pl

from dq import storage
from dq.config import Dataset
from dq.core.errors import StorageError
from dq.core.records import Attempt, Trigger
from dq.ingest.options import ReadOptions
from dq.lake import repairs
from dq.lake.commits import Commits
from dq.lake.curated import TOTAL, Curated
from dq.lake.delta import Delta
from dq.lake.formats import curated_table
from dq.lake.ledger import Ledger, last_done
from dq.lake.quarantine import Quarantine
from dq.lake.retries import until_committed
from dq.lake.shape import Shape
from dq.lake.staging import Staging
from dq.lake.table import Types
from dq.lake.versions import ATTEMPT, Versions
from dq.schema.identity import Identities, names_on
from dq.schema.model import Registry


class Lake(Commits):
    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self._in_step = dataset, False
        ledger, partition = Ledger(dataset), dataset.partition_column
        self.versions = Versions(Delta(dataset.url_in("versions"), partition), ledger)
        self.curated = Curated(dataset, curated_table(dataset), self.versions, ledger)
        quarantine = Quarantine(Delta(dataset.quarantine_url, partition))
        super().__init__(dataset, ledger, self.curated, quarantine)

    def out_of_step(self) -> list[date]:
        """The dates on which curated and the ledger disagree, as after a restore of either."""
        # A commit's record is written before it, so the ledger is read on both sides of curated.
        before = self.ledger.published()
        self.curated.table.refresh()
        curated, altered = self.curated, self.curated.altered()
        self.quarantine.table.refresh()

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
        tables = curated.table, self.versions.table, self.quarantine.table
        stored = {date.fromisoformat(file.partition) for table in tables for file in table.files()}

        def agrees(day: date) -> bool:
            number = curated.published_attempt(day)
            if str(day) in altered or (day in before and number < before[day].number):
                return False
            if day in before and not is_complete(before[day]):
                return False
            record = self.ledger.get(day, number) if number else None
            return not number or bool(record and record.outcome == "published")

        return [day for day in sorted({*before, *stored}) if not agrees(day)]

    def require_in_step(self) -> None:
        if days := self.out_of_step():
            self.registry()  # If that is lost too, no reprocessing helps.
            name, span = self.dataset.name, f"{days[0]} --to {days[-1]}" if days[1:] else days[0]
            listed = ", ".join(map(str, days[:10])) + (" and more" if days[10:] else "")
            raise StorageError(
                f"{self.dataset.lake}: {name} disagrees with its ledger on {listed}; a part of "
                "the lake was restored from a backup, or changed by another writer. Restore the "
                f"whole lake from one backup, or run `dq reprocess {name} {span}`"
            )

    def claim(self, day: date, trigger: Trigger, run_url: str | None) -> Attempt:
        """A number that no table has rows under, even if the ledger has forgotten some."""
        if trigger == "reprocess":
            self.catch_up(day)
            self.versions.table.refresh()
            own = (f for f in self.versions.table.files() if f.partition == str(day))
            used = [f.scan().select(pl.col(ATTEMPT).max()).collect().item() for f in own]
            used += [self.curated.published_attempt(day), self.quarantine.decided(day, "blocked")]
            self.ledger.skip_to(day, max(used))
        elif not self._in_step:
            self.require_in_step()
            self._in_step = True
        return self.ledger.claim(day, trigger, run_url)

    def registry(self) -> Registry:
        return self.curated.contract().registry

    def register(self, change: Callable[[Registry], Registry]) -> Registry:
        staging = Staging(storage.join(self.dataset.url_in("staging"), f"schema-{uuid.uuid4()}"))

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
        """The key is spelled as the registry spells it."""
        dataset, types, renames = self.dataset, registry.stored_types(), registry.renames()
        spelling = {n.casefold(): n for n in types} | {o.casefold(): n for o, n in renames.items()}
        key, order_by = (
            tuple(spelling.get(name.casefold(), name) for name in names)
            for names in (dataset.key, dataset.order_by)
        )
        identities, snapshot = Identities.of(registry), dataset.mode == "snapshot"
        return Shape(types, key, order_by, renames, dataset.timezone, identities, snapshot)
