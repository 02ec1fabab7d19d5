"""Works a formula out on columns, in fractions of whole numbers of any size."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from dq.sql.translated import OPERAND

_USUAL_PLACES = (2, 4, 6, 9, 12)
_SAFE_UNITS = 1e15  # No two decimals of 15 digits share a double.
_IN_DOUBLES: dict[str, Any] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply},
    **{"/": np.divide, "%": np.fmod},
}


@dataclass(frozen=True)
class _Numbers:
    top: Any  # Python's integers, which do not overflow.
    bottom: Any  # Likewise, or one for all.
    doubles: Any  # For the rows on which an operand is NaN or infinite.
    finite: Any
    present: Any


def evaluate(steps: str, columns: list[pl.Series]) -> pl.Series:
    """The nearest doubles. As in Spark, NULL for a NULL operand and for a division by zero."""
    operands, stack = iter(columns), list[_Numbers]()
    with np.errstate(all="ignore"):
        for step in steps:
            if step == OPERAND:
                stack.append(_read(next(operands)))
            else:
                stack[-2:] = [_apply(step, *stack[-2:])]
        [found] = stack
        doubles = np.where(found.finite, _quotients(found.top, found.bottom), found.doubles)
    absent = np.flatnonzero(~found.present)
    return pl.Series(doubles).scatter(absent, None) if len(absent) else pl.Series(doubles)


def _read(column: pl.Series) -> _Numbers:
    """Without Polars' expressions, each of which costs more than a batch's arithmetic."""
    whole = None if column.dtype.is_float() else np.array(column.to_physical().to_list(), object)
    present = np.ones(len(column), bool)
    if column.has_nulls():
        present = np.array([value is not None for value in column.to_physical().to_list()])
    doubles = column.cast(pl.Float64).to_numpy()
    if whole is None:
        finite = np.isfinite(doubles)
        return _Numbers(*_as_printed(np.where(finite, doubles, 0)), doubles, finite, present)
    bottom = 10 ** getattr(column.dtype, "scale", 0)
    return _Numbers(np.where(present, whole, 0), bottom, doubles, True, present)


def _as_printed(doubles: Any) -> tuple[Any, Any]:
    for places in _USUAL_PLACES:
        units = np.rint(doubles * 10.0**places)
        if ((np.abs(units) < _SAFE_UNITS) & (units / 10.0**places == doubles)).all():
            return units.astype(np.int64).astype(object), 10**places
    ratios = [Decimal(repr(double)).as_integer_ratio() for double in doubles.tolist()]
    top, bottom = np.array(ratios, dtype=object).T
    return top, bottom


def _apply(operator: str, a: _Numbers, b: _Numbers) -> _Numbers:
    present = a.present & b.present
    if operator in "/%":
        zero = (b.top == 0) & b.finite
        present &= ~zero
        b = _Numbers(np.where(b.top == 0, 1, b.top), b.bottom, b.doubles, b.finite, b.present)
    if operator == "*":
        top, bottom = a.top * b.top, a.bottom * b.bottom
    elif operator == "/":
        top, bottom = a.top * b.bottom * np.sign(b.top), a.bottom * abs(b.top)
    else:
        left, right, bottom = _over_one_bottom(a, b)
        if operator == "%":
            top = abs(left) % abs(right) * np.sign(left)
        else:
            top = left + right if operator == "+" else left - right
    doubles = _IN_DOUBLES[operator](a.doubles, b.doubles)
    return _Numbers(top, bottom, doubles, a.finite & b.finite, present)


def _over_one_bottom(a: _Numbers, b: _Numbers) -> tuple[Any, Any, Any]:
    if isinstance(a.bottom, int) and isinstance(b.bottom, int) and a.bottom == b.bottom:
        return a.top, b.top, a.bottom
    return a.top * b.bottom, b.top * a.bottom, a.bottom * b.bottom


def _quotients(top: Any, bottom: Any) -> Any:
    try:
        return (top / bottom).astype(np.float64)
    except OverflowError:
        return np.frompyfunc(_or_infinite, 2, 1)(top, bottom).astype(np.float64)


def _or_infinite(top: int, bottom: int) -> float:
    try:
        return top / bottom
    except OverflowError:
        return math.inf if top > 0 else -math.inf
