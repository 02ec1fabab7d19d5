"""Spark SQL without Spark: parsed by sqlglot, typed and rewritten here, run by a locked DuckDB.

Both libraries are imported only when a statement needs them.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Literal

import polars as pl

from dq.core.source import Source
from dq.sql import simple, transfer
from dq.sql.errors import SqlError

__all__ = ["Predicate", "SqlError", "columns_of", "predicate", "query", "syntax_error"]


@dataclass(frozen=True, eq=False)
class Predicate:
    """A condition on each row."""

    # The columns that it reads, as the schema spells them.
    columns: tuple[str, ...]
    # The condition itself, when Polars means the same by it.
    expr: pl.Expr | None
    # Otherwise DuckDB's query, and the instant that it takes for now.
    sql: str = ""
    now: datetime | None = None
    # What that query is handed: the columns, and some of them as the file's text too.
    inputs: tuple[str, ...] = ()

    @property
    def texts(self) -> list[str]:
        """The columns whose text in the file it matches with a pattern."""
        return [name for name in self.columns if transfer.TEXT_OF + name in self.inputs]

    def mask(self, frame: pl.DataFrame, text: Mapping[str, pl.Series] | None = None) -> pl.Series:
        """True, false or NULL for each row of a frame that has the columns. `text` is a batch's."""
        if self.expr is not None:
            return frame.select(self.expr.alias("mask")).to_series()
        from dq.sql import database

        assert self.now is not None
        given = transfer.stored(frame, self.inputs, text)
        return database.on_frame(self.sql, given, self.now).to_series().alias("mask")


def predicate(
    text: str, schema: pl.Schema, now: datetime, from_text: Collection[str] = ()
) -> Predicate:
    """Check and translate a boolean expression. It works in the time zone of `now`."""
    inputs, expr, sql = _translated(text, tuple(schema.items()), frozenset(from_text))
    return Predicate(tuple(transfer.columns_behind(inputs)), expr, sql, now, inputs)


def query(text: str, tables: Mapping[str, Source], now: datetime) -> pl.DataFrame:
    """Run one SELECT. Columns come back in Spark's types: timestamps as UTC microseconds."""
    from dq.sql import database, translation

    schemas = tuple((name, tuple(t.schema.items()), t.from_text) for name, t in tables.items())
    return database.query(translation.query(text, schemas), tables, now)


def syntax_error(text: str, kind: Literal["predicate", "query"]) -> str | None:
    """What is wrong with the text whatever the data, if anything."""
    if kind == "predicate" and simple.is_well_formed(text):
        return None
    from dq.sql import translation

    try:
        translation.check(text, kind)
    except SqlError as error:
        return str(error)
    return None


def columns_of(text: str) -> list[str]:
    """The columns that a predicate names, or that a query plainly takes from `primary`."""
    from dq.sql import parsing

    try:
        return parsing.column_names(text)
    except SqlError:
        return []


@lru_cache(maxsize=4096)
def _translated(
    text: str, schema: tuple[tuple[str, pl.DataType], ...], from_text: frozenset[str]
) -> tuple[tuple[str, ...], pl.Expr | None, str]:
    if plain := simple.translate(text, dict(schema)):
        return tuple(plain[1]), plain[0], ""
    from dq.sql import translation

    plan = translation.predicate(text, schema, from_text)
    return tuple(plan.reads["primary"]), None, plan.sql
