"""Avro records, through fastavro."""

import json
from collections.abc import Callable
from datetime import date, datetime, time
from functools import partial
from io import BytesIO
from typing import Any

from fastavro import parse_schema, schemaless_reader, schemaless_writer, validate

from dq.schema.definitions.avro import Avro, logical_type
from dq.serde.codec import Decode, Encode, misfit
from dq.serde.errors import BadRecord

Check = Callable[[Any], bool]
# fastavro writes 1.9 as the int 1, "no" as true and "abc" as an array, unless it validates, which
# takes three times as long as writing. So only a value of none of these types is validated.
USUAL: dict[str, set[type]] = {
    "int": {int},
    "long": {int},
    "boolean": {bool},
    "null": {type(None)},
    "float": {float, int},
    "double": {float, int},
}
USUAL_LOGICAL = {"date": date, "time": time, "timestamp": datetime, "timestamp_ntz": datetime}


class AvroCodec:
    def __init__(self, parsed: Avro, header: bytes) -> None:
        self._schema: Any = parsed.native
        self._header, self._choices, self._text = header, parsed.choices, parsed.definition.text

    def encoder(self) -> Encode:
        schema, header, fields = (
            self._schema,
            self._header,
            self._choices(self._schema)[0]["fields"],
        )
        takers = {field["name"]: partial(self._try_alone, field) for field in fields}
        is_usual = self._record_check(fields)

        def encode(record: Any) -> bytes:
            out = BytesIO()
            try:
                if not is_usual(record):
                    validate(record, schema)
                schemaless_writer(out, schema, record, strict_allow_default=True)
            except Exception as error:  # fastavro has no common class for its errors.
                raise misfit(record, takers, error) from None
            return header + out.getvalue()

        return encode

    def decoder(self, exact: bool = False) -> Decode:
        schema = self._schema
        read: Any = schemaless_reader
        if exact:
            schema = parse_schema(json.loads(self._text, object_hook=_no_duration))
            read = partial(read, return_record_name=True, return_record_name_override=True)

        def decode(payload: BytesIO) -> dict[str, Any]:
            try:
                record = read(payload, schema)
            except Exception as error:
                raise BadRecord("its payload is not Avro of its definition", str(error)) from None
            if payload.read():
                raise BadRecord("its payload goes on after the record's end")
            return record

        return decode

    def _try_alone(self, field: dict[str, Any], record: dict[str, Any]) -> None:
        schema = {**self._schema, "fields": [field]}
        validate(record, schema)
        schemaless_writer(BytesIO(), schema, record, strict_allow_default=True)

    def _types(self, schema: Any) -> set[type] | None:
        if isinstance(schema, list):  # fastavro validates a union to choose its branch.
            return None
        [own] = self._choices(schema)
        if own["type"] == "array" and own["items"] == "string":
            return {list}
        logical = USUAL_LOGICAL.get(logical_type(own) or "")
        return {logical, int} if logical else USUAL.get(own["type"])

    def _check(self, schema: Any) -> Check | None:
        """None if fastavro refuses by itself whatever does not fit."""
        if types := self._types(schema):
            return lambda value: type(value) in types
        if isinstance(schema, list):
            return None
        [own] = self._choices(schema)
        if own["type"] == "array":
            each = self._check(own["items"]) or (lambda _: True)
            return lambda value: type(value) is list and all(map(each, value))
        if own["type"] == "map" and (item := self._check(own["values"])):
            return lambda value: all(map(item, value.values()))
        return self._record_check(own["fields"]) if own["type"] == "record" else None

    def _record_check(self, fields: list[dict[str, Any]]) -> Check:
        plain = {f["name"]: types for f in fields if (types := self._types(f["type"]))}
        others = [(f["name"], self._check(f["type"])) for f in fields if f["name"] not in plain]
        typed, nested = list(plain.items()), [(name, check) for name, check in others if check]

        def is_usual(record: Any) -> bool:
            for name, types in typed:
                if name in record and type(record[name]) not in types:
                    return False
            for name, check in nested:  # noqa: SIM110 - a generator costs as much as the checks.
                if name in record and not check(record[name]):
                    return False
            return True

        return is_usual


def _no_duration(schema: dict[str, Any]) -> dict[str, Any]:
    """fastavro would turn a duration's months into days."""
    return {**schema, "logicalType": None} if schema.get("logicalType") == "duration" else schema


codec = AvroCodec
