"""Aggregate and window functions."""

from dataclasses import replace
from decimal import Decimal
from functools import partial

import polars as pl

from dq.sql import exact
from dq.sql.arithmetic import divide_decimals
from dq.sql.conversions import cast
from dq.sql.errors import SqlError
from dq.sql.functions.signatures import AGGREGATES, Invocation, function
from dq.sql.spark_types import BITS, BOOLEAN, DOUBLE, INT, LONG, bounded, digits, duck_name
from dq.sql.translated import NOTHING, Value, build, listed, literal

aggregate = partial(function, among=AGGREGATES)
_ONE = literal(1, INT)


def _direct(name: str, dtype: pl.DataType | None, call: Invocation, *values: Value) -> Value:
    """DuckDB's function of that name. Without a type, it has its first argument's."""
    result = call.of(name, dtype or values[0].type, *values)
    return build(f"CAST({{0}} AS {duck_name(dtype)})", dtype, result) if dtype else result


def _moment(name: str, call: Invocation, *values: Value) -> Value:
    """DuckDB refuses NaN and infinities here. In Spark they make the result NaN."""
    finite = " AND ".join(f"isfinite({value})" for value in values)
    kept = (f"CASE WHEN isfinite({value}) THEN {value} END" for value in values)
    present = " AND ".join(f"{value} IS NOT NULL" for value in values)
    spoilt = call.of("bool_or", BOOLEAN, f"{present} AND NOT ({finite})")
    result = build("nullif({0}, CAST('NaN' AS DOUBLE))", DOUBLE, call.of(name, DOUBLE, *kept))
    return build("CASE WHEN {0} THEN CAST('NaN' AS DOUBLE) ELSE {1} END", DOUBLE, spoilt, result)


for _names, _signature, _own, _type in [
    ("min", "a", "min", None),
    ("max", "a", "max", None),
    ("mode", "a", "mode", None),
    ("min_by", "aa", "arg_min_null", None),
    ("max_by", "aa", "arg_max_null", None),
    ("bool_and every", "b", "bool_and", BOOLEAN),
    ("bool_or any some", "b", "bool_or", BOOLEAN),
    ("grouping", "a", "grouping", INT),
    ("row_number", "", "row_number", INT),
    ("rank", "", "rank", INT),
    ("dense_rank", "", "dense_rank", INT),
    ("ntile", "i", "ntile", INT),
    ("percent_rank", "", "percent_rank", DOUBLE),
    ("cume_dist", "", "cume_dist", DOUBLE),
]:
    aggregate(_names, _signature)(partial(_direct, _own, _type))
for _names in ("stddev_samp stddev std", "stddev_pop", "var_samp variance", "var_pop"):
    aggregate(_names, "f")(partial(_moment, _names.split()[0]))
for _names in ("corr", "covar_samp", "covar_pop"):
    aggregate(_names, "ff")(partial(_moment, _names))


@aggregate("count", "aa*")
def _count(call: Invocation, *values: Value) -> Value:
    if len(values) == 1:
        return call.of("count", LONG, *values)
    present = " AND ".join(f"{value} IS NOT NULL" for value in values)
    return call.of("count", LONG, f"CASE WHEN {present} THEN row({listed(values)}) END")


@aggregate("count_if", "b")
def _count_if(call: Invocation, test: Value) -> Value:
    return call.of("count", LONG, f"nullif({test}, false)")


@aggregate("approx_count_distinct", "a af")
def _approx_count_distinct(call: Invocation, value: Value, error: Value | None = None) -> Value:
    return _count(replace(call, distinct=True), value)


@aggregate("sum", "n")
def _sum(call: Invocation, value: Value) -> Value:
    if value.type == DOUBLE and exact.applies(value):
        return exact.total(value, lambda terms: call.of("sum", terms.type, terms))
    if not value.type.is_decimal():
        dtype = LONG if value.type in BITS else DOUBLE
        return _direct("sum", dtype, call, cast(value, dtype))
    precision, scale = digits(value.type)
    return _direct("sum", bounded(precision + 10, scale), call, value)


