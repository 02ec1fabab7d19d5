"""A metric over time."""

from dataclasses import dataclass
from datetime import date, datetime

from dq.core.partition import Partition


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
    at: Partition | None = None  # If it is of an hour or a file.

    @property
    def partition(self) -> Partition:
        return self.at or Partition.of(self.day)
