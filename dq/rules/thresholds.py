"""Conditions on a single number, with operands that may come from its history."""

import math
import operator
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from dq.core.errors import did_you_mean
from dq.dqdl.ruleset import Arithmetic, Call, Condition, Number, Operand
from dq.rules.errors import RuleError

COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
REDUCERS: dict[str, Callable[[Sequence[Any]], Any]] = {
    "avg": statistics.mean,
    "median": statistics.median,
    "min": min,
    "max": max,
    "sum": sum,
    "std": statistics.pstdev,
}
FUNCTIONS = (*REDUCERS, "abs", "index", "last")


def holds(condition: Condition, value: Any, operands: Sequence[Any]) -> bool:
    """Whether `value` meets the condition, given its operands' values. NaN meets none."""
    if value != value:
        return False
    if condition.test == "in":
        return (value in operands) != condition.negated
    if condition.test == "between":
        return (operands[0] < value < operands[1]) != condition.negated
    return COMPARISONS[condition.test](value, operands[0])


def as_written(value: float) -> float | Fraction:
    """The decimal that a double prints as."""
    return Fraction(str(value)) if math.isfinite(value) else value


def spelled(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(value)


class ShortHistory(RuleError):
    """`index` asks for a run that there has not been yet."""


@dataclass(frozen=True)
class Expectation:
    """A number condition with its operands worked out."""

    condition: Condition
    operands: tuple[float, ...]

    def holds(self, value: float | Fraction) -> bool:
        """An exact value meets literals with all of its digits."""
        literals = [each.value for each in self.condition.operands if isinstance(each, Number)]
        if isinstance(value, Fraction) and len(literals) == len(self.operands):
            return holds(self.condition, value, literals)
        return holds(self.condition, float(value), self.operands)

    @property
    def text(self) -> str:
        pairs = zip(self.condition.operands, self.operands, strict=True)
        return self.condition.spelled(
            [each.text if isinstance(each, Number) else spelled(value) for each, value in pairs]
        )


@dataclass
class Resolver:
    """Works a condition out against one metric's earlier values, oldest first."""

    condition: Condition
    history: Sequence[float]
    points_wanted: int = 0

    def expectation(self) -> Expectation:
        try:
            return Expectation(self.condition, tuple(map(self._number, self.condition.operands)))
        except ZeroDivisionError:
            raise ShortHistory("the condition divides by zero", "", self.condition.span) from None
        except OverflowError:
            raise self._error("the condition's numbers are too large") from None

    def _number(self, operand: Operand) -> float:
        match operand:
            case Number():
                return float(operand.value)
            case Arithmetic(terms=(first, *rest)):
                value = as_written(self._number(first))
                for sign, term in zip(operand.operators, rest, strict=True):
                    value = ARITHMETIC[sign](value, as_written(self._number(term)))
                return float(value)
            case Call():
                return self._call(operand)
        raise self._error(f"a metric cannot be compared with {operand.text}")

    def _call(self, call: Call) -> float:
        match call.function, call.arguments:
            case "last", _:
                if self._length(call) > 1:
                    hint = f"reduce it, as in avg({call.text})"
                    raise self._error(f"{call.text} is a list, not a number", hint)
                return self._last(call)[0]
            case "abs", (argument,):
                return abs(self._number(argument))
            case "index", (Call(function="last") as values, Number(value=position)):
                if position.denominator != 1 or not 0 <= position < self._length(values):
                    raise self._error(f"{call.text} is out of range", "the newest is 0")
                if position >= len(newest := self._last(values)):
                    problem = f"{call.text} needs {position + 1} earlier runs"
                    raise ShortHistory(problem, "", self.condition.span)
                return newest[int(position)]
            case name, (Call(function="last") as values,) if name in REDUCERS:
                return float(REDUCERS[name]([as_written(each) for each in self._last(values)]))
            case name, _ if name in FUNCTIONS:
                hint = "write avg(last(5)), abs(last()) or index(last(5), 0)"
                raise self._error(f"{call.text} has the wrong arguments", hint)
        hint = did_you_mean(call.function, FUNCTIONS).replace('"', "")
        raise self._error(f"unknown function {call.function}", hint or ", ".join(FUNCTIONS))

    def _length(self, last: Call) -> int:
        match last.arguments:
            case ():
                return 1
            case (Number(value=length),) if length.denominator == 1 and length >= 1:
                return int(length)
        raise self._error("last takes a whole number, 1 or more")

    def _last(self, last: Call) -> list[float]:
        """Newest first."""
        length = self._length(last)
        self.points_wanted = max(self.points_wanted, length)
        return list(reversed(self.history))[:length] or [0.0]

    def _error(self, problem: str, hint: str = "") -> RuleError:
        return RuleError(problem, hint, self.condition.span)
