"""The dates on which a dataset's files are expected."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import Field

from dq.config.kinds import Settings, recased
from dq.core.partition import last_of_month

DAY = timedelta(days=1)
SATURDAY = 5


class Calendar(Settings):
    every: Annotated[Literal["day", "weekday", "week", "month"], recased(str.lower)] = "day"
    holidays: set[date] = Field(default_factory=set, alias="except")


@dataclass(frozen=True)
class Timetable:
    """A calendar, with the date that says which day of the week or the month is the usual one."""

    calendar: Calendar
    first: date

    def period_of(self, day: date) -> date:
        """The first day of its week or month, if one delivery serves the whole of that."""
        if self.calendar.every == "week":
            return day - day.weekday() * DAY
        return day.replace(day=1) if self.calendar.every == "month" else day

    def expects(self, day: date) -> bool:
        usual = {
            "day": True,
            "weekday": day.weekday() < SATURDAY,
            "week": day.weekday() == self.first.weekday(),
            "month": day == self._in_month_of(day),
        }
        return usual[self.calendar.every] and day not in self.calendar.holidays

    def last_expected(self, day: date) -> date:
        """This date, or the nearest before it."""
        while not self.expects(day):
            day -= DAY
        return day

    def _in_month_of(self, day: date) -> date:
        last = last_of_month(day)
        if self.first == last_of_month(self.first):
            return last
        return day.replace(day=min(self.first.day, last.day))
