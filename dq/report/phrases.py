"""Numbers and verdicts as the reports write them."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dq.core.records import RuleRecord
    from dq.engine import RuleResult


def percent(share: float | None) -> str:
    """Never rounds to 0% or 100% what is not quite that."""
    if share is None:
        return "–"
    text = f"{share:.1%}".replace(".0%", "%")
    if 0 < share < 1:
        return {"0%": "<0.1%", "100%": ">99.9%"}.get(text, text)
    return text


def moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


VERDICTS = ["error", "failed", "warned", "waived", "warming up", "passed"]  # Gravest first.


def verdict(rule: "RuleRecord | RuleResult") -> str:
    words = {"PASS": "passed", "FAIL": "failed", "ERROR": "error", "WARN": "warned"}
    return words.get(rule.verdict, rule.verdict)
