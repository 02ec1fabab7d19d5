"""Staged Parquet files as Iceberg data files, and back."""

import hashlib
import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest
from pyiceberg.conversions import from_bytes, to_bytes
from pyiceberg.io import FileIO
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.schema import Schema
from pyiceberg.typedef import Record
from pyiceberg.types import DateType, NestedField, PrimitiveType, TimestamptzType
from pyiceberg.utils.datetime import days_to_date, micros_to_timestamptz

from dq import storage
from dq.lake.tables.iceberg.field_ids import with_ids
from dq.lake.tables.table import DataFile, Types

ORIGIN = re.compile(r"-of-([0-9a-f]{64})\.parquet$")


def linked(file: DataFile, folder: str, schema: Schema) -> manifest.DataFile:
    """The file as it is, for readers to match by the table's name mapping."""
    url = storage.join(folder, file.fresh_name())
    storage.at(url).copy(file.url, url)
    return described(file, url, file.size, schema)


def rewritten(file: DataFile, folder: str, schema: Schema, io: FileIO) -> manifest.DataFile:
    """The file with field ids, for when the name mapping would give readers the wrong ones."""
    origin = hashlib.sha256(storage.at(file.url).read(file.url)).hexdigest()
    url = storage.join(folder, f"part-{uuid.uuid4().hex}-of-{origin}.parquet")
    rows, model = file.scan_stored().collect().to_arrow(), schema_to_pyarrow(schema)
    fields = pa.schema(with_ids(field, model.field(field.name)) for field in rows.schema)
    write_parquet(io, url, fields, rows.to_batches())
    return described(file, url, len(io.new_input(url)), schema)


def write_parquet(
    io: FileIO, url: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> pq.FileMetaData:
    footers: list[pq.FileMetaData] = []
    options = {"store_decimal_as_integer": True, "metadata_collector": footers}
    with io.new_output(url).create() as out, pq.ParquetWriter(out, schema, **options) as writer:
        for batch in batches:
            writer.write_batch(batch.cast(schema))
    flush(url)
    return footers[0]


def flush(url: str) -> None:
    """pyiceberg leaves what it writes to a disk in the page cache."""
    if "://" not in (path := url.removeprefix("file://")):
        storage.at(path).flush(path)


def data_file(
    url: str, size: int, partition: Record, spec_id: int, **statistics: Any
) -> manifest.DataFile:
    file = manifest.DataFile.from_args(
        content=manifest.DataFileContent.DATA,
        file_path=url,
        file_format=manifest.FileFormat.PARQUET,
        partition=partition,
        file_size_in_bytes=size,
        **statistics,
    )
    file.spec_id = spec_id
    return file


def described(file: DataFile, url: str, size: int, schema: Schema) -> manifest.DataFile:
    fields: dict[str, Any] = {field.name: field for field in schema.fields}
    nulls = {fields[name].field_id: count for name, count in file.nulls.items()}
    spans = [(fields[name], span) for name, span in file.bounds.items()]
    lower, upper = (
        {field.field_id: to_bytes(field.field_type, span[end]) for field, span in spans}
        for end in (0, 1)
    )
    return data_file(
        url,
        size,
        Record(file.date),
        spec_id=0,
        record_count=file.rows,
        value_counts=dict.fromkeys(nulls, file.rows),
        null_value_counts=nulls,
        lower_bounds=lower,
        upper_bounds=upper,
    )


def ours(file: manifest.DataFile, bounded: Sequence[NestedField], types: Types) -> DataFile:
    lower, upper = file.lower_bounds or {}, file.upper_bounds or {}
    bounds = {
        field.name: (bound(field, lower), bound(field, upper))
        for field in bounded
        if field.field_id in lower and field.field_id in upper
    }
    origin = ORIGIN.search(file.file_path)
    return DataFile(
        file.file_path,
        file.partition[0],
        file.record_count,
        file.file_size_in_bytes,
        bounds,
        origin=origin[1] if origin else None,
        types=types,
    )


def bound(field: NestedField, bounds: Mapping[int, bytes]) -> Any:
    value: Any = from_bytes(cast(PrimitiveType, field.field_type), bounds[field.field_id])
    if isinstance(field.field_type, DateType):
        return days_to_date(value)
    return micros_to_timestamptz(value) if isinstance(field.field_type, TimestamptzType) else value
