"""Metrics against the range that their history predicts."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from dq.engine.series_keys import metric_name, points
from dq.engine.settings import Options
from dq.rules.families.distribution import HEAVY_OVERFLOW, OVERFLOW
from dq.rules.registry import rule_types

if TYPE_CHECKING:
    from dq.engine.forecasts import Band

MOST_OBSERVATIONS = 50


def band(key: str, options: Options) -> "Band | None":
    if not (earlier := points(key, options)):
        return None
    from dq.engine.forecasts import forecast

    return forecast(earlier, options.day, options.anomaly_mode)


def anomaly(key: str, value: float, expected: "Band") -> str:
    """In words that hold no value."""
    side = "above" if value > expected.upper else "below" if value < expected.lower else "outside"
    return f"{metric_name(key)} is {side} the range that its history predicts"


def observe(
    series: Mapping[str, float], distributions: Mapping[str, Any], options: Options
) -> list[dict[str, Any]]:
    return [*_anomalies(series, options), *_overflows(distributions)][:MOST_OBSERVATIONS]


def _anomalies(series: Mapping[str, float], options: Options) -> Iterator[dict[str, Any]]:
    for key, value in series.items():
        if (expected := band(key, options)) and not expected.contains(value):
            yield _observation(
                anomaly(key, value, expected),
                key,
                _suggested_rules(metric_name(key), expected),
                ActualValue=value,
                ExpectedValue=expected.expected,
                LowerLimit=expected.lower,
                UpperLimit=expected.upper,
            )


def _suggested_rules(name: str, expected: "Band") -> list[str]:
    scope, _, rest = name.partition(".")
    column, _, statistic = rest.rpartition(".")
    known = rule_types().get(statistic)
    if not known or scope == "Multicolumn":
        return []
    parameter = [] if scope == "Dataset" else ['"' + column.replace('"', '\\"') + '"']
    bounds = f"between {expected.lower:.6f} and {expected.upper:.6f}"
    return [" ".join([statistic, *parameter, bounds])]


def _overflows(distributions: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for key, histogram in distributions.items():
        if histogram.get("OverflowRuns"):
            share = histogram["TailCount"] / sum(histogram["Count"])
            shift = "has moved: over 5%" if share > HEAVY_OVERFLOW else "is drifting: over 2%"
            description = f"{metric_name(key)} {shift} of values are beyond its bins"
            yield _observation(
                description,
                key,
                [],
                ActualValue=share,
                ExpectedValue=0,
                LowerLimit=0,
                UpperLimit=OVERFLOW,
            )


def _observation(description: str, key: str, rules: list[str], **values: float) -> dict[str, Any]:
    about = {"MetricName": metric_name(key), "StatisticId": key, "NewRules": rules}
    return {"Description": description, "MetricBasedObservation": {**about, "MetricValues": values}}