@aggregate("avg mean", "n")
def _average(call: Invocation, value: Value) -> Value:
    if value.type == DOUBLE and exact.applies(value):
        return exact.nearest(exact.formula("/", _sum(call, value), _count(call, value)))
    if not value.type.is_decimal():
        return call.of("avg", DOUBLE, cast(value, DOUBLE))
    precision, scale = digits(value.type)
    return divide_decimals(
        _sum(call, value), _count(call, value), bounded(precision + 4, scale + 4)
    )


def _shape(name: str, call: Invocation, value: Value) -> Value:
    """Spark's are the population's skewness and excess kurtosis."""
    if name == "kurtosis":
        return _moment("kurtosis_pop", call, value)
    unadjusted = (
        "CASE WHEN {1} = 2 AND {2} > 0 THEN 0 ELSE {0} * ({1} - 2) / sqrt({1} * ({1} - 1)) END"
    )
    parts = _moment("skewness", call, value), _count(call, value), _moment("var_pop", call, value)
    return build(unadjusted, DOUBLE, *parts)


for _names in ("skewness", "kurtosis"):
    aggregate(_names, "f")(partial(_shape, _names))


def _share(value: Value) -> float:
    if not isinstance(value.constant, int | float | Decimal) or not 0 <= value.constant <= 1:
        raise SqlError("the percentage must be one number from 0 to 1")
    return float(value.constant)


@aggregate("percentile percentile_cont", "fa")
def _percentile(call: Invocation, value: Value, share: Value) -> Value:
    wanted = 1 - _share(share) if call.descending else _share(share)
    found = call.of("quantile_cont", DOUBLE, value, literal(wanted, DOUBLE))
    if not exact.applies(value):
        return found
    # Between two values, its digits past the 15th are noise.
    among = call.of("quantile_disc", DOUBLE, value, literal(wanted, DOUBLE))
    rounded = "CASE WHEN {0} = {1} THEN {0} ELSE CAST(printf('%.15g', {0}) AS DOUBLE) END"
    return build(rounded, DOUBLE, found, among)


aggregate("median", "f")(lambda call, value: _percentile(call, value, literal(0.5, DOUBLE)))


@aggregate("percentile_approx approx_percentile", "aa aal")
def _nearest_rank(
    call: Invocation, value: Value, share: Value, accuracy: Value | None = None
) -> Value:
    if call.descending:
        raise SqlError("DESC is not supported")
    value = value if value.type.is_numeric() or value.type.is_temporal() else cast(value, DOUBLE)
    return call.of("quantile_disc", value.type, value, literal(_share(share), DOUBLE))


aggregate("percentile_disc", "fa")(_nearest_rank)


def _collect(distinct: bool, call: Invocation, value: Value) -> Value:
    found = replace(call, distinct=distinct or call.distinct).of("list", pl.List(value.type), value)
    return build("coalesce(list_filter({0}, lambda each: each IS NOT NULL), [])", found.type, found)


aggregate("collect_list array_agg", "a")(partial(_collect, False))
aggregate("collect_set", "a")(partial(_collect, True))


def _at_an_end(
    end: str, call: Invocation, value: Value, ignore_nulls: Value | None = None
) -> Value:
    skip = call.ignore_nulls or (ignore_nulls and ignore_nulls.fixed(bool, "ignoreNulls"))
    if call.windowed:
        return call.of(f"{end}_value", value.type, f"{value}{' IGNORE NULLS' if skip else ''}")
    if not skip:
        return call.of(end, value.type, value)
    return build(f"{{0}}[{1 if end == 'first' else -1}]", value.type, _collect(False, call, value))


aggregate("first first_value any_value", "a ab")(partial(_at_an_end, "first"))
aggregate("last last_value", "a ab")(partial(_at_an_end, "last"))


def _neighbour(
    name: str, call: Invocation, value: Value, offset: Value = _ONE, default: Value = NOTHING
) -> Value:
    last = offset if name == "nth_value" else f"{offset}, {cast(default, value.type)}"
    return call.of(name, value.type, value, f"{last}{' IGNORE NULLS' * call.ignore_nulls}")


aggregate("lag", "a ai aia")(partial(_neighbour, "lag"))
aggregate("lead", "a ai aia")(partial(_neighbour, "lead"))
aggregate("nth_value", "ai")(partial(_neighbour, "nth_value"))
