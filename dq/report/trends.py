"""Figures of a dataset over its dates."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

from dq.core.records import ColumnScore, Rows
from dq.report.bands import BandedPoint
from dq.report.days import WAIVED, Day
from dq.report.figures import AMBER, BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, Figure, figure

DAY_MS = 86_400_000
FATES = [name for name in Rows.model_fields if name != "read"]
FATE_COLOURS = {
    "published": GREEN,
    "superseded": GREY,
    "deleted": PURPLE,
    "quarantined": AMBER,
    "held": RED,
}


def _spacing(days: Sequence[date]) -> int:
    """Days from one date to the next: more than one for a weekly or monthly dataset."""
    return min(((b - a).days for a, b in pairwise(days)), default=1)


def _over_time(traces: list[dict[str, Any]], days: Sequence[date], **layout: Any) -> Figure:
    dates = {"type": "date", "showgrid": False, "fixedrange": False, "hoverformat": "%a %Y-%m-%d"}
    span = (days[-1] - days[0]).days
    margin = timedelta(days=_spacing(days) + span // 200)
    dates["range"] = [str(days[0] - margin), str(days[-1] + margin)]
    if span < 10:  # Plotly would tick the hours.
        dates |= {"dtick": DAY_MS * (1 + span // 4), "tickformat": "%b %-d"}
    usual: Figure = {"height": 250, "xaxis": dates, "hovermode": "x unified", "showlegend": True}
    return figure([trace for trace in traces if trace["x"]], **(usual | layout))


def _points(name: str, points: Sequence[tuple[date, float]], **style: Any) -> dict[str, Any]:
    return {"name": name, "x": [str(x) for x, _ in points], "y": [y for _, y in points], **style}


def _line(name: str, points: Sequence[tuple[date, float]]) -> dict[str, Any]:
    mode = "lines" if len(points) > 60 else "lines+markers"
    return _points(name, points, mode=mode, line={"color": BLUE, "width": 1.4})


def _dots(name: str, points: Sequence[tuple[date, float]], **look: Any) -> dict[str, Any]:
    """The page gives a click near one of these to its date, however close the dates stand."""
    marker = {"color": RED, "size": 9, "line": {"color": "white", "width": 1}} | look
    return _points(name, points, mode="markers", marker=marker, meta="dots", cliponaxis=False)


def _limit(name: str, points: Sequence[tuple[date, float]]) -> dict[str, Any]:
    line = {"color": GREY, "dash": "dash", "width": 1.2, "shape": "hv"}
    return _points(name, points, mode="lines", line=line, hoverinfo="skip")


def _shares(scores: Sequence[float]) -> dict[str, Any]:
    """Around a flat line, Plotly's own axis would run to 200%."""
    lowest = min(scores)
    room = (1 - lowest) * 0.08 or 0.004
    return {"tickformat": ".2~%", "range": [min(lowest, 1 - 12 * room) - room, 1 + room]}


def scores(days: Sequence[Day], min_score: float) -> Figure | None:
    scored = [(day.date, day.latest.score) for day in days if day.latest.score is not None]
    if not scored:
        return None
    states = {day.date: day.state for day in days}
    waived = [point for point in scored if states[point[0]] == WAIVED]
    traces = [
        _line("score", scored),
        _limit("min_score", [(day, min_score) for day, _ in scored[:1] + scored[-1:]]),
        _dots("waived", waived, color=ORANGE, symbol="diamond", size=11),
        _dots("blocked", [point for point in scored if states[point[0]] == "blocked"]),
    ]
    axis = _shares([min_score, *(score for _, score in scored)])
    return _over_time(traces, list(states), yaxis=axis)


def rows(days: Sequence[Day]) -> Figure | None:
    if not any(day.latest.rows.read for day in days):
        return None
    dates = [day.date for day in days]
    width = DAY_MS * _spacing(dates) * (1 if len(days) > 90 else 0.8)
    bars = [
        _points(
            fate,
            [(day.date, n) for day in days if (n := getattr(day.latest.rows, fate))],
            type="bar",
            width=width,
            marker={"color": FATE_COLOURS.get(fate, INK)},
        )
        for fate in FATES
    ]
    return _over_time(bars, dates, barmode="stack", yaxis={"hoverformat": ",d"})


def metric(readings: Sequence[BandedPoint]) -> Figure:
    banded = [(reading.day, reading.band) for reading in readings if reading.band]
    edge = {"mode": "lines", "line": {"width": 0}, "legendgroup": "band"}
    traces = [
        _points("from", [(d, _short(b.lower)) for d, b in banded], showlegend=False, **edge),
        _points(
            "expected range",
            [(day, _short(band.upper)) for day, band in banded],
            fill="tonexty",
            fillcolor="rgba(53,103,181,0.17)",
            hovertemplate="up to : %{y}<extra></extra>",
            **edge,
        ),
        _line("actual", [(r.day, _short(r.value)) for r in readings]),
        _dots("outside the range", [(r.day, _short(r.value)) for r in readings if r.flagged]),
    ]
    return _over_time(traces, [r.day for r in readings], yaxis={"hoverformat": ",.6~r"})


def _short(value: float) -> float:
    return float(f"{value:.9g}")


def column(scores: Sequence[tuple[date, ColumnScore]], days: Sequence[date]) -> Figure:
    """Over all of the dataset's dates, so that every column has the same time axis."""
    actual = [(day, _short(each.score)) for day, each in scores]
    targets = [(day, each.target) for day, each in scores if each.target is not None]
    traces = [
        _line("score", actual),
        _limit("target", targets),
        _dots("under its target", [(day, _short(s.score)) for day, s in scores if s.missed]),
    ]
    axis = _shares([share for _, share in actual + targets])
    margin = {"l": 48, "r": 12, "t": 8, "b": 4}
    return _over_time(traces, days, height=130, showlegend=False, margin=margin, yaxis=axis)
