"""Figures of a dataset over time, with a point for each partition."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise
from typing import Any

from dq.core.partition import DAY
from dq.core.records import ColumnScore, Rows
from dq.report.bands import BandedPoint
from dq.report.days import WAIVED, Entry
from dq.report.figures import AMBER, BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, Figure, figure

MILLISECOND = timedelta(milliseconds=1)
FATES = [name for name in Rows.model_fields if name != "read"]
FATE_COLOURS = {
    "published": GREEN,
    "superseded": GREY,
    "deleted": PURPLE,
    "quarantined": AMBER,
    "held": RED,
}


def _spans(entries: Sequence[Entry]) -> list[timedelta]:
    """A date of a weekly or monthly dataset stands for more than one day."""
    gaps = (b.date - a.date for a, b in pairwise(entries) if a.date != b.date)
    spacing = min(gaps, default=DAY)
    return [spacing if entry.partition.unit == "day" else entry.span for entry in entries]


def _over_time(traces: list[dict[str, Any]], entries: Sequence[Entry], **layout: Any) -> Figure:
    first, last = entries[0].moment, entries[-1].moment
    has_hours = any(entry.partition.unit == "hour" for entry in entries)
    step = max(_spans(entries))
    margin = step * (1 + (last - first) // (200 * step))
    dates: dict[str, Any] = {"type": "date", "showgrid": False, "fixedrange": False}
    dates["hoverformat"] = "%a %Y-%m-%d" + " %H:00" * has_hours
    dates["range"] = [f"{end:%Y-%m-%d %H:%M:%S}" for end in (first - margin, last + margin)]
    if (span := (last - first).days) < 10 and not has_hours:  # Plotly would tick the hours.
        dates |= {"dtick": DAY // MILLISECOND * (1 + span // 4), "tickformat": "%b %-d"}
    usual: Figure = {"height": 250, "xaxis": dates, "hovermode": "x unified", "showlegend": True}
    return figure([trace for trace in traces if trace["x"]], **(usual | layout))


def _points(name: str, points: Sequence[tuple[str, float]], **style: Any) -> dict[str, Any]:
    return {"name": name, "x": [x for x, _ in points], "y": [y for _, y in points], **style}


def _line(name: str, points: Sequence[tuple[str, float]]) -> dict[str, Any]:
    mode = "lines" if len(points) > 60 else "lines+markers"
    return _points(name, points, mode=mode, line={"color": BLUE, "width": 1.4})


def _dots(name: str, points: Sequence[tuple[str, float]], **look: Any) -> dict[str, Any]:
    """The page gives a click near one of these to its date, however close the dates stand."""
    marker = {"color": RED, "size": 9, "line": {"color": "white", "width": 1}} | look
    return _points(name, points, mode="markers", marker=marker, meta="dots", cliponaxis=False)


def _limit(name: str, points: Sequence[tuple[str, float]]) -> dict[str, Any]:
    line = {"color": GREY, "dash": "dash", "width": 1.2, "shape": "hv"}
    return _points(name, points, mode="lines", line=line, hoverinfo="skip")


def _shares(scores: Sequence[float]) -> dict[str, Any]:
    """Around a flat line, Plotly's own axis would run to 200%."""
    lowest = min(scores)
    room = (1 - lowest) * 0.08 or 0.004
    return {"tickformat": ".2~%", "range": [min(lowest, 1 - 12 * room) - room, 1 + room]}


def scores(entries: Sequence[Entry], min_score: float) -> Figure | None:
    scored = [(entry.x, entry.latest.score) for entry in entries if entry.latest.score is not None]
    if not scored:
        return None
    states = {entry.x: entry.state for entry in entries}
    waived = [point for point in scored if states[point[0]] == WAIVED]
    traces = [
        _line("score", scored),
        _limit("min_score", [(x, min_score) for x, _ in scored[:1] + scored[-1:]]),
        _dots("waived", waived, color=ORANGE, symbol="diamond", size=11),
        _dots("blocked", [point for point in scored if states[point[0]] == "blocked"]),
    ]
    axis = _shares([min_score, *(score for _, score in scored)])
    return _over_time(traces, entries, yaxis=axis)


def rows(entries: Sequence[Entry]) -> Figure | None:
    if not any(entry.latest.rows.read for entry in entries):
        return None
    share = 1 if len(entries) > 90 else 0.8
    widths = [round(span / MILLISECOND * share) for span in _spans(entries)]
    bars = []
    for fate in FATES:
        drawn = [
            (e, w) for e, w in zip(entries, widths, strict=True) if getattr(e.latest.rows, fate)
        ]
        points = [(entry.x, getattr(entry.latest.rows, fate)) for entry, _ in drawn]
        width = [width for _, width in drawn] if len(set(widths)) > 1 else widths[0]
        colour = {"color": FATE_COLOURS.get(fate, INK)}
        bars.append(_points(fate, points, type="bar", width=width, marker=colour))
    return _over_time(bars, entries, barmode="stack", yaxis={"hoverformat": ",d"})


def metric(readings: Sequence[BandedPoint], entries: Sequence[Entry]) -> Figure:
    banded = [(reading.x, reading.band) for reading in readings if reading.band]
    edge = {"mode": "lines", "line": {"width": 0}, "legendgroup": "band"}
    traces = [
        _points("from", [(d, _short(b.lower)) for d, b in banded], showlegend=False, **edge),
        _points(
            "expected range",
            [(x, _short(band.upper)) for x, band in banded],
            fill="tonexty",
            fillcolor="rgba(53,103,181,0.17)",
            hovertemplate="up to : %{y}<extra></extra>",
            **edge,
        ),
        _line("actual", [(r.x, _short(r.value)) for r in readings]),
        _dots("outside the range", [(r.x, _short(r.value)) for r in readings if r.flagged]),
    ]
    return _over_time(traces, entries, yaxis={"hoverformat": ",.6~r"})


def _short(value: float) -> float:
    return float(f"{value:.9g}")


def column(scores: Sequence[tuple[Entry, ColumnScore]], entries: Sequence[Entry]) -> Figure:
    """Over all of the dataset's dates, so that every column has the same time axis."""
    actual = [(entry.x, _short(each.score)) for entry, each in scores]
    targets = [(entry.x, each.target) for entry, each in scores if each.target is not None]
    traces = [
        _line("score", actual),
        _limit("target", targets),
        _dots("under its target", [(e.x, _short(s.score)) for e, s in scores if s.missed]),
    ]
    axis = _shares([share for _, share in actual + targets])
    margin = {"l": 48, "r": 12, "t": 8, "b": 4}
    return _over_time(traces, entries, height=130, showlegend=False, margin=margin, yaxis=axis)
