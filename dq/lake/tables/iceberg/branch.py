"""A branch that another writer filled: what it brings, and how that reaches main."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import takewhile
from uuid import uuid4

import polars as pl
import pyarrow as pa
from pyiceberg.io import pyarrow as arrow_io
from pyiceberg.manifest import DataFile, ManifestContent
from pyiceberg.schema import sanitize_column_names
from pyiceberg.table import FileScanTask, Table
from pyiceberg.table.refs import MAIN_BRANCH, SnapshotRefType
from pyiceberg.table.snapshots import Snapshot, ancestors_of

from dq.core.errors import ConfigError
from dq.lake.tables.iceberg import parquet_files
from dq.lake.tables.iceberg.draft import Draft
from dq.lake.tables.iceberg.manifests import (
    Contents,
    contents_of,
    data_files,
    delete_files,
    entries_in,
)
from dq.storage.iceberg.catalog import explained
from dq.storage.iceberg.finding import head_of
from dq.storage.iceberg.reading import Reader

AUDITED = "dq.audited-snapshot-ids"  # In the summary of a snapshot that published a branch.


@dataclass
class BranchChanges:
    """What a branch changed since it left main, beside main as it is now."""

    table: Table
    branch: str
    commits: list[Snapshot]  # Newest first.
    main: Contents
    added: dict[str, DataFile]  # By URL.
    removed: dict[str, DataFile]

    @classmethod
    def on(cls, table: Table, branch: str, label: str) -> "BranchChanges":
        head = head_of(table, branch, label)
        if branch == MAIN_BRANCH or table.refs()[branch].snapshot_ref_type == SnapshotRefType.TAG:
            raise ConfigError(f'{label}: "{branch}" is main or a tag; name the branch to audit')
        if table.format_version > 2:
            raise ConfigError(f"{label}: pyiceberg cannot write format version 3; use version 2")
        line, published = list(ancestors_of(head, table.metadata)), on_main(table)
        own = list(takewhile(lambda snapshot: snapshot.snapshot_id not in published, line))
        with explained(label):
            main = contents_of(table.current_snapshot(), table.io)
            base = contents_of(next(iter(line[len(own) :]), None), table.io, main)
            tip = contents_of(head, table.io, base)
        before, after, stored = map(data_files, (base, tip, main))
        added = {u: after[u] for u in sorted(after) if u not in before and u not in stored}
        removed = {url: file for url, file in before.items() if url not in after}
        if own == line and not made_by(own, tip):
            problem = "the snapshot at which it left main has expired"
        elif delete_files(tip) != delete_files(base):
            problem = "it changes delete files, and only copy-on-write changes can be audited"
        elif removed and (set(removed) - set(stored) or delete_files(main) != delete_files(base)):
            problem = "it rewrites files that main has changed since"
        else:
            return cls(table, branch, own, main, added, removed)
        raise ConfigError(f"{label}: {problem}; write the rows to a new branch from main")

    @property
    def day(self) -> date:
        """That of its first commit, and so the same however late it is audited again."""
        return datetime.fromtimestamp(self.commits[-1].timestamp_ms / 1000, UTC).date()

    def is_current(self, table: Table) -> bool:
        def state(table: Table) -> tuple[object, ...]:
            return table.current_snapshot(), table.snapshot_by_name(self.branch), table.schema()

        return state(table) == state(self.table)

    def passing(self, failed: Mapping[str, pl.Series]) -> list[DataFile]:
        """The added files, less the records at these 1-based positions of each."""
        with explained(self.table.location()):
            return [
                self._without(file, failed[url]) if url in failed else file
                for url, file in self.added.items()
                if url not in failed or len(failed[url]) < file.record_count
            ]

    def publish(self, table: Table, passing: list[DataFile], markers: Mapping[str, int]) -> None:
        """Move main to a child of itself. The branch follows, ready for the writer's next rows."""
        with explained(table.location()):
            draft = Draft(table)
            draft.require_unmoved(self.branch)
            notes = {AUDITED: ",".join(str(commit.snapshot_id) for commit in self.commits)}
            snapshot = draft.snapshot(self.main, passing, self.removed, notes=notes)
            draft.point(self.branch, snapshot)
            draft.point(MAIN_BRANCH, snapshot)
            draft.set_properties({name: str(number) for name, number in markers.items()})
            draft.commit()

    def _without(self, file: DataFile, positions: pl.Series) -> DataFile:
        """The rows stay in Arrow and in their partition, so that no value can change."""
        table, schema = self.table, sanitize_column_names(self.table.schema())

        def kept() -> Iterator[pa.RecordBatch]:
            first = 1
            for batch in Reader.of(table).batches(FileScanTask(file), schema):
                numbers = pl.int_range(first, first + len(batch), eager=True)
                yield batch.filter((~numbers.is_in(positions.implode())).to_arrow())
                first += len(batch)

        url = f"{file.file_path.rpartition('/')[0]}/dq-{uuid4()}.parquet"
        columns = arrow_io.schema_to_pyarrow(schema)
        footer = parquet_files.write_parquet(table.io, url, columns, kept())
        statistics = arrow_io.data_file_statistics_from_parquet_metadata(
            footer,
            arrow_io.compute_statistics_plan(schema, table.properties),
            arrow_io.parquet_path_to_id_mapping(schema),
        ).to_serialized_dict()
        size = len(table.io.new_input(url))
        return parquet_files.data_file(url, size, file.partition, file.spec_id, **statistics)


def on_main(table: Table) -> set[int]:
    """The snapshots whose changes main has had, directly or through an audit."""
    line = list(ancestors_of(table.current_snapshot(), table.metadata))
    notes = [found for s in line if s.summary and (found := s.summary[AUDITED])]
    audited = {int(number) for found in notes for number in found.split(",")}
    return audited | {s.snapshot_id for s in line} | {e.snapshot_id for e in table.history()}


def made_by(snapshots: list[Snapshot], contents: Contents) -> bool:
    numbers = {snapshot.snapshot_id for snapshot in snapshots}
    return all(e.snapshot_id in numbers for e in entries_in(contents, ManifestContent.DATA))
