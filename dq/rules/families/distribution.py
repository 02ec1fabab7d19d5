"""Histograms."""

from typing import Any

import polars as pl

from dq.rules import tags
from dq.rules.aggregates import Count, Frequencies, Maximum, Minimum
from dq.rules.context import Data
from dq.rules.errors import RuleError
from dq.rules.fields import Field
from dq.rules.measure import Measure, Metric, column_metric
from dq.rules.registry import rule_type

MOST_BINS = 20
# Shares of values beyond the edges: worth an observation, and worth a stronger one.
OVERFLOW, HEAVY_OVERFLOW = 0.02, 0.05
RUNS_BEFORE_REBINNING = 3


@rule_type(
    'Distribution "amount" with bins = 10, rebin = false',
    revealing=["Distribution"],
    tags=("bins", "rebin"),
    rule=False,
    analyzer=True,
)
def distribution(data: Data, column: str) -> Measure:
    """Numbers in up to 20 bins of equal width; for other types, the commonest values.

    The first run fixes the edges, and later values beyond them go to the end bins. Over 2% of
    those raises an observation. After three such runs in a row the edges are worked out again,
    unless `rebin = false`.
    """
    bins = tags.whole(data.rule, "bins") or MOST_BINS
    if bins > MOST_BINS:
        raise RuleError(f"bins is at most {MOST_BINS}")
    rebin = tags.choice(data.rule, "rebin", {"true": True, "false": False})
    field = data.field(column)
    name, variant = column_metric("Distribution", field), f"bins = {bins}"
    if field.dtype.is_numeric():
        earlier = data.earlier_distribution(name, variant)
        stale = rebin and earlier.get("OverflowRuns", 0) >= RUNS_BEFORE_REBINNING
        reusable = earlier.get("DataType") == "NUMERIC" and not stale
        compute, state = _histogram(data, field, bins, earlier if reusable else {})
    else:
        compute, state = _commonest(field, bins)
    return Measure([], distribution=Metric(name, compute, state, variant))


def _histogram(data: Data, field: Field, bins: int, earlier: dict[str, Any]) -> tuple[Any, Any]:
    number = field.value.cast(pl.Float64)
    number = pl.when(number.is_finite()).then(number)
    edges = earlier.get("BinEdges") or _edges(data, number, bins)
    bin_number = pl.sum_horizontal(pl.lit(0), *(number >= edge for edge in edges[1:-1]))
    beyond = ~number.is_between(edges[0], edges[-1]) if edges else number.is_not_null()

    def compute(frequencies: pl.Series, nulls: int, tail: int) -> dict[str, Any]:
        counts = dict(frequencies.struct.unnest().iter_rows())
        overflow = tail / max(sum(counts.values()), 1)
        return {
            "BinEdges": edges,
            "Count": [counts.get(index, 0) for index in range(len(edges) - 1)],
            "DataType": "NUMERIC",
            "NullCount": nulls,
            "TailCount": tail,
            "OverflowRuns": earlier.get("OverflowRuns", 0) + 1 if overflow > OVERFLOW else 0,
        }

    binned = Frequencies(pl.when(number.is_not_null()).then(bin_number))
    return compute, [binned, Count(field.value.is_null()), Count(beyond)]


def _edges(data: Data, number: pl.Expr, bins: int) -> list[float]:
    least, greatest = data.primary.aggregate(Minimum(number), Maximum(number))
    if least is None:
        return []
    if least == greatest:
        return [least, greatest]
    width = greatest / bins - least / bins
    return [*(least + width * index for index in range(bins)), greatest]


def _commonest(field: Field, bins: int) -> tuple[Any, Any]:
    if field.dtype.is_nested():
        raise field.wrong_type("plain values")

    def compute(frequencies: pl.Series, nulls: int) -> dict[str, Any]:
        counts = frequencies.struct.unnest().sort("count", "value", descending=[True, False])
        return {
            "BinEdges": counts["value"].head(bins).to_list(),
            "Count": counts["count"].head(bins).to_list(),
            "DataType": "CATEGORICAL",
            "NullCount": nulls,
            "TailCount": counts["count"].slice(bins).sum(),
        }

    return compute, [Frequencies(field.value.cast(pl.String)), Count(field.value.is_null())]
