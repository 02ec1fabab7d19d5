"""Numbers and verdicts as the reports write them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dq.records import RuleRecord


def percent(share: float | None) -> str:
    """Never rounds to 0% or 100% what is not quite that."""
    if share is None:
        return "–"
    text = f"{share:.1%}".replace(".0%", "%")
    if 0 < share < 1:
        return {"0%": "<0.1%", "100%": ">99.9%"}.get(text, text)
    return text


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


VERDICTS = ["error", "failed", "warned", "waived", "warming up", "passed"]  # Gravest first.


def verdict(result: str, on_fail: str) -> str:
    if result == "PASS":
        return "passed"
    if on_fail == "warn":
        return "warned"
    return "error" if result == "ERROR" else "failed"


def gate_verdict(rule: "RuleRecord") -> str:
    if rule.warming_up:
        return "warming up"
    return "waived" if rule.waived and rule.result != "PASS" else verdict(rule.result, rule.on_fail)
