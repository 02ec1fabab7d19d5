"""From a rule's Spark SQL to a plan for DuckDB."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import polars as pl
from sqlglot import exp

from dq.sql import functions, selects
from dq.sql.database import Statement
from dq.sql.errors import SqlError
from dq.sql.expressions import translate
from dq.sql.parsing import TOO_DEEP, parse
from dq.sql.relations import Relations, is_explode
from dq.sql.scopes import Scope
from dq.sql.types import BOOLEAN, NULL, describe

Columns = tuple[tuple[str, pl.DataType], ...]


def predicate(text: str, schema: Columns) -> Statement:
    catalog = Relations({"primary": dict(schema)})
    table, columns = catalog.table("primary", "primary")
    with _shallow():
        value = translate(check(text, "predicate"), Scope(columns))
    if value.type not in (BOOLEAN, NULL):
        raise SqlError(f"a condition must be true or false, but this one is {describe(value.type)}")
    return Statement(f"SELECT {value} FROM {table}", catalog.reads, [("mask", BOOLEAN)])


@lru_cache(maxsize=2048)
def query(text: str, schemas: tuple[tuple[str, Columns], ...]) -> Statement:
    catalog = Relations({name: dict(schema) for name, schema in schemas})
    with _shallow():
        sql, columns = selects.query(catalog, check(text, "query"))
    return Statement(sql, catalog.reads, [(column.name, column.get().type) for column in columns])


def check(text: str, kind: str) -> exp.Expr:
    """The tree, once it is known to be of the right kind and to call only known functions."""
    tree = parse(text)
    if kind == "query" and not isinstance(tree, exp.Query):
        raise SqlError("the SQL must be a SELECT")
    if kind == "predicate" and not isinstance(tree, exp.Condition | exp.Paren):
        raise SqlError("the SQL must be one condition, such as amount > 0")
    for call in tree.find_all(exp.Anonymous):
        if not is_explode(call):
            functions.check(call.name.lower())
    return tree


@contextmanager
def _shallow() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise SqlError(TOO_DEEP) from None
