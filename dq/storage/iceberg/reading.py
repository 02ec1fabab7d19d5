"""The rows of an Iceberg data file, as pyiceberg reads them: by field id, less deleted ones."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io import FileIO
from pyiceberg.io.pyarrow import ArrowScan, _read_all_delete_files
from pyiceberg.schema import Schema
from pyiceberg.table import FileScanTask, Table
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.table.snapshots import Snapshot

from dq.core.errors import UnreadableFile
from dq.storage.iceberg.catalog import explained


@dataclass(frozen=True)
class Reader:
    metadata: TableMetadata
    io: FileIO

    @classmethod
    def of(cls, table: Table) -> "Reader":
        """It pickles, and leaves the table's history behind."""
        return cls(
            table.metadata.model_copy(update={"snapshots": [], "snapshot_log": []}), table.io
        )

    def batches(self, task: FileScanTask, schema: Schema) -> Iterator[pa.RecordBatch]:
        scan = ArrowScan(self.metadata, self.io, schema, AlwaysTrue())
        with explained(task.file.file_path, "check that the file is there and whole"):
            deletes = _read_all_delete_files(self.io, [task])
            # The public method holds a whole file in memory.
            yield from scan._record_batches_from_scan_tasks_and_deletes([task], deletes)


def tasks_of(table: Table, snapshot: Snapshot | None) -> list[FileScanTask]:
    with explained(table.location()):
        try:
            tasks = table.scan(snapshot_id=snapshot.snapshot_id).plan_files() if snapshot else []
        except (ValueError, NotImplementedError) as error:
            if "equality delete" not in str(error):
                raise
            raise UnreadableFile(
                f"{table.location()}: it has equality delete files, which pyiceberg cannot apply;"
                " compact the table first, as with Spark's rewrite_data_files"
            ) from None
        return sorted(tasks, key=lambda task: task.file.file_path)
