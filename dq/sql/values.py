"""A translated expression: DuckDB's text for it, and Spark's type."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, TypeVar

import polars as pl

from dq.sql.errors import SqlError
from dq.sql.types import BOOLEAN, NULL, STRING, TIMESTAMP, describe, duck_name

T = TypeVar("T")

MAX_TRANSLATION = 1_000_000
# Stands for the clock until the statement runs. No literal can hold this character.
CLOCK = "\0"
_LONG_TEXT = 2_000


@dataclass(frozen=True)
class Value:
    sql: str
    type: pl.DataType
    # A literal's Python value.
    constant: Any = None

    def __post_init__(self) -> None:
        if len(self.sql) > MAX_TRANSLATION:
            raise SqlError("the SQL is too complex: split it into several rules")

    def __str__(self) -> str:
        return self.sql

    def fixed(self, kind: type[T], what: str) -> T:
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
    """Fill `{0}`, `{1}`... A long operand is written once, or nesting would grow exponentially."""
    if all(
        len(v.sql) < _LONG_TEXT or template.count(f"{{{i}}}") < 2 for i, v in enumerate(operands)
    ):
        return Value(f"({template.format(*operands)})", dtype)
    packed = ", ".join(f"a{i} := {operand}" for i, operand in enumerate(operands))
    body = template.format(*(f"(bound['a{i}'])" for i in range(len(operands))))
    return Value(f"(list_transform([struct_pack({packed})], lambda bound: {body})[1])", dtype)


def condition(template: str, *operands: Value) -> Value:
    return build(template, BOOLEAN, *operands)


def listed(values: Iterable[Value]) -> str:
    return ", ".join(map(str, values))
