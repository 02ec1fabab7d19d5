"""JSON Schema. A property is required if its object's `required` lists it."""

import json
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, validators
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from dq.schema.definitions import shapes
from dq.schema.definitions.shapes import Fault, FieldType, Unsupported, below
from dq.schema.model import Definition

TYPES = {"integer": "long", "number": "double"}
FORMATS = {"date": "date", "date-time": "timestamp"}
TYPE_OF_VALUE = {str: "string", bool: "boolean", int: "integer", float: "number"}
# Each limit, with the test that a writer's is no looser than a reader's.
LIMITS = {
    **dict.fromkeys(["minimum", "exclusiveMinimum", "minLength", "minItems"], operator.ge),
    **dict.fromkeys(["maximum", "exclusiveMaximum", "maxLength", "maxItems"], operator.le),
    **dict.fromkeys(["pattern", "multipleOf", "uniqueItems"], operator.eq),
}


class JsonSchema:
    resolves_names = False

    def __init__(self, definition: Definition) -> None:
        self.definition, self.aliases = definition, dict[str, list[str]]()
        document = json.loads(definition.text)
        if not isinstance(document, dict):
            raise Unsupported("a JSON Schema must be an object")
        try:
            validator = validators.validator_for(document, Draft202012Validator)
            validator.check_schema(document)
            # An empty registry fetches nothing: a $ref can only point into this document.
            self.native = validator(document, registry=Registry())
            resource = Resource.from_contents(document, default_specification=DRAFT202012)
            walk = _JsonSchemaWalk(Registry().resolver_with_root(resource))
            self._choices = walk.choices([document], 0)
        except SchemaError as error:
            place = error.json_path
            raise Unsupported(f"not valid JSON Schema at {place}: {error.message}") from None
        except Unresolvable as error:
            fix = "put it under $defs"
            raise Unsupported(f'$ref "{error.ref}" is not in this file; {fix}') from None
        self.fields = shapes.columns_of(_shape(self._choices))

    def cannot_read(self, writer: "JsonSchema", is_newer: bool) -> Iterator[Fault]:
        return _faults(self._choices, writer._choices, "")


parse = JsonSchema


@dataclass(frozen=True)
class _Choice:
    """One kind of value that a schema allows. With no kind, it allows any."""

    kind: str | None
    keywords: dict[str, Any]
    properties: dict[str, list["_Choice"]] = field(default_factory=dict)
    required: Sequence[str] = ()
    items: Sequence["_Choice"] = ()


class _JsonSchemaWalk(shapes.Budget):
    def __init__(self, resolver: Any) -> None:
        super().__init__()
        self._resolver = resolver

    def choices(self, schemas: list[Any], depth: int) -> list[_Choice]:
        """What a value that meets all of `schemas` can be."""
        parts = [part for schema in schemas for part in self._parts(schema, depth)]
        merged = {key: value for part in parts for key, value in part.items()}
        kinds = _kinds(merged)
        if not kinds and (listed := merged.get("anyOf") or merged.get("oneOf")):
            return [choice for each in listed for choice in self.choices([each], depth + 1)]
        found = [self._of_kind(kind, merged, parts, depth + 1) for kind in kinds]
        return found or [_Choice(None, merged)]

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
    ) -> _Choice:
        if kind == "array":
            return _Choice(kind, merged, items=self.choices([merged.get("items")], depth))
        if kind != "object":
            return _Choice(kind, merged)
        required = [name for part in parts for name in part.get("required", [])]
        properties: dict[str, list[Any]] = {}
        for part in parts:
            for name, schema in part.get("properties", {}).items():
                properties.setdefault(name, []).append(schema)
        properties |= {name: [] for name in required if name not in properties}
        found = {name: self.choices(schemas, depth) for name, schemas in properties.items()}
        return _Choice(kind, merged, found, required)


def _kinds(schema: dict[str, Any]) -> list[str]:
    if "type" in schema:
        return schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    if "properties" in schema:
        return ["object"]
    return list(dict.fromkeys(map(_kind_of, _listed(schema) or [])))


def _listed(schema: dict[str, Any]) -> list[Any] | None:
    return [schema["const"]] if "const" in schema else schema.get("enum")


def _kind_of(value: Any) -> str:
    return TYPE_OF_VALUE.get(type(value), "null")


def _shape(choices: Sequence[_Choice]) -> FieldType:
    return shapes.union_of(map(_single, choices))


def _single(choice: _Choice) -> FieldType:
    if choice.kind == "object":
        members = choice.properties.items()
        return shapes.struct_of([_shape(c).named(n, n in choice.required) for n, c in members])
    if choice.kind == "array":
        return shapes.list_of(_shape(choice.items))
    if choice.kind == "string":
        return FieldType(FORMATS.get(choice.keywords.get("format", ""), "string"))
    return FieldType(TYPES.get(choice.kind or "", choice.kind or "null"))


def _faults(read: Sequence[_Choice], written: Sequence[_Choice], path: str) -> Iterator[Fault]:
    for given in written:
        takers = (None, given.kind, "number" if given.kind == "integer" else None)
        tried = [list(_within(choice, given, path)) for choice in read if choice.kind in takers]
        refused = [(path, f"the reader does not take {given.kind or 'every type'}")]
        yield from min(tried, key=len, default=refused)


def _within(read: _Choice, written: _Choice, path: str) -> Iterator[Fault]:
    if (allowed := _listed(read.keywords)) is not None:
        given = [None] if written.kind == "null" else _listed(written.keywords)
        if given is None:
            yield path, "the reader takes only the values of its enum"
        elif unknown := [json.dumps(value) for value in given if value not in allowed]:
            yield path, f"the reader's enum lacks {', '.join(unknown)}"
    for name, holds in LIMITS.items():
        limit, own = read.keywords.get(name, False), written.keywords.get(name)
        if limit is not False and written.kind != "null" and (own is None or not holds(own, limit)):
            yield path, f"the reader's {name} is stricter"
    if read.items:
        yield from _faults(read.items, written.items, path)
    for name in read.required:
        if name not in written.required:
            yield below(path, name), "the reader requires it"
    is_closed = read.keywords.get("additionalProperties") is False
    for name, choices in written.properties.items():
        if name in read.properties:
            yield from _faults(read.properties[name], choices, below(path, name))
        elif is_closed:
            yield below(path, name), "the reader has additionalProperties: false"
    if is_closed and written.keywords.get("additionalProperties") is not False:
        yield path, "only the reader has additionalProperties: false"
