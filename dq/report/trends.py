"""Figures of a dataset over its dates."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

from dq.core.records import ColumnScore
from dq.report.bands import BandedPoint
from dq.report.days import Day
from dq.report.figures import AMBER, BLUE, GREEN, GREY, INK, PURPLE, RED, Figure, figure, literal
from dq.report.wording import counted, percent

MOST_COLUMNS = 15
DAY_MS = 86_400_000


def _spacing(days: Sequence[date]) -> int:
    """Days from one date to the next: more than one for a weekly or monthly dataset."""
    return min(((b - a).days for a, b in pairwise(days)), default=1)


def _over_time(traces: list[dict[str, Any]], days: Sequence[date], **layout: Any) -> Figure:
    dates = {"type": "date", "showgrid": False, "fixedrange": False, "hoverformat": "%a %Y-%m-%d"}
    span = (days[-1] - days[0]).days
    margin = timedelta(days=_spacing(days) + span // 200)
    dates["range"] = [str(days[0] - margin), str(days[-1] + margin)]
    if span < 10:  # Plotly would tick the hours.
        dates |= {"dtick": DAY_MS, "tickformat": "%b %-d"}
    return figure(traces, 250, xaxis=dates, hovermode="x unified", showlegend=True, **layout)


def _points(name: str, points: Sequence[tuple[date, float]], **style: Any) -> dict[str, Any]:
    return {"name": name, "x": [str(x) for x, _ in points], "y": [y for _, y in points], **style}


def _line(name: str, points: Sequence[tuple[date, float]]) -> dict[str, Any]:
    mode = "lines" if len(points) > 60 else "lines+markers"
    return _points(name, points, mode=mode, line={"color": BLUE, "width": 1.4})


def _alarms(name: str, points: Sequence[tuple[date, float]]) -> dict[str, Any]:
    marker = {"color": RED, "size": 8, "line": {"color": "white", "width": 1}}
    return _points(name, points, mode="markers", marker=marker)


def scores(days: Sequence[Day], min_score: float) -> Figure:
    scored = [(day.date, day.latest.score) for day in days if day.latest.score is not None]
    blocked = {day.date for day in days if day.outcome == "blocked"}
    limit = _points(
        "min_score",
        [(day, min_score) for day, _ in scored[:1] + scored[-1:]],
        mode="lines",
        line={"color": GREY, "dash": "dash", "width": 1.2},
        hoverinfo="skip",
    )
    return _over_time(
        [_line("score", scored), limit, _alarms("blocked", [p for p in scored if p[0] in blocked])],
        [day.date for day in days],
        yaxis={"tickformat": ".1~%"},
    )


def rows(days: Sequence[Day]) -> Figure:
    colours = {
        "published": GREEN,
        "superseded": GREY,
        "deleted": PURPLE,
        "quarantined": AMBER,
        "held": RED,
    }
    if not any(day.latest.rows.deleted for day in days):
        del colours["deleted"]
    bars = []
    for fate, colour in colours.items():
        counts = [(day.date, n) for day in days if (n := getattr(day.latest.rows, fate))]
        width = DAY_MS * _spacing([day.date for day in days]) * (1 if len(days) > 90 else 0.8)
        bars.append(_points(fate, counts, type="bar", width=width, marker={"color": colour}))
    return _over_time(
        bars, [day.date for day in days], barmode="stack", yaxis={"hoverformat": ",d"}
    )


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
        _alarms("outside the range", [(r.day, _short(r.value)) for r in readings if r.flagged]),
    ]
    return _over_time(traces, [r.day for r in readings], yaxis={"hoverformat": ",.6~r"})


def _short(value: float) -> float:
    return float(f"{value:.9g}")


def column_scores(days: Sequence[Day]) -> Figure | None:
    """Columns with targets come first, then those that have scored lowest."""
    seen: dict[str, list[ColumnScore]] = defaultdict(list)
    for day in days:
        for name, score in day.latest.column_scores.items():
            seen[name].append(score)
    if not seen:
        return None
    lowest = {name: min(each.score for each in scores) for name, scores in seen.items()}
    names = sorted(seen, key=lambda name: (seen[name][-1].target is None, lowest[name]))
    names = names[:MOST_COLUMNS]
    latest = [seen[name][-1] for name in names]

    def dots(name: str, x: Sequence[float | None], **marker: Any) -> dict[str, Any]:
        return {"name": name, "x": x, "y": list(range(len(x))), "mode": "markers", "marker": marker}

    beside = {"xref": "paper", "x": 1, "xanchor": "left", "xshift": 6, "showarrow": False}
    traces = [
        dots("latest", [None if s.missed else s.score for s in latest], color=GREEN, size=10),
        dots("missed", [s.score if s.missed else None for s in latest], color=RED, size=10),
        dots("lowest", [lowest[n] for n in names], color=GREY, size=10, symbol="circle-open"),
        dots("target", [s.target for s in latest], color=INK, size=15, symbol="line-ns-open"),
    ]
    return figure(
        [trace for trace in traces if any(x is not None for x in trace["x"])],
        height=27 * len(names) + 70,
        hovermode="y unified",
        margin={"l": 4, "r": 170, "t": 28, "b": 4},
        annotations=[beside | {"y": y, "text": _standing(seen[n])} for y, n in enumerate(names)],
        xaxis={"tickformat": ".2~%"},
        yaxis={
            "range": [len(names) - 0.5, -0.5],
            "tickvals": list(range(len(names))),
            "ticktext": [literal(name, 28) + " " for name in names],
            "tickfont": {"color": INK},
        },
    )


def _standing(scores: Sequence[ColumnScore]) -> str:
    missed = sum(score.missed for score in scores)
    record = f", missed on {counted(missed, 'date')}" if missed else ""
    return f"<b>{percent(scores[-1].score)}</b>{record}"
