"""Tests of each value."""

import re
from dataclasses import replace
from functools import partial

import polars as pl

from dq.core.errors import did_you_mean
from dq.dqdl.ruleset import Condition, Kind, Number, Text
from dq.rules.aggregates import Aggregate, Maximum, Minimum
from dq.rules.comparisons import as_instants, compare
from dq.rules.context import Data
from dq.rules.date_operands import shifted
from dq.rules.errors import RuleError
from dq.rules.fields import Field
from dq.rules.measure import ALL, Measure, Metric, RowTest, column_metric, reason, share
from dq.rules.registry import NUMBER, rule_type
from dq.rules.value_tests import meets
from dq.sql import casts

# The ends of a column that can break each operator.
ENDS: dict[str, list[type[Aggregate]]] = {
    ">": [Minimum],
    ">=": [Minimum],
    "<": [Maximum],
    "<=": [Maximum],
}
BOTH_ENDS: list[type[Aggregate]] = [Minimum, Maximum]
MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
TYPES = ("BOOLEAN", "DATE", "TIMESTAMP", "INTEGER", "LONG", "FLOAT", "DOUBLE")
OTHER_SPELLINGS = {"INT": "INTEGER", "BIGINT": "LONG", "BOOL": "BOOLEAN", "DATETIME": "TIMESTAMP"}


def extremes(field: Field, operator: str = "", suffix: str = "") -> list[Metric]:
    return [
        Metric(column_metric(end.__name__ + suffix, field), lambda value: value, [end(field.value)])
        for end in ENDS.get(operator, BOTH_ENDS)
    ]


def lengths(field: Field) -> Field:
    if field.dtype in (pl.List, pl.Array):
        length = field.value.list.len() if field.dtype == pl.List else field.value.arr.len()
    else:
        length = field.text().str.len_chars()
    return field.converted(length.fill_null(0), pl.UInt32())


def _compliance(data: Data, field: Field, statistic: str, passes: pl.Expr) -> Metric:
    variant = " ".join([data.rule.type, data.condition.text, *map(str, data.rule.tags.values())])
    return share(column_metric(f"{statistic}.Compliance", field), passes, variant)


def _each_value(
    data: Data, field: Field, passes: pl.Expr, complaint: str, statistic: str
) -> Measure:
    rows = RowTest(passes, reason([field], complaint), [field])
    metric = _compliance(data, field, statistic, passes)
    return Measure([metric], metric, data.rule.threshold or ALL, rows)


@rule_type(
    'ColumnValues "status" in ["NEW", "PAID"] with threshold > 0.99',
    (Kind.NUMBER, Kind.DATE, Kind.STRING),
    metrics=["Compliance"],
    revealing=["Minimum", "Maximum"],
    rows=True,
    where=True,
    threshold=True,
    analyzer=True,
)
def column_values(data: Data, column: str) -> Measure:
    """Each value meets the condition.

    NULL fails, but passes `!=` and `not in`; naming `NULL` reverses that. `matches` tests the
    whole value. Text is cast for a date condition and for `between`, `!=` and lists of numbers,
    and fails if it does not cast. As an analyzer: the minimum and maximum, or those of the length.
    """
    field, condition = data.field(column), data.rule.condition
    if condition is None:
        return Measure(extremes(field) if field.dtype.is_numeric() else _printed_lengths(field))
    complaint = f"expected {condition.text}"
    measure = _each_value(data, field, meets(data, field, condition), complaint, "ColumnValues")
    numbers = condition.kind == Kind.NUMBER and isinstance(condition.operands[0], Number)
    if numbers and condition.operator in (*ENDS, "="):
        ends = extremes(field.numeric(), condition.operator)
        return replace(measure, metrics=[*ends, *(measure.metrics if data.rule.threshold else [])])
    if numbers and condition.operator == "between" and field.dtype.is_numeric():
        return replace(measure, metrics=[*extremes(field), *measure.metrics])
    return measure


