"""One atomic commit to an Iceberg table, made on the very metadata that was read.

pyiceberg's transactions retry on top of whatever has landed meanwhile, which duplicates keys, and
cannot move main safely. So snapshots are written here and handed straight to the catalog.
"""

# pyiceberg's models take their fields by name too, where mypy knows only the aliases.
# mypy: disable-error-code="call-arg"
import uuid
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from pyiceberg.exceptions import CommitFailedException
from pyiceberg.manifest import (
    DataFile,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestFile,
    write_manifest,
    write_manifest_list,
)
from pyiceberg.schema import Schema
from pyiceberg.table import Table, update
from pyiceberg.table.refs import MAIN_BRANCH, SnapshotRefType
from pyiceberg.table.snapshots import (
    Operation,
    Snapshot,
    SnapshotSummaryCollector,
    Summary,
    update_snapshot_summaries,
)

from dq.core.errors import Conflict
from dq.lake.tables.iceberg.manifests import Contents, data_files
from dq.lake.tables.iceberg.parquet_files import flush

# Small manifests are joined, so that the list that every commit writes stays short.
SMALL_MANIFEST, MOST_SMALL_MANIFESTS = 200, 16


class Draft:
    """It lands only if main has not moved, and no snapshot was added to any branch."""

    def __init__(self, table: Table) -> None:
        self._table, self._metadata = table, table.metadata
        self._main = self._metadata.current_snapshot()
        self._sequence = getattr(self._metadata, "last_sequence_number", 0)  # Not in format 1.
        self._snapshots: list[int] = []
        self.updates: list[update.TableUpdate] = []
        self._requirements: list[update.TableRequirement] = [
            update.AssertTableUUID(uuid=self._metadata.table_uuid),
            update.AssertCurrentSchemaId(current_schema_id=self._metadata.current_schema_id),
        ]
        self.require_unmoved(MAIN_BRANCH)

    def require_unmoved(self, branch: str) -> None:
        ref = self._metadata.refs.get(branch)
        found = ref.snapshot_id if ref else None
        self._requirements.append(update.AssertRefSnapshotId(ref=branch, snapshot_id=found))

    def point(self, branch: str, snapshot: int) -> None:
        """Every snapshot of a draft is a child of main, so for main this is a fast-forward."""
        ref = self._metadata.refs.get(branch)
        retention = ref.model_dump(exclude={"snapshot_id", "snapshot_ref_type"}) if ref else {}
        self.updates.append(
            update.SetSnapshotRefUpdate(
                ref_name=branch, type=SnapshotRefType.BRANCH, snapshot_id=snapshot, **retention
            )
        )

    def set_properties(self, properties: Mapping[str, str]) -> None:
        self.updates.append(update.SetPropertiesUpdate(updates=dict(properties)))

    def add_schema(self, schema: Schema, current: bool) -> None:
        if self._metadata.schema_by_id(schema.schema_id) is None:
            self.updates.append(update.AddSchemaUpdate(schema=schema))
        if current and schema.schema_id != self._metadata.current_schema_id:
            self.updates.append(update.SetCurrentSchemaUpdate(schema_id=schema.schema_id))

    def snapshot(
        self,
        base: Contents,
        add: Sequence[DataFile] = (),
        remove: Collection[str] = (),
        schema: Schema | None = None,
        notes: Mapping[str, str] | None = None,
        changes_rows: bool = True,
        anew: bool = False,
    ) -> int:
        """A child of main that holds `base`, which is main's contents or nothing, so changed.

        `anew` keeps none of the manifests.
        """
        number, schema = self._metadata.new_snapshot_id(), schema or self._metadata.schema()
        parent = self._main.snapshot_id if self._main else None
        self._sequence += self._metadata.format_version > 1
        manifests = self._manifests(number, schema, base, add, set(remove), anew)
        url = self._new_file(f"snap-{number}-0-{uuid.uuid4()}.avro")
        output, version = self._table.io.new_output(url), self._metadata.format_version
        with write_manifest_list(version, output, number, parent, self._sequence, "deflate") as out:
            out.add_manifests(manifests)
        flush(url)
        summary = self._summary(base, add, remove, notes or {})
        if not changes_rows:
            summary = Summary(Operation.REPLACE, **summary.additional_properties)
        snapshot = Snapshot(
            snapshot_id=number,
            parent_snapshot_id=parent,
            sequence_number=self._sequence,
            manifest_list=url,
            summary=summary,
            schema_id=schema.schema_id,
        )
        self.updates.append(update.AddSnapshotUpdate(snapshot=snapshot))
        self._snapshots.append(number)
        return number

    def commit(self) -> None:
        table, location = self._table, self._table.metadata_location
        try:
            table._do_commit(tuple(self.updates), tuple(self._requirements))
        except Exception as error:
            # A reply can be lost, and catalogs refuse a stale sequence number each in its own way.
            now = table.catalog.load_table(table.name())
            if any(map(now.snapshot_by_id, self._snapshots)):
                return
            if isinstance(error, CommitFailedException) or now.metadata_location != location:
                raise Conflict from None
            raise
        flush(table.metadata_location)

    def _manifests(
        self,
        number: int,
        schema: Schema,
        base: Contents,
        add: Sequence[DataFile],
        gone: set[str],
        anew: bool,
    ) -> list[ManifestFile]:
        data = {m: entries for m, entries in base.items() if m.content == ManifestContent.DATA}
        small = [manifest for manifest, entries in data.items() if len(entries) < SMALL_MANIFEST]
        redone = set(data if anew else small if len(small) >= MOST_SMALL_MANIFESTS else ())
        if gone:
            redone |= {m for m in data if any(e.data_file.file_path in gone for e in data[m])}
        by_spec = defaultdict(list)
        for file in add:
            added = ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, data_file=file)
            by_spec[file.spec_id].append(added)
        for manifest in filter(redone.__contains__, data):
            for entry in data[manifest]:
                by_spec[manifest.partition_spec_id].append(entry)
        written = [self._manifest(number, schema, *part, gone) for part in by_spec.items()]
        return written + [m for m, entries in base.items() if entries and m not in redone]

    def _manifest(
        self, number: int, schema: Schema, spec: int, entries: list[ManifestEntry], gone: set[str]
    ) -> ManifestFile:
        url, metadata = self._new_file(f"{uuid.uuid4()}-m0.avro"), self._metadata
        output, version = self._table.io.new_output(url), metadata.format_version
        with write_manifest(
            version, metadata.specs()[spec], schema, output, number, "deflate"
        ) as w:
            for entry in entries:
                if entry.snapshot_id is None:
                    w.add(entry)
                else:
                    (w.delete if entry.data_file.file_path in gone else w.existing)(entry)
        flush(url)
        return w.to_manifest_file()

    def _summary(
        self,
        base: Contents,
        add: Sequence[DataFile],
        remove: Collection[str],
        notes: Mapping[str, str],
    ) -> Summary:
        counts, specs = SnapshotSummaryCollector(), self._metadata.specs()
        schema, stored = self._metadata.schema(), data_files(base) if remove else {}
        for file in add:
            counts.add_file(file, schema, specs[file.spec_id])
        for file in map(stored.__getitem__, remove):
            counts.remove_file(file, schema, specs[file.spec_id])
        before = self._main.summary if self._main and base else None
        operation = Operation.OVERWRITE if remove or not base else Operation.APPEND
        return update_snapshot_summaries(Summary(operation, **counts.build(), **notes), before)

    def _new_file(self, name: str) -> str:
        return self._table.location_provider().new_metadata_location(name)
