"""The types of definitions, in the lake's terms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from dq.ingest.type_syntax import MAX_NESTING, spell_field
from dq.ingest.types import parse_type, type_name, widened
from dq.schema.model import SchemaField

MAX_FIELDS = 20_000


class Unsupported(Exception):
    """The definition is invalid, or describes something that a table cannot hold."""


@dataclass(frozen=True)
class FieldType:
    type: str
    fields: list[SchemaField] = field(default_factory=list)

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
    shapes = list({shape.type: shape for shape in choices if shape.type != "null"}.values())
    if len(shapes) < 2:
        return shapes[0] if shapes else NULL
    if number := _widest_number([parse_type(shape.type) for shape in shapes]):
        return FieldType(type_name(number))
    return struct_of([shape.named(shape.type, required=False) for shape in shapes])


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
