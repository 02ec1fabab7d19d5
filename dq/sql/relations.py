"""Translates what a query reads: tables, joins, VALUES and exploded arrays."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

import polars as pl
from sqlglot import exp

from dq.sql import functions
from dq.sql.conversions import as_written, unified
from dq.sql.errors import SqlError, unknown, unsupported
from dq.sql.expressions import boolean, translate
from dq.sql.functions.logic import compare
from dq.sql.scopes import Scope, ScopedColumn, find, only
from dq.sql.spark_types import STRING, element, is_spelled, spark_type
from dq.sql.transfer import TEXT_OF
from dq.sql.translated import Value, listed, mark

# DuckDB's text for some rows, and their columns.
Relation = tuple[str, list[ScopedColumn]]


@dataclass(frozen=True)
class Relations:
    """The tables that a statement may read, and a record of what it does read."""

    schemas: Mapping[str, Mapping[str, pl.DataType]]
    # The tables' columns that were text in the files.
    from_text: Collection[tuple[str, str]] = ()
    views: Mapping[str, Relation] = field(default_factory=dict)
    # DuckDB knows the nth table here as tn, and that table's nth column as cn.
    reads: dict[str, list[str]] = field(default_factory=dict)
    counter: Iterator[int] = field(default_factory=count)
    # The files' text that each SELECT hands on, after its own columns, to the query around it.
    handed_on: dict[str, list[Value]] = field(default_factory=dict)

    def new_name(self) -> str:
        return f"r{next(self.counter)}"

    def table(self, written: str, label: str) -> Relation:
        alias = self.new_name()
        if view := self.views.get(written.lower()):
            return f"{view[0]} AS {alias}", numbered(view[1], alias, label)
        name = next((name for name in self.schemas if name.lower() == written.lower()), None)
        if name is None:
            raise unknown("table", written, [*self.schemas, *self.views])
        self.reads.setdefault(name, [])
        columns = [
            ScopedColumn(c, partial(self._read, name, c, alias), label) for c in self.schemas[name]
        ]
        return f"t{list(self.reads).index(name)} AS {alias}", columns

    def _read(self, table: str, column: str, alias: str) -> Value:
        def read(name: str, dtype: pl.DataType) -> Value:
            if name not in (names := self.reads[table]):
                names.append(name)
            return Value(f"{alias}.c{names.index(name)}", dtype)

        value = read(column, spark_type(self.schemas[table][column]))
        if (table, column) in self.from_text and is_spelled(value.type):
            return replace(value, original=partial(read, TEXT_OF + column, STRING))
        return value

    def handing_on(self, columns: Sequence[ScopedColumn]) -> tuple[str, list[ScopedColumn]]:
        """A mark for the end of a SELECT list, and its columns with a way to their text."""
        texts = self.handed_on.setdefault(place := mark(self.new_name()), [])

        def hand_on(value: Value) -> Value:
            texts.append(as_written(value))
            return Value(f"text{len(texts)}", STRING)

        def outside(column: ScopedColumn) -> ScopedColumn:
            value = column.get()
            original = partial(hand_on, value) if value.original else None
            return ScopedColumn.of(column.name, replace(value, original=original))

        return place, list(map(outside, columns))

    def completed(self, sql: str) -> str:
        for place, texts in self.handed_on.items():
            sql = sql.replace(place, "".join(f", {v} AS text{n}" for n, v in enumerate(texts, 1)))
        return sql


def projection(items: Sequence[Value]) -> str:
    return ", ".join(f"{item} AS c{position}" for position, item in enumerate(items))


def numbered(
    columns: Sequence[ScopedColumn], alias: str, label: str = "", names: Sequence[str] = ()
) -> list[ScopedColumn]:
    """A query's columns as they are seen from outside it."""
    if names and len(names) != len(columns):
        raise SqlError(f"{len(names)} column names are given for {len(columns)} columns")
    return [
        ScopedColumn.of(names[i] if names else column.name, _of(alias, i, column.get()), label)
        for i, column in enumerate(columns)
    ]


def _of(alias: str, position: int, inner: Value) -> Value:
    table, text = f"{alias}." if alias else "", inner.original
    original = (lambda: Value(f"{table}{text()}", STRING)) if text else None
    return Value(f"{table}c{position}", inner.type, original=original)


