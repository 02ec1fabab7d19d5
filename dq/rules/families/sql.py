"""Rules written in Spark SQL."""

import polars as pl

from dq.dqdl.ruleset import EXPECT
from dq.rules.aggregates import Count, Distinct, RowCount, ratio
from dq.rules.coercion import comparable
from dq.rules.context import Data, RuleTable
from dq.rules.errors import RuleError, Unmet
from dq.rules.measure import (
    ALL,
    Measure,
    Metric,
    RowTest,
    dataset_metric,
    known,
    reason,
    shortened,
)
from dq.rules.registry import NUMBER, rule_type

MOST_COLUMNS_SHOWN = 5


@rule_type(
    'CustomSql "select count(*) from primary where total < 0" = 0',
    NUMBER,
    metrics=["Compliance"],
    revealing=["CustomSQL"],
    rows=True,
    optional_condition=True,
    threshold=True,
    analyzer=True,
)
def custom_sql(data: Data, query: str) -> Measure:
    """A query over the table `primary` and the references.

    With a condition, it must give one number, and there are no row results. Without one, it must
    select columns of `primary`, ideally a key: rows that have the values returned pass, and the
    rest fail. Returning values that are not in the data fails the rule.
    """
    result = data.query(query)
    if data.rule.condition or data.analyzing:
        return Measure([known(dataset_metric("CustomSQL"), _single_number(result, query), query)])
    return _returned_rows(data, result, query)


def _single_number(result: RuleTable, query: str) -> float | None:
    frame = result.select([result.field(name).value for name in result.schema])
    if frame.shape != (1, 1):
        problem = f"the query gives {frame.height:,} rows of {frame.width} columns"
        raise RuleError(problem, "a condition needs one number", query)
    value = frame.to_series()
    if not (value.dtype.is_numeric() or value.dtype in (pl.Boolean, pl.Null)):
        raise RuleError(f"the query gives {value.dtype.base_type()}, not a number", "", query)
    return value.item()


def _returned_rows(data: Data, result: RuleTable, query: str) -> Measure:
    for name in result.schema:
        if not data.primary.has(name):
            hint = "select columns of primary, or add a condition such as > 0"
            raise RuleError(f'the query returns "{name}", which is not a column', hint, query)
    fields = [data.field(name) for name in result.schema]
    ours, theirs = comparable(zip(fields, map(result.field, result.schema), strict=True))
    passes, returned = data.found_in(result, theirs, ours), result.select(theirs).n_unique()
    key = pl.struct(value.alias(str(index)) for index, value in enumerate(ours))

    def compliance(passed: int, rows: int, found: pl.Series) -> float | None:
        if rows and len(found) - found.null_count() < returned:
            raise Unmet("The query returns rows that are not in the data.")
        return ratio(passed, rows)

    state = [Count(passes), RowCount(), Distinct(pl.when(passes).then(key))]
    metric = Metric(dataset_metric("CustomSQL.Compliance"), compliance, state, query)
    rows = RowTest(passes, reason(fields[:MOST_COLUMNS_SHOWN], "which the query does not return"))
    return Measure([metric], expects=data.rule.threshold or ALL, rows=rows)


@rule_type(
    f"{EXPECT} positive EXPECT (amount > 0) ON VIOLATION DROP ROW",
    metrics=["Compliance"],
    rows=True,
)
def expectation(data: Data, sql: str) -> Measure:
    """The condition is true for each row; NULL is a violation. An empty table has none.

    `ON VIOLATION` is WARN (the default), DROP ROW or FAIL UPDATE. From Databricks; Glue does not
    have it.
    """
    passes, fields = data.predicate(sql)
    complaint = f"expected {sql}"
    shown = fields[:MOST_COLUMNS_SHOWN]
    why = reason(shown, complaint) if shown else pl.lit(shortened(complaint))
    metric = Metric(
        f"Constraint.{data.rule.name}.Compliance",
        lambda passed, rows: passed / rows if rows else 1.0,
        [Count(passes), RowCount()],
    )
    return Measure([metric], expects=ALL, rows=RowTest(passes, why, fields))
