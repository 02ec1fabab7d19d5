"""Curated as an Iceberg table.

Markers are table properties, which outlive snapshots. Every commit also moves main, and that is
what makes it a compare-and-swap on them.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import polars as pl
from pyiceberg import manifest
from pyiceberg.schema import Schema
from pyiceberg.table import Table, TableProperties
from pyiceberg.table.name_mapping import NameMapping
from pyiceberg.table.refs import MAIN_BRANCH
from pyiceberg.table.snapshots import Operation, ancestors_of

from dq import storage
from dq.config import Dataset
from dq.core.errors import Conflict, StorageError
from dq.core.executor import in_threads
from dq.lake.tables.iceberg import expiry, field_ids, parquet_files
from dq.lake.tables.iceberg.draft import Draft
from dq.lake.tables.iceberg.home import TYPES, VERSION, Home
from dq.lake.tables.iceberg.manifests import Contents, contents_of, data_files, delete_files
from dq.lake.tables.table import Change, DataFile, Files, Types
from dq.storage.iceberg import METADATA_FILE
from dq.storage.iceberg.catalog import explained

KINDS = (".parquet", ".avro", METADATA_FILE)  # Vacuum leaves any other file alone.


class Iceberg:
    def __init__(self, dataset: Dataset) -> None:
        self.url, self._partition = dataset.curated_url, dataset.partition_column
        self._home = Home(dataset)
        self._table: Table | None = None
        self._contents: Contents = {}
        self._listed: dict[tuple[str, ...], dict[str, DataFile]] = {}
        self._loaded = False

    @property
    def version(self) -> int | None:
        return self.marker(VERSION) if self._snapshot() else None

    def refresh(self) -> None:
        table = self._home.find()
        while table:
            try:
                with explained(self.url):
                    self._contents = contents_of(table.current_snapshot(), table.io, self._contents)
                break
            except StorageError:  # Maintenance may just have deleted that snapshot.
                seen, table = table.metadata_location, self._home.find()
                if table and table.metadata_location == seen:
                    raise
        if table and delete_files(self._contents):
            raise StorageError(
                f"{self.url}: another writer added delete files, which dq cannot write beside;"
                " roll main back to dq's last snapshot"
            )
        self._table, self._contents, self._loaded = table, self._contents if table else {}, True

    def stamp(self) -> str:
        table = self._table if self._loaded else self._home.find()
        return table.metadata_location if table else ""

    def types(self) -> Types:
        table = self._snapshot()
        return field_ids.unpacked(table.properties[TYPES]) if table else {}

    def files(self, bounded: Sequence[str] = ()) -> list[DataFile]:
        if not (table := self._snapshot()):
            return []
        fields = [field for field in table.schema().fields if field.name in bounded]
        known, types = self._listed.get(tuple(bounded), {}), self.types()
        listed = self._listed[tuple(bounded)] = {
            url: known.get(url) or parquet_files.ours(file, fields, types)
            for url, file in data_files(self._contents).items()
        }
        return list(listed.values())

    def marker(self, name: str) -> int:
        table = self._snapshot()
        return int(table.properties.get(name, 0)) if table else 0

    def altered_by_others(self) -> set[str]:
        table = self._snapshot()
        if not (table and (number := table.properties.get(VERSION))):
            return set()
        for snapshot in ancestors_of(table.current_snapshot(), table.metadata):
            if snapshot.summary and snapshot.summary[VERSION] == number:
                return set()
            if not snapshot.summary or snapshot.summary.operation != Operation.REPLACE:
                break
        ours = (s for s in table.snapshots() if s.summary and s.summary[VERSION] == number)
        with explained(self.url):
            then = data_files(contents_of(next(ours, None), table.io, self._contents))
        now = data_files(self._contents)
        return {(then | now)[url].partition[0] for url in then.keys() ^ now.keys()}

    def require_constraints(self, files: Files, types: Types, renames: Mapping[str, str]) -> None:
        """Iceberg has none."""

    def commit(self, change: Change) -> int:
        return self._commit(change, expired=None)

    def put_on_branches(self, branches: Mapping[str, Files], types: Types, outcome: str) -> None:
        """Each branch holds these files alone, in a schema of its own. Main stays as it is."""
        table = self._writable()
        with explained(self.url):
            draft, schema = Draft(table), self._schema_for(table, types, {})
            draft.add_schema(schema, current=False)
            for name, staged in branches.items():
                added = self._moved_in(table, draft, staged, schema, outcome == "published")
                notes = {expiry.OUTCOME: outcome}
                draft.point(name, draft.snapshot({}, added, schema=schema, notes=notes))
            self._land(draft)

    def expire_branches(self, older_than: timedelta) -> int:
        if not (table := self._snapshot()):
            return 0
        if names := expiry.branches_before(table.metadata, datetime.now(UTC) - older_than):
            draft = Draft(table)
            draft.updates += expiry.unnaming(names)
            with explained(self.url):
                self._land(draft)
        return len(names)

    def vacuum(self, older_than: timedelta) -> int:
        if not (table := self._snapshot()):
            return 0
        cutoff = datetime.now(UTC) - older_than
        return self._delete_unused(table, expiry.snapshots_before(table.metadata, cutoff), cutoff)

    def _delete_unused(self, table: Table, expired: set[int], cutoff: datetime) -> int:
        store = storage.at(self.url)
        with explained(self.url):
            needed = expiry.files_needed(table, expired)
        found = [f for f in store.walk(self.url) if expiry.name_of(f.url) not in needed]
        unused = [f.url for f in found if f.modified <= cutoff and f.url.endswith(KINDS)]
        if unused or expired:
            # A writer may have moved these in just now. Once this commit lands, its own cannot.
            self._commit(Change(), expired)
        for url in unused:
            store.delete(url)
        return len(unused)

    def purge(self) -> None:
        """Every branch and tag but main goes. Manifests keep the bounds of dropped files."""
        if not (table := self._snapshot()):
            return
        self._commit(Change(), {each.snapshot_id for each in table.snapshots()}, anew=True)
        if table := self._snapshot():
            self._delete_unused(table, set(), datetime.max.replace(tzinfo=UTC))

    def _commit(self, change: Change, expired: set[int] | None, anew: bool = False) -> int:
        table = self._writable()
        version, types = self.marker(VERSION) + 1, change.types or self.types()
        with explained(self.url):
            draft, schema = Draft(table), self._schema_for(table, types, change.renames)
            draft.add_schema(schema, current=True)
            added = self._moved_in(table, draft, change.add, schema, may_map=True)
            removed = [file.url for file in change.remove]
            notes = {VERSION: str(version)}
            snapshot = draft.snapshot(
                self._contents, added, removed, schema, notes, change.changes_rows, anew
            )
            for branch in filter(None, [change.branch, MAIN_BRANCH]):
                draft.point(branch, snapshot)
            markers = {name: str(number) for name, number in change.markers.items()}
            draft.set_properties(markers | notes | {TYPES: field_ids.packed(types)})
            expired = expired or expiry.surplus(table.metadata)
            draft.updates += expiry.removal(table.metadata, expired)
            self._land(draft)
        return version

    def _land(self, draft: Draft) -> None:
        # After a failure the files stay for vacuum: a reply can be lost once its commit has landed.
        self._loaded = False
        draft.commit()

    def _snapshot(self) -> Table | None:
        if not self._loaded:
            self.refresh()
        return self._table

    def _writable(self) -> Table:
        """Racing creations are safe. Iceberg has no branches until main has a snapshot."""
        if (table := self._snapshot()) and table.current_snapshot():
            return table
        table = table or self._home.create()
        if not table.current_snapshot():
            with explained(self.url), suppress(Conflict):
                draft = Draft(table)
                draft.point(MAIN_BRANCH, draft.snapshot({}))
                draft.commit()
        self.refresh()
        if self._table is None or self.version != 0 or not self._table.current_snapshot():
            raise Conflict
        return self._table

    def _schema_for(self, table: Table, types: Types, renames: Mapping[str, str]) -> Schema:
        columns = {**types, self._partition: pl.String()}
        return field_ids.schema_for(columns, table.metadata, renames)

    def _moved_in(
        self, table: Table, draft: Draft, staged: Files, schema: Schema, may_map: bool
    ) -> list[manifest.DataFile]:
        """The mapping only grows, since older snapshots and branches are read through it too."""
        mapping = {entry.names[0]: entry for entry in table.name_mapping() or ()}
        names = in_threads(lambda file: file.scan_stored().collect_schema().names(), staged)
        needed = field_ids.mapped(schema, (name for found in names for name in found))
        if may_map and (new := {n: entry for n, entry in needed.items() if n not in mapping}):
            mapping |= new
            text = NameMapping(list(mapping.values())).model_dump_json()
            draft.set_properties({TableProperties.DEFAULT_NAME_MAPPING: text})

        def move(pair: tuple[DataFile, list[str]]) -> manifest.DataFile:
            file, found = pair
            folder = storage.join(self.url, "data", f"{self._partition}={file.date}")
            if all(mapping.get(name) == needed[name] for name in found):
                return parquet_files.linked(file, folder, schema)
            return parquet_files.rewritten(file, folder, schema, table.io)

        return in_threads(move, list(zip(staged, names, strict=True)))
