"""A ruleset, as data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from typing import Literal

from dq.dqdl.diagnostics import Diagnostic, Span

OnFail = Literal["block", "quarantine", "warn"]
TagValue = str | tuple[str, ...]

# The type of every `CONSTRAINT name EXPECT (sql)`. Its one parameter is the SQL.
EXPECT = "CONSTRAINT"


class Kind(StrEnum):
    """What a condition's operands are."""

    NUMBER = "number"
    STRING = "string"
    DATE = "date"
    DURATION = "duration"
    SIZE = "size"


@dataclass(frozen=True)
class Operand:
    text: str  # Normalised.


@dataclass(frozen=True)
class Number(Operand):
    """A literal: a plain number, a duration in seconds or a size in bytes."""

    value: Fraction
    kind: Kind = Kind.NUMBER


@dataclass(frozen=True)
class Text(Operand):
    """A quoted literal, which may spell a date or a time."""

    value: str


@dataclass(frozen=True)
class Keyword(Operand):
    pass


@dataclass(frozen=True)
class Now(Operand):
    offset: Fraction = Fraction(0)  # Seconds.


@dataclass(frozen=True)
class Call(Operand):
    function: str
    arguments: tuple[Operand, ...]


@dataclass(frozen=True)
class Arithmetic(Operand):
    """Worked out from left to right: DQDL has no precedence."""

    terms: tuple[Operand, ...]
    operators: tuple[str, ...]


NULL, EMPTY, WHITESPACES_ONLY = Keyword("NULL"), Keyword("EMPTY"), Keyword("WHITESPACES_ONLY")


@dataclass(frozen=True)
class Condition:
    operator: str  # = != > >= < <=, or between, in or matches, each with an optional "not ".
    operands: tuple[Operand, ...]
    kind: Kind = Kind.NUMBER
    span: Span = field(default=Span(), compare=False)

    @property
    def text(self) -> str:
        return self.spelled([operand.text for operand in self.operands])

    def spelled(self, operands: list[str]) -> str:
        if self.test == "in" and "=" not in self.operator:
            return f"{self.operator} [{','.join(operands)}]"
        return f"{self.operator} {' and '.join(operands)}"

    @property
    def negated(self) -> bool:
        return self.operator == "!=" or self.operator.startswith("not ")

    @property
    def test(self) -> str:
        """The operator without its negation. Equality is membership in a list of one."""
        return "in" if self.operator in ("=", "!=") else self.operator.removeprefix("not ")

    @property
    def uses_history(self) -> bool:
        return any(isinstance(operand, Call) for operand in self.walk())

    def walk(self) -> Iterator[Operand]:
        """Every operand, nested ones included."""
        pending = list(self.operands)
        while pending:
            yield (operand := pending.pop())
            if isinstance(operand, Call):
                pending += operand.arguments
            elif isinstance(operand, Arithmetic):
                pending += operand.terms


@dataclass(frozen=True)
class Rule:
    """A rule, an analyzer or a constraint; or, with `operands`, a composite of type AND or OR."""

    type: str
    text: str  # Normalised, with constants filled in and without labels.
    parameters: tuple[str, ...] = ()
    condition: Condition | None = None
    where: str | None = None
    threshold: Condition | None = None
    tags: Mapping[str, TagValue] = field(default_factory=dict, hash=False)
    operands: tuple["Rule", ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict, hash=False)
    on_fail: OnFail = "quarantine"
    has_row_results: bool = False  # Of a simple rule.
    name: str | None = None  # A constraint's.
    span: Span = field(default=Span(), compare=False)
    # Where each parameter, and the `where` clause, was written, by its value.
    spans: Mapping[str, Span] = field(default_factory=dict, compare=False)

    @property
    def scored(self) -> bool:
        """Whether the gate's score counts it. Dropping rows is a constraint's normal work."""
        if self.on_fail != "quarantine":
            return self.on_fail == "block"
        return self.type != EXPECT and self.labels.get("scored") != "false"

    @property
    def conditions(self) -> list[Condition]:
        return [condition for condition in (self.condition, self.threshold) if condition]

    def place_of(self, text: str) -> Span:
        """Where a parameter, or part of one, or the `where` clause was written."""
        holders = (span for written, span in self.spans.items() if text and text in written)
        return self.spans.get(text) or next(holders, self.span)

    def sql(self) -> Iterator[tuple[str, Literal["predicate", "query"]]]:
        if self.where:
            yield self.where, "predicate"
        if self.type in (EXPECT, "CustomSql"):
            yield self.parameters[0], "predicate" if self.type == EXPECT else "query"

    def leaves(self) -> Iterator["Rule"]:
        """The rule itself, or the simple rules within a composite."""
        if not self.operands:
            yield self
        for operand in self.operands:
            yield from operand.leaves()


@dataclass(frozen=True)
class Ruleset:
    rules: tuple[Rule, ...]
    analyzers: tuple[Rule, ...] = ()
    text: str = ""
    warnings: tuple[Diagnostic, ...] = ()

    def leaves(self) -> Iterator[Rule]:
        for rule in self.rules:
            yield from rule.leaves()

    @property
    def uses_history(self) -> bool:
        return bool(self.dynamic or self.analyzers)

    @property
    def longest_past(self) -> int:
        """The most earlier runs that any `last` asks for."""
        operands = (o for rule in self.leaves() for each in rule.conditions for o in each.walk())
        calls = (each for each in operands if isinstance(each, Call) and each.function == "last")
        lengths = (each for call in calls for each in call.arguments if isinstance(each, Number))
        return max((int(each.value) for each in lengths), default=1)

    @property
    def dynamic(self) -> bool:
        """Whether a verdict or an observation depends on earlier runs."""
        return bool(self.analyzers) or any(map(_uses_history, self.leaves()))


def _uses_history(rule: Rule) -> bool:
    return rule.type == "DetectAnomalies" or any(each.uses_history for each in rule.conditions)


@dataclass(frozen=True)
class Signature:
    """What may be written after a rule type's name."""

    name: str
    parameters: tuple[str, ...]  # As the reference shows them.
    fewest: int
    most: int | None
    conditions: tuple[Kind, ...] = ()
    optional_condition: bool = False
    rows: bool = False  # With an optional condition, only when it is left out.
    where: bool = False
    threshold: bool = False
    tags: tuple[str, ...] = ()
    rule: bool = True
    analyzer: bool = False

    @property
    def usage(self) -> str:
        condition = "|".join(self.conditions) + " condition"
        tail = f"[{condition}]" if self.optional_condition else f"<{condition}>"
        return " ".join([self.name, *self.parameters, *([tail] if self.conditions else [])])
