"""Translates a query. Every result's columns are called c0, c1 and so on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from dq.sql import exact
from dq.sql.calls import ordering
from dq.sql.conversions import unified
from dq.sql.errors import SqlError, unsupported
from dq.sql.expressions import boolean, translate
from dq.sql.relations import (
    Relation,
    Relations,
    explode,
    from_clause,
    is_explode,
    numbered,
    projection,
    values,
)
from dq.sql.scopes import Scope, ScopedColumn, only
from dq.sql.spark_types import STRING
from dq.sql.translated import Value

_ENDINGS = ("with_", "order", "limit", "offset")
_GROUPINGS: dict[type, str] = {
    exp.Rollup: "ROLLUP",
    exp.Cube: "CUBE",
    exp.GroupingSets: "GROUPING SETS",
    exp.Tuple: "",
}


def query(catalog: Relations, node: exp.Expr, outer: Scope | None = None) -> Relation:
    prefix = ""
    if clause := node.args.get("with_"):
        prefix, catalog = _with(catalog, clause, outer)
    if isinstance(node, exp.Select):
        text, columns, scope = _select(catalog, node, outer)
    else:
        inner, columns = _compound(catalog, node, outer)
        alias = catalog.new_name()
        columns = numbered(columns, alias)
        scope, listed = Scope(columns, outer), projection([c.get() for c in columns])
        texts, columns = catalog.handing_on(columns)
        text = f"SELECT {listed}{texts} FROM ({inner}) AS {alias}"
    if order := node.args.get("order"):
        keys = (ordering(key, _sort_key(key.this, columns, scope)) for key in order.expressions)
        text += f" ORDER BY {', '.join(keys)}"
    for word in "limit", "offset":
        if clause := node.args.get(word):
            only(clause, "expression")
            text += f" {word} {translate(clause.expression, Scope()).fixed(int, word.upper())}"
    return prefix + text, columns


def _with(catalog: Relations, clause: exp.With, outer: Scope | None) -> tuple[str, Relations]:
    only(clause, "expressions")
    parts = []
    for table in clause.expressions:
        text, columns = query(catalog, table.this, outer)
        name = catalog.new_name()
        parts.append(f"{name} AS ({text})")
        view = name, numbered(columns, "", names=table.alias_column_names)
        catalog = replace(catalog, views={**catalog.views, table.alias.lower(): view})
    return f"WITH {', '.join(parts)} ", catalog


def _compound(catalog: Relations, node: exp.Expr, outer: Scope | None) -> Relation:
    if isinstance(node, exp.Subquery):
        only(node, "this", "alias", *_ENDINGS)
        return query(catalog, node.this, outer)
    if isinstance(node, exp.Values):
        return values(node)
    if not isinstance(node, exp.SetOperation):
        raise SqlError("the SQL must be a SELECT")
    only(node, "this", "expression", "distinct", *_ENDINGS)
    (left, first), (right, second) = (
        query(catalog, side, outer) for side in (node.left, node.right)
    )
    if len(first) != len(second):
        raise SqlError(f"both sides of {node.key.upper()} must have as many columns")
    pairs = [
        unified([Value(f"c{i}", column.get().type) for column in pair])
        for i, pair in enumerate(zip(first, second, strict=True))
    ]
    a, b = (projection(side) for side in zip(*pairs, strict=True))
    operator = node.key if node.args.get("distinct") else f"{node.key} ALL"
    columns = [
        ScopedColumn.of(column.name, pair[0]) for column, pair in zip(first, pairs, strict=True)
    ]
    return f"SELECT {a} FROM ({left}) {operator} SELECT {b} FROM ({right})", columns


def _select(
    catalog: Relations, node: exp.Select, outer: Scope | None
) -> tuple[str, list[ScopedColumn], Scope]:
    clauses = "expressions distinct from_ joins laterals where group having windows hint"
    only(node, *clauses.split(), *_ENDINGS)
    windows = {window.name.lower(): window for window in node.args.get("windows") or []}
    base = Scope((), outer, partial(query, catalog), windows)
    source, visible = from_clause(catalog, node, base)
    rows = replace(base, columns=visible)
    columns: list[ScopedColumn] = []
    # Aliases are a last resort in the SELECT list and GROUP BY, but come first after grouping.
    with_aliases = replace(rows, outer=Scope(columns, outer))
    of_groups = _of_groups(node, rows)
    selecting = replace(with_aliases, columns=of_groups, rows=with_aliases)
    for item in node.expressions:
        if is_explode(item.unalias()):
            source, exploded = explode((source, visible), item.unalias(), catalog.new_name(), base)
            columns.append(ScopedColumn(item.alias or "col", exploded.get))
        else:
            columns += _items(item, selecting)
    if not columns:
        raise SqlError("SELECT needs at least one column")
    if node.args.get("group") and any(is_explode(item.unalias()) for item in node.expressions):
        raise unsupported("explode together with GROUP BY")
    if distinct := node.args.get("distinct"):
        only(distinct)
    if where := node.args.get("where"):
        source += f" WHERE {boolean(where.this, rows)}"
    if group := node.args.get("group"):
        if exact.keep_whole(_key(part, columns, with_aliases) for part in _keys(node)):
            columns.clear()
            for item in node.expressions:
                columns += _items(item, selecting)
        source += f" GROUP BY {_group(group, columns, with_aliases)}"
    listed, (texts, results) = projection([c.get() for c in columns]), catalog.handing_on(columns)
    text = f"SELECT {'DISTINCT ' * bool(distinct)}{listed}{texts}{source}"
    grouped = replace(base, columns=columns, outer=replace(rows, columns=of_groups), rows=rows)
    if having := node.args.get("having"):
        text += f" HAVING {boolean(having.this, grouped)}"
    return text, results, grouped


def _keys(select: exp.Select) -> list[exp.Expr]:
    """What it groups by, in whichever rollups and sets."""
    if not (group := select.args.get("group")):
        return []
    if group.args.get("all"):
        return [exp.Literal.number(n) for n, _ in enumerate(select.expressions, 1)]
    parts = group.walk(prune=lambda part: part is not group and type(part) not in _GROUPINGS)
    return [part for part in parts if part is not group and type(part) not in _GROUPINGS]


def _key(part: exp.Expr, columns: Sequence[ScopedColumn], scope: Scope) -> Value:
    position = _position(part, columns)
    return columns[position - 1].get() if position else translate(part, scope)


def _of_groups(node: exp.Select, rows: Scope) -> list[ScopedColumn]:
    """The rows of a group may spell its key in several ways. One of them stands for all."""
    items = dict(enumerate(node.expressions, 1))
    keys = [items.get(int(k.name), k).unalias() if k.is_int else k for k in _keys(node)]
    names = {key.name.lower() for key in keys if isinstance(key, exp.Column)}

    def key(column: ScopedColumn) -> Value:
        if not (text := (value := column.get()).original):
            return value
        return replace(value, original=lambda: Value(f"min({text()})", STRING))

    return [replace(c, get=partial(key, c)) if c.name.lower() in names else c for c in rows.columns]


def _items(item: exp.Expr, scope: Scope) -> list[ScopedColumn]:
    if isinstance(item, exp.Star):
        only(item)
        return [
            ScopedColumn(column.name, column.get) for column in scope.columns if not column.hidden
        ]
    if isinstance(item, exp.Column) and isinstance(item.this, exp.Star):
        only(item.this)
        if found := [c for c in scope.columns if c.table.lower() == item.table.lower()]:
            return [ScopedColumn(column.name, column.get) for column in found]
        raise SqlError(f'{item.table}.* needs a table called "{item.table}"')
    bare = item.unnest()
    named = isinstance(bare, exp.Alias | exp.Column)
    name = bare.output_name if named else item.sql("spark", normalize_functions="lower")
    return [ScopedColumn.of(name, translate(item.unalias(), scope))]


def _group(node: exp.Group, columns: Sequence[ScopedColumn], scope: Scope) -> str:
    only(node, "expressions", "all", "rollup", "cube", "grouping_sets")
    if node.args.get("all"):
        return "ALL"

    def key(part: exp.Expr) -> str:
        if type(part) in _GROUPINGS:
            return f"{_GROUPINGS[type(part)]} ({', '.join(map(key, part.expressions or []))})"
        return _key(part, columns, scope).sql

    keys = ", ".join(map(key, node.expressions))
    for word in "rollup", "cube", "grouping_sets":
        for part in node.args.get(word) or []:
            keys = key(part) if part.expressions else f"{word} ({keys})"
    return keys


def _sort_key(node: exp.Expr, columns: Sequence[ScopedColumn], scope: Scope) -> int | Value:
    return _position(node, columns) or translate(node, scope)


def _position(node: exp.Expr, columns: Sequence[ScopedColumn]) -> int | None:
    if not (isinstance(node, exp.Literal) and node.is_int):
        return None
    if not 1 <= int(node.name) <= len(columns):
        raise SqlError(f"the SELECT has no column number {node.name}")
    return int(node.name)
