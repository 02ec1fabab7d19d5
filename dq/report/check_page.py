"""The report of one `dq check`."""

from operator import attrgetter, itemgetter

from dq.api.result import Result
from dq.report.lines import lines_of
from dq.report.page import Pages
from dq.report.phrases import VERDICTS


def html(result: Result, title: str) -> str:
    lines = sorted(lines_of(result), key=lambda line: VERDICTS.index(line.verdict))
    rows = attrgetter("failed_rows")
    return Pages().render(
        "check.html",
        title=title,
        result=result,
        lines=lines,
        failing=sorted(filter(rows, lines), key=rows, reverse=True),
        columns=sorted(result.column_scores.items(), key=itemgetter(1)),
    )
