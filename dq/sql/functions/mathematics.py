"""Mathematics. Where DuckDB would raise, Spark gives NULL or NaN."""

from functools import partial

import polars as pl

from dq.sql import arithmetic
from dq.sql.conversions import cast
from dq.sql.errors import SqlError, unsupported
from dq.sql.functions.logic import choose, compare
from dq.sql.functions.signatures import function, template
from dq.sql.spark_types import BITS, DOUBLE, INT, LONG, bounded, digits, duck_name
from dq.sql.translated import Value, build, literal

_ZERO = literal(0, INT)
_NAN = "CAST('NaN' AS DOUBLE)"

for _name in ("exp", "cbrt", "atan", "sinh", "cosh", "tanh", "degrees", "radians"):
    template(_name, "f", DOUBLE, f"{_name}({{0}})")
for _name, _outside in {
    **dict.fromkeys(["sin", "cos", "tan"], "NOT isfinite({0})"),
    **dict.fromkeys(["asin", "acos"], "abs({0}) > 1"),
    "sqrt": "{0} < 0",
}.items():
    template(_name, "f", DOUBLE, f"CASE WHEN {_outside} THEN {_NAN} ELSE {_name}({{0}}) END")
for _name in ("ln", "log10", "log2"):
    template(_name, "f", DOUBLE, f"CASE WHEN {{0}} > 0 THEN {_name}({{0}}) END")
template("log", "f", DOUBLE, "CASE WHEN {0} > 0 THEN ln({0}) END")
template("log", "ff", DOUBLE, "CASE WHEN {0} > 0 AND {1} > 0 THEN ln({1}) / ln({0}) END")
template("log1p", "f", DOUBLE, "CASE WHEN {0} > -1 THEN ln(1 + {0}) END")
template("pow power", "ff", DOUBLE, "pow({0}, {1})")
template("atan2", "ff", DOUBLE, "atan2({0}, {1})")
template("hypot", "ff", DOUBLE, "sqrt({0} * {0} + {1} * {1})")
template("sign signum", "f", DOUBLE, "CASE WHEN isnan({0}) THEN {0} ELSE sign({0}) END")
template("rint", "f", DOUBLE, "round_even({0}, 0)")
template("pi", "", DOUBLE, "pi()")
template("e", "", DOUBLE, "exp(1)")
function("abs", "n")(lambda value: build("abs({0})", value.type, value))
function("positive", "n")(lambda value: value)
function("negative", "a")(arithmetic.negate)
for _name, _operator in {"mod": "%", "div": "div", "try_divide": "/"}.items():
    function(_name, "aa")(partial(arithmetic.apply, _operator))


@function("pmod", "nn")
def _pmod(value: Value, modulus: Value) -> Value:
    rest = arithmetic.apply("%", value, modulus)
    lifted = arithmetic.apply("%", arithmetic.apply("+", rest, modulus), modulus)
    return choose([compare("<", rest, _ZERO)], [lifted, rest])


def bit_not(value: Value) -> Value:
    if value.type not in BITS:
        raise SqlError("~ needs a whole number")
    return build("~{0}", value.type, value)


@function("round", "n ni")
def _round(value: Value, places: Value = _ZERO) -> Value:
    """Half away from zero, on the digits that a double prints as."""
    scale = places.fixed(int, "the number of places")
    if abs(scale) > 20:
        raise unsupported("rounding to more than 20 places")
    if value.type.is_float():
        exact = cast(value, pl.Decimal(38, scale if scale >= 0 else 18))
        rounded = cast(_round(exact, places), value.type)
        return build("coalesce({0}, {1})", value.type, rounded, value)
    result = value.type
    if result.is_decimal():
        precision, own = digits(result)
        kept = max(min(own, scale), 0)
        result = bounded(max(precision - own + 1, 1 - scale) + kept, kept)
    wide = f"CAST({{0}} AS DECIMAL(38,{digits(value.type)[1]}))"
    return build(f"CAST(round({wide}, {scale}) AS {duck_name(result)})", result, value)


@function("bround", "n ni")
def _bround(value: Value, places: Value = _ZERO) -> Value:
    """Half to even: at a tie, twice the rounded half."""
    away = _round(value, places)
    scale = places.fixed(int, "the number of places")
    if abs(scale) > 10:
        raise unsupported("bround to more than 10 places")
    exact = cast(value, pl.Decimal(36, 17)) if value.type.is_float() else value
    half = literal(f"5e{-scale - 1}", pl.Decimal(12, max(scale + 1, 0)))
    even = build(
        f"round(CAST({{0}} AS DECIMAL(38,18)) * 0.5, {scale}) * 2", pl.Decimal(38, 10), exact
    )
    tie = f"abs({{0}} - round({{0}}, {scale})) = {{1}}"
    return build(
        f"CASE WHEN {tie} THEN {{2}} ELSE {{3}} END",
        away.type,
        exact,
        half,
        cast(even, away.type),
        away,
    )


def _to_whole(direction: str, value: Value) -> Value:
    if value.type in BITS:
        return cast(value, LONG)
    moved = build(f"{direction}({{0}})", value.type, value)
    if value.type.is_float():
        return cast(moved, LONG)
    precision, scale = digits(value.type)
    result = bounded(precision - scale + bool(scale), 0)
    return build(f"CAST({{0}} AS {duck_name(result)})", result, moved)


function("floor", "n")(partial(_to_whole, "floor"))
function("ceil ceiling", "n")(partial(_to_whole, "ceil"))


def _try(operator: str, left: Value, right: Value) -> Value:
    """NULL where whole numbers would overflow."""
    result = arithmetic.apply(operator, left, right)
    if result.type not in BITS:
        return result
    exact = f"CAST({{0}} AS HUGEINT) {operator} {{1}}"
    operands = cast(left, LONG), cast(right, LONG)
    return build(f"TRY_CAST({exact} AS {duck_name(result.type)})", result.type, *operands)


for _name, _operator in {"try_add": "+", "try_subtract": "-", "try_multiply": "*"}.items():
    function(_name, "aa")(partial(_try, _operator))
