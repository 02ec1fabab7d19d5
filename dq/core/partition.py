"""What is judged, published, blocked and reprocessed as a whole."""

import datetime as dt
import re
from calendar import monthrange
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from pydantic_core import core_schema

_NUMBERED = re.compile(r"(\d{4}-\d\d-\d\d)\.(\d+)")


@dataclass(frozen=True, order=True)
class Partition:
    """The later of two wins a tie. Ids sort as their partitions do, so tables store only those."""

    id: str

    @classmethod
    def of(cls, date: dt.date) -> "Partition":
        return cls(date.isoformat())

    def __str__(self) -> str:
        return self.id

    @property
    def date(self) -> dt.date:
        """Its place in raw, in calendars and in history."""
        return dt.date.fromisoformat(self.id)

    def start(self, zone: str) -> dt.datetime:
        return dt.datetime.combine(self.date, dt.time(), ZoneInfo(zone)).astimezone(dt.UTC)

    def end(self, zone: str, monthly: bool = False) -> dt.datetime:
        """Where a date stands for its month, it ends when the month does."""
        last = last_of_month(self.date) if monthly else self.date
        return Partition.of(last + dt.timedelta(days=1)).start(zone)

    def is_within(self, first: dt.date | None, last: dt.date | None) -> bool:
        return (first or self.date) <= self.date <= (last or self.date)

    def numbered(self, number: int) -> str:
        """The name of one of its attempts, or of an entry in a journal."""
        return f"{self.id}.{number:06d}"

    @classmethod
    def from_numbered(cls, name: str, suffix: str = "") -> "tuple[Partition, int] | None":
        found = name.endswith(suffix) and _NUMBERED.fullmatch(name.removesuffix(suffix))
        return (cls(found[1]), int(found[2])) if found else None

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        """It is stored as its id."""
        stored = core_schema.no_info_after_validator_function(cls.of, core_schema.date_schema())
        return core_schema.json_or_python_schema(
            stored,
            core_schema.union_schema([core_schema.is_instance_schema(cls), stored]),
            serialization=core_schema.to_string_ser_schema(),
        )


def last_of_month(date: dt.date) -> dt.date:
    return date.replace(day=monthrange(date.year, date.month)[1])
