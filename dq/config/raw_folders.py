"""Which of a raw file's `name=value` folders only say when it came."""

import re
from dataclasses import dataclass
from functools import cached_property

from dq.config.raw_pattern import RawPattern

_HOURS = ("hour", "hr", "hh")
_MINUTES = ("minute", "min", "mi", "mm")
_MOMENTS = ("dt", "ds", "date", "day", "hour", "time", "ts", "timestamp", "datetime")
_HOUR, _MINUTE = r"(?:[01]?\d|2[0-4])", r"[0-5]?\d"
_SIXTIETHS = r"(?:[-:_]?[0-5]\d)"


@dataclass(frozen=True)
class RawFolders:
    raw: str  # The pattern.
    root: str  # Where its fixed part leads.

    @cached_property
    def _pattern(self) -> RawPattern:
        return RawPattern(self.raw)

    def spells_date(self, url: str, name: str, value: str) -> bool:
        """Whether the folder is the file's date, a part of that date, or a time on it.

        The pattern or the name has to say so: `due` and `lead_time` are data, whatever they hold.
        """
        if any(each.startswith(f"{name}=") and "%" in each for each in self._pattern.segments):
            return True
        path, name = url.removeprefix(self.root).lstrip("/"), name.lower()
        day = self._pattern.date_of(path)
        if day is None:
            return False
        has_hour = any(f"/{hour}=" in f"/{path.lower()}" for hour in _HOURS)
        has_hour |= any(re.search("%-?H", each) for each in self._pattern.segments)
        spellings = [
            (("year", "yyyy"), str(day.year)),
            (("month", "mm"), f"0?{day.month}"),
            (("day", "dd"), f"0?{day.day}"),
            (_HOURS, _HOUR),
            (_MINUTES if has_hour else (), _MINUTE),
            (("time", "hhmm"), rf"[0-2]\d{_SIXTIETHS}{{1,2}}"),
            (_MOMENTS, rf"{day:%Y[-_./]?%m[-_./]?%d}(?:[-_T ]?{_HOUR}{_SIXTIETHS}{{0,2}}Z?)?"),
        ]
        return any(name in names and re.fullmatch(form, value) for names, form in spellings)
