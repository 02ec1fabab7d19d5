"""Delta tables. dq writes the Parquet files itself and commits them to the log."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, TypeVar
from urllib.parse import unquote

import polars as pl
from deltalake import CommitProperties, DeltaTable, PostCommitHookProperties, Schema, Transaction
from deltalake.transaction import AddAction, RemoveAction

from dq import storage
from dq.core.errors import ConfigError, Conflict, DqError, StorageError
from dq.core.executor import in_threads
from dq.core.refusals import refusal
from dq.lake.tables.delta import delta_log
from dq.lake.tables.delta.actions import described, statistics
from dq.lake.tables.delta.constraints import annotated, require_constraints, schema_of, types_of
from dq.lake.tables.delta.mirror import Mirror
from dq.lake.tables.delta.other_writers import changed_partitions
from dq.lake.tables.table import PARTITION_ID, Change, DataFile, Files, Types
from dq.storage.delta_uri import delta_uri, located

# Frequent checkpoints keep the cost of opening a table flat. In a bucket each commit is a request.
CHECKPOINT_EVERY, IN_A_BUCKET = 20, 2
LONGEST_CAUSE = 1000
VERSION = "dq:version"  # Of dq's last commit.
LOG_RETENTION, USUAL_LOG_RETENTION = "delta.logRetentionDuration", timedelta(days=30)
# A marker's `lastUpdated`. Under delta.setTransactionRetentionDuration, engines drop those with
# an old one or none, and dq needs them for as long as the table lasts.
FOR_GOOD = int(datetime(9999, 1, 1, tzinfo=UTC).timestamp()) * 1000
NO_HOOKS = PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False)
T = TypeVar("T")


class Delta:
    def __init__(self, url: str, partition_column: str) -> None:
        self.url, self._partition, self._store = url, partition_column, storage.at(url)
        self._table: DeltaTable | None = None
        self._mirror = Mirror(url)
        self._checkpoint_every = IN_A_BUCKET if storage.is_remote(url) else CHECKPOINT_EVERY
        self._loaded = False
        self._listed: dict[tuple[str, ...], dict[str, DataFile]] = {}  # By bounded, and by path.
        self._answers: dict[object, Any] = {}  # Each takes milliseconds.
        self._answered: int | None = None  # The version that they are about.

    @property
    def version(self) -> int | None:
        return table.version() if (table := self._snapshot()) else None

    def refresh(self) -> None:
        if self._mirror.fetch():
            self._table, self._answered = None, None
        with self._explained():
            if not self._table:
                self._table = None if self._mirror.version is None else self._open()
            elif self._table.version() != self._mirror.version:
                self._table.update_incremental()
        self._loaded = True

    def stamp(self) -> str:
        if not self._loaded:
            self._mirror.look()
        return self._mirror.stamp

    def types(self) -> Types:
        return self._once("types", lambda t: types_of(t.schema().to_json(), self._partition)) or {}

    def files(self, bounded: Sequence[str] = ()) -> list[DataFile]:
        if (actions := self._actions()).is_empty():
            return []
        paths, listed = actions["path"].to_list(), self._listed.get(tuple(bounded), {})
        unseen = [index for index, path in enumerate(paths) if path not in listed]
        if unseen:
            found = described(self.url, actions[unseen], self.types(), bounded)
            listed.update(zip((paths[index] for index in unseen), found, strict=True))
        self._listed[tuple(bounded)] = listed = {path: listed[path] for path in paths}
        return list(listed.values())

    def _paths(self) -> dict[str, str]:
        """By URL, how the log spells each live file."""
        actions = self._actions()
        return {located(self.url, path): path for path in actions.get_column("path", default=())}

    def _actions(self) -> pl.DataFrame:
        found = self._once("actions", lambda t: pl.DataFrame(t.get_add_actions(flatten=False)))
        return pl.DataFrame() if found is None else found

    def marker(self, name: str) -> int:
        found = (self._once("markers", lambda _: self._mirror.transactions()) or {}).get(name)
        return found["version"] if found else 0

    def _once(self, question: object, ask: Callable[[DeltaTable], T]) -> T | None:
        """None while the table does not exist."""
        if not (table := self._snapshot()):
            return None
        if self._answered != table.version():
            self._answers, self._answered = {}, table.version()
        if question not in self._answers:
            with self._explained():
                self._answers[question] = ask(table)
        return self._answers[question]

    def altered_by_others(self) -> set[str]:
        ours, version = self.marker(VERSION), self.version or 0
        if not 0 < ours < version:
            return set()
        later, earlier = range(ours + 1, version + 1), partial(self._partitions_at, ours)
        found = self._once(
            "altered",
            lambda _: changed_partitions(self.url, later, self._partition, self.types(), earlier),
        )
        return set(found or ())

    def _partitions_at(self, version: int) -> dict[str, str]:
        """By file. The mirror may begin after that version, so the whole log is opened."""
        table = DeltaTable(delta_uri(self.url), version, self._store.client_options())
        actions = pl.DataFrame(table.get_add_actions(flatten=False))
        urls = (located(self.url, path) for path in actions["path"])
        return dict(zip(urls, actions["partition"].struct[0], strict=True)) if len(actions) else {}

    def require_constraints(self, files: Files, types: Types, renames: Mapping[str, str]) -> None:
        if table := self._snapshot():
            schema = annotated(schema_of(types, self._partition), table.schema(), renames)
            require_constraints(self.url, table, schema, files)

    def commit(self, change: Change) -> int:
        schema = schema_of(self.types() if change.types is None else change.types, self._partition)
        table = self._snapshot() or self._create(schema)
        version, schema = table.version(), annotated(schema, table.schema(), change.renames)
        write: dict[str, Any] = {"mode": "append"}
        overwrites = types_of(schema.to_json(), self._partition) != self.types()
        paths = self._paths() if change.remove or overwrites else {}
        if overwrites:
            change, write = self._as_overwrite(change)
        added = in_threads(lambda file: self._moved_in(file, change.changes_rows), change.add)
        removed = [self._removal(f, paths[f.url], change.changes_rows) for f in change.remove]
        numbers = {**change.markers, VERSION: version + 1}
        markers = [Transaction(name, number, FOR_GOOD) for name, number in numbers.items()]
        # After a failure the files stay for vacuum: the commit may have landed, or may yet.
        transaction = partial(
            table.create_write_transaction,
            [*added, *removed],
            schema=schema,
            partition_by=[self._partition],
            commit_properties=CommitProperties(app_transactions=markers),
            post_commithook_properties=NO_HOOKS,
            **write,
        )
        self._swap(version + 1, transaction, list(paths.values()))
        if self._mirror.since_checkpoint >= self._checkpoint_every:
            with suppress(StorageError):  # The next commit tries again.
                self._checkpoint()
        return version + 1

    def vacuum(self, older_than: timedelta) -> int:
        if not (table := self._snapshot()):
            return 0
        cutoff = datetime.now(UTC) - older_than
        needed = delta_log.removed_since(self.url, table.version(), cutoff)
        needed |= {file.url for file in self.files()}
        folders = [n for n in self._store.children(self.url) if n.startswith(f"{self._partition}=")]
        found = (
            file for name in folders for file in self._store.walk(storage.join(self.url, name))
        )
        unused = [file.url for file in found if file.url not in needed and file.modified <= cutoff]
        if (expiring := self._expiring_markers()) or unused:
            # A writer may have moved these in just now. Once this commit lands, its own cannot.
            self.commit(Change(markers=expiring))
        for url in unused:
            self._store.delete(url)
        self._clean_log(table, older_than)
        return len(unused)

    def _expiring_markers(self) -> dict[str, int]:
        """Those that earlier releases wrote."""
        return {
            name: each["version"]
            for name, each in self._mirror.transactions().items()
            if name.startswith("dq:") and each.get("lastUpdated") != FOR_GOOD
        }

    def purge(self) -> None:
        if not self._snapshot():
            return
        live, log = {file.url for file in self.files()}, storage.join(self.url, "_delta_log/")
        found = [file.url for file in self._store.walk(self.url) if not file.url.startswith(log)]
        version = self.commit(Change())  # Whoever has just moved files in now loses the swap.
        if self._mirror.since_checkpoint:
            self._checkpoint()
        for url in set(found) - live:
            self._store.delete(url)
        delta_log.forget_bounds(self.url, version, live)

    def _clean_log(self, table: DeltaTable, older_than: timedelta) -> None:
        """It must outlast the files, since only it says when they were replaced."""
        kept = f"interval {older_than.days + 1} days"
        settings = table.metadata().configuration
        if older_than > USUAL_LOG_RETENTION and settings.get(LOG_RETENTION) != kept:
            now = self._snapshot() or table
            setting = partial(now.alter.set_table_properties, {LOG_RETENTION: kept})
            self._swap(now.version() + 1, setting)
        with self._explained():
            DeltaTable(delta_uri(self.url), None, self._store.client_options()).cleanup_metadata()

    def _swap(self, version: int, draft: Callable[[], object], paths: Sequence[str] = ()) -> None:
        """Commit as this version and no other, or raise Conflict. It may remove these paths."""
        self._loaded, landed = False, False
        try:
            with self._explained():
                draft()
                if paths and self._mirror.respell_removals(version, paths):
                    self._table = None
            landed = self._mirror.land(version)
        finally:
            self._mirror.drop_drafts()
            self._table = self._table if landed else None
        if not landed:
            raise Conflict

    def _checkpoint(self) -> None:
        self._table, self._loaded = None, False
        try:
            with self._explained():
                (table := self._open()).create_checkpoint()
            self._mirror.send_checkpoint(table.version())
        finally:
            self._mirror.drop_drafts()

    def _snapshot(self) -> DeltaTable | None:
        if not self._loaded:
            self.refresh()
        return self._table

    def _open(self) -> DeltaTable:
        table = DeltaTable(delta_uri(str(self._mirror.folder)))
        if (columns := table.metadata().partition_columns) != [self._partition]:
            raise ConfigError(
                f"{self.url} is partitioned by {columns}, not by {self._partition}; set "
                "partition_column to match, or give the dataset a new name"
            )
        if table.protocol().min_reader_version > 1:
            raise StorageError(
                f"{self.url}: another writer turned on a table feature, such as deletion vectors "
                "or column mapping, that dq cannot write beside; drop the feature"
            )
        return table

    def _create(self, schema: Schema) -> DeltaTable:
        """Racing creations are safe, where racing first appends are not."""
        folder = delta_uri(str(self._mirror.folder))
        with suppress(Conflict):
            self._swap(
                0, partial(DeltaTable.create, folder, schema, partition_by=[self._partition])
            )
        self.refresh()
        if self._table is None or self._table.version() != 0:
            raise Conflict
        return self._table

    def _as_overwrite(self, change: Change) -> tuple[Change, dict[str, Any]]:
        """Only an overwrite changes the schema, and it replaces whole partitions."""
        dates = {file.date for file in (*change.add, *change.remove)}
        removed = {file.url for file in change.remove}
        kept = [
            file
            for file in self.files([PARTITION_ID])
            if file.date in dates and file.url not in removed
        ]
        filters = [(self._partition, "in", sorted(dates) or ["none"])]
        whole = replace(change, add=[*change.add, *kept], remove=())
        return whole, {"mode": "overwrite", "partition_filters": filters}

    def _moved_in(self, file: DataFile, changes_rows: bool) -> AddAction:
        path = f"{self._partition}={file.date}/{file.fresh_name()}"
        if storage.is_remote(self.url) and not storage.is_remote(file.url):
            self._store.put(file.url, storage.join(self.url, path))
        else:
            self._store.copy(file.url, storage.join(self.url, path))
        partition = {self._partition: file.date}
        return AddAction(path, file.size, partition, now_ms(), changes_rows, statistics(file))

    def _removal(self, file: DataFile, path: str, changes_rows: bool) -> RemoveAction:
        partition: dict[str, str | None] = {self._partition: file.date}
        return RemoveAction(unquote(path), changes_rows, now_ms(), file.size, partition)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (DqError, Conflict):
            raise
        except Exception as error:  # deltalake raises bare Exceptions too.
            words = re.sub(r"\?\S+", "", str(error)).split()  # A URL's query may be a signature.
            otherwise = f"{self.url}: {' '.join(words)[:LONGEST_CAUSE]}"
            raise StorageError(refusal(error, self.url) or otherwise) from None


def now_ms() -> int:
    return time.time_ns() // 1_000_000
