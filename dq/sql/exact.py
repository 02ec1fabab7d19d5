"""Arithmetic on numbers as they were written, so that 1.10 + 2.20 is 3.30.

A file's 1.10 is held as the nearest double, whose shortest text is that number again. In SQL that
reads such a column, each run of operators is a formula over those decimals. It is worked out
without rounding, and gives the nearest double. So every type stays what it is in Spark.
"""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

import polars as pl

from dq.core.dtypes import leaves
from dq.sql.kernels import FORMULA
from dq.sql.spark_types import DOUBLE
from dq.sql.translated import OPERAND, Formula, Value, build, condition, listed

T = TypeVar("T")

# What a sum's terms are added up in: it holds ten million of the largest.
_TERM, _LARGEST_TERM = pl.Decimal(38, 16), "1e15"


@dataclass
class _Translation:
    as_written: bool
    # The text of GROUP BY's keys. Once rows are grouped, a key's operands are out of reach.
    keys: set[str] = field(default_factory=set)


_current = ContextVar[_Translation | None]("translation", default=None)


def translated(translate: Callable[[], T], written: Callable[[T], Iterable[pl.DataType]]) -> T:
    """`written` gives the types of those columns that a translation reads and that were text."""

    def attempt(as_written: bool) -> T:
        token = _current.set(_Translation(as_written))
        try:
            return translate()
        finally:
            _current.reset(token)

    first = attempt(as_written=False)
    return attempt(as_written=True) if any(map(has_fractions, written(first))) else first


def _translation() -> _Translation:
    return _current.get() or _Translation(as_written=False)


def keep_whole(keys: Iterable[Value]) -> bool:
    """From now on, formulas take these as operands. Whether any was a formula itself."""
    worked = {key.sql for key in keys if is_worked_out(key)}
    _translation().keys |= worked
    return bool(worked)


def has_fractions(dtype: pl.DataType) -> bool:
    return any(leaf == DOUBLE or leaf.is_decimal() for leaf in leaves(dtype))


def applies(*operands: Value) -> bool:
    return _translation().as_written or any(operand.formula for operand in operands)


def _formula_of(value: Value) -> Formula:
    if value.formula and value.sql not in _translation().keys:
        return value.formula
    return Formula(OPERAND, (value,))


def formula(operator: str, left: Value, right: Value) -> Formula:
    first, second = _formula_of(left), _formula_of(right)
    return Formula(first.steps + second.steps + operator, first.operands + second.operands)


def nearest(worked: Formula) -> Value:
    return Value(f"{FORMULA}('{worked.steps}', {listed(worked.operands)})", DOUBLE, formula=worked)


def is_worked_out(value: Value) -> bool:
    return _formula_of(value).steps != OPERAND


def compare(operator: str, left: Value, right: Value, double: Callable[[Value], Value]) -> Value:
    """By the nearest doubles, and where those are equal by the digits beyond them."""
    a, b = (nearest(_formula_of(v)) if is_worked_out(v) else double(v) for v in (left, right))
    difference = formula("-", left, right)
    if "/" in difference.steps:  # No file can hold all the digits of a third.
        return condition(f"{{0}} {operator} {{1}}", a, b)
    rest = build("coalesce(nullif({0}, CAST('NaN' AS DOUBLE)), 0)", DOUBLE, nearest(difference))
    if operator == "=":  # In this form it can still be a join's key.
        return condition("{0} = {1} AND {2} = 0", a, b, rest)
    either = f"CASE WHEN {{0}} = {{1}} THEN {{2}} {operator} 0 ELSE {{0}} {operator} {{1}} END"
    return condition(either, a, b, rest)


def total(value: Value, add_up: Callable[[Value], Value]) -> Value:
    """A sum. Terms that no decimal holds, such as NaN and 1e-300, are added as doubles."""
    decimal = "TRY_CAST(CAST({0} AS STRING) AS DECIMAL(38,16))"
    # Text is slow, and most amounts have few places.
    short = "abs({0}) < 1e11 AND round({0} * 1e4) / 1e4 = {0}"
    quick = "CAST(CAST(round({0} * 1e4) AS BIGINT) AS DECIMAL(18,0)) * 0.0001"
    fits = f"abs({{0}}) < {_LARGEST_TERM} AND CAST(CAST({decimal} AS STRING) AS DOUBLE) = {{0}}"
    held = f"CASE WHEN {short} THEN CAST({quick} AS DECIMAL(38,16)) WHEN {fits} THEN {decimal}"
    others = f"CASE WHEN {short} THEN 0 WHEN {fits} THEN 0 ELSE {{0}} END"
    parts = build(f"{held} ELSE 0 END", _TERM, value), build(others, DOUBLE, value)
    return nearest(formula("+", *map(add_up, parts)))
