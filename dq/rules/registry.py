"""Every rule type, by name."""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from dq.dqdl.ruleset import EXPECT, Kind, Rule, Signature
from dq.rules import families
from dq.rules.measure import Measure

Definition = TypeVar("Definition", bound=Callable[..., Measure])
NUMBER = (Kind.NUMBER,)


@dataclass(frozen=True)
class RuleType:
    signature: Signature
    measure: Callable[..., Measure]
    example: str
    metrics: Sequence[str]
    revealing: Sequence[str]
    row_operand: bool


_TYPES: dict[str, RuleType] = {}


def rule_type(
    example: str,
    conditions: tuple[Kind, ...] = (),
    *,
    metrics: Sequence[str] = (),
    revealing: Sequence[str] = (),
    rows: bool = False,
    row_operand: bool = True,
    optional_condition: bool = False,
    where: bool = False,
    threshold: bool = False,
    tags: tuple[str, ...] = (),
    rule: bool = True,
    analyzer: bool = False,
) -> Callable[[Definition], Definition]:
    """Define the type that `example` starts with.

    The function's parameters after `data` are the rule's, and its docstring is the reference
    entry. `metrics` names the statistics that may go into alerts; `revealing` those that can
    give a cell's value away. `row_operand` says whether a composite may judge it row by row.
    """

    def register(measure: Definition) -> Definition:
        name = example.split()[0]
        signature = Signature(
            name, *_parameters(measure), conditions, optional_condition,
            rows, where, threshold, tags, rule, analyzer,
        )  # fmt: skip
        _TYPES[name] = RuleType(signature, measure, example, metrics, revealing, row_operand)
        return measure

    return register


def _parameters(measure: Callable[..., Measure]) -> tuple[tuple[str, ...], int, int | None]:
    """How they are shown, the fewest and the most."""
    shown, fewest, unlimited = [], 0, False
    for parameter in list(inspect.signature(measure).parameters.values())[1:]:
        if parameter.kind == parameter.VAR_POSITIONAL:
            shown.append(f'["{parameter.name}" ...]')
            unlimited = True
        elif parameter.default is parameter.empty:
            shown.append(f'"{parameter.name}"')
            fewest += 1
        else:
            shown.append(f'["{parameter.name}"]')
    return tuple(shown), fewest, None if unlimited else len(shown)


@functools.cache
def rule_types() -> dict[str, RuleType]:
    for family in pkgutil.iter_modules(families.__path__):
        importlib.import_module(f"{families.__name__}.{family.name}")
    return _TYPES


def is_row_operand(rule: Rule) -> bool:
    """Whether a composite may judge it row by row."""
    return rule.has_row_results and rule_types()[rule.type].row_operand and not rule.threshold


def signatures() -> dict[str, Signature]:
    return {name: each.signature for name, each in rule_types().items() if name != EXPECT}
