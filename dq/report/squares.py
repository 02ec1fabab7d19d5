"""How each state of a date looks, and what the page needs to draw a square for every date."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from dq.report import figures
from dq.report.days import PUBLISHED, RETRACTED, SKIPPED, WAIVED, WARNED, Day


class Look(NamedTuple):
    colour: str
    mark: str = ""  # For those who cannot tell red from green.


LOOKS = {
    PUBLISHED: Look(figures.GREEN),
    WARNED: Look(figures.PALE_GREEN),
    WAIVED: Look(figures.ORANGE, "w"),
    "blocked": Look(figures.RED, "×"),
    "error": Look(figures.PURPLE, "!"),
    "missing": Look(figures.AMBER, "?"),
    "not ready": Look(figures.BLUE, "…"),
    "unfinished": Look(figures.GREY, "…"),
    RETRACTED: Look(figures.MUTED, "–"),
    SKIPPED: Look(figures.GREY, "="),
}


def years_of(days: Sequence[Day], expects: Callable[[date], bool]) -> list[dict[str, Any]]:
    """Newest first. `expected` has a digit for each date of the year: 1 if it should have files."""

    def expected(year: int) -> str:
        count = date(year, 12, 31).timetuple().tm_yday
        return "".join(str(int(expects(date(year, 1, 1) + timedelta(n)))) for n in range(count))

    years = sorted({day.date.year for day in days}, reverse=True)
    return [{"year": year, "expected": expected(year)} for year in years]
