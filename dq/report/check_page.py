"""The report of one `dq check`."""

from operator import attrgetter, itemgetter

from dq.api.result import Result
from dq.report.lines import lines_of
from dq.report.page import Pages
from dq.report.phrases import VERDICTS


def html(result: Result, title: str) -> str:
    lines = sorted(lines_of(result, title), key=lambda line: VERDICTS.index(line.verdict))
    rows = attrgetter("failed_rows")
    return Pages().render(
        "check.html",
        title=title,
        result=result,
        lines=lines,
        failing=sorted(filter(rows, lines), key=rows, reverse=True),
        columns=sorted(result.column_scores.items(), key=itemgetter(1)),
    )


def error_html(cause: str, title: str) -> str:
    return Pages().render("check_error.html", title=title, cause=cause)
