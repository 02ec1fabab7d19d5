"""The types of definitions, in the lake's terms."""

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import polars as pl

from dq.ingest.type_syntax import MAX_NESTING, spell_field
from dq.ingest.types import parse_type, type_name, widened
from dq.schema.model import Definition, SchemaField

MAX_FIELDS = 20_000
ID_SPACE = uuid.UUID("6f0c1d1e-52b7-4a53-9d0a-3c8e7b41f2a9")  # Records in topics depend on it.

Fault = tuple[str, str]  # A field's path, and what is wrong with it.


class Parsed(Protocol):
    """A definition, as its format's library reads it."""

    definition: Definition
    fields: list[SchemaField]
    aliases: Mapping[str, Sequence[str]]  # The former names of top-level fields.
    native: Any  # The library's own object.
    # Whether `cannot_read` knows better than a comparison of names which fields a reader needs.
    resolves_names: bool

    def cannot_read(self, writer: Any, is_newer: bool) -> Iterator[Fault]:
        """What this reader would lose or misread in records of another of its format."""


def id_of(*content: str) -> uuid.UUID:
    return uuid.uuid5(ID_SPACE, "\n".join(content))


def below(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


class Unsupported(Exception):
    """The definition is invalid, or describes something that a table cannot hold."""


@dataclass(frozen=True)
class FieldType:
    type: str
    fields: list[SchemaField] = field(default_factory=list)
    label: str = ""  # Its name in a union, where its type alone would not tell it from another.

    def named(self, name: str, required: bool, defaulted: bool = False) -> SchemaField:
        return SchemaField(
            name=name,
            type=type_name(parse_type(self.type)),
            required=required,
            defaulted=defaulted,
            promised=True,
            fields=self.fields,
        )


NULL = FieldType("null")


class Budget:
    """Named types can refer to themselves, or double at each level."""

    def __init__(self) -> None:
        self._left = MAX_FIELDS

    def spend(self, depth: int) -> None:
        self._left -= 1
        if depth > MAX_NESTING:
            raise Unsupported(f"a type refers to itself, or is nested more than {MAX_NESTING} deep")
        if self._left < 0:
            raise Unsupported(f"it has more than {MAX_FIELDS:,} fields, nested ones included")


def struct_of(fields: list[SchemaField]) -> FieldType:
    members = ",".join(f"{spell_field(field.name)}:{field.type}" for field in fields)
    return FieldType(f"struct<{members}>", fields) if fields else NULL


def list_of(item: FieldType) -> FieldType:
    return FieldType(f"list<{item.type}>", item.fields)


def map_of(value: FieldType) -> FieldType:
    return list_of(struct_of([FieldType("string").named("key", True), value.named("value", True)]))


def union_of(choices: Iterable[FieldType]) -> FieldType:
    """Numbers share their widest type. Other mixtures become a struct with a member each."""
    members = {s.label or s.type: s for s in choices if s.label or s.type != "null"}
    shapes = list(members.values())
    if len(shapes) < 2:
        return shapes[0] if shapes else NULL
    if number := _widest_number([parse_type(shape.type) for shape in shapes]):
        return FieldType(type_name(number))
    return struct_of([s.named(name, False).but(alternative=True) for name, s in members.items()])


def _widest_number(dtypes: Sequence[pl.DataType]) -> pl.DataType | None:
    if not all(dtype.is_numeric() for dtype in dtypes):
        return None
    widest: pl.DataType | None = dtypes[0]
    for dtype in dtypes:
        widest = widest and widened(widest, dtype)
    return widest


def columns_of(shape: FieldType) -> list[SchemaField]:
    if not shape.type.startswith("struct<"):
        raise Unsupported("it must describe one record, with at least one field")
    names = [field.name for field in shape.fields]
    if len(set(names)) < len(names):
        raise Unsupported("it names a field twice")
    return shape.fields
