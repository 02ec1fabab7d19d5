"""Missing values."""

from dataclasses import replace

import polars as pl

from dq.rules.context import Data
from dq.rules.measure import ALL, Measure, RowTest, column_metric, share
from dq.rules.registry import NUMBER, rule_type


@rule_type(
    'Completeness "email" > 0.95',
    NUMBER,
    metrics=["Completeness"],
    rows=True,
    row_operand=False,
    where=True,
    analyzer=True,
)
def completeness(data: Data, column: str) -> Measure:
    """The share of rows that are not NULL. Empty text and NaN are values."""
    field = data.field(column)
    present = field.present
    rows = RowTest(present, pl.lit(f"{column} is NULL"), [field])
    return Measure([share(column_metric("Completeness", field), present)], rows=rows)


@rule_type('IsComplete "id"', metrics=["Completeness"], rows=True, where=True)
def is_complete(data: Data, column: str) -> Measure:
    """No row is NULL."""
    return replace(completeness(data, column), expects=ALL)
