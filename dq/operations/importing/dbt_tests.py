"""dbt's generic tests. Each function takes the arguments of the macro that it stands for."""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field, SkipValidation, validate_call

from dq.operations.importing import warehouse_sql
from dq.operations.importing.equivalents import Bounds, Rules, Scope
from dq.operations.importing.imported import NoEqual
from dq.operations.importing.warehouse_sql import Value, number

Texts = Annotated[list[str], Field(min_length=1)]
Listed = list[str | None]
Bound = str | None
Scoped = SkipValidation[Scope]
TESTS: dict[str, Callable[..., Rules]] = {}
EXPECT = "dbt_expectations.expect_"
RELATION = re.compile(r"(?:\{\{)?\s*(ref|source)\s*\((.*)\)\s*(?:\}\})?", re.DOTALL)


def test(*names: str, **fixed: Any) -> Callable[[Callable[..., Rules]], Callable[..., Rules]]:
    def register(function: Callable[..., Rules]) -> Callable[..., Rules]:
        checked = validate_call(config={"defer_build": True})(function)
        TESTS.update(dict.fromkeys(names, partial(checked, **fixed)))
        return function

    return register


def _value(scope: Scope, text: str) -> Value:
    return warehouse_sql.value(text, scope.model.dialect)


def _sql(scope: Scope, text: str) -> str:
    return warehouse_sql.expression(text, scope.model.dialect)


def _bounds(scope: Scope, low: Bound, high: Bound, strictly: bool) -> Bounds:
    ends = [(sign, end) for sign, end in ((">", low), ("<", high)) if end is not None]
    if not ends:
        raise NoEqual("it has neither min_value nor max_value")
    if any(re.fullmatch(r"\d{4}-\d\d-\d\d", end) for _, end in ends):
        raise NoEqual("SQL reads a date without quotes as a subtraction; write \"'2026-01-31'\"")
    return [
        (sign + "=" * (not strictly), number(end) or f"({_sql(scope, end)})") for sign, end in ends
    ]


def _numbers(bounds: Bounds) -> Bounds:
    if not all(number(end) for _, end in bounds):
        raise NoEqual("its bounds are not numbers")
    return bounds


@test("not_null", f"{EXPECT}column_values_to_not_be_null")
def not_null(scope: Scoped, column_name: str) -> Rules:
    return scope.complete(_value(scope, column_name))


@test(f"{EXPECT}column_values_to_be_null")
def null(scope: Scoped, column_name: str) -> Rules:
    return scope.holds(f"{_value(scope, column_name).sql} is null")


@test("unique", f"{EXPECT}column_values_to_be_unique")
def unique(scope: Scoped, column_name: str) -> Rules:
    return scope.unique([_value(scope, column_name)])


@test("dbt_utils.unique_combination_of_columns")
def unique_combination(
    scope: Scoped, combination_of_columns: Texts, quote_columns: bool = False
) -> Rules:
    value = Value.named if quote_columns else partial(_value, scope)
    return scope.unique([value(each) for each in combination_of_columns], nulls_repeat=True)


@test(f"{EXPECT}compound_columns_to_be_unique")
def compound_unique(
    scope: Scoped,
    column_list: Texts,
    quote_columns: bool = False,
    ignore_row_if: Literal[
        "all_values_are_missing", "any_value_is_missing"
    ] = "all_values_are_missing",
) -> Rules:
    values = [Value.named(each) if quote_columns else _value(scope, each) for each in column_list]
    if ignore_row_if == "any_value_is_missing":
        return scope.unique(values)
    return scope.only(" or ".join(f"{v.sql} is not null" for v in values)).unique(
        values, nulls_repeat=True
    )


@test("accepted_values", negated=False)
@test("dbt_utils.not_accepted_values", negated=True)
def accepted_values(
    scope: Scoped, negated: bool, column_name: str, values: Listed, quote: bool = True
) -> Rules:
    value, given = _value(scope, column_name), [each for each in values if each is not None]
    if quote or not given:
        texts = [warehouse_sql.text_between_quotes(each, scope.model.dialect) for each in given]
        return scope.among(value, texts, negated)
    listed = ", ".join(_sql(scope, each) for each in given)
    return scope.holds(f"{value.sql} {'not in' if negated else 'in'} ({listed})")


