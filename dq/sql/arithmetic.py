"""Spark's `+ - * / % div` on numbers, dates and intervals."""

from dataclasses import replace
from decimal import Decimal

import polars as pl

from dq.sql import exact, zones
from dq.sql.conversions import as_decimal, cast, implicit, numeric, unified, wrapped
from dq.sql.errors import SqlError
from dq.sql.instants import DAY
from dq.sql.spark_types import (
    BITS,
    DATE,
    DAYS,
    DOUBLE,
    FLOAT,
    INT,
    INTERVALS,
    LONG,
    MAX_PRECISION,
    MICROS,
    MONTHS,
    NULL,
    STRING,
    TIMESTAMP,
    adjusted,
    describe,
    digits,
    duck_name,
)
from dq.sql.translated import Value, build, literal, once

_TIMES = (DATE, TIMESTAMP, *INTERVALS)


def apply(operator: str, left: Value, right: Value) -> Value:
    if left.type in _TIMES or right.type in _TIMES:
        return _with_time(operator, left, right)
    if NULL in (left.type, right.type):
        left, right = unified([left, right])
    left, right = numeric(left), numeric(right)
    types = {left.type, right.type}
    as_written = exact.applies(left, right) and operator != "div" and FLOAT not in types
    if as_written and (DOUBLE in types or (operator == "/" and types <= BITS.keys())):
        return exact.nearest(exact.formula(operator, left, right))
    if left.type.is_float() or right.type.is_float() or types <= BITS.keys():
        return _binary(operator, *unified([left, right]))
    result = _decimal(operator, as_decimal(left, right), as_decimal(right, left))
    # Spark rounds a decimal that could outgrow 38 digits. A comparison need not.
    if as_written and operator != "/" and digits(result.type)[0] == MAX_PRECISION:
        return replace(result, formula=exact.formula(operator, left, right))
    return result


def negate(value: Value) -> Value:
    if type(value.constant) is int:
        return literal(-value.constant, INT if value.constant == 2**31 else value.type)
    if type(value.constant) is Decimal:
        return literal(value.constant.copy_negate(), value.type)
    value = value if value.type in INTERVALS else numeric(value)
    return build("-{0}", value.type, value)


def duck_interval(value: Value) -> str:
    """An interval in DuckDB's own type; a number as it is."""
    if value.type == MONTHS:
        return f"to_months(CAST({value} AS INT))"
    return f"to_microseconds({value})" if value.type in INTERVALS else value.sql


def divide_decimals(left: Value, right: Value, result: pl.Decimal) -> Value:
    """Exact division, rounded half up. DuckDB would divide as doubles."""
    shift = result.scale - digits(left.type)[1] + digits(right.type)[1]
    unscaled = "CAST(replace(CAST({0} AS STRING), '.', '') AS HUGEINT) * "
    top = build(unscaled + str(10 ** max(shift, 0)), LONG, left)
    bottom = build(f"nullif({unscaled}{10 ** max(-shift, 0)}, 0)", LONG, right)
    quotient = build("({0} + sign({0}) * (abs({1}) // 2)) // {1}", LONG, top, bottom)
    unit = literal(Decimal(1).scaleb(-result.scale), pl.Decimal(38, result.scale))
    scaled = f"TRY_CAST(TRY_CAST({{0}} AS DECIMAL(38,0)) * {{1}} AS {duck_name(result)})"
    return build(scaled, result, quotient, unit)


def _binary(operator: str, left: Value, right: Value) -> Value:
    dtype = left.type
    if operator == "/":
        return build("{0} / nullif({1}, 0)", DOUBLE, cast(left, DOUBLE), cast(right, DOUBLE))
    if operator == "div":
        if dtype.is_float():
            raise SqlError("div needs whole numbers or decimals: use / or cast")
        return build("{0} // nullif({1}, 0)", LONG, cast(left, LONG), cast(right, LONG))
    if operator == "%":
        return build("{0} % nullif({1}, 0)", dtype, left, right)
    if dtype.is_float() or dtype == LONG:
        return build(f"{{0}} {operator} {{1}}", dtype, left, right)
    return wrapped(build(f"CAST({{0}} AS BIGINT) {operator} {{1}}", LONG, left, right), dtype)


