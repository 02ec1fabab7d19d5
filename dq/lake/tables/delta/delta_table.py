"""Delta tables. dq writes the Parquet files itself and commits them to the log."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, TypeVar

import polars as pl
from deltalake import DeltaTable, Schema

from dq import storage
from dq.core.errors import ConfigError, Conflict, DqError, StorageError
from dq.core.executor import in_threads
from dq.core.refusals import refusal
from dq.lake.tables.delta import delta_log, draft, protocol
from dq.lake.tables.delta.actions import described, identities
from dq.lake.tables.delta.constraints import annotated, require_constraints, schema_of, types_of
from dq.lake.tables.delta.delta_log import Action
from dq.lake.tables.delta.mirror import Mirror
from dq.lake.tables.delta.other_writers import changed_partitions
from dq.lake.tables.table import Change, DataFile, Files, Types
from dq.storage.deletion_vector import FILE_PREFIX
from dq.storage.delta_uri import delta_uri, located

# Frequent checkpoints keep the cost of opening a table flat. In a bucket each commit is a request.
CHECKPOINT_EVERY, IN_A_BUCKET = 20, 2
LONGEST_CAUSE = 1000
VERSION = "dq:version"  # Of dq's last commit.
RAISED = "dq:vectors"  # 1 while the protocol has deletion vectors because dq added them.
LOG_RETENTION, USUAL_LOG_RETENTION = "delta.logRetentionDuration", timedelta(days=30)
T = TypeVar("T")


class Delta:
    def __init__(self, url: str, partition_column: str, expects_vectors: bool = False) -> None:
        self.url, self._partition, self._store = url, partition_column, storage.at(url)
        self._expects_vectors = expects_vectors
        self._table: DeltaTable | None = None
        self._mirror = Mirror(url)
        self._checkpoint_every = IN_A_BUCKET if storage.is_remote(url) else CHECKPOINT_EVERY
        self._loaded = False
        # By bounded, and by path and vector.
        self._listed: dict[tuple[str, ...], dict[object, DataFile]] = {}
        self._answers: dict[object, Any] = {}  # Each takes milliseconds.
        self._answered: int | None = None  # The version that they are about.

    @property
    def version(self) -> int | None:
        return table.version() if (table := self._snapshot()) else None

    def refresh(self) -> None:
        if self._mirror.fetch():
            self._table, self._answered = None, None
        with self._explained():
            if found := self._mirror.protocol():
                protocol.require_honoured(self.url, found, to_write=False)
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
        ids, listed = identities(actions), self._listed.get(tuple(bounded), {})
        if unseen := [index for index, each in enumerate(ids) if each not in listed]:
            found = described(self.url, actions[unseen], self.types(), bounded)
            listed.update(zip((ids[index] for index in unseen), found, strict=True))
        self._listed[tuple(bounded)] = listed = {each: listed[each] for each in ids}
        return list(listed.values())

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
        return self._commit(change, {})

    def _commit(self, change: Change, settings: Mapping[str, str | None], *more: Action) -> int:
        """After a failure the files stay for vacuum: the commit may have landed, or may yet."""
        schema = schema_of(self.types() if change.types is None else change.types, self._partition)
        table = self._snapshot() or self._create(schema)
        version, schema = table.version() + 1, annotated(schema, table.schema(), change.renames)
        self._require_writable(table, change)
        actions, markers = [draft.commit_info("WRITE", mode="Append"), *more], {VERSION: version}
        if any(file.vector for file in change.add):
            if table.metadata().configuration.get(protocol.VECTORS_ENABLED) != "true":
                settings = {**settings, protocol.VECTORS_ENABLED: "true"}
            if protocol.VECTORS not in protocol.of_readers(found := self._mirror.protocol()):
                actions.append({"protocol": protocol.with_vectors(found)})
                markers[RAISED] = 1
        if reshapes := types_of(schema.to_json(), self._partition) != self.types():
            self._listed = {}
        if settings or reshapes:
            actions.append(draft.metadata(table, schema, settings))
        actions += self._file_actions(change)
        actions += (draft.marker(*each) for each in {**change.markers, **markers}.items())
        self._swap(version, actions)
        if self._mirror.since_checkpoint >= self._checkpoint_every:
            with suppress(StorageError):  # The next commit tries again.
                self._checkpoint()
        return version

    def _require_writable(self, table: DeltaTable, change: Change) -> None:
        protocol.require_honoured(self.url, self._mirror.protocol(), to_write=True)
        append_only = table.metadata().configuration.get("delta.appendOnly", "").lower() == "true"
        if append_only and change.remove and change.changes_rows:
            raise StorageError(
                f"{self.url}: it is append-only, but rows must leave it; unset delta.appendOnly"
            )

    def _file_actions(self, change: Change) -> list[Action]:
        leaving = self._listings({file.url for file in change.remove})
        staying = {f.url: leaving[f.url] for f in change.add if f.vector and f.url in leaving}
        stats = self._mirror.statistics([each["path"] for each in staying.values()])

        def added(file: DataFile) -> Action:
            if not (listed := staying.get(file.url)):
                return draft.moved_in(self.url, file, self._partition, change.changes_rows)
            place, known = draft.place_of(listed), stats.get(listed["path"]) or "{}"
            return draft.added(self.url, file, place, known, change.changes_rows)

        removed = [draft.removed(each, change.changes_rows) for each in leaving.values()]
        return [*removed, *in_threads(added, change.add)]

    def _listings(self, urls: set[str]) -> dict[str, dict[str, Any]]:
        """What the log says of each of these live files, but for its statistics."""
        if not urls:
            return {}
        actions = self._actions().drop("min", "max", "null_count", strict=False)
        places = {located(self.url, path): index for index, path in enumerate(actions["path"])}
        return {url: actions.row(places[url], named=True) for url in sorted(urls)}

    def vacuum(self, older_than: timedelta) -> int:
        if not (table := self._snapshot()):
            return 0
        cutoff = datetime.now(UTC) - older_than
        needed = delta_log.removed_since(self.url, table.version(), cutoff)
        needed |= self._live()
        names = self._store.children(self.url)
        folders = [n for n in names if n.startswith(f"{self._partition}=")]
        found = [f for name in folders for f in self._store.walk(storage.join(self.url, name))]
        vectors = {storage.join(self.url, name) for name in names if name.startswith(FILE_PREFIX)}
        found += filter(None, in_threads(self._store.stat, list(vectors - needed)))
        unused = [file.url for file in found if file.url not in needed and file.modified <= cutoff]
        if (expiring := self._expiring_markers()) or unused:
            # A writer may have moved these in just now. Once this commit lands, its own cannot.
            self.commit(Change(markers=expiring))
        for url in unused:
            self._store.delete(url)
        self._lower_protocol()
        self._clean_log(table, older_than)
        return len(unused)

    def _live(self) -> set[str]:
        """The URLs of its data files, and of their vectors."""
        files = self.files()
        return {f.url for f in files} | {f.vector.url for f in files if f.vector and f.vector.url}

    def _lower_protocol(self) -> None:
        """Back to a table that every reader opens, if it was dq that raised it."""
        if self._expects_vectors or not self.marker(RAISED) or any(f.vector for f in self.files()):
            return
        lowered = {"protocol": protocol.without_vectors(self._mirror.protocol())}
        # Trino ignores an earlier checkpoint's vectors once the table's setting is off.
        if self._checkpointed() != self.version:
            raise Conflict
        self._commit(Change(markers={RAISED: 0}), {protocol.VECTORS_ENABLED: None}, lowered)
        self._checkpointed()  # So that a reader meets only the new protocol.

    def _expiring_markers(self) -> dict[str, int]:
        """Those that earlier releases wrote."""
        return {
            name: each["version"]
            for name, each in self._mirror.transactions().items()
            if name.startswith("dq:") and each.get("lastUpdated") != draft.FOR_GOOD
        }

    def purge(self) -> None:
        if not self._snapshot():
            return
        live, log = self._live(), storage.join(self.url, "_delta_log/")
        found = [file.url for file in self._store.walk(self.url) if not file.url.startswith(log)]
        version = self.commit(Change())  # Whoever has just moved files in now loses the swap.
        self._checkpointed()
        for url in set(found) - live:
            self._store.delete(url)
        delta_log.forget_bounds(self.url, version, live)

    def _clean_log(self, table: DeltaTable, older_than: timedelta) -> None:
        """It must outlast the files, since only it says when they were replaced."""
        kept = f"interval {older_than.days + 1} days"
        settings = table.metadata().configuration
        if older_than > USUAL_LOG_RETENTION and settings.get(LOG_RETENTION) != kept:
            self._commit(Change(), {LOG_RETENTION: kept})
        with self._explained():
            DeltaTable(delta_uri(self.url), None, self._store.client_options()).cleanup_metadata()

    def _swap(self, version: int, actions: Sequence[Action]) -> None:
        """Commit as this version and no other, or raise Conflict."""
        self._loaded = False
        if not self._mirror.land(version, delta_log.content_of(actions)):
            raise Conflict

    def _checkpointed(self) -> int | None:
        """The version that now has a checkpoint."""
        if self._mirror.since_checkpoint:
            self._checkpoint()
        return self._mirror.version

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
        return table

    def _create(self, schema: Schema) -> DeltaTable:
        """Racing creations are safe, where racing first appends are not."""
        metadata = {"metaData": draft.new_metadata(schema, self._partition)}
        with suppress(Conflict):
            self._swap(
                0, [draft.commit_info("CREATE TABLE"), {"protocol": protocol.PLAIN}, metadata]
            )
        self.refresh()
        if self._table is None or self._table.version() != 0:
            raise Conflict
        return self._table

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