@test(f"{EXPECT}column_values_to_be_in_set", negated=False)
@test(f"{EXPECT}column_values_to_not_be_in_set", negated=True)
def in_set(
    scope: Scoped, negated: bool, column_name: str, value_set: Listed, quote_values: bool = True
) -> Rules:
    """Unlike accepted_values, it finds that a NULL is not in the set."""
    rules = accepted_values(scope, negated, column_name, value_set, quote_values)
    return rules if negated else rules + not_null(scope, column_name)


@test("relationships", "dbt_utils.relationships_where")
def relationships(
    scope: Scoped,
    column_name: str,
    to: str,
    field: str,
    from_condition: str = "",
    to_condition: str = "",
) -> Rules:
    where = _sql(scope, to_condition) if to_condition else ""
    ours, theirs = [_value(scope, column_name)], [_value(scope, field)]
    return scope.narrowed(from_condition).found_in(ours, table_of(scope, to), theirs, where)


def table_of(scope: Scope, relation: str) -> str | None:
    """None for the model itself."""
    found = RELATION.fullmatch(relation.strip())
    names = re.findall(r"""(?:^|,)\s*['"]([^'"]+)['"]\s*(?=,|$)""", found[2]) if found else []
    if not found or not names or "(" in found[2]:
        raise NoEqual("`to` is not a plain ref() or source()")
    source = names[0] if found[1] == "source" else ""
    if names[-1] != scope.model.name:
        return names[-1]
    return None if source == scope.model.source else f"{source or 'model'}_{names[-1]}"


@test("dbt_utils.accepted_range")
def accepted_range(
    scope: Scoped,
    column_name: str,
    min_value: Bound = None,
    max_value: Bound = None,
    inclusive: bool = True,
) -> Rules:
    return values_between(scope, column_name, min_value, max_value, not inclusive)


@test(f"{EXPECT}column_values_to_be_between")
def values_between(
    scope: Scoped,
    column_name: str,
    min_value: Bound = None,
    max_value: Bound = None,
    strictly: bool = False,
) -> Rules:
    return scope.within(_value(scope, column_name), _bounds(scope, min_value, max_value, strictly))


@test(f"{EXPECT}column_value_lengths_to_be_between")
def lengths_between(
    scope: Scoped,
    column_name: str,
    min_value: Bound = None,
    max_value: Bound = None,
    strictly: bool = False,
) -> Rules:
    return scope.length(_value(scope, column_name), _bounds(scope, min_value, max_value, strictly))


@test(f"{EXPECT}column_value_lengths_to_equal")
def lengths_equal(scope: Scoped, column_name: str, value: int) -> Rules:
    return scope.length(_value(scope, column_name), [("=", str(value))])


@test("dbt_utils.not_empty_string")
def not_empty_string(scope: Scoped, column_name: str, trim_whitespace: bool = True) -> Rules:
    value = _value(scope, column_name)
    return scope.matches(value, "[^ ]") if trim_whitespace else scope.length(value, [(">", "0")])


@test(f"{EXPECT}column_values_to_match_regex", negated=False)
@test(f"{EXPECT}column_values_to_not_match_regex", negated=True)
def match_regex(
    scope: Scoped,
    negated: bool,
    column_name: str,
    regex: str,
    is_raw: bool = False,
    flags: Literal["", "c", "i"] = "",
) -> Rules:
    if not is_raw:
        if "\\\\" in regex and not scope.model.dialect:
            raise NoEqual(warehouse_sql.NEEDS_DIALECT)
        regex = warehouse_sql.text_between_quotes(regex, scope.model.dialect)
    return scope.matches(_value(scope, column_name), "(?iu)" * (flags == "i") + regex, negated)


