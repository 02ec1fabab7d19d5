"""Tells the project's routes when an audit starts to fail, and when it passes again."""

from typing import Any

from dq.config.audit import Audit
from dq.core.records import Attempt
from dq.notify import Delivery, events, single, wording
from dq.notify.changes import broken_rules

# The ledger has the gate's words. An audit publishes and blocks nothing.
RESULTS = {"published": "passed", "blocked": "failed"}


def result_of(attempt: Attempt) -> str:
    return RESULTS.get(attempt.outcome or "", "error")


def headline(attempt: Attempt) -> str:
    result = result_of(attempt).replace("error", "could not run")
    return f"audit {attempt.dataset} {attempt.partition} {result}"


def announce(audit: Audit, attempt: Attempt, news_only: bool = False) -> list[Delivery]:
    subject = str(attempt.partition) if audit.follows_the_date else "table"
    return single.announce(audit, subject, attempt, message, detail(attempt), news_only)


def message(attempt: Attempt, recovered: bool) -> wording.Message:
    warnings = [rule for rule in broken_rules(attempt) if rule.on_fail == "warn"]
    again = wording.command("audit", attempt.dataset, "--date", attempt.partition)
    lines = [
        *wording.first_few([f"Warning: {rule.rule}" for rule in warnings]),
        f"Rows read: {attempt.rows.read:,}. An audit changes nothing in the table.",
    ]
    return single.message(attempt, recovered, headline(attempt), lines, f"See the details: {again}")


def detail(attempt: Attempt) -> dict[str, Any]:
    """What an audit's event has in place of the gate's."""
    context = events.detail(attempt)["context"] | {"evaluationContext": "audit"}
    rows = {"read": attempt.rows.read}
    return {"outcome": result_of(attempt), "trigger": "audit", "context": context, "rows": rows}
