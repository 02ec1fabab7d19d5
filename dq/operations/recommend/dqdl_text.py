"""Names, values, bounds and whole rulesets as DQDL text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from dq.core.errors import DqError
from dq.rules.rulesets import parse


@dataclass(frozen=True)
class Proposal:
    rule: str
    on_fail: str = "quarantine"

    def __str__(self) -> str:
        label = f' labels=["on_fail"="{self.on_fail}"]'
        return self.rule + ("" if self.on_fail == "quarantine" else label)

    @property
    def valid(self) -> bool:
        try:
            parse(f"Rules = [{self}]")
        except DqError:
            return False
        return True


@dataclass(frozen=True)
class Section:
    remark: str
    rules: list[Proposal]


def ruleset_text(heading: Sequence[str], sections: Sequence[Section]) -> str:
    """`heading` is the lines that come before the rules."""
    lines = [*heading, "Rules = ["]
    left = sum(len(section.rules) for section in sections)
    for index, section in enumerate(sections):
        lines.append(("\n" if index else "") + f"    {comment(section.remark)}")
        for rule in section.rules:
            left -= 1
            lines.append(f"    {rule}{',' if left else ''}")
    return "\n".join([*lines, "]\n"])


def warn(rule: str) -> Proposal:
    return Proposal(rule, "warn")


def quoted(text: str) -> str:
    return '"' + text.replace('"', '\\"') + '"'


def listed(value: str) -> str:
    """Only in a list does DQDL read a backslash as an escape."""
    return quoted(value.replace("\\", "\\\\")) if value else "EMPTY"


def where(name: str, condition: str) -> str:
    """`condition` has {} for the column."""
    return " where " + quoted(condition.format(f"`{name.replace('`', '``')}`"))


def not_null(name: str) -> str:
    return where(name, "{} is not null")


def down(value: float, digits: int = 2) -> str:
    return _rounded(value, digits, ROUND_FLOOR)


def up(value: float, digits: int = 2) -> str:
    return _rounded(value, digits, ROUND_CEILING)


def _rounded(value: float, digits: int, rounding: str) -> str:
    if not math.isfinite(value):
        return str(value)  # Which makes its rule invalid, and so leaves it out.
    return f"{Context(prec=digits, rounding=rounding).plus(Decimal(f'{value:.12g}')):f}"


def comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)