def _printed_lengths(field: Field) -> list[Metric]:
    if not (field.has_text or field.dtype.is_nested()):
        field = field.converted(field.value.cast(pl.String), pl.String())
    return extremes(lengths(field), suffix="Length")


@rule_type(
    'ColumnLength "currency" = 3',
    NUMBER,
    metrics=["Compliance"],
    revealing=["MinimumLength", "MaximumLength"],
    rows=True,
    where=True,
    threshold=True,
    analyzer=True,
)
def column_length(data: Data, column: str) -> Measure:
    """Each text's number of characters, or each list's number of items. NULL has length 0."""
    field, condition = data.field(column), data.rule.condition
    length = lengths(field)
    length = replace(length, value=data.shared(length.value))
    if condition is None:
        return Measure(extremes(length, suffix="Length"))
    passes, complaint = meets(data, length, condition), f"expected a length {condition.text}"
    measure = _each_value(data, field, passes, complaint, "ColumnValues")
    ends = extremes(length, condition.operator, "Length")
    return replace(measure, metrics=[*ends, *(measure.metrics if data.rule.threshold else [])])


@rule_type(
    'ColumnDataType "born" = "DATE" with format = "dd/MM/yyyy"',
    (Kind.STRING,),
    metrics=["Compliance"],
    rows=True,
    where=True,
    threshold=True,
    tags=("format",),
)
def column_data_type(data: Data, column: str) -> Measure:
    """Each value survives Spark's cast to the type; NULL does not.

    The types are BOOLEAN, DATE, TIMESTAMP, INTEGER, LONG, FLOAT, DOUBLE and DECIMAL(p,s), in any
    case. `format` is a Java date pattern.
    """
    field, condition = data.field(column), data.condition
    names, pattern = _type_names(condition), data.rule.tags.get("format")

    def casts_to_any(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        format = None if pattern is None else str(pattern)
        return pl.any_horizontal(casts.castable(value, dtype, name, format) for name in names)

    if field.has_text:
        fits = data.by_distinct(field.coded_text(), partial(casts_to_any, dtype=pl.String()))
    else:
        fits = casts_to_any(field.value, field.dtype)
    complaint = f"expected {'anything but ' if condition.negated else ''}{' or '.join(names)}"
    complaint += f" as {pattern}" if pattern else ""
    return _each_value(
        data, field, ~fits if condition.negated else fits, complaint, "ColumnDataType"
    )


def _type_names(condition: Condition) -> list[str]:
    if condition.test != "in":
        raise RuleError("ColumnDataType takes = or !=", "", condition.span)
    names = [(each.value if isinstance(each, Text) else each.text) for each in condition.operands]
    for name in map(str.upper, names):
        if name not in TYPES and not re.fullmatch(r"DECIMAL\( *\d+ *, *\d+ *\)", name):
            hint = did_you_mean(OTHER_SPELLINGS.get(name, name), TYPES)
            hint = hint or f"use {', '.join(TYPES)} or DECIMAL(p,s)"
            raise RuleError(f"unknown type {name}", hint, condition.span)
    return [name.upper() for name in names]


@rule_type(
    'DataFreshness "updated_at" <= 24 hours',
    (Kind.DURATION,),
    metrics=["Compliance"],
    rows=True,
    where=True,
)
def data_freshness(data: Data, column: str) -> Measure:
    """The age of every value, not only the newest, meets the condition. NULL fails."""
    field, condition = data.field(column), data.condition
    ages = [operand.value for operand in condition.operands if isinstance(operand, Number)]
    instants = [shifted(data.now, -age) for age in reversed(ages)]
    test = compare(
        as_instants(field, data.now), MIRRORED.get(condition.test, condition.test), instants
    )
    passes = ~test if condition.negated else test
    return _each_value(data, field, passes, f"expected an age {condition.text}", "DataFreshness")
