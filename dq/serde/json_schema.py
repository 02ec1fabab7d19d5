"""JSON records, validated by jsonschema in both directions."""

import json
from io import BytesIO
from typing import Any, NoReturn

from dq.ingest.values.json_text import distinct_members
from dq.schema.definitions.json_schema import JsonSchema
from dq.serde.codec import Decode, Encode
from dq.serde.errors import BadRecord


class JsonCodec:
    def __init__(self, parsed: JsonSchema, header: bytes) -> None:
        self._validator, self._header = parsed.native, header
        self._dump = json.JSONEncoder(
            ensure_ascii=False, allow_nan=False, separators=(",", ":")
        ).encode
        decoder = json.JSONDecoder(object_pairs_hook=distinct_members, parse_constant=_refuse)
        self._load = decoder.decode

    def encoder(self) -> Encode:
        return self._encode

    def decoder(self, exact: bool = False) -> Decode:
        return self._decode

    def _encode(self, record: Any) -> bytes:
        try:
            payload = self._dump(record).encode()
        except (TypeError, ValueError, RecursionError) as error:
            cause = "it holds a value that JSON has no form for, such as NaN, bytes or a datetime"
            raise BadRecord(f"the record cannot be encoded: {cause}", str(error)) from None
        self._validate(record, "the record cannot be encoded: it")
        return self._header + payload

    def _decode(self, payload: BytesIO) -> dict[str, Any]:
        try:
            record = self._load(payload.read().decode())
        except (ValueError, RecursionError) as error:
            raise BadRecord("its payload is not JSON, or repeats a key", str(error)) from None
        self._validate(record, "its payload")
        return record

    def _validate(self, record: Any, subject: str) -> None:
        if not isinstance(record, dict):
            raise BadRecord(f"{subject} is not a JSON object")
        try:
            error = next(self._validator.iter_errors(record), None)
        except Exception as failure:  # As from a $ref that only this record reaches.
            raise BadRecord(f"{subject} cannot be validated", str(failure)) from None
        if error:
            keyword = "/".join(map(str, error.schema_path))
            raise BadRecord(f"{subject} breaks {keyword} of the definition", error.message)


def _refuse(word: str) -> NoReturn:
    raise ValueError(f"{word} is not JSON")


codec = JsonCodec
