"""Avro. A field is optional if it can be null or has a default."""

from typing import Any

import fastavro
from fastavro.schema import SchemaParseException, UnknownType

from dq.schema.definitions import shapes
from dq.schema.definitions.shapes import FieldType, Unsupported
from dq.schema.model import SchemaField

PRIMITIVE = {"bytes": "binary", "fixed": "binary", "enum": "string"}
LOGICAL = {
    "date": "date",
    "time": "time",
    "timestamp": "timestamp",
    "local-timestamp": "timestamp_ntz",
    "uuid": "string",
}


def fields_of(document: Any) -> list[SchemaField]:
    named: dict[str, Any] = {}
    try:
        schema = fastavro.parse_schema(document, named)
    except KeyError as error:
        raise Unsupported(f"not valid Avro: a type or field lacks {error}") from None
    except (SchemaParseException, UnknownType, TypeError, AttributeError) as error:
        raise Unsupported(f"not valid Avro: {error}") from None
    return shapes.columns_of(_AvroWalk(named).shape(schema, 0))


class _AvroWalk(shapes.Budget):
    def __init__(self, named: dict[str, Any]) -> None:
        super().__init__()
        self._named = named

    def shape(self, schema: Any, depth: int) -> FieldType:
        self.spend(depth)
        if isinstance(schema, list):
            return shapes.union_of(self.shape(choice, depth) for choice in schema)
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        kind, logical = schema["type"], str(schema.get("logicalType"))
        if kind == "record":
            return shapes.struct_of([self._field(field, depth + 1) for field in schema["fields"]])
        if kind == "array":
            return shapes.list_of(self.shape(schema["items"], depth + 1))
        if kind == "map":
            return shapes.map_of(self.shape(schema["values"], depth + 1))
        if logical == "decimal":
            return FieldType(f"decimal({schema.get('precision')},{schema.get('scale', 0)})")
        without_unit = logical.rpartition("-")[0] or logical
        return FieldType(LOGICAL.get(without_unit) or PRIMITIVE.get(kind) or kind)

    def _field(self, field: dict[str, Any], depth: int) -> SchemaField:
        choices = field["type"] if isinstance(field["type"], list) else [field["type"]]
        nullable = "null" in choices or {"type": "null"} in choices
        defaulted = "default" in field and not nullable
        shape = self.shape(field["type"], depth)
        return shape.named(field["name"], not (nullable or defaulted), defaulted)
