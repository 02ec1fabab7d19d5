"""JSON Schema. A property is required if its object's `required` lists it."""

from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, validators
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from dq.schema.definitions import shapes
from dq.schema.definitions.shapes import FieldType, Unsupported
from dq.schema.model import SchemaField

TYPES = {"integer": "long", "number": "double"}
FORMATS = {"date": "date", "date-time": "timestamp"}
TYPE_OF_VALUE = {str: "string", bool: "boolean", int: "integer", float: "number"}


def fields_of(document: Any) -> list[SchemaField]:
    if not isinstance(document, dict):
        raise Unsupported("a JSON Schema must be an object")
    try:
        validators.validator_for(document, Draft202012Validator).check_schema(document)
        # An empty registry fetches nothing: a $ref can only point into this document.
        resource = Resource.from_contents(document, default_specification=DRAFT202012)
        walk = _JsonSchemaWalk(Registry().resolver_with_root(resource))
        return shapes.columns_of(walk.shape([document], 0))
    except SchemaError as error:
        raise Unsupported(f"not valid JSON Schema at {error.json_path}: {error.message}") from None
    except Unresolvable as error:
        raise Unsupported(f'$ref "{error.ref}" is not in this file; put it under $defs') from None


class _JsonSchemaWalk(shapes.Budget):
    def __init__(self, resolver: Any) -> None:
        super().__init__()
        self._resolver = resolver

    def shape(self, schemas: list[Any], depth: int) -> FieldType:
        """The shape of a value that meets all of `schemas`."""
        parts = [part for schema in schemas for part in self._parts(schema, depth)]
        merged = {key: value for part in parts for key, value in part.items()}
        kinds = _kinds(merged)
        if not kinds and (choices := merged.get("anyOf") or merged.get("oneOf")):
            return shapes.union_of(self.shape([choice], depth + 1) for choice in choices)
        return shapes.union_of(self._of_kind(kind, merged, parts, depth + 1) for kind in kinds)

    def _parts(self, schema: Any, depth: int) -> Iterator[dict[str, Any]]:
        self.spend(depth)
        if not isinstance(schema, dict):
            return
        if "$ref" in schema:
            yield from self._parts(self._resolver.lookup(schema["$ref"]).contents, depth + 1)
        for part in schema.get("allOf", []):
            yield from self._parts(part, depth + 1)
        yield schema

    def _of_kind(
        self, kind: str, merged: dict[str, Any], parts: list[dict[str, Any]], depth: int
    ) -> FieldType:
        if kind == "object":
            return self._object(parts, depth)
        if kind == "array":
            return shapes.list_of(self.shape([merged.get("items")], depth))
        if kind == "string":
            return FieldType(FORMATS.get(merged.get("format", ""), kind))
        return FieldType(TYPES.get(kind, kind))

    def _object(self, parts: list[dict[str, Any]], depth: int) -> FieldType:
        required = [name for part in parts for name in part.get("required", [])]
        properties: dict[str, list[Any]] = {}
        for part in parts:
            for name, schema in part.get("properties", {}).items():
                properties.setdefault(name, []).append(schema)
        properties |= {name: [] for name in required if name not in properties}
        return shapes.struct_of(
            [self.shape(all_, depth).named(n, n in required) for n, all_ in properties.items()]
        )


def _kinds(schema: dict[str, Any]) -> list[str]:
    if "type" in schema:
        return schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    if "properties" in schema:
        return ["object"]
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    return [TYPE_OF_VALUE.get(type(value), "null") for value in values]
