"""What a name means at some place in a statement. Users' names never reach DuckDB."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl
from sqlglot import exp

from dq.core.dtypes import field_types
from dq.sql.errors import SqlError, unknown
from dq.sql.spark_types import NULL, describe, element
from dq.sql.translated import Value, build


@dataclass(frozen=True)
class ScopedColumn:
    name: str
    # Called only when the column is used, so that no other column is read.
    get: Callable[[], Value]
    table: str = ""
    # The key of a USING join is reached on either side only through its table's name.
    hidden: bool = False

    @classmethod
    def of(cls, name: str, value: Value, table: str = "") -> ScopedColumn:
        return cls(name, lambda: value, table)


@dataclass(frozen=True)
class Scope:
    columns: Sequence[ScopedColumn] = ()
    outer: Scope | None = None
    # Translates a subquery into its text and columns. A predicate, which sees one row, has none.
    subquery: Callable[[exp.Expr, Scope], tuple[str, list[ScopedColumn]]] | None = None
    windows: dict[str, exp.Window] = field(default_factory=dict)
    # Where an aggregate's arguments are looked up, if the SELECT's aliases come first here.
    rows: Scope | None = None
    lambdas: int = 0

    def resolve(self, path: Sequence[str]) -> Value:
        """A column, perhaps after its table's name, and then any fields."""
        known: list[str] = []
        scope: Scope | None = self
        while scope:
            for table, rest in (path[0].lower(), path[1:]), (None, [".".join(path)]), (None, path):
                if rest and (column := find(scope.columns, rest[0], table)):
                    return _descend(column.get(), rest[1:])
            known += [column.name for column in scope.columns]
            scope = scope.outer
        raise unknown("column", ".".join(path), known)


def find(
    columns: Sequence[ScopedColumn], name: str, table: str | None = None
) -> ScopedColumn | None:
    """Case is ignored, unless that alone tells two columns apart."""
    found = [
        column
        for column in columns
        if column.name.lower() == name.lower()
        and (not column.hidden if table is None else column.table.lower() == table)
    ]
    found = [column for column in found if column.name == name] or found
    if len({column.get().sql for column in found}) > 1:
        raise SqlError(f'"{name}" could mean several columns: put its table\'s name before it')
    return found[0] if found else None


def struct_field(value: Value, name: str) -> Value:
    if value.type == NULL:  # JSON has no type for an object that was always null.
        return value
    if isinstance(value.type, pl.List):
        each = struct_field(Value("item", element(value.type)), name)
        return build("list_transform({0}, lambda item: {1})", pl.List(each.type), value, each)
    if not isinstance(value.type, pl.Struct):
        raise SqlError(f'{describe(value.type)} has no field "{name}"')
    members = [
        ScopedColumn.of(member, build(f"struct_extract_at({{0}}, {position})", dtype, value))
        for position, (member, dtype) in enumerate(field_types(value.type).items(), 1)
    ]
    if not (found := find(members, name)):
        raise unknown("field", name, [])  # No suggestion: the keys of a JSON map are values.
    return found.get()


def _descend(value: Value, names: Sequence[str]) -> Value:
    for name in names:
        value = struct_field(value, name)
    return value


def only(node: exp.Expr, *understood: str) -> None:
    """Refuse a node with any other part, which would otherwise be silently ignored."""
    for key, part in node.args.items():
        if part and key not in understood:
            clause = key.strip("_").replace("_", " ").upper()
            raise SqlError(f"{clause} in {node.key.upper()} is not supported in a rule's SQL")
