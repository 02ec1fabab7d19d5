"""Comparisons, choices, NULL handling and casts written as functions."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from dq.sql import exact, spark_types
from dq.sql.conversions import cast, comparable, unified
from dq.sql.errors import SqlError
from dq.sql.functions.signatures import function, template
from dq.sql.spark_types import BITS, BOOLEAN, DOUBLE, NULL, STRING, duck_name
from dq.sql.translated import NOTHING, Value, build, condition, listed


def compare(operator: str, left: Value, right: Value) -> Value:
    sides = left, right
    numbers = all(side.type.is_numeric() and side.type != spark_types.FLOAT for side in sides)
    if numbers and any(map(exact.is_worked_out, sides)):
        return exact.compare(operator, left, right, partial(cast, target=DOUBLE))
    equality = operator not in ("<", "<=", ">", ">=")
    return condition(f"{{0}} {operator} {{1}}", *comparable(left, right, equality))


def choose(tests: Sequence[Value], results: Sequence[Value]) -> Value:
    """CASE. The last result is for when no test holds."""
    *chosen, otherwise = unified(results)
    branches = " ".join(f"WHEN {a} THEN {b}" for a, b in zip(tests, chosen, strict=True))
    return Value(f"(CASE {branches} ELSE {otherwise} END)", otherwise.type)


def try_cast(value: Value, target: pl.DataType) -> Value:
    """Unlike CAST, it gives NULL for an overflow, and for text with a fraction."""
    if target in BITS and value.type == STRING:
        return build(
            "CASE WHEN NOT contains({0}, '.') THEN {1} END", target, value, cast(value, target)
        )
    if target in BITS and value.type.is_numeric():
        whole = "{0}" if value.type in BITS else "trunc({0})"
        return build(f"TRY_CAST({whole} AS {duck_name(target)})", target, value)
    return cast(value, target)


@function("if", "baa")
def _if(test: Value, yes: Value, no: Value) -> Value:
    return choose([test], [yes, no])


@function("nvl2", "aaa")
def _nvl2(value: Value, present: Value, absent: Value) -> Value:
    return choose([condition("{0} IS NULL", value)], [absent, present])


@function("nullif", "aa")
def _nullif(value: Value, unwanted: Value) -> Value:
    return choose([compare("=", value, unwanted)], [NOTHING, value])


@function("equal_null", "aa")
def _equal_null(left: Value, right: Value) -> Value:
    return compare("IS NOT DISTINCT FROM", left, right)


def _of_one_type(name: str, *values: Value) -> Value:
    kinds = {value.type for value in values} - {NULL}
    if name != "coalesce" and STRING in kinds and len(kinds) > 1:
        raise SqlError("text does not go with other types: cast it")
    alike = unified(values)
    return Value(f"{name}({listed(alike)})", alike[0].type)


function("coalesce", "aa*")(partial(_of_one_type, "coalesce"))
function("nvl ifnull", "aa")(partial(_of_one_type, "coalesce"))
function("greatest", "aaa*")(partial(_of_one_type, "greatest"))
function("least", "aaa*")(partial(_of_one_type, "least"))
template("isnull", "a", BOOLEAN, "{0} IS NULL")
template("isnotnull", "a", BOOLEAN, "{0} IS NOT NULL")
template("isnan", "f", BOOLEAN, "coalesce(isnan({0}), false)")
template("nanvl", "ff", DOUBLE, "CASE WHEN isnan({0}) THEN {1} ELSE {0} END")

for _type in (
    *BITS,
    spark_types.FLOAT,
    DOUBLE,
    BOOLEAN,
    STRING,
    spark_types.BINARY,
    spark_types.DATE,
    spark_types.TIMESTAMP,
):
    function(duck_name(_type).lower(), "a")(partial(cast, target=_type))
function("decimal", "a")(partial(cast, target=pl.Decimal(10, 0)))
