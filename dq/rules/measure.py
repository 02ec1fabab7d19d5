"""What a rule type hands the engine: metrics, what is expected of one, and a test of each row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import polars as pl

from dq.dqdl.ruleset import Condition, Number
from dq.rules.aggregates import Aggregate, Count, RowCount, ratio
from dq.rules.fields import Field

ALL = Condition("=", (Number("1", Fraction(1)),))
LONGEST_QUOTE = 200


@dataclass(frozen=True, eq=False)
class Metric:
    """`compute` is given the results of the aggregates in `state`. None means no value."""

    name: str
    compute: Callable[..., Any]
    state: Sequence[Aggregate] = ()
    # What tells this series from others of the same name, such as a query's text.
    variant: str = ""


@dataclass(frozen=True, eq=False)
class RowTest:
    passes: pl.Expr  # NULL fails.
    reason: pl.Expr  # Text, worked out only for rows that fail.
    fields: Sequence[Field] = ()  # The columns whose score it counts in.
    perfect: float = 1.0  # The tested metric when every row passes.
    # If the condition allows this value too, it tolerates failing rows as a matter of course.
    nearly_perfect: float | None = None


@dataclass(frozen=True, eq=False)
class Measure:
    metrics: Sequence[Metric]  # Reported.
    tested: Metric | None = None  # By default the first.
    expects: Condition | None = None  # By default the rule's condition.
    rows: RowTest | None = None
    failure: str = ""  # Said instead of the value.
    forecast: bool = False  # Test every metric against the range that its history predicts.
    # Gives the Distribution analyzer's record, in place of a number.
    distribution: Metric | None = None


def column_metric(statistic: str, *fields: Field) -> str:
    names = ",".join(field.name for field in fields)
    return f"{'Column' if len(fields) == 1 else 'Multicolumn'}.{names}.{statistic}"


def dataset_metric(statistic: str, alias: str = "*") -> str:
    return f"Dataset.{alias}.{statistic}"


def known(name: str, value: float | None, variant: str = "") -> Metric:
    """A metric that needs no scan."""
    return Metric(name, lambda: value, (), variant)


def share(name: str, condition: pl.Expr, variant: str = "") -> Metric:
    """The share of rows that meet a condition. Undefined without rows."""
    return Metric(name, ratio, (Count(condition), RowCount()), variant)


def reason(fields: Sequence[Field], complaint: str) -> pl.Expr:
    """Such as `amount is -3, expected > 0`."""
    names = ", ".join(field.name for field in fields)
    values = pl.concat_str([_shown(field) for field in fields], separator=", ")
    opening, closing = (f"{names} is ", "") if len(fields) == 1 else (f"({names}) is (", ")")
    return pl.concat_str(pl.lit(opening), values, pl.lit(f"{closing}, {shortened(complaint)}"))


def shortened(text: str, limit: int = LONGEST_QUOTE) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _shown(field: Field) -> pl.Expr:
    text: pl.Expr
    if field.dtype.is_nested() or field.dtype in (pl.Binary, pl.Duration):
        text = pl.when(field.value.is_not_null()).then(pl.lit(f"a {field.dtype.base_type()}"))
    elif field.dtype == pl.String:
        text = '"' + field.value.str.head(LONGEST_QUOTE) + '"'
    elif field.original is not None:
        text = field.original.str.head(LONGEST_QUOTE).replace("", None)
    else:
        text = field.value.cast(pl.String)
    return text.fill_null("NULL")