def values(node: exp.Values) -> Relation:
    rows = [[translate(cell, Scope()) for cell in row.expressions] for row in node.expressions]
    if len({len(row) for row in rows}) != 1:
        raise SqlError("every row of VALUES must have as many columns")
    columns = [unified(cells) for cells in zip(*rows, strict=True)]
    text = ", ".join(f"({listed(row)})" for row in zip(*columns, strict=True))
    names = ", ".join(f"c{i}" for i in range(len(columns)))
    described = [ScopedColumn.of(f"col{i}", cells[0]) for i, cells in enumerate(columns, 1)]
    return f"SELECT * FROM (VALUES {text}) AS v({names})", described


def from_clause(catalog: Relations, select: exp.Select, scope: Scope) -> Relation:
    if not (clause := select.args.get("from_")):
        only(select, *(key for key in select.args if key not in ("joins", "laterals")))
        return "", []
    relation = _source(catalog, clause.this, scope)
    for join in select.args.get("joins") or []:
        relation = _join(relation, _source(catalog, join.this, scope), join, scope)
    for lateral in select.args.get("laterals") or []:
        relation = _lateral_view(relation, lateral, catalog.new_name(), scope)
    return f" FROM {relation[0]}", relation[1]


def _source(catalog: Relations, node: exp.Expr, scope: Scope) -> Relation:
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
        only(node, "this", "alias", "db")
        if node.alias_column_names:
            raise unsupported("renaming a table's columns in FROM")
        return catalog.table(".".join(part.name for part in node.parts), node.alias_or_name)
    if not isinstance(node, exp.Subquery | exp.Values) or not scope.subquery:
        raise SqlError("FROM takes only the table primary, a reference's alias or a subquery")
    text, columns = scope.subquery(node, scope)
    alias = catalog.new_name()
    return f"({text}) AS {alias}", numbered(columns, alias, node.alias, node.alias_column_names)


def _join(left: Relation, right: Relation, node: exp.Join, scope: Scope) -> Relation:
    only(node, "this", "on", "using", "side", "kind", "method")
    if node.method not in ("", "NATURAL") or (
        node.kind in ("SEMI", "ANTI") and node.side not in ("", "LEFT")
    ):
        raise unsupported("this kind of join")
    names = [key.name for key in node.args.get("using") or []]
    if node.method:
        names = [c.name for c in left[1] if not c.hidden and find(right[1], c.name)]
    pairs = [(_key(left[1], name), _key(right[1], name)) for name in names]
    tests = [compare("=", a.get(), b.get()) for a, b in pairs]
    both = [*left[1], *right[1]]
    if on := node.args.get("on"):
        tests.append(boolean(on, replace(scope, columns=both)))
    filters = node.kind in ("SEMI", "ANTI")
    kind = node.kind if filters else node.side
    text = f"{left[0]} {kind} JOIN {right[0]} ON {' AND '.join(map(str, tests)) or 'true'}"
    if filters:
        return text, left[1]
    keys = [ScopedColumn.of(a.name, _merged(a.get(), b.get(), node.side)) for a, b in pairs]
    merged = [column for pair in pairs for column in pair]
    return text, keys + [replace(c, hidden=True) if c in merged else c for c in both]


def _key(columns: Sequence[ScopedColumn], name: str) -> ScopedColumn:
    if not (found := find(columns, name)):
        raise unknown("column on both sides called", name, [column.name for column in columns])
    return found


def _merged(left: Value, right: Value, side: str) -> Value:
    return (
        functions.call("coalesce", left, right)
        if side == "FULL"
        else right
        if side == "RIGHT"
        else left
    )


def is_explode(node: exp.Expr) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() in ("explode", "explode_outer")


def explode(
    left: Relation, call: exp.Expr, alias: str, scope: Scope, outer: bool = False
) -> tuple[str, ScopedColumn]:
    """Join each row to the elements of its array."""
    if not is_explode(call) or len(call.expressions) != 1:
        raise unsupported("a generator other than explode(array)")
    array = translate(call.expressions[0], Scope(left[1], scope))
    kind = "LEFT" if outer or call.name.lower() == "explode_outer" else ""
    rows = left[0] or " FROM (SELECT 1)"
    text = f"{rows} {kind} JOIN LATERAL (SELECT unnest({array}) AS c0) AS {alias} ON true"
    return text, ScopedColumn.of("col", Value(f"{alias}.c0", element(array.type)))


def _lateral_view(left: Relation, node: exp.Lateral, alias: str, scope: Scope) -> Relation:
    only(node, "this", "view", "outer", "alias")
    text, item = explode(left, node.this, alias, scope, bool(node.args.get("outer")))
    return text, left[1] + numbered([item], alias, node.alias, node.alias_column_names)
