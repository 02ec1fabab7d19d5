"""Curated's columns as Iceberg fields.

A field id stands for one name with one type, for good. dq rewrites the files of a widened or
renamed column, so to Iceberg that is one column dropped and another added, which is always legal.
"""

import base64
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping

import polars as pl
import pyarrow as pa
from pyiceberg.catalog import Catalog
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.schema import Schema, assign_fresh_schema_ids
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.table.name_mapping import MappedField, create_mapping_from_schema
from pyiceberg.types import NestedField

from dq.lake.tables.table import Types


def arrow_schema(types: Types) -> pa.Schema:
    return pl.DataFrame(schema=dict(types)).to_arrow().schema


def new_schema(types: Types, next_id: Callable[[], int] | None = None) -> Schema:
    return assign_fresh_schema_ids(Catalog._convert_schema_if_needed(arrow_schema(types)), next_id)


def schema_for(types: Types, metadata: TableMetadata, renames: Mapping[str, str]) -> Schema:
    """One of the table's schemas if any has these columns, or else the next one."""
    known = {kind_of(field): field for schema in metadata.schemas for field in schema.fields}
    fresh = new_schema(types, itertools.count(metadata.last_column_id + 1).__next__)
    comments = {renames.get(f.name, f.name): f.doc for f in metadata.schema().fields}
    fields = tuple(
        known.get(kind_of(field), field).model_copy(update={"doc": comments.get(field.name)})
        for field in fresh.fields
    )
    same = (schema for schema in metadata.schemas if schema.fields == fields)
    number = max(schema.schema_id for schema in metadata.schemas) + 1
    return next(same, None) or Schema(*fields, schema_id=number)


def kind_of(field: NestedField) -> tuple[str, pa.DataType]:
    return field.name, schema_to_pyarrow(field.field_type, include_field_ids=False)


def mapped(schema: Schema, names: Iterable[str]) -> dict[str, MappedField]:
    """The entries of a name mapping that these columns need."""
    entries = {entry.names[0]: entry for entry in create_mapping_from_schema(schema).root}
    return {name: entries[name] for name in names}


def packed(types: Types) -> str:
    """Iceberg has no 8- or 16-bit integers, so dq's own types are kept beside its schema."""
    return base64.b64encode(arrow_schema(types).serialize().to_pybytes()).decode()


@functools.lru_cache(maxsize=32)
def unpacked(text: str) -> Types:
    return dict(pl.Schema(pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text)))))


def with_ids(field: pa.Field, model: pa.Field) -> pa.Field:
    """The field in its own type, with the ids of the same field in Iceberg's."""
    dtype = field.type
    if pa.types.is_struct(dtype):
        dtype = pa.struct(with_ids(inner, model.type.field(inner.name)) for inner in dtype)
    elif pa.types.is_large_list(dtype):
        dtype = pa.large_list(with_ids(dtype.value_field, model.type.value_field))
    return pa.field(model.name, dtype, metadata=model.metadata)
