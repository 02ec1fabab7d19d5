"""A metric over time."""

from dataclasses import dataclass
from datetime import date, datetime


@dataclass(frozen=True, slots=True)
class Exclusion:
    """Who took a point out of the baseline, and why."""

    by: str
    reason: str
    at: datetime


@dataclass(frozen=True, slots=True)
class Point:
    day: date
    value: float
    excluded: Exclusion | None = None
