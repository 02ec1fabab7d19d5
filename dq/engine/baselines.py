"""What a day's value should be: a level, a slope and a weekly season.

Each is a median, so a past incident counts for little and a lasting change soon wins.
Days are ordinals.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

WEEK = 7
SEASON_WEEKS = 6
SLOPE_POINTS = 28


def median(values: Sequence[float]) -> float:
    # As statistics.median, which is slow to import and can overflow.
    ordered = sorted(values)
    middle = len(ordered) // 2
    return ordered[middle] / 2 + ordered[~middle] / 2


@dataclass(frozen=True)
class Season:
    """Each point's weekday effect, the forecast day's last: a factor, or an offset."""

    factors: Sequence[float]
    offsets: Sequence[float]


def no_season(days: Sequence[int]) -> Season:
    return Season([1.0] * len(days), [0.0] * len(days))


def weekly_seasons(days: Sequence[int], values: Sequence[float]) -> list[Season]:
    """How each weekday stands to the week around it: as a factor if it can be, and as an offset."""
    flat = no_season(days)
    points = list(zip(days, values, week_levels(days, values), strict=False))
    offsets = by_weekday(days, {day: value - level for day, value, level in points}, 0.0)
    if min(values) < 0:
        return [Season(flat.factors, offsets)]
    factors = by_weekday(days, {day: value / level for day, value, level in points if level}, 1.0)
    return [Season(factors, flat.offsets), Season(flat.factors, offsets)]


def week_levels(days: Sequence[int], values: Sequence[float]) -> list[float]:
    """The level of the seven points around each point."""
    rate = slope(days, values)
    drifts = [rate * (day - days[-1]) for day in days]
    flat = [value - drift for value, drift in zip(values, drifts, strict=False)]
    starts = [max(0, min(index - WEEK // 2, len(flat) - WEEK)) for index in range(len(flat))]
    return [median(flat[at : at + WEEK]) + drift for at, drift in zip(starts, drifts, strict=False)]


def by_weekday(days: Sequence[int], effects: dict[int, float], neutral: float) -> list[float]:
    """Each day's effect from its weekday's other days, so past errors are as large as new ones."""
    seen: dict[int, list[int]] = defaultdict(list)
    for day in effects:
        seen[day % WEEK].append(day)
    others = ([effects[other] for other in seen[day % WEEK] if other != day] for day in days)
    return [median(known[-SEASON_WEEKS:]) if known else neutral for known in others]


def slope(days: Sequence[int], values: Sequence[float]) -> float:
    """Change a day, between points a week apart when there are enough: seasons cancel there."""
    by_day = dict(list(zip(days, values, strict=False))[-SLOPE_POINTS:])
    weekly = [(by_day[day] - by_day[day - WEEK]) / WEEK for day in by_day if day - WEEK in by_day]
    if len(weekly) >= WEEK:
        return median(weekly)
    steps = [(b - a) / (end - start) for (start, a), (end, b) in pairwise(by_day.items())]
    return median(steps or [0.0])


def predict(
    days: Sequence[int], values: Sequence[float], season: Season, trend: bool, memory: int
) -> list[float]:
    """Each day's value from the level of `memory` other points: those before it, where it can."""
    effects = list(zip(days, season.factors, season.offsets, strict=True))
    # A weekday that is always zero says nothing about the level.
    plain = {
        day: (value - offset) / factor
        for (day, factor, offset), value in zip(effects, values, strict=False)
        if factor
    }
    rate = slope(list(plain), list(plain.values())) if trend else 0.0
    levels = [value - rate * (day - days[-1]) for day, value in plain.items()]
    predictions = []
    seen = 0
    for day, factor, offset in effects:
        others = levels[max(0, seen - memory) : seen] + levels[seen + 1 : memory + 1]
        level = median(others or [0.0]) + rate * (day - days[-1])
        predictions.append(level * factor + offset)
        seen += day in plain
    return predictions
