"""Tells the project's routes when an Iceberg branch is blocked, and when it is published again."""

from dq.config.branch import Branch
from dq.core.records import Attempt
from dq.notify import single, wording
from dq.notify.log import Delivery


def announce(branch: Branch, attempt: Attempt) -> list[Delivery]:
    rules = [word for path in branch.rules for word in ("--rules", path)]
    again = wording.command("wap", branch.table, "--branch", branch.branch, *rules)

    def message(attempt: Attempt, recovered: bool) -> wording.Message:
        lines = [
            f"Rows: {wording.row_counts(attempt)}." if attempt.rows.read else "",
            "Main changed." if attempt.curated_changed else "Main is unchanged.",
        ]
        step = "" if attempt.outcome == "published" else f"Remove the cause, then: {again}"
        return single.message(attempt, recovered, wording.headline(attempt), lines, step)

    return single.announce(branch, "branch", attempt, message, {"trigger": "wap"})
