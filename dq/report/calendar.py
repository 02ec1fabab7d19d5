"""A year of dates, a square each, coloured by outcome."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from itertools import groupby
from typing import Any

from dq.report import figures
from dq.report.days import PUBLISHED, WARNED, Day
from dq.report.figures import Figure
from dq.report.wording import counted, percent

UNSEEN, UNEXPECTED = "no attempt", "not expected"
# A mark as well as a colour, for those who cannot tell red from green.
STATES = {
    PUBLISHED: (figures.GREEN, ""),
    WARNED: (figures.PALE_GREEN, ""),
    "blocked": (figures.RED, "×"),
    "error": (figures.PURPLE, "!"),
    "missing": (figures.AMBER, "?"),
    "not ready": (figures.BLUE, "…"),
    "unfinished": (figures.GREY, "…"),
    UNSEEN: ("#eef0f3", ""),
    UNEXPECTED: ("#fafbfc", ""),
}
WEEKS = 54


def calendars(days: Sequence[Day], expects: Callable[[date], bool]) -> list[Figure]:
    years = groupby(days, key=lambda day: day.date.year)
    return [_year(year, {day.date: day for day in of_year}, expects) for year, of_year in years]


def _year(year: int, days: dict[date, Day], expects: Callable[[date], bool]) -> Figure:
    grids: dict[str, list[list[Any]]] = {
        name: [[None] * WEEKS for _ in range(7)] for name in ("z", "hovertext", "customdata")
    }
    marks = []
    first = date(year, 1, 1)
    for offset in range(date(year, 12, 31).timetuple().tm_yday):
        when = first + timedelta(offset)
        day, row, week = days.get(when), when.weekday(), _week(when)
        state = day.state if day else UNSEEN if expects(when) else UNEXPECTED
        grids["z"][row][week] = list(STATES).index(state)
        grids["hovertext"][row][week] = f"<b>{when:%a} {when}</b><br>{state}{_summary(day)}"
        grids["customdata"][row][week] = str(when)
        if mark := STATES[state][1]:
            marks.append((week, row, mark))
    months = [date(year, month, 1) for month in range(1, 13)]
    return figures.figure(
        [_squares(grids), _marks(marks)],
        height=172,
        margin={"l": 34, "r": 0, "t": 22, "b": 0},
        showlegend=False,
        xaxis={
            "side": "top",
            "showgrid": False,
            "ticks": "",
            "range": [-0.5, WEEKS - 0.5],
            "tickvals": [_week(month) + 1 for month in months],
            "ticktext": [f"<b>{year}</b> Jan", *(f"{month:%b}" for month in months[1:])],
        },
        yaxis={
            "showgrid": False,
            "ticks": "",
            "range": [6.5, -0.5],
            "tickvals": [0, 2, 4, 6],
            "ticktext": ["Mon", "Wed", "Fri", "Sun"],
        },
    )


def _week(day: date) -> int:
    return (day.timetuple().tm_yday - 1 + date(day.year, 1, 1).weekday()) // 7


def _summary(day: Day | None) -> str:
    if day is None or day.latest.score is None:
        return ""
    return f"<br>score {percent(day.latest.score)}, {counted(day.latest.rows.read, 'row')}"


def _squares(grids: dict[str, Any]) -> dict[str, Any]:
    last = len(STATES) - 1
    return grids | {
        "type": "heatmap",
        "zmin": 0,
        "zmax": last,
        "colorscale": [[index / last, colour] for index, (colour, _) in enumerate(STATES.values())],
        "showscale": False,
        "xgap": 3,
        "ygap": 3,
        "hoverinfo": "text",
        "hoverongaps": False,
    }


def _marks(marks: Sequence[tuple[int, int, str]]) -> dict[str, Any]:
    columns = dict(zip(("x", "y", "text"), zip(*marks, strict=True), strict=False))
    return columns | {
        "mode": "text",
        "textfont": {"color": "white", "size": 14},
        "hoverinfo": "skip",
    }
