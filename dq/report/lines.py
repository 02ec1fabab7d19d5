"""One evaluation as a list of verdicts, for the reports of `dq check`. No cell values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dq.report.phrases import verdict

if TYPE_CHECKING:
    from dq.api.result import Result
    from dq.engine import Evaluation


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
    found = result.evaluation
    unread = [
        Line("failed", "Values fit their types", about_misfits(found), found.misfit_rows),
        Line("failed", "Records can be parsed", about_rejects(found), found.rejects),
    ]
    return rules + [line for line in unread if line.failed_rows]


def about_misfits(found: "Evaluation") -> str:
    return "\n".join(
        f'Column "{name}": {count:,} of its values do not fit its type.'
        for name, count in found.misfits.items()
    )


def about_rejects(found: "Evaluation") -> str:
    if not found.rejects:
        return ""
    first = f"The first is {found.first_reject}"
    return f"{found.rejects:,} of the records could not be parsed. {first}"
