"""What Kafka Connect's schema of a message says of each column, in JSON or as Avro's notes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from dq.ingest.type_syntax import MAX_PRECISION
from dq.ingest.types import TIMESTAMP

Coding = Literal["decimal", "scaled", "days", "epoch", "time", "iso", "list", "struct"]
SCALED = pl.Struct({"scale": pl.Int32, "value": pl.Binary})
ANY_SCALE = pl.Decimal(38, 18)  # For a number whose column has no scale. Spark takes it too.


@dataclass(frozen=True)
class Field:
    dtype: pl.DataType  # Once it is decoded.
    coding: Coding | None = None
    wire: pl.DataType | None = None  # As it is sent, if that is coded.
    digits: int = 0  # After the point of a decimal, or after a time's second.
    members: Mapping[str, "Field"] = field(default_factory=dict)


def epoch(digits: int) -> Field:
    return Field(pl.Datetime("ns" if digits > 6 else "us"), "epoch", pl.Int64(), digits)


def time_of_day(digits: int) -> Field:
    """It is text, since the lake has no such type and MySQL's may be 838 hours."""
    return Field(pl.String(), "time", pl.Int64(), digits)


def decimal(precision: int, scale: int) -> Field:
    precision = max(precision - min(scale, 0), scale)
    fits = precision <= MAX_PRECISION
    dtype = pl.Decimal(precision, max(scale, 0)) if fits else pl.String()
    return Field(dtype, "decimal", pl.Binary(), scale)


DAYS = Field(pl.Date(), "days", pl.Int64())
VARIABLE_SCALE = Field(ANY_SCALE, "scaled", SCALED)
# By the last part of a logical type's name. Debezium's and Kafka's own agree where they meet.
_LOGICAL = {
    "Date": DAYS, "VariableScaleDecimal": VARIABLE_SCALE,
    "Timestamp": epoch(3), "MicroTimestamp": epoch(6), "NanoTimestamp": epoch(9),
    "Time": time_of_day(3), "MicroTime": time_of_day(6), "NanoTime": time_of_day(9),
    "IsoDate": Field(pl.Date(), "iso", pl.String()),
    "IsoTime": Field(pl.String(), "iso", pl.String()),
    "IsoTimestamp": Field(pl.Datetime("us"), "iso", pl.String()),
    "ZonedTimestamp": Field(TIMESTAMP),
}  # fmt: skip
_MAKERS = ("io.debezium.time", "io.debezium.data", "org.apache.kafka.connect.data")
_PLAIN: dict[str, pl.DataType] = {
    "int8": pl.Int16(), "int16": pl.Int16(), "int32": pl.Int32(), "int64": pl.Int64(),
    "float": pl.Float64(), "float32": pl.Float64(), "double": pl.Float64(), "float64": pl.Float64(),
    "boolean": pl.Boolean(), "bytes": pl.Binary(),
}  # fmt: skip


def of_json(schema: Any) -> dict[str, Field]:
    """The columns of the row, in an envelope or not. It raises what a wrong shape does."""
    fields = {each["field"]: each for each in schema["fields"]}
    if {"after", "op"} <= fields.keys():
        fields = {each["field"]: each for each in fields["after"].get("fields", ())}
    return {name: _of_json(each) for name, each in fields.items()}


def _of_json(schema: Mapping[str, Any]) -> Field:
    name, kind = _short_name(schema.get("name")), schema["type"]
    if name == "Decimal":
        given = schema["parameters"]
        precision = given.get("connect.decimal.precision", MAX_PRECISION)
        return decimal(int(precision), int(given["scale"]))
    if name in _LOGICAL:
        return _LOGICAL[name]
    if kind == "array":
        return _list_of(_of_json(schema["items"]))
    if kind == "struct" and schema["fields"]:
        members = {each["field"]: _of_json(each) for each in schema["fields"]}
        dtype = pl.Struct({name: each.dtype for name, each in members.items()})
        wire = pl.Struct({name: each.wire or each.dtype for name, each in members.items()})
        is_coded = any(each.coding for each in members.values())
        return Field(dtype, "struct", wire, members=members) if is_coded else Field(dtype)
    return Field(_PLAIN.get(kind, pl.String()))  # A map stays JSON text.


def of_avro(schema: Any) -> dict[str, Field]:
    """Only the columns that Avro's own types leave coded."""
    named: dict[str, Any] = {}

    def resolved(avro: Any) -> Mapping[str, Any]:
        if isinstance(avro, list):
            branches = [resolved(branch) for branch in avro if branch != "null"]
            return branches[0] if len(branches) == 1 else {}
        if isinstance(avro, str):
            return named.get(avro.rpartition(".")[2], {})
        if avro["type"] != "record":
            return {**avro, "items": resolved(avro["items"])} if "items" in avro else avro
        record = named[avro["name"].rpartition(".")[2]] = dict(avro)
        record["fields"] = {each["name"]: resolved(each["type"]) for each in avro["fields"]}
        return record

    fields = resolved(schema).get("fields", {})
    fields = fields.get("payload", {}).get("fields", fields)
    if {"after", "op"} <= fields.keys():
        fields = fields["after"].get("fields", {})
    return {name: found for name, each in fields.items() if (found := _of_avro(each))}


def _of_avro(schema: Mapping[str, Any]) -> Field | None:
    if "items" in schema:
        return (item := _of_avro(schema["items"])) and _list_of(item)
    return (
        None if "logicalType" in schema else _LOGICAL.get(_short_name(schema.get("connect.name")))
    )


def _list_of(item: Field) -> Field:
    if not item.wire:
        return Field(pl.List(item.dtype))
    return Field(pl.List(item.dtype), "list", pl.List(item.wire), members={"item": item})


def _short_name(name: str | None) -> str:
    maker, _, short = (name or "").rpartition(".")
    return short if maker in _MAKERS else ""
