"""What every Plotly figure shares. Figures are plain dicts, which Plotly.js draws in the page."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

Figure = dict[str, Any]

INK, MUTED, GRID = "#1c2430", "#5d6877", "#e8ebef"
GREEN, PALE_GREEN, RED, AMBER, BLUE, PURPLE, GREY = (
    "#2f9273", "#a5d6c3", "#c9362f", "#e3a21a", "#3567b5", "#7b4fb0", "#98a2af",
)  # fmt: skip
FONT = "-apple-system, 'Segoe UI', Roboto, 'Liberation Sans', sans-serif"


def literal(text: str, width: int = 80) -> str:
    """Users' text for a label: shortened, and escaped, since Plotly reads tags in labels."""
    return html.escape(text if len(text) <= width else text[: width - 1] + "…", quote=False)


def wrapped(text: str) -> str:
    return "<br>".join(map(literal, textwrap.wrap(text[:600], 70)))


def figure(traces: list[dict[str, Any]], height: int, **layout: Any) -> Figure:
    axis = {"gridcolor": GRID, "zeroline": False, "automargin": True, "fixedrange": True}
    axis |= {"separatethousands": True, "ticklabelstandoff": 4}
    shared = {
        "height": height,
        "margin": {"l": 4, "r": 12, "t": 28, "b": 4},
        "font": {"family": FONT, "size": 12, "color": MUTED},
        "hoverlabel": {"bgcolor": "white", "bordercolor": GREY, "font": {"color": INK}},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": axis | layout.pop("xaxis", {}),
        "yaxis": axis | layout.pop("yaxis", {}),
    }
    return {"data": traces, "layout": shared | layout}


class Bar(NamedTuple):
    label: str
    length: float
    caption: str
    colour: str


def ranked_bars(bars: Sequence[Bar], longest: float = 0) -> Figure | None:
    """Labels are long, so each sits above its bar."""
    if not bars:
        return None
    labels, lengths, captions, colours = zip(*bars, strict=True)
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": lengths,
        "width": 0.3,
        "marker": {"color": colours},
        "text": captions,
        "textposition": "outside",
        "constraintext": "none",
        "cliponaxis": False,
        "hovertext": list(map(wrapped, labels)),
        "hoverinfo": "text",
    }
    above = {"x": 0, "xanchor": "left", "yshift": 15, "showarrow": False, "font": {"color": INK}}
    return figure(
        [trace],
        height=42 * len(bars) + 12,
        margin={"l": 0, "r": 150, "t": 4, "b": 0},
        xaxis={"visible": False, "range": [0, max(longest, *lengths)]},
        yaxis={"visible": False, "range": [len(bars) - 0.6, -0.7]},
        annotations=[above | {"y": y, "text": literal(label)} for y, label in enumerate(labels)],
    )
