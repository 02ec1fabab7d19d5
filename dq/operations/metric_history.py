"""`dq history`: metrics by date, and the points that their baselines leave out."""

import math
from bisect import bisect_left
from collections import defaultdict
from dataclasses import asdict
from datetime import date
from typing import Any

from dq.config.subject import Checked
from dq.core.errors import ConfigError, did_you_mean
from dq.core.partition import Partition
from dq.core.series import Point
from dq.engine import reveals_values
from dq.engine.forecasts import forecast
from dq.lake.ledger import exclusions
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.history import History

Series = dict[str, list[Point]]


def series_of(subject: Checked, metric: str | None) -> Series:
    """All of them, or the one with this name or this end of a name."""
    series = History(subject, Ledger(subject)).series()
    return {(name := _named(metric, series)): series[name]} if metric else series


def _named(given: str, series: Series) -> str:
    if given in series:
        return given
    ends = [name for name in series if f".{name}".casefold().endswith(f".{given}".casefold())]
    if len(ends) == 1:
        return ends[0]
    if ends:
        raise ConfigError(f'"{given}" could be any of: {", ".join(sorted(ends))}')
    hint = did_you_mean(given, series) or "leave it out to list them"
    raise ConfigError(f'no published date has a metric "{given}"; {hint}')


def decide(
    subject: Checked, series: Series, partition: Partition, exclude: bool, by: str, reason: str
) -> list[str]:
    """Exclude or restore the date's points. Returns the metrics that this changed."""
    every = ((name, point) for name in sorted(series) for point in series[name])
    points = [(name, p) for name, p in every if partition in (p.partition, p.partition.whole)]
    if not points:
        raise ConfigError(f"{partition} has no such point: only what is published has a history")
    changing = defaultdict[Partition, list[str]](list)
    for name, point in points:
        changing[point.partition] += [name] * (bool(point.excluded) != exclude)
    for at in filter(changing.get, changing):
        exclusions.decide(subject, at, changing[at], exclude=exclude, by=by, reason=reason)
    return [name for names in changing.values() for name in names]


def overview(series: Series, first: date | None, last: date | None) -> list[dict[str, Any]]:
    return [
        {
            "metric": name,
            "points": len(points),
            "excluded": sum(bool(point.excluded) for point in points),
            "first": points[0].partition,
            "last": points[-1].partition,
            # A minimum is a cell's value, so it is shown only to one who asks for it by name.
            "latest": None if reveals_values(name) else _finite(points[-1].value),
        }
        for name in sorted(series)
        if (points := _within(series[name], first, last))
    ]


def with_ranges(
    points: list[Point], mode: str, first: date | None, last: date | None
) -> list[dict[str, Any]]:
    kept = [point for point in points if not point.excluded]
    return [_described(point, kept, mode) for point in _within(points, first, last)]


def _described(point: Point, kept: list[Point], mode: str) -> dict[str, Any]:
    earlier = kept[: bisect_left(kept, point.partition, key=lambda each: each.partition)]
    band = forecast(earlier, point.partition, mode)
    limits = asdict(band) if band else dict.fromkeys(["expected", "lower", "upper"], math.nan)
    return {
        "partition": point.partition,
        **{name: _finite(value) for name, value in {"value": point.value, **limits}.items()},
        "anomaly": bool(band and not band.contains(point.value)),
        "excluded": asdict(point.excluded) if point.excluded else None,
    }


def _within(points: list[Point], first: date | None, last: date | None) -> list[Point]:
    return [p for p in points if (first or p.day) <= p.day <= (last or p.day)]


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None  # JSON has no NaN.
