"""Avro container files."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import fastavro
import polars as pl

from dq.core.batching import gathered
from dq.core.errors import DataFault, DqError, UnreadableFile
from dq.ingest import limits
from dq.ingest.files.archives import unpacked
from dq.ingest.files.suffixes import unsupported
from dq.ingest.options import ReadOptions
from dq.ingest.raw import VALUE, RawTable, Records, Wanted, frame_of
from dq.ingest.type_syntax import MAX_NESTING, MAX_PRECISION
from dq.ingest.types import TIMESTAMP, field_types, item_type
from dq.storage import FileInfo

_PLAIN: dict[str, pl.DataType] = {
    "null": pl.Null(), "boolean": pl.Boolean(), "int": pl.Int32(), "long": pl.Int64(),
    "float": pl.Float32(), "double": pl.Float64(), "bytes": pl.Binary(), "fixed": pl.Binary(),
    "string": pl.String(), "enum": pl.String(),
}  # fmt: skip
_LOGICAL: dict[str, pl.DataType] = {
    "date": pl.Date(), "time-millis": pl.Time(), "time-micros": pl.Time(),
    "timestamp-millis": TIMESTAMP, "timestamp-micros": TIMESTAMP,
    "timestamp-nanos": pl.Datetime("ns", "UTC"), "local-timestamp-nanos": pl.Datetime("ns"),
    "local-timestamp-millis": pl.Datetime("us"), "local-timestamp-micros": pl.Datetime("us"),
}  # fmt: skip
_CODECS = ("null", "deflate", "snappy", "zstandard", "bzip2", "xz")
_CELLS = 500_000  # Python objects in memory at once.
_BYTES = 8 * limits.MIB  # Decompressed, at once.


@contextmanager
def _reader(file: FileInfo) -> Iterator[Any]:
    with unpacked(file) as stream:
        try:
            reader = fastavro.block_reader(stream)
        except Exception as error:  # fastavro has no common class for its errors.
            raise UnreadableFile(f"{file.url}: it cannot be read as Avro", str(error)) from None
        if reader.codec not in _CODECS:
            raise unsupported(file.url, "its Avro codec is", f"use {', '.join(_CODECS[1:])}")
        try:
            yield reader
        except DqError:
            raise
        except Exception as error:
            message = f"{file.url}: its records are cut off or damaged; have it delivered again"
            raise DataFault(message, str(error)) from None


@dataclass(frozen=True)
class AvroPiece:
    file: FileInfo
    schema: dict[str, pl.DataType | None]

    @property
    def load(self) -> float:
        return self.file.size / limits.MIB

    def read(self, wanted: Wanted) -> Iterator[Records]:
        position = 1
        with _reader(self.file) as reader:
            for records in _batches(reader, _CELLS // max(len(self.schema), 10)):
                columns, bare = [], {}
                for name in (name for name in self.schema if name in wanted):
                    values, dtype = [record[name] for record in records], self.schema[name]
                    columns.append(_series(values, dtype or pl.String()).alias(name))
                    if dtype is None:
                        marks = [not isinstance(value, str | None) for value in values]
                        bare[name] = pl.Series(VALUE, marks)
                yield Records(frame_of(columns, len(records)), position, bare=bare)
                position += len(records)


def _batches(blocks: Iterator[Any], rows: int) -> Iterator[list[Any]]:
    def load(block: Any) -> float:
        return max(block.num_records / rows, block.bytes_.getbuffer().nbytes / _BYTES)

    for some in gathered(blocks, load, 1, overshoot=False):
        step = max(int(sum(block.num_records for block in some) / max(load(some[0]), 1)), 1)
        records = chain.from_iterable(some)
        while batch := list(islice(records, step)):
            yield batch


def writer_schema(file: FileInfo) -> Any:
    with _reader(file) as reader:
        return reader.writer_schema


def open_table(file: FileInfo, options: ReadOptions) -> RawTable:
    written = writer_schema(file)
    if not isinstance(written, dict) or written["type"] != "record":
        raise unsupported(file.url, "Avro values that are not records are")
    limits.check_columns(file.url, len(written["fields"]))
    named: dict[str, pl.DataType | None] = {}
    schema = {f["name"]: _dtype(f["type"], named, file.url, 0) for f in written["fields"]}
    return RawTable(file.url, schema, [AvroPiece(file, schema)])


def _dtype(
    avro: Any, named: dict[str, pl.DataType | None], url: str, depth: int
) -> pl.DataType | None:
    """None for a union of several types or a recursive type, whose values are kept as text."""

    def inner(schema: Any) -> pl.DataType:
        return _dtype(schema, named, url, depth + 1) or pl.String()

    if depth > MAX_NESTING:
        raise limits.too_deep(url)
    if isinstance(avro, str):
        return _PLAIN.get(avro) or named.get(avro)
    if isinstance(avro, list):
        branches = {_dtype(branch, named, url, depth) for branch in avro} - {pl.Null()}
        return None if len(branches) > 1 else next(iter(branches), pl.Null())
    kind, logical = avro["type"], avro.get("logicalType")
    dtype: pl.DataType | None
    if logical == "decimal":
        fits = avro["precision"] <= MAX_PRECISION
        dtype = pl.Decimal(avro["precision"], avro.get("scale", 0)) if fits else pl.String()
    elif logical == "uuid" and kind == "string":
        dtype = pl.String()
    elif kind == "record":
        dtype = pl.Struct({field["name"]: inner(field["type"]) for field in avro["fields"]})
    elif kind == "array":
        dtype = pl.List(inner(avro["items"]))
    elif kind == "map":
        dtype = pl.List(pl.Struct({"key": pl.String, "value": inner(avro["values"])}))
    else:
        dtype = _LOGICAL.get(logical) or _dtype(kind, named, url, depth)
    if "name" in avro:
        named[avro["name"]] = dtype
    return dtype


def _series(values: list[Any], dtype: pl.DataType) -> pl.Series:
    if dtype.is_nested() or dtype == pl.String:
        values = [_prepared(value, dtype) for value in values]
    return pl.Series(values, dtype=dtype)


def _prepared(value: Any, dtype: pl.DataType) -> Any:
    if value is None:
        return None
    if isinstance(dtype, pl.Struct):
        return {name: _prepared(value[name], inner) for name, inner in field_types(dtype).items()}
    if isinstance(dtype, pl.List):
        if isinstance(value, dict):
            value = [{"key": key, "value": item} for key, item in value.items()]
        return [_prepared(item, item_type(dtype)) for item in value]
    if dtype != pl.String:
        return value
    is_json = isinstance(value, dict | list | bool | float)
    return json.dumps(value, default=_text, ensure_ascii=False) if is_json else _text(value)


def _text(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
