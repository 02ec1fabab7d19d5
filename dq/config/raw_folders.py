"""Which of a raw file's `name=value` folders only say when it came."""

import re
from dataclasses import dataclass
from functools import cached_property

from dq.config.raw_pattern import RawPattern

_CLOCK = re.compile(r"h|hh|hr|mm|mi|min|hhmm|(?:\w+_)?(?:hour|hr|minute|time)")
_YEAR = re.compile(r"y|yr|yyyy|(?:\w+_)?year")
_MONTH = re.compile(r"m|mm|mo|(?:\w+_)?month")
_DAY = re.compile(r"d|dd|(?:\w+_)?day")
_TIME = r"[0-5]?\d(?:[-:_]?[0-5]\d){0,2}"


@dataclass(frozen=True)
class RawFolders:
    raw: str  # The pattern.
    root: str  # Where its fixed part leads.

    @cached_property
    def _pattern(self) -> RawPattern:
        return RawPattern(self.raw)

    def spells_date(self, url: str, name: str, value: str) -> bool:
        """Whether the folder is the file's date, a part of that date, or a time on it."""
        if any(each.startswith(f"{name}=") and "%" in each for each in self._pattern.segments):
            return True
        name = name.lower()
        if _CLOCK.fullmatch(name) and re.fullmatch(_TIME, value):
            return True
        day = self._pattern.date_of(url.removeprefix(self.root).lstrip("/"))
        if day is None:
            return False
        parts = {_YEAR: day.year, _MONTH: day.month, _DAY: day.day}
        if any(word.fullmatch(name) and value.lstrip("0") == str(n) for word, n in parts.items()):
            return True
        return bool(re.fullmatch(rf"{day:%Y[-_./]?%m[-_./]?%d}(?:[-_T ]?{_TIME}Z?)?", value))