def _decimal(operator: str, left: Value, right: Value) -> Value:
    (p1, s1), (p2, s2) = digits(left.type), digits(right.type)
    scale = max(s1, s2)
    if operator == "/":
        scale = max(6, s1 + p2 + 1)
        return divide_decimals(left, right, adjusted(p1 - s1 + s2 + scale, scale))
    if operator == "div":
        multiple = _decimal("-", left, _decimal("%", left, right))
        return cast(divide_decimals(multiple, right, pl.Decimal(38, 0)), LONG)
    if operator == "*":
        result = adjusted(p1 + p2 + 1, s1 + s2)
    elif operator == "%":
        result = adjusted(min(p1 - s1, p2 - s2) + scale, scale)
    else:
        result = adjusted(max(p1 - s1, p2 - s2) + scale + 1, scale)
    a, b = (f"DECIMAL(38,{own if operator == '*' else scale})" for own in (s1, s2))
    second = f"CAST({{1}} AS {b})" if operator != "%" else f"nullif(CAST({{1}} AS {b}), 0)"
    wide = f"CAST({{0}} AS {a}) {operator} {second}"
    return build(f"TRY_CAST({wide} AS {duck_name(result)})", result, left, right)


def _with_time(operator: str, left: Value, right: Value) -> Value:
    if operator in "+*" and left.type not in (DATE, TIMESTAMP):
        moment_second = right.type in (DATE, TIMESTAMP, STRING) and operator == "+"
        if moment_second or (operator == "*" and right.type in INTERVALS):
            left, right = right, left
    if operator in "*/" and left.type in INTERVALS:
        scaled = _binary(operator, cast(Value(left.sql, LONG), DOUBLE), implicit(right, DOUBLE))
        return build(
            "CAST(round({0}) AS BIGINT)", MICROS if left.type == DAYS else left.type, scaled
        )
    if operator in "+-":
        if left.type in INTERVALS:
            left, right = unified([left, right])
            return build(f"{{0}} {operator} {{1}}", left.type, left, right)
        if right.type in INTERVALS:
            return _shift(operator, left, right)
        if left.type == DATE and (right.type == NULL or BITS.get(right.type)):
            return build(f"{{0}} {operator} {{1}}", DATE, left, cast(right, INT))
    if operator == "-":
        dtype = TIMESTAMP if TIMESTAMP in (left.type, right.type) else DATE
        ends = [implicit(left, dtype), implicit(right, dtype)]
        ends = ends if dtype == DATE else [zones.local(end) for end in ends]
        return build("epoch_us({0}) - epoch_us({1})", DAYS if dtype == DATE else MICROS, *ends)
    raise SqlError(f"{describe(left.type)} {operator} {describe(right.type)} has no meaning")


def _shift(operator: str, moment: Value, interval: Value) -> Value:
    """Months and whole days go by the calendar, so one may have 23 hours. The rest elapses."""
    if moment.type == DATE and interval.type != MICROS:
        return Value(f"CAST({moment} {operator} {duck_interval(interval)} AS DATE)", DATE)

    def by_calendar(start: Value, length: Value) -> Value:
        there = Value(f"{zones.local(start)} {operator} {duck_interval(length)}", TIMESTAMP)
        return zones.instant(there)

    def by_calendar_and_clock(start: Value, length: Value) -> Value:
        days = Value(f"{length} // {DAY} * {DAY}", DAYS)
        day = f"CASE WHEN {days} = 0 THEN {start} ELSE {by_calendar(start, days)} END"
        return Value(f"({day} {operator} to_microseconds({length} % {DAY}))", TIMESTAMP)

    move = by_calendar_and_clock if interval.type == MICROS else by_calendar
    moved = once(move, implicit(moment, TIMESTAMP), interval)
    return cast(moved, STRING) if moment.type == STRING else moved
