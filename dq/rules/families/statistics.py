"""Statistics of numbers. NULL is left out, and a rule with no values fails."""

import math
from collections.abc import Callable
from typing import Any

import polars as pl

from dq.rules.aggregates import (
    Aggregate,
    Count,
    Maximum,
    Minimum,
    Moments,
    Spread,
    Total,
    WrittenTotal,
    ratio,
)
from dq.rules.context import Data
from dq.rules.fields import Field
from dq.rules.measure import Measure, Metric, column_metric
from dq.rules.registry import NUMBER, rule_type
from dq.rules.thresholds import as_written


def total_and_count(field: Field) -> list[Aggregate]:
    """Sums and counts can be added across batches; averages cannot."""
    field = field.numeric()
    count = Count(field.value.is_not_null())
    if field.written:
        return [WrittenTotal(field.value), count]
    if isinstance(field.dtype, pl.Decimal):
        wide: pl.DataType = pl.Decimal(38, field.dtype.scale)
    else:
        wide = pl.Float64() if field.dtype.is_float() else pl.Int128()
    return [Total(field.value.cast(wide)), count]


def total(amount: float, count: int) -> float | None:
    return amount if count else None


def _dispersion(field: Field, statistic: str, finish: Callable[[float], float]) -> Measure:
    def compute(spread: Spread) -> float | None:
        return finish(spread.products[0] / spread.count) if spread.count else None

    state = [Moments(field.numeric().value.cast(pl.Float64))]
    return Measure([Metric(column_metric(statistic, field), compute, state)])


@rule_type(
    'Mean "amount" between 20 and 200', NUMBER, revealing=["Mean"], where=True, analyzer=True
)
def mean(data: Data, column: str) -> Measure:
    """The average."""
    field = data.field(column)
    return Measure([Metric(column_metric("Mean", field), ratio, total_and_count(field))])


@rule_type('Sum "amount" > 0', NUMBER, revealing=["Sum"], where=True, analyzer=True)
def sum_(data: Data, column: str) -> Measure:
    """The total. Integers, decimals and numbers in text files add up exactly.

    The sum of no values is not 0.
    """
    field = data.field(column)
    return Measure([Metric(column_metric("Sum", field), total, total_and_count(field))])


@rule_type(
    'StandardDeviation "amount" < 500',
    NUMBER,
    revealing=["StandardDeviation"],
    where=True,
    analyzer=True,
)
def standard_deviation(data: Data, column: str) -> Measure:
    """The population form, so 0 for one row."""
    return _dispersion(data.field(column), "StandardDeviation", math.sqrt)


@rule_type('Variance "amount" < 2500', NUMBER, revealing=["Variance"], where=True, analyzer=True)
def variance(data: Data, column: str) -> Measure:
    """The population form, so 0 for one row."""
    return _dispersion(data.field(column), "Variance", float)


@rule_type('Range "amount" < 1000', NUMBER, revealing=["Range"], where=True, analyzer=True)
def range_(data: Data, column: str) -> Measure:
    """The maximum less the minimum. From Deequ; Glue does not have it."""
    field = data.field(column).numeric()

    def compute(least: Any, greatest: Any) -> Any:
        if least is None:
            return None
        return as_written(greatest) - as_written(least) if field.written else greatest - least

    state = [Minimum(field.value), Maximum(field.value)]
    return Measure([Metric(column_metric("Range", field), compute, state)])


@rule_type(
    'ColumnCorrelation "height" "weight" > 0.5',
    NUMBER,
    metrics=["ColumnCorrelation"],
    where=True,
    analyzer=True,
)
def column_correlation(data: Data, first: str, second: str) -> Measure:
    """Pearson's coefficient, over rows that have both. Undefined if a column is constant."""

    def compute(spread: Spread) -> float | None:
        if not spread.count:
            return None
        xx, xy, yy = spread.products
        if not 0 < xx * yy < math.inf:
            return math.nan
        return max(-1.0, min(1.0, xy / math.sqrt(xx * yy)))

    fields = [data.field(name).numeric() for name in (first, second)]
    both = pl.all_horizontal(field.value.is_not_null() for field in fields)
    values = [pl.when(both).then(field.value.cast(pl.Float64)) for field in fields]
    return Measure(
        [Metric(column_metric("ColumnCorrelation", *fields), compute, [Moments(*values)])]
    )
