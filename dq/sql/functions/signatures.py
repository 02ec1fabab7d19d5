"""The functions that a rule's SQL may call. Any other is refused."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

from dq.sql import spark_types
from dq.sql.conversions import as_written, implicit, numeric
from dq.sql.translated import Value, build

F = TypeVar("F", bound=Callable[..., Value])

# A signature has a letter for each parameter; `*` repeats the last one, none or more times.
_PARAMETERS: dict[str, Callable[[Value], Value]] = {
    "s": lambda value: implicit(value, spark_types.STRING),
    "w": as_written,
    "i": lambda value: implicit(value, spark_types.INT),
    "l": lambda value: implicit(value, spark_types.LONG),
    "f": lambda value: implicit(value, spark_types.DOUBLE),
    "d": lambda value: implicit(value, spark_types.DATE),
    "t": lambda value: implicit(value, spark_types.TIMESTAMP),
    "b": lambda value: implicit(value, spark_types.BOOLEAN),
    "n": numeric,
    "a": lambda value: value,
}


@dataclass(frozen=True)
class Form:
    signature: str
    translate: Callable[..., Value]

    def convert(self, arguments: tuple[Value, ...]) -> list[Value] | None:
        """The arguments in the parameters' types, unless their number is wrong."""
        letters = self.signature
        if letters.endswith("*"):
            letters = letters[:-2].ljust(len(arguments), letters[-2])
        if len(letters) != len(arguments):
            return None
        return [
            _PARAMETERS[letter](value) for letter, value in zip(letters, arguments, strict=True)
        ]


@dataclass(frozen=True)
class Invocation:
    """The clauses around an aggregate or window function."""

    suffix: str
    distinct: bool
    ignore_nulls: bool
    windowed: bool
    descending: bool

    def of(self, function: str, dtype: pl.DataType, *arguments: object) -> Value:
        """One of DuckDB's functions under those clauses."""
        inside = "DISTINCT " * self.distinct + ", ".join(map(str, arguments))
        return Value(f"({function}({inside}){self.suffix})", dtype)


SCALARS: dict[str, list[Form]] = defaultdict(list)
AGGREGATES: dict[str, list[Form]] = defaultdict(list)


def function(
    names: str, signatures: str, among: dict[str, list[Form]] = SCALARS
) -> Callable[[F], F]:
    """Register under each of several names and signatures, both separated by spaces."""

    def register(translate: F) -> F:
        for name in names.split():
            among[name] += [Form(signature, translate) for signature in signatures.split(" ")]
        return translate

    return register


def template(names: str, signature: str, result: pl.DataType, text: str) -> None:
    """Register a function that is only a piece of DuckDB's SQL."""
    if result in spark_types.BITS:
        text = f"CAST({text} AS {spark_types.duck_name(result)})"
    function(names, signature)(lambda *arguments: build(text, result, *arguments))
