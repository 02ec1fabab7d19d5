"""One evaluation as a list of verdicts, for the reports of `dq check`. No cell values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dq.report.wording import counted, verdict

if TYPE_CHECKING:
    from dq.api.result import Result


@dataclass(frozen=True)
class Line:
    verdict: str
    rule: str
    message: str
    failed_rows: int
    on_fail: str = ""


def lines_of(result: "Result") -> list[Line]:
    """The rules, then what could not be read: that fails a check whatever the rules say."""
    rules = [
        Line(verdict(r), r.rule.text, r.safe_message, r.failed, r.rule.on_fail)
        for r in result.rules
    ]
    misfits, rejects = result.evaluation.misfit_rows, result.evaluation.rejects
    unread = [
        (
            "Values fit their types",
            f"{counted(misfits, 'row')} with a value that does not",
            misfits,
        ),
        ("Records can be parsed", f"{counted(rejects, 'record')} could not be", rejects),
    ]
    return rules + [Line("failed", *about) for about in unread if about[-1]]
