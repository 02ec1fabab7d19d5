"""The range that a metric's next value is expected in.

A few baselines each predict the recent past. The simplest that does about as well as any gives
the expected value, and its errors give the width of the band. The constants are tuned with
benchmarks/anomalies.py.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice

from dq.core.partition import Partition
from dq.core.series import Point
from dq.engine.baselines import WEEK, Season, median, no_season, predict, weekly_seasons

MIN_POINTS, FEW_POINTS = 3, 12
WINDOW = 9 * WEEK
ERRORS_KEPT = 7 * WEEK
# A new level is believed after half of the first, and the old one forgotten after half the second.
NEW_LEVEL_POINTS, OLD_LEVEL_POINTS = 7, 15

USUAL_ERROR_QUANTILE, USUAL_ERRORS_ALLOWED = 0.7, 3.0
RARE_ERROR_QUANTILE, RARE_ERRORS_ALLOWED = 0.95, 4.0
# Shares of the expected value.
NARROWEST, WIDEST_FOR_RARE_ERRORS, INCIDENT = 0.01, 0.16, 0.4


@dataclass(frozen=True, slots=True)
class Band:
    expected: float
    lower: float
    upper: float

    def contains(self, value: float) -> bool:
        return self.lower <= value <= self.upper


@dataclass(frozen=True)
class Fit:
    season: Season
    trend: bool
    expected: float
    errors: list[float]  # Absolute, smallest first.

    @property
    def loss(self) -> float:
        """The errors' sum, with incidents cut down to the size of a bad ordinary day."""
        ceiling = quantile(self.errors, 0.85)
        return sum(min(error, ceiling) for error in self.errors)


def forecast(
    points: Sequence[float | Point], on: date | Partition | None = None, mode: str = "LINEAR"
) -> Band | None:
    """The band for `on`, from earlier points, oldest first. None under three finite points.

    Bare numbers are one a day up to the eve of `on`. Without `on`, the next point is meant.
    An hour is foretold from that hour of earlier days, and so has both seasons. Files have none.
    """
    if isinstance(on, Partition):
        kind = on.unit, on.hour
        alike = (p for p in reversed(points) if isinstance(p, Point))
        own = list(
            islice((p for p in alike if (p.partition.unit, p.partition.hour) == kind), WINDOW)
        )
        if on.unit == "file":
            return forecast([point.value for point in reversed(own)], mode="FIXED")
        points, on = own[::-1], on.date
    days, values = timeline(points[-WINDOW:], on)
    if len(values) < MIN_POINTS:
        return None
    if mode.upper() == "FIXED":
        days = list(range(len(days)))
        fit = fitted(days, values, no_season(days), trend=False)
    else:
        fit = best_fit(days, values)
    # Just after a change, nobody knows whether it will last: both levels are in the band.
    before = predict(days, values, fit.season, fit.trend, OLD_LEVEL_POINTS)[-1]
    low, high = sorted([fit.expected, before])
    margin = tolerance(fit, values)
    if len(values) < FEW_POINTS and margin > abs(fit.expected):
        margin = min(margin, calm_tolerance(values, fit.expected))
    return Band(fit.expected, low - margin, high + margin)


def calm_tolerance(values: list[float], expected: float) -> float:
    """Without the incidents, if most points are calm: among a few, two would set the width."""
    calm = [value for value in values if abs(value - expected) < INCIDENT * abs(expected)]
    if len(calm) < MIN_POINTS or 2 * len(calm) <= len(values):
        return math.inf
    days = list(range(len(calm) + 1))
    return tolerance(fitted(days, calm, no_season(days), trend=False), calm)


def timeline(points: Sequence[float | Point], on: date | None) -> tuple[list[int], list[float]]:
    """Days and values. The days have one more entry: the day to forecast."""
    today = on.toordinal() if on else 0
    by_day: dict[int, float] = {}
    for age, point in enumerate(points, -len(points)):
        if isinstance(point, Point):
            day, value = point.day.toordinal(), point.value
        else:
            day, value = today + age, point
        if value is not None and math.isfinite(value):
            by_day[day] = float(value)
    days = sorted(by_day)
    if on is None and days and isinstance(points[-1], Point):
        today = days[-1] + 1
    return [*days, today], [by_day[day] for day in days]


def fitted(days: list[int], values: list[float], season: Season, trend: bool) -> Fit:
    *past, expected = predict(days, values, season, trend, NEW_LEVEL_POINTS)
    errors = [abs(value - guess) for value, guess in zip(values, past, strict=True)]
    return Fit(season, trend, expected, sorted(errors[-ERRORS_KEPT:]))


def best_fit(days: list[int], values: list[float]) -> Fit:
    seasons = [no_season(days)]
    if len(values) > WEEK:
        seasons += weekly_seasons(days, values)
    best, *richer = (fitted(days, values, s, trend) for s in seasons for trend in (False, True))
    # The fewer the points, the more easily chance looks like a pattern.
    required = max(0.1, 0.9 - 2.5 / len(values))
    for fit in richer:
        if fit.loss < required * best.loss:
            best = fit
    return best


def tolerance(fit: Fit, values: list[float]) -> float:
    """How far a value may be from the expected one."""
    size = abs(fit.expected)
    usual = USUAL_ERRORS_ALLOWED * quantile(fit.errors, USUAL_ERROR_QUANTILE)
    # Real series are calm on most days and not on a few, such as the eves of holidays.
    ordinary = [error for error in fit.errors if error < INCIDENT * size] or [0.0]
    rare = RARE_ERRORS_ALLOWED * quantile(ordinary, RARE_ERROR_QUANTILE)
    return max(
        usual * (1 + 1 / len(values)),
        NARROWEST * size * (1 + 12 / len(values)),  # A few equal points prove little.
        min(rare, WIDEST_FOR_RARE_ERRORS * size),
        smallest_step(values),
    )


def smallest_step(values: list[float]) -> float:
    """1 for a small count that often moves by one, whose usual error may still be 0."""
    centre = median(values)
    neighbours = sum(abs(value - centre) == 1 for value in values)
    counts = centre > 1 and all(value.is_integer() for value in values)
    return 1.0 if counts and neighbours >= max(2, len(values) / 10) else 0.0


def quantile(ordered: list[float], share: float) -> float:
    return ordered[round((len(ordered) - 1) * share)]
