"""What every Plotly figure shares. Figures are plain dicts, which Plotly.js draws in the page.

Plotly reads tags in labels and never wraps them, so users' text stays in the HTML around a figure.
"""

from typing import Any

Figure = dict[str, Any]

INK, MUTED, GRID = "#1c2430", "#5d6877", "#e8ebef"
GREEN, PALE_GREEN, RED, AMBER, ORANGE, BLUE, PURPLE, GREY = (
    "#2f9273", "#a5d6c3", "#c9362f", "#e3a21a", "#c2651a", "#3567b5", "#7b4fb0", "#98a2af",
)  # fmt: skip
FONT = "-apple-system, 'Segoe UI', Roboto, 'Liberation Sans', sans-serif"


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
