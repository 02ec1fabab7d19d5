"""One dataset's tables, and the order of the commits that keep them in step."""

import threading
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

import polars as pl
from pydantic import TypeAdapter

from dq import storage
from dq.errors import NotFound, StorageError
from dq.ingest.options import ReadOptions
from dq.lake.curated import TOTAL, Curated
from dq.lake.delta import Delta
from dq.lake.formats import curated_table
from dq.lake.ledger import Ledger, last_done
from dq.lake.quarantine import Quarantine
from dq.lake.retries import tries, until_committed
from dq.lake.shape import Shape
from dq.lake.staging import Staging
from dq.lake.table import Conflict, DataFile
from dq.lake.versions import ATTEMPT, Versions
from dq.records import Attempt, Trigger
from dq.schema.identity import Identities, names_on
from dq.schema.model import Registry

if TYPE_CHECKING:
    from dq.config import Dataset

PENDING = TypeAdapter(list[tuple[str, int, int]])
_recent = threading.local()


class Lake:
    def __init__(self, dataset: "Dataset") -> None:
        self.dataset = dataset
        self.ledger, self._in_step = Ledger(dataset), False
        partition = dataset.partition_column
        self.versions = Versions(Delta(dataset.url_in("versions"), partition), self.ledger)
        self.curated = Curated(dataset, curated_table(dataset), self.versions, self.ledger)
        self.quarantine = Quarantine(Delta(dataset.quarantine_url, partition))

    @classmethod
    def of(cls, dataset: "Dataset") -> "Lake":
        """This thread's handles on the dataset, kept from one date to the next."""
        if getattr(_recent, "dataset", None) is not dataset:
            _recent.lake, _recent.dataset = cls(dataset), dataset
        return _recent.lake

    def out_of_step(self) -> list[date]:
        """The dates on which curated and the ledger disagree, as after a restore of either."""
        # A commit's record is written before it, so the ledger is read on both sides of curated.
        before = self.ledger.published()
        self.curated.table.refresh()
        curated, altered = self.curated, self.curated.altered()
        if (
            not altered
            and curated.table.marker(TOTAL) == sum(a.number for a in before.values()) > 0
        ):
            return []
        tables = curated.table, self.versions.table, self.quarantine.table
        stored = {date.fromisoformat(file.partition) for table in tables for file in table.files()}

        def agrees(day: date) -> bool:
            number = curated.published_attempt(day)
            if str(day) in altered or (day in before and number < before[day].number):
                return False
            record = self.ledger.get(day, number) if number else None
            return not number or bool(record and record.outcome == "published")

        return [day for day in sorted({*before, *stored}) if not agrees(day)]

    def require_in_step(self) -> None:
        if days := self.out_of_step():
            name, span = self.dataset.name, f"{days[0]} --to {days[-1]}" if days[1:] else days[0]
            listed = ", ".join(map(str, days[:10])) + (" and more" if days[10:] else "")
            raise StorageError(
                f"{self.dataset.curated_url}: it disagrees with the ledger on {listed}; a part of "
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

    def former_names(self, day: date, registry: Registry) -> dict[str, str]:
        if not any(version.renamed for version in registry.versions):
            return {}
        published = last_done(self.ledger.attempts(day), "published")
        return names_on(registry, day, published.schema_version if published else None)

    def read_options(self, day: date, registry: Registry) -> ReadOptions:
        return self.dataset.read_options(registry, self.former_names(day, registry))

    def shape(self, registry: Registry) -> Shape:
        """The key is spelled as the registry spells it."""
        types, renames = registry.stored_types(), registry.renames()
        spelling = {n.casefold(): n for n in types} | {o.casefold(): n for o, n in renames.items()}
        key = tuple(spelling.get(name.casefold(), name) for name in self.dataset.key)
        order_by = self.dataset.order_by
        order_by = order_by and spelling.get(order_by.casefold(), order_by)
        return Shape(types, key, order_by, renames, self.dataset.timezone, Identities.of(registry))

    def staging(self, attempt: Attempt) -> Staging:
        name = f"{attempt.partition}.{attempt.number:06d}"
        return Staging(storage.join(self.dataset.url_in("staging"), name))

    def set_aside(self, attempt: Attempt, files: Sequence[DataFile]) -> None:
        """Make an attempt's quarantine rows durable, so that anyone can finish it."""
        store = storage.at(self._pending_url(attempt))
        for file in files:
            store.flush(file.url)
        names = [(file.url.rpartition("/")[2], file.rows, file.size) for file in files]
        store.write(self._pending_url(attempt), PENDING.dump_json(names))

    def has_set_aside(self, attempt: Attempt) -> bool:
        return storage.at(url := self._pending_url(attempt)).stat(url) is not None

    def catch_up(self, day: date) -> None:
        """Take fresh snapshots, and finish the date's attempts whose commit is in them.

        Whoever commits for a date calls this first, since a marker names only the last attempt.
        """
        self.quarantine.table.refresh()
        self.curated.table.refresh()
        self._finish_number(day, self.curated.published_attempt(day))  # May refresh quarantine.
        self._finish_number(day, self.quarantine.decided(day, "blocked"))

    def _finish_number(self, day: date, number: int) -> None:
        attempt = self.ledger.get(day, number) if number else None
        if attempt and attempt.state == "prepared":
            self.finish(attempt)

    def finish(self, attempt: Attempt) -> None:
        """Do what follows a landed commit. It may be repeated, and raced."""
        if attempt.outcome == "published":
            self._open_quarantine(attempt)
        attempt.state, attempt.finished = "done", datetime.now(UTC)
        self.ledger.save(attempt)
        self.staging(attempt).clear()

    def _open_quarantine(self, attempt: Attempt) -> None:
        quarantine, day = self.quarantine, attempt.partition
        for _ in tries(quarantine.table.url):
            quarantine.table.refresh()
            if quarantine.decided(day, "published") >= attempt.number:
                return None
            seen = quarantine.table.version
            try:
                return quarantine.open(attempt, self._pending(attempt), self.staging(attempt))
            except Conflict:
                continue
            except Exception:
                quarantine.table.refresh()
                if quarantine.table.version == seen:  # Nobody else finished it and tidied up.
                    raise
        return None

    def _pending(self, attempt: Attempt) -> list[DataFile]:
        url, folder = self._pending_url(attempt), self.staging(attempt).folder
        try:
            listed = PENDING.validate_json(storage.at(url).read(url))
        except NotFound:  # Deleted by hand. The date's next attempt writes them again.
            return []
        day = str(attempt.partition)
        return [
            DataFile(storage.join(folder, name), day, rows, size) for name, rows, size in listed
        ]

    def _pending_url(self, attempt: Attempt) -> str:
        return storage.join(self.staging(attempt).folder, "quarantine.json")
