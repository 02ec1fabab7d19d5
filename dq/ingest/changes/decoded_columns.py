"""The columns of Debezium's rows, each decoded by its schema or else by its declared type."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from dq.ingest.changes import declared
from dq.ingest.changes.connect_schemas import VARIABLE_SCALE, Field
from dq.ingest.changes.decoding import decoded
from dq.ingest.options import ColumnSpec, ReadOptions, folded
from dq.ingest.raw import VALUE, Records
from dq.ingest.values.convert import nulls


def decode(
    url: str, records: Records, fields: Mapping[str, Field], options: ReadOptions
) -> tuple[Records, dict[str, pl.DataType]]:
    """With the types that are known of its columns."""
    spellings, changed = options.spellings(), {}
    types = {name: lake_type(field, options) for name, field in fields.items()}
    for column in records.frame:
        name, values = column.name, column.alias(VALUE)
        spec = options.columns.get(spellings.get(folded(name), name), ColumnSpec())
        field, bare = fields.get(name), records.bare.get(name)
        if not field and declared.has_own_scales(values, bare):
            field, types[name] = VARIABLE_SCALE, VARIABLE_SCALE.dtype
        if field:
            found = _by_schema(url, name, values, bare, field, spec)
        else:
            found = declared.by_declaration(url, name, values, bare, spec)
        if found is not None:
            is_naive = found.dtype == pl.Datetime("us") and options.timezone == "UTC"
            changed[name] = found.cast(types[name]) if is_naive and field else found
    respelled = {name: t for name, t in records.respelled.items() if name not in changed}
    bare_now = {
        name: nulls(VALUE, pl.Boolean(), len(mask)).fill_null(False) if name in changed else mask
        for name, mask in records.bare.items()
    }
    records = records.with_columns(values.alias(name) for name, values in changed.items())
    lines = records.lines if respelled else None
    return replace(records, bare=bare_now, respelled=respelled, lines=lines), types


def lake_type(field: Field, options: ReadOptions) -> pl.DataType:
    """In UTC, a time with no zone needs no conversion later."""
    is_naive = field.dtype == pl.Datetime("us") and options.timezone == "UTC"
    return pl.Datetime("us", "UTC") if is_naive else field.dtype


def _by_schema(
    url: str, name: str, values: pl.Series, bare: pl.Series | None, field: Field, spec: ColumnSpec
) -> pl.Series | None:
    if not values.count():
        return None
    if field.coding == "decimal":  # With decimal.format=NUMERIC they are plain numbers.
        is_coded = values.dtype == pl.String and bare is not None and (~bare & values.is_not_null())
        return (
            decoded(values, field, is_coded) if is_coded is not False and is_coded.any() else None
        )
    if field.coding:
        return decoded(values, field)
    if field.dtype == pl.String and spec.type == "binary":
        return declared.as_base64(url, name, values, spec)
    if values.dtype.is_integer() and field.dtype.is_integer():  # It saves reading them as text.
        narrow = values.cast(field.dtype, strict=False)
        return narrow if narrow.null_count() == values.null_count() else None
    return None
