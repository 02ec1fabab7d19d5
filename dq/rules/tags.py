"""The values of a rule's `with name = value` tags."""

from collections.abc import Mapping
from typing import TypeVar

from dq.dqdl.ruleset import Rule
from dq.rules.errors import RuleError

T = TypeVar("T")


def choice(rule: Rule, name: str, choices: Mapping[str, T]) -> T:
    """The first is the default. Case does not matter."""
    written = str(rule.tags.get(name, next(iter(choices))))
    for spelling, meaning in choices.items():
        if spelling.lower() == written.lower():
            return meaning
    raise RuleError(f"{name} is {' or '.join(choices)}")


def switch(rule: Rule, name: str) -> bool:
    return choice(rule, name, {"false": False, "true": True})


def whole(rule: Rule, name: str) -> int | None:
    if (written := rule.tags.get(name)) is None:
        return None
    if not (isinstance(written, str) and written.isdecimal() and written[:9].strip("0")):
        raise RuleError(f"{name} is a whole number, 1 or more")
    return int(written[:18])
