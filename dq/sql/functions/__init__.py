"""Spark's functions, by family. Each was written against Spark 3.5's answers."""

from dataclasses import replace

from dq.core.errors import did_you_mean
from dq.sql.conversions import as_written
from dq.sql.errors import SqlError
from dq.sql.functions import aggregating, arrays, datetimes, logic, mathematics, patterns, strings
from dq.sql.functions.signatures import AGGREGATES, SCALARS, Form, Invocation
from dq.sql.translated import Value, once

__all__ = ["aggregating", "arrays", "datetimes", "logic", "mathematics", "patterns", "strings"]

_KEEP_THE_TEXT = {"trim", "ltrim", "rtrim", "btrim", "upper", "ucase", "lower", "lcase"}
_KEEP_THE_TEXT |= {"coalesce", "nvl", "ifnull"}


def names() -> list[str]:
    return sorted({*SCALARS, *AGGREGATES, *arrays.HIGHER_ORDER})


def check(name: str) -> None:
    if name not in SCALARS and name not in AGGREGATES and name not in arrays.HIGHER_ORDER:
        hint = did_you_mean(name, (known for known in names() if abs(len(known) - len(name)) < 2))
        raise SqlError(f"the function {name} is not supported" + (f": {hint}" if hint else ""))


def call(name: str, *arguments: Value) -> Value:
    result = _apply(name, SCALARS.get(name, []), (), arguments)
    if name not in _KEEP_THE_TEXT or not any(each.original for each in arguments):
        return result

    def of_the_files_text() -> Value:
        """What a pattern sees of it, as in `upper(paid) like 'Y%'`."""
        return call(name, *map(as_written, arguments))

    return replace(result, original=of_the_files_text)


def aggregate(name: str, clauses: Invocation, *arguments: Value) -> Value:
    return _apply(name, AGGREGATES[name], (clauses,), arguments)


def _apply(
    name: str, forms: list[Form], first: tuple[Invocation, ...], arguments: tuple[Value, ...]
) -> Value:
    try:
        for form in forms:
            if (converted := form.convert(arguments)) is not None:
                return (
                    form.translate(*first, *converted)
                    if first
                    else once(form.translate, *converted)
                )
    except SqlError as error:
        raise SqlError(f"in {name}, {error}", error.detail) from None
    raise SqlError(f"{name} is not supported with {len(arguments)} argument(s)")
