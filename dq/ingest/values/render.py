"""Typed values as text that reads back to the same values."""

import polars as pl

from dq.core.source import Batch
from dq.ingest.raw import VALUE, frame_of
from dq.ingest.values.nested import regrouped
from dq.ingest.values.notation import only


def as_text(batch: Batch, mask: pl.Series | None = None) -> pl.DataFrame:
    """The rows' original values, all as text: the file's own where it had text."""
    rows = batch.rows
    originals = [batch.text.get(column.name, column).alias(column.name) for column in rows]
    frame = frame_of(originals, rows.height)
    if mask is not None:
        frame = frame.filter(mask)
    return frame_of([rendered(column) for column in frame], frame.height)


def rendered(values: pl.Series) -> pl.Series:
    """Shortest floats, ISO 8601 times, base64 for bytes and JSON for structs and lists."""
    if values.dtype == pl.String:
        return values
    return _rendered(values.alias(VALUE)).alias(values.name)


def _rendered(values: pl.Series) -> pl.Series:
    dtype = values.dtype
    if isinstance(dtype, pl.BaseExtension):
        return rendered(values.ext.storage())
    if dtype.is_nested():
        wrapped = _jsonable(values).to_frame("v").to_struct().struct.json_encode()
        text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
        return only(text, values.is_not_null())
    if isinstance(dtype, pl.Datetime):
        if dtype.time_zone:
            return values.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        return values.dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    if dtype == pl.Time:
        return values.dt.to_string("%H:%M:%S%.f")
    if dtype == pl.Duration:
        return values.dt.to_string("iso")
    if dtype == pl.Binary:
        return values.bin.encode("base64")
    return values.cast(pl.String)


def _jsonable(values: pl.Series) -> pl.Series:
    """The same nesting, with text in place of every leaf that JSON has no exact form for."""
    dtype = values.dtype
    if isinstance(dtype, pl.Map):
        return _jsonable(values.map.entries())
    if isinstance(dtype, pl.Array):
        return _jsonable(values.arr.to_list())
    if isinstance(dtype, pl.Struct):
        fields = [_jsonable(f.alias(VALUE)).alias(f.name) for f in values.struct.unnest()]
        return only(frame_of(fields, len(values)).to_struct(values.name), values.is_not_null())
    if isinstance(dtype, pl.List):
        lengths = values.list.len().fill_null(0)
        items = values.explode(empty_as_null=False, keep_nulls=False)
        if (safe := _jsonable(items)).dtype == items.dtype:
            return values
        return only(regrouped(safe, lengths), values.is_not_null())
    if dtype.is_integer() or dtype == pl.Boolean or (dtype.is_float() and values.is_finite().all()):
        return values
    return rendered(values)
