"""The report of one `dq check`."""

from typing import TYPE_CHECKING

from dq.report import figures, page
from dq.report.lines import Line, lines_of
from dq.report.wording import VERDICTS, counted, percent

if TYPE_CHECKING:
    from dq.api.result import Result

MOST_BARS = 8
COLOURS = {"failed": figures.RED, "warned": figures.AMBER}


def html(result: "Result", title: str) -> str:
    lines = sorted(lines_of(result), key=lambda line: VERDICTS.index(line.verdict))
    drawn = {"reasons": _reasons(lines), "columns": _columns(result.column_scores)}
    return page.render("check.html", title=title, result=result, lines=lines, figures=drawn)


def _reasons(lines: list[Line]) -> figures.Figure | None:
    failing = sorted((line for line in lines if line.failed_rows), key=lambda x: -x.failed_rows)
    return figures.ranked_bars(
        [
            figures.Bar(
                line.rule,
                line.failed_rows,
                f"{counted(line.failed_rows, 'row')}, {line.verdict}",
                COLOURS.get(line.verdict, figures.GREY),
            )
            for line in failing[:MOST_BARS]
        ]
    )


def _columns(scores: dict[str, float]) -> figures.Figure | None:
    lowest = sorted(scores.items(), key=lambda pair: pair[1])[:MOST_BARS]
    bars = [figures.Bar(name, score, percent(score), figures.BLUE) for name, score in lowest]
    return figures.ranked_bars(bars, longest=1)
