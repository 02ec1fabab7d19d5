"""What is judged, published, blocked and reprocessed as a whole: a date, an hour or a file."""

import datetime as dt
import hashlib
import re
import shlex
from calendar import monthrange
from dataclasses import dataclass
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic_core import core_schema

Unit = Literal["day", "hour", "file"]

DAY, HOUR, SECOND = dt.timedelta(days=1), dt.timedelta(hours=1), dt.timedelta(seconds=1)
DATE_LENGTH = len("2026-06-26")
_WITHIN_A_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:T(?:[01]\d|2[0-3])|/.+)", re.DOTALL)
_ARRIVAL = re.compile(r"/@(\d{8}T\d{6}Z)/")
_NUMBERED = re.compile(r"(\d{4}-\d\d-\d\d(?:T\d\d|F[0-9a-f]{16})?)\.(\d+)")


@dataclass(frozen=True, order=True)
class Partition:
    """The later of two wins a tie. Ids sort as their partitions do, so tables store only those.

    2026-06-26                           a date
    2026-06-26T10                        an hour, by the dataset's clock
    2026-06-26/a.csv                     a file of that date
    2026-06-26/@20260626T101500Z/a.csv   a file that is dated by its arrival
    """

    id: str

    @classmethod
    def of(cls, date: dt.date, hour: int | None = None) -> "Partition":
        return cls(date.isoformat() if hour is None else f"{date}T{hour:02}")

    @classmethod
    def of_file(cls, date: dt.date, name: str) -> "Partition":
        """A folder that is only named like a time of arrival is kept from reading as one."""
        return cls(f"{date}/./{name}" if _ARRIVAL.match(f"/{name}") else f"{date}/{name}")

    @classmethod
    def arriving(cls, moment: dt.datetime, zone: str, name: str) -> "Partition":
        date, utc = moment.astimezone(ZoneInfo(zone)).date(), moment.astimezone(dt.UTC)
        return cls(f"{date}/@{utc:%Y%m%dT%H%M%SZ}/{name}")

    @classmethod
    def hour_at(cls, moment: dt.datetime, zone: str) -> "Partition":
        local = moment.astimezone(ZoneInfo(zone))
        return cls.of(local.date(), local.hour)

    @classmethod
    def hours_of(cls, date: dt.date, zone: str) -> list["Partition"]:
        """One that the clocks skip is left out. One that they repeat lasts for two."""
        hours = [cls.of(date, hour) for hour in range(24)]
        return [each for each in hours if each.start(zone) < each.end(zone)]

    @classmethod
    def parse(cls, given: str | dt.date) -> "Partition":
        """Raises ValueError."""
        text = re.sub(r"(?i)^(.{10})[t ](\d\d)(?::00){0,2}$", r"\1T\2", str(given))
        date = dt.date.fromisoformat(date_of(text))
        return cls(text) if splits_a_date(text) else cls.of(date)

    def __str__(self) -> str:
        return self.id

    @property
    def argument(self) -> str:
        """As a shell takes it."""
        return shlex.quote(self.id)

    @property
    def unit(self) -> Unit:
        return "day" if len(self.id) <= DATE_LENGTH else "hour" if self.id[10] == "T" else "file"

    @property
    def noun(self) -> str:
        return "date" if self.unit == "day" else self.unit

    @property
    def date(self) -> dt.date:
        """Its place in raw, in the tables' folders and in calendars."""
        return dt.date.fromisoformat(self.id[:DATE_LENGTH])

    @property
    def whole(self) -> "Partition":
        return Partition(self.id[:DATE_LENGTH])

    @property
    def hour(self) -> int | None:
        return int(self.id[-2:]) if self.unit == "hour" else None

    @property
    def file(self) -> str:
        """The name that a file had when it was first seen. Empty for a date or an hour."""
        arrival = _ARRIVAL.match(self.id, DATE_LENGTH)
        return self.id[arrival.end() if arrival else DATE_LENGTH + 1 :] * (self.unit == "file")

    @property
    def arrival(self) -> dt.datetime | None:
        """Of a file whose path has no date."""
        found = _ARRIVAL.match(self.id, DATE_LENGTH)
        return dt.datetime.fromisoformat(found[1]) if found else None

    def start(self, zone: str) -> dt.datetime:
        local = dt.datetime.combine(self.date, dt.time(self.hour or 0), ZoneInfo(zone))
        return self.arrival or local.astimezone(dt.UTC)

    def end(self, zone: str, monthly: bool = False) -> dt.datetime:
        """Where a date stands for its month, it ends when the month does."""
        if arrival := self.arrival:
            return arrival + SECOND
        if self.hour is not None and self.hour < 23:
            return Partition.of(self.date, self.hour + 1).start(zone)
        return Partition.of((last_of_month(self.date) if monthly else self.date) + DAY).start(zone)

    def is_within(self, first: dt.date | None, last: dt.date | None) -> bool:
        return (first or self.date) <= self.date <= (last or self.date)

    def spell(self, template: str) -> str:
        """With `{date}` and `{date:FORMAT}` filled in."""
        return template.format(date=_Moment.combine(self.date, dt.time(self.hour or 0)))

    @property
    def key(self) -> str:
        """Its id, or for a file a stand-in that is short and plain enough to name files by."""
        if self.unit != "file":
            return self.id
        digest = hashlib.sha256(self.id.encode(errors="backslashreplace")).hexdigest()
        return f"{self.id[:DATE_LENGTH]}F{digest[:16]}"

    def numbered(self, number: int) -> str:
        """The name of one of its attempts, or of an entry in a journal."""
        return f"{self.key}.{number:06d}"

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        """It is stored as its id."""
        stored = core_schema.no_info_after_validator_function(cls.parse, core_schema.str_schema())
        return core_schema.json_or_python_schema(
            stored,
            core_schema.no_info_plain_validator_function(cls.parse),
            serialization=core_schema.to_string_ser_schema(),
        )


class _Moment(dt.datetime):
    """It has an hour for a format to use, and is a plain date without one."""

    def __str__(self) -> str:
        return self.date().isoformat()


def splits_a_date(partition_id: str) -> bool:
    return len(partition_id) > DATE_LENGTH and bool(_WITHIN_A_DATE.fullmatch(partition_id))


def date_of(partition_id: str) -> str:
    return partition_id[:DATE_LENGTH] if splits_a_date(partition_id) else partition_id


def from_numbered(name: str, suffix: str = "") -> tuple[str, int] | None:
    """The key and the number."""
    found = name.endswith(suffix) and _NUMBERED.fullmatch(name.removesuffix(suffix))
    return (found[1], int(found[2])) if found else None


def last_of_month(date: dt.date) -> dt.date:
    return date.replace(day=monthrange(date.year, date.month)[1])
