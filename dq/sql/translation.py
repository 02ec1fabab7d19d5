"""From a rule's Spark SQL to a plan for DuckDB."""

from collections.abc import Callable
from functools import lru_cache

import polars as pl
from sqlglot import exp

from dq.sql import exact, functions, selects
from dq.sql.database import Statement
from dq.sql.errors import SqlError
from dq.sql.expressions import translate
from dq.sql.parsing import TOO_DEEP, parse
from dq.sql.relations import Relations, is_explode
from dq.sql.scopes import Scope
from dq.sql.spark_types import BOOLEAN, NULL, describe

Columns = tuple[tuple[str, pl.DataType], ...]
# Each one's name, its columns, and those of them that were text in the files.
Tables = tuple[tuple[str, Columns, frozenset[str]], ...]


def predicate(text: str, schema: Columns, from_text: frozenset[str] = frozenset()) -> Statement:
    def statement(catalog: Relations) -> Statement:
        table, columns = catalog.table("primary", "primary")
        value = translate(check(text, "predicate"), Scope(columns))
        if value.type not in (BOOLEAN, NULL):
            found = describe(value.type)
            raise SqlError(f"a condition must be true or false, but this one is {found}")
        return Statement(f"SELECT {value} FROM {table}", catalog.reads, [("mask", BOOLEAN)])

    return _over((("primary", schema, from_text),), statement)


@lru_cache(maxsize=2048)
def query(text: str, tables: Tables) -> Statement:
    def statement(catalog: Relations) -> Statement:
        sql, columns = selects.query(catalog, check(text, "query"))
        output = [(column.name, column.get().type) for column in columns]
        return Statement(catalog.completed(sql), catalog.reads, output)

    return _over(tables, statement)


def _over(tables: Tables, statement: Callable[[Relations], Statement]) -> Statement:
    schemas = {table: dict(schema) for table, schema, _ in tables}
    from_text = {(table, name) for table, _, names in tables for name in names}

    def written(plan: Statement) -> list[pl.DataType]:
        return [schemas[t][name] for t, name in from_text if name in plan.reads.get(t, ())]

    try:
        return exact.translated(lambda: statement(Relations(schemas, from_text)), written)
    except RecursionError:
        raise SqlError(TOO_DEEP) from None


def check(text: str, kind: str) -> exp.Expr:
    return checked(parse(text), kind)


def checked(tree: exp.Expr, kind: str) -> exp.Expr:
    """The tree, once it is known to be of the right kind and to call only known functions."""
    if kind == "query" and not isinstance(tree, exp.Query):
        raise SqlError("the SQL must be a SELECT")
    if kind == "predicate" and not isinstance(tree, exp.Condition | exp.Paren):
        raise SqlError("the SQL must be one condition, such as amount > 0")
    for call in tree.find_all(exp.Anonymous):
        if not is_explode(call):
            functions.check(call.name.lower())
    return tree
