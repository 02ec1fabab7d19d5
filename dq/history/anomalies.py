"""The range that a metric's next value is expected in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from statistics import median

from dq.history.series import Point

MIN_POINTS = 3


@dataclass(frozen=True, slots=True)
class Band:
    expected: float
    lower: float
    upper: float

    def contains(self, value: float) -> bool:
        return self.lower <= value <= self.upper


def forecast(
    points: Sequence[float | Point], on: date | None = None, mode: str = "LINEAR"
) -> Band | None:
    """The band for `on`, from earlier points, oldest first. None under three points."""
    values = [point.value if isinstance(point, Point) else point for point in points[-28:]]
    values = [value for value in values if math.isfinite(value)]
    if len(values) < MIN_POINTS:
        return None
    centre = median(values)
    width = 6 * median(abs(value - centre) for value in values) + 0.02 * abs(centre)
    return Band(centre, centre - width, centre + width)
