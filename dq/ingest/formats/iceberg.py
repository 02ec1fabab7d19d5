"""An Iceberg table, at the snapshot that it has when it is opened."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import polars as pl
from pyiceberg import table as iceberg
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.schema import Schema

from dq.core.errors import ConfigError
from dq.ingest import limits
from dq.ingest.files.folder_columns import Partitions, check_partitions, passes
from dq.ingest.formats.frames import in_batches
from dq.ingest.raw import RawTable, Records, Wanted
from dq.storage.iceberg.catalog import Catalog
from dq.storage.iceberg.finding import find, head_of
from dq.storage.iceberg.reading import Reader, tasks_of


@dataclass(frozen=True)
class IcebergPiece:
    reader: Reader
    task: iceberg.FileScanTask
    schema: Schema

    @property
    def load(self) -> float:
        return self.task.file.record_count / limits.batch_rows(len(self.schema))

    def read(self, wanted: Wanted) -> Iterator[Records]:
        # With no column wanted, one is still read: only it tells how many rows are not deleted.
        fields = [field for field in self.schema.fields if field.name in wanted]
        batches = self.reader.batches(self.task, Schema(*(fields or self.schema.fields[:1])))
        return in_batches(batches, wanted, len(self.schema))


def open_iceberg(
    given: str, partitions: Partitions, catalog: Callable[[], Catalog] | None
) -> list[RawTable]:
    table, branch = find(given, catalog)
    snapshot = head_of(table, branch, given) if branch else table.current_snapshot()
    schema = table.schema()
    if branch and snapshot and snapshot != table.current_snapshot():
        schema = table.scan(snapshot_id=snapshot.snapshot_id).projection()
    check_partitions(given, partitions, [f.name for s in table.specs().values() for f in s.fields])
    tasks = tasks_of(table, snapshot)
    if partitions:
        tasks = [t for t in tasks if passes(partition_of(table, t, partitions), partitions)]
    return as_tables(table, {task.file.file_path: task for task in tasks}, schema)


def as_tables(
    table: iceberg.Table, tasks: Mapping[str, iceberg.FileScanTask], schema: Schema
) -> list[RawTable]:
    """One for each data file, under the name that it is given."""
    reader, types = Reader.of(table), pl.DataFrame(schema_to_pyarrow(schema).empty_table()).schema
    files = [RawTable(n, types, [IcebergPiece(reader, task, schema)]) for n, task in tasks.items()]
    return files or [RawTable(table.location(), types, [])]


def partition_of(
    table: iceberg.Table, task: iceberg.FileScanTask, asked: Partitions
) -> dict[str, str | None]:
    """The values as folder names spell them."""
    spec, values = table.specs()[task.file.spec_id], task.file.partition
    typed = zip(spec.fields, spec.partition_type(table.schema()).fields, strict=True)
    if absent := set(asked) - {field.name for field in spec.fields}:
        raise ConfigError(
            f'{table.location()}: some files are older than its partitioning by "{min(absent)}";'
            " filter with `where` in the rules instead"
        )
    return {
        field.name: field.transform.to_human_string(result.field_type, values[index])
        for index, (field, result) in enumerate(typed)
        if values[index] is not None
    }
