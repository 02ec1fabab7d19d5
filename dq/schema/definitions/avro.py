"""Avro. A field is optional if it can be null or has a default."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import fastavro
from fastavro.schema import SchemaParseException, UnknownType

from dq.schema.definitions import shapes
from dq.schema.definitions.shapes import Fault, FieldType, Unsupported, below
from dq.schema.model import Definition, SchemaField

PRIMITIVE = {"bytes": "binary", "fixed": "binary", "enum": "string"}
# On any other type a logical type is ignored, as the specification says.
LOGICAL = {
    ("int", "date"): "date",
    ("int", "time-millis"): "time",
    ("long", "time-micros"): "time",
    **{
        ("long", f"{kind}-{unit}"): type_
        for kind, type_ in (("timestamp", "timestamp"), ("local-timestamp", "timestamp_ntz"))
        for unit in ("millis", "micros", "nanos")
    },
}
PROMOTIONS = {
    "int": ("long", "float", "double"),
    "long": ("float", "double"),
    "float": ("double",),
    "string": ("bytes",),
    "bytes": ("string",),
}


class Avro:
    resolves_names = True

    def __init__(self, definition: Definition) -> None:
        self.definition, self._named = definition, dict[str, Any]()
        try:
            self.native = fastavro.parse_schema(json.loads(definition.text), self._named)
        except KeyError as error:
            raise Unsupported(f"not valid Avro: a type or field lacks {error}") from None
        except (SchemaParseException, UnknownType, TypeError, AttributeError) as error:
            raise Unsupported(f"not valid Avro: {error}") from None
        self.fields = shapes.columns_of(_AvroWalk(self).shape(self.native, 0))
        declared = self.choices(self.native)[0].get("fields", [])
        self.aliases = {f["name"]: f["aliases"] for f in declared if f.get("aliases")}

    def choices(self, schema: Any) -> list[dict[str, Any]]:
        """The types that a value may have, each written out."""
        listed = schema if isinstance(schema, list) else [schema]
        return [self._named.get(s, {"type": s}) if isinstance(s, str) else s for s in listed]

    def cannot_read(self, writer: "Avro", is_newer: bool) -> Iterator[Fault]:
        return _Resolution(self, writer).faults(self.native, writer.native, "")


parse = Avro


def logical_type(schema: dict[str, Any]) -> str | None:
    kind, logical = schema["type"], str(schema.get("logicalType"))
    if logical == "decimal" and kind in ("bytes", "fixed"):
        return f"decimal({schema.get('precision')},{schema.get('scale', 0)})"
    return LOGICAL.get((kind, logical))


class _AvroWalk(shapes.Budget):
    def __init__(self, avro: Avro) -> None:
        super().__init__()
        self._choices = avro.choices

    def shape(self, schema: Any, depth: int) -> FieldType:
        choices = self._choices(schema)
        found = [self._single(choice, depth) for choice in choices]
        if sum(choice["type"] == "record" for choice in choices) > 1:
            names = [choice["name"] if choice["type"] == "record" else "" for choice in choices]
            found = [replace(shape, label=name) for shape, name in zip(found, names, strict=True)]
        return shapes.union_of(found)

    def _single(self, schema: dict[str, Any], depth: int) -> FieldType:
        self.spend(depth)
        kind = schema["type"]
        if kind == "record":
            return shapes.struct_of([self._field(field, depth + 1) for field in schema["fields"]])
        if kind == "array":
            return shapes.list_of(self.shape(schema["items"], depth + 1))
        if kind == "map":
            return shapes.map_of(self.shape(schema["values"], depth + 1))
        return FieldType(logical_type(schema) or PRIMITIVE.get(kind) or kind)

    def _field(self, field: dict[str, Any], depth: int) -> SchemaField:
        nullable = any(choice["type"] == "null" for choice in self._choices(field["type"]))
        defaulted = "default" in field and not nullable
        shape = self.shape(field["type"], depth)
        return shape.named(field["name"], not (nullable or defaulted), defaulted)


class _Resolution:
    """The specification's rules of schema resolution, applied to every value there could be."""

    def __init__(self, reader: Avro, writer: Avro) -> None:
        self._reader, self._writer = reader, writer

    def faults(self, read: Any, written: Any, path: str) -> Iterator[Fault]:
        choices = self._reader.choices(read)
        for given in self._writer.choices(written):
            matches = [choice for choice in choices if _matches(choice, given)]
            if not matches:
                yield path, f"{_label(given)} is not read as {' or '.join(map(_label, choices))}"
                continue
            same = (choice for choice in matches if choice["type"] == given["type"])
            yield from self._within(next(same, matches[0]), given, path)

    def _within(self, read: dict[str, Any], written: dict[str, Any], path: str) -> Iterator[Fault]:
        if read["type"] == "record":
            given = {field["name"]: field["type"] for field in written["fields"]}
            for field in read["fields"]:
                place = below(path, field["name"])
                if names := [n for n in (field["name"], *field.get("aliases", ())) if n in given]:
                    yield from self.faults(field["type"], given[names[0]], place)
                elif "default" not in field:
                    yield place, "the records lack it, and the reader has no default"
        elif read["type"] == "enum" and "default" not in read:
            if unknown := [name for name in written["symbols"] if name not in read["symbols"]]:
                yield path, f"the reader's enum lacks {', '.join(unknown)}, and has no default"
        elif inner := {"array": "items", "map": "values"}.get(read["type"]):
            yield from self.faults(read[inner], written[inner], path)


def _matches(read: dict[str, Any], written: dict[str, Any]) -> bool:
    if logical_type(read) and logical_type(written):
        # The bytes would be read, but in another unit.
        units = [(side["logicalType"], side.get("scale", 0)) for side in (read, written)]
        if units[0] != units[1] or read.get("precision", 0) < written.get("precision", 0):
            return False
    if read["type"] != written["type"]:
        return read["type"] in PROMOTIONS.get(written["type"], ())
    if read["type"] not in ("record", "enum", "fixed"):
        return True
    names = [name.rpartition(".")[2] for name in (read["name"], *read.get("aliases", ()))]
    return written["name"].rpartition(".")[2] in names and read.get("size") == written.get("size")


def _label(schema: dict[str, Any]) -> str:
    if logical := logical_type(schema):
        return logical if logical.startswith("decimal") else schema["logicalType"]
    return " ".join(str(schema[part]) for part in ("type", "name", "size") if part in schema)