@test("dbt_utils.expression_is_true")
def expression_is_true(
    scope: Scoped, expression: str, column_name: str = "", condition: str = ""
) -> Rules:
    return scope.narrowed(condition).holds(_sql(scope, f"{column_name} {expression}"))


@test(f"{EXPECT}column_pair_values_A_to_be_greater_than_B")
def pair_greater(scope: Scoped, column_A: str, column_B: str, or_equal: bool = False) -> Rules:
    first, second = _value(scope, column_A), _value(scope, column_B)
    return scope.holds(f"{first.sql} {'>=' if or_equal else '>'} {second.sql}")


@test(f"{EXPECT}column_to_exist")
def column_exists(scope: Scoped, column_name: str) -> Rules:
    return scope.exists(_value(scope, column_name))


@test(f"{EXPECT}table_row_count_to_be_between")
def row_count(
    scope: Scoped, min_value: Bound = None, max_value: Bound = None, strictly: bool = False
) -> Rules:
    bounds = _numbers(_bounds(scope, min_value, max_value, strictly))
    return scope.row_count([f"{operator} {end}" for operator, end in bounds])


@test(f"{EXPECT}column_mean_to_be_between", measure="avg({})")
@test(f"{EXPECT}column_sum_to_be_between", measure="sum({})")
@test(f"{EXPECT}column_min_to_be_between", measure="min({})")
@test(f"{EXPECT}column_max_to_be_between", measure="max({})")
def statistic(
    scope: Scoped,
    measure: str,
    column_name: str,
    min_value: Bound = None,
    max_value: Bound = None,
    strictly: bool = False,
) -> Rules:
    measured = measure.format(_value(scope, column_name).sql)
    return _unless_outside(scope, measured, _bounds(scope, min_value, max_value, strictly))


def _unless_outside(scope: Scope, measured: str, bounds: Bounds) -> Rules:
    """It passes with no values to measure, where a rule such as Mean would fail."""
    test = " and ".join(f"{measured} {operator} {end}" for operator, end in bounds)
    return scope.aggregate(f"if(not ({test}), 0, 1)", ["= 1"])


@test("dbt_utils.not_null_proportion")
def not_null_proportion(
    scope: Scoped, column_name: str, at_least: str, at_most: Bound = None
) -> Rules:
    return statistic(scope, "count({}) / count(*)", column_name, at_least, at_most)


@test("dbt_utils.at_least_one")
def at_least_one(scope: Scoped, column_name: str) -> Rules:
    return scope.aggregate(f"count({_value(scope, column_name).sql})", ["> 0"])


@test(f"{EXPECT}column_quantile_values_to_be_between")
def quantile_between(
    scope: Scoped,
    column_name: str,
    quantile: float,
    min_value: Bound = None,
    max_value: Bound = None,
    strictly: bool = False,
) -> Rules:
    measure = f"percentile({{}}, {quantile})"
    return statistic(scope, measure, column_name, min_value, max_value, strictly)


@test("dbt_utils.recency")
def recency(
    scope: Scoped,
    field: str,
    datepart: Literal["minute", "hour", "day", "week", "month", "year"],
    interval: int,
    ignore_time_component: bool = False,
) -> Rules:
    newest, oldest = f"max({_value(scope, field).sql})", f"now() - interval {interval} {datepart}"
    if ignore_time_component:
        newest, oldest = f"date({newest})", f"date({oldest})"
    return _unless_outside(scope, newest, [(">=", oldest)])


@test(f"{EXPECT}column_values_to_be_of_type")
def of_type(scope: Scoped, column_name: str, column_type: str) -> Rules:
    """A setting, and no rule: a value that does not fit a declared type is quarantined."""
    column = _value(scope, column_name).column
    declared = warehouse_sql.column_type(column_type, scope.model.dialect)
    if scope.warns or not (column and declared):
        raise NoEqual("declare a type under `columns`, if rows that do not fit it should fail")
    scope.model.columns[column] = declared
    return []
