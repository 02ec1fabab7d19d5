"""Repeated and distinct values."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from dq.rules.aggregates import Count, Distinct, Frequencies, ratio
from dq.rules.context import Data
from dq.rules.errors import RuleError
from dq.rules.fields import Field
from dq.rules.measure import (
    ALL,
    Measure,
    Metric,
    RowTest,
    column_metric,
    dataset_metric,
    reason,
    share,
)
from dq.rules.registry import NUMBER, rule_type

ALMOST_ALL = 1 - 1e-15
REPEATED = "which occurs more than once"


def _keyed(fields: Sequence[Field]) -> pl.Expr:
    return pl.any_horizontal(field.value.is_not_null() for field in fields)


def _occurs_once(repeated: pl.Expr, fields: Sequence[Field]) -> RowTest:
    return RowTest(~repeated, reason(fields, REPEATED), fields, nearly_perfect=ALMOST_ALL)


@rule_type(
    'Uniqueness "email" > 0.99',
    NUMBER,
    metrics=["Uniqueness"],
    rows=True,
    row_operand=False,
    where=True,
    analyzer=True,
)
def uniqueness(data: Data, column: str, *more: str) -> Measure:
    """Rows whose key occurs once, as a share of rows with a key. Every copy of a repeat fails.

    A wholly NULL key is left out; a partly NULL one is a value and can repeat.
    """
    fields = [data.field(name) for name in (column, *more)]
    repeated = data.repeats(fields).flag
    metric = Metric(
        column_metric("Uniqueness", *fields),
        lambda copies, keyed: ratio(keyed - copies, keyed),
        [Count(repeated), Count(_keyed(fields))],
    )
    return Measure([metric], rows=_occurs_once(repeated, fields))


@rule_type('IsUnique "id"', metrics=["Uniqueness"], rows=True, where=True)
def is_unique(data: Data, column: str, *more: str) -> Measure:
    """Uniqueness is 1."""
    return replace(uniqueness(data, column, *more), expects=ALL)


@rule_type(
    'IsPrimaryKey "shop" "id"', metrics=["Uniqueness", "Completeness"], rows=True, where=True
)
def is_primary_key(data: Data, column: str, *more: str) -> Measure:
    """The key is unique, and no part of it is NULL."""
    fields = [data.field(name) for name in (column, *more)]
    complete = pl.all_horizontal(field.value.is_not_null() for field in fields)
    passes = complete & ~data.repeats(fields).flag
    why = (
        pl.when(complete).then(reason(fields, REPEATED)).otherwise(reason(fields, "not a full key"))
    )
    metrics = [
        *uniqueness(data, column, *more).metrics,
        *(share(column_metric("Completeness", f), f.value.is_not_null()) for f in fields),
    ]
    tested = share(column_metric("Compliance", *fields), passes)
    return Measure(metrics, tested, ALL, RowTest(passes, why, fields))


@rule_type(
    'UniqueValueRatio "sku" > 0.5',
    NUMBER,
    metrics=["UniqueValueRatio"],
    rows=True,
    where=True,
    analyzer=True,
)
def unique_value_ratio(data: Data, column: str) -> Measure:
    """Values that occur once, as a share of distinct values. NULL is left out."""
    field = data.field(column)
    repeats = data.repeats([field])
    metric = Metric(
        column_metric("UniqueValueRatio", field),
        lambda copies, keyed: ratio(keyed - copies, keyed - copies + repeats.count),
        [Count(repeats.flag), Count(_keyed([field]))],
    )
    return Measure([metric], rows=_occurs_once(repeats.flag, [field]))


@rule_type(
    "DuplicateRowCount = 0",
    NUMBER,
    metrics=["DuplicateRowCount"],
    rows=True,
    row_operand=False,
    where=True,
    analyzer=True,
)
def duplicate_row_count(data: Data, *columns: str) -> Measure:
    """Rows that equal another in the given columns, or in all. Three copies count 3.

    From Deequ; Glue does not have it.
    """
    if not (fields := [data.field(name) for name in columns or data.primary.schema]):
        raise RuleError("the data has no columns")
    repeated = data.repeats(fields).flag
    statistic = "DuplicateRowCount"
    name = column_metric(statistic, *fields) if columns else dataset_metric(statistic)
    why = reason(fields, REPEATED) if columns else pl.lit("the row occurs more than once")
    rows = RowTest(~repeated, why, fields if columns else (), perfect=0, nearly_perfect=2)
    return Measure([Metric(name, float, [Count(repeated)])], rows=rows)


@rule_type(
    'DistinctValuesCount "country" <= 10',
    NUMBER,
    metrics=["DistinctValuesCount"],
    where=True,
    analyzer=True,
)
def distinct_values_count(data: Data, column: str) -> Measure:
    """The exact number of distinct values. NULL counts as one."""
    field = data.field(column)
    name = column_metric("DistinctValuesCount", field)
    return Measure([Metric(name, len, [Distinct(field.coded)])])


@rule_type('Entropy "status" > 1', NUMBER, metrics=["Entropy"], where=True, analyzer=True)
def entropy(data: Data, column: str) -> Measure:
    """Shannon entropy of the values, with the natural logarithm. NULL is left out."""

    def compute(frequencies: pl.Series) -> float | None:
        counts = frequencies.struct["count"].sort()  # The same sum, however the rows were split.
        return abs(counts.entropy() or 0.0) if len(counts) else None

    field = data.field(column)
    return Measure([Metric(column_metric("Entropy", field), compute, [Frequencies(field.coded)])])
