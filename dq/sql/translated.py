"""A translated expression: DuckDB's text for it, and Spark's type."""

import builtins
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any, TypeVar

import polars as pl

from dq.sql.errors import SqlError
from dq.sql.spark_types import BOOLEAN, NULL, STRING, TIMESTAMP, describe, duck_name

T = TypeVar("T")

MAX_TRANSLATION = 1_000_000
OPERAND = "x"
_LONG_TEXT = 4_000
# DuckDB's planning time doubles with each binding inside another.
_MAX_BINDINGS = 6
_TOO_COMPLEX = "the SQL is too complex: split it into several rules"


def mark(name: str) -> str:
    """Stands for text that is known only later. No literal can hold this character."""
    return f"\0{name}\0"


CLOCK, TODAY, ZONE = mark("clock"), mark("today"), mark("zone")


@dataclass(frozen=True)
class Formula:
    """Operators after their operands: `xx+x*` is (a + b) * c."""

    steps: str
    operands: tuple["Value", ...]


@dataclass(frozen=True)
class Value:
    sql: str
    type: pl.DataType
    # A literal's Python value.
    constant: Any = None
    # How to work it out without rounding, if it comes of numbers as they were written.
    formula: Formula | None = None
    # The file's text, if the reader converted it. It is read only if this is called.
    original: Callable[[], "Value"] | None = None

    def __post_init__(self) -> None:
        if len(self.sql) > MAX_TRANSLATION:
            raise SqlError(_TOO_COMPLEX)

    def __str__(self) -> str:
        return self.sql

    def fixed(self, kind: builtins.type[T], what: str) -> T:
        """The value of an argument that has to be a literal."""
        if not isinstance(self.constant, kind):
            example = "text in quotes" if kind is str else "a literal"
            raise SqlError(f"{what} must be {example}, not this {describe(self.type)} expression")
        return self.constant


NOW = Value(CLOCK, TIMESTAMP)
NOTHING = Value("CAST(NULL AS BOOLEAN)", NULL)


def quote(text: str) -> str:
    return "('" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "')"


def literal(value: str | float | Decimal | date | None, dtype: pl.DataType = STRING) -> Value:
    written = format(value, "f") if isinstance(value, Decimal) else str(value)
    return Value(
        f"CAST({'NULL' if value is None else quote(written)} AS {duck_name(dtype)})", dtype, value
    )


def build(template: str, dtype: pl.DataType, *operands: Value) -> Value:
    """Fill `{0}`, `{1}` and so on."""
    return once(lambda *parts: Value(f"({template.format(*parts)})", dtype), *operands)


def once(translate: Callable[..., Value], *operands: Value) -> Value:
    """Apply a translation, writing a long operand once, lest nesting grow exponentially."""
    if sum(len(operand.sql) for operand in operands) < _LONG_TEXT:
        return translate(*operands)
    depth = 1 + max(map(int, re.findall(r"lambda bound(\d): ", listed(operands))), default=0)
    names = [replace(v, sql=f"(bound{depth}['a{i}'])") for i, v in enumerate(operands)]
    result = translate(*names)
    if all(result.sql.count(name.sql) < 2 for name in names):
        return translate(*operands)
    if depth > _MAX_BINDINGS:
        raise SqlError(_TOO_COMPLEX)
    packed = ", ".join(f"a{i} := {operand}" for i, operand in enumerate(operands))
    bound = f"list_transform([struct_pack({packed})], lambda bound{depth}: {result})"
    return Value(f"({bound}[1])", result.type)


def condition(template: str, *operands: Value) -> Value:
    return build(template, BOOLEAN, *operands)


def listed(values: Iterable[Value]) -> str:
    return ", ".join(map(str, values))
