"""Spark's casts, explicit and implicit, in DuckDB's SQL."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial

import polars as pl

from dq.sql import casts, instants, kernels, zones
from dq.sql.errors import SqlError
from dq.sql.spark_types import (
    BINARY,
    BITS,
    BOOLEAN,
    DATE,
    DAYS,
    DOUBLE,
    INT,
    INTERVALS,
    LONG,
    MICROS,
    NULL,
    STRING,
    TIMESTAMP,
    describe,
    digits,
    duck_name,
    element,
    widest,
)
from dq.sql.translated import CLOCK, OPERAND, TODAY, ZONE, Formula, Value, build, literal, once

_BLANKS = r"[\x00-\x20\x7f]*"
# These words count only as literals, never in data.
_SPECIAL_TIMES = {
    "now": Value(CLOCK, TIMESTAMP),
    "today": Value(TODAY, DATE),
    "yesterday": Value(f"({TODAY} - 1)", DATE),
    "tomorrow": Value(f"({TODAY} + 1)", DATE),
    "epoch": None,  # The first date or the first instant.
}
_ISO_DATE = r"[1-9]\d\d\d-\d\d-\d\d"
_ISO_TIMESTAMP = rf"{_ISO_DATE}([ T]([01]\d|2[0-3]):[0-5]\d:[0-5]\d)?"


def cast(value: Value, target: pl.DataType) -> Value:
    source, name = value.type, describe(target)
    if source == target:
        return value
    if source == NULL:
        # The operand stays, for it may be what makes its query an aggregate.
        empty = "NULL" if "STRUCT" in name else f"CAST(NULL AS {duck_name(target)})"
        return build(f"CASE WHEN {{0}} IS NULL THEN {empty} END", target, value)
    if isinstance(source, pl.List) and isinstance(target, pl.List):
        each = cast(Value("item", element(source)), element(target))
        return build("list_transform({0}, lambda item: {1})", target, value, each)
    if source == DAYS and target == MICROS:
        return Value(value.sql, target)
    if source in INTERVALS and target in BITS:
        unit = instants.DAY if source == DAYS else 1_000_000 if source == MICROS else 1
        return cast(build(f"{{0}} // {unit}", LONG, value), target)
    if any(dtype.is_nested() or dtype in INTERVALS for dtype in (source, target)):
        raise _impossible(source, target)
    result = once(partial(_cast_scalar, target=target), value)
    if source == STRING and target == DOUBLE:  # A number in text is as it was written.
        return replace(result, formula=Formula(OPERAND, (result,)))
    return result


def _impossible(source: pl.DataType, target: pl.DataType) -> SqlError:
    return SqlError(f"{describe(source)} cannot be cast to {describe(target)} here")


def implicit(value: Value, target: pl.DataType) -> Value:
    """The cast that Spark adds by itself to a function's argument."""
    source, times = value.type, (DATE, TIMESTAMP)
    if (
        source in (target, NULL)
        or target == STRING
        or (source == STRING and target != BOOLEAN)
        or (source.is_numeric() and target.is_numeric())
        or (source in times and target in times)
    ):
        return cast(value, target)
    raise SqlError(f"{describe(target)} is needed, not {describe(source)}")


def as_written(value: Value) -> Value:
    """What a pattern is matched with: the file's text, where there is one."""
    return implicit(value.original() if value.original else value, STRING)


def numeric(value: Value) -> Value:
    """An operand of arithmetic: text is read as a double."""
    return value if value.type.is_numeric() else implicit(value, DOUBLE)


def unified(values: Sequence[Value]) -> list[Value]:
    common = widest(value.type for value in values)
    return [cast(value, common) for value in values]


def comparable(left: Value, right: Value, equality: bool = False) -> list[Value]:
    """The sides of a comparison. Here text gives way to the other side's type."""
    for this, other in (left.type, right.type), (right.type, left.type):
        if this == STRING and other != NULL:
            common = DOUBLE if other.is_decimal() else other
            return [cast(left, common), cast(right, common)]
        if equality and this == BOOLEAN and other.is_numeric():
            return unified([cast(v, INT) if v.type == BOOLEAN else v for v in (left, right)])
    if all(v.type.is_decimal() or v.type.is_integer() for v in (left, right)):
        return unified([as_decimal(left, right), as_decimal(right, left)])
    return unified([left, right])


def as_decimal(value: Value, beside: Value) -> Value:
    """Next to a decimal, a whole literal has only the digits that it shows."""
    if beside.type.is_decimal() and type(value.constant) is int:
        return literal(value.constant, pl.Decimal(len(str(abs(value.constant))), 0))
    return value


def wrapped(value: Value, target: pl.DataType) -> Value:
    """A whole number cut down to the target's bits, as Java does."""
    half = 2 ** (BITS[target] - 1)
    wide = "BIGINT" if value.type in BITS else "HUGEINT"
    low_bits = f"CAST({{0}} AS {wide}) & {2 * half - 1}"
    return build(f"CAST(xor({low_bits}, {half}) - {half} AS {duck_name(target)})", target, value)


def _plain(value: Value, target: pl.DataType) -> Value:
    return build(f"TRY_CAST({{0}} AS {duck_name(target)})", target, value)


def _cast_scalar(value: Value, target: pl.DataType) -> Value:
    source = value.type
    if target == STRING:
        return _to_text(value)
    if source == STRING:
        return _from_text(value, target)
    if {source, target} == {DATE, TIMESTAMP}:
        if target == DATE:
            return _plain(zones.local(value), target)
        return zones.instant(_plain(value, target))
    if BINARY in (source, target) or target in (DATE, NULL):
        raise _impossible(source, target)
    if source == DATE:
        return cast(Value(value.sql, NULL), target)
    if source == TIMESTAMP:
        seconds = build("epoch_us({0}) / 1e6", DOUBLE, value)
        if target in BITS:
            return _plain(build("floor({0})", DOUBLE, seconds), target)
        return cast(seconds, target)
    if target == TIMESTAMP:
        scale = 1 if source == BOOLEAN else 1_000_000
        micros = f"trunc({{0}} * {scale})" if source.is_float() else f"{{0}} * {scale}"
        number = value if source.is_float() else cast(value, pl.Decimal(30, 6))
        return build(f"make_timestamp(TRY_CAST({micros} AS BIGINT))", target, number)
    if target == BOOLEAN:
        return build("{0} <> 0", target, value)
    return _between_numbers(_plain(value, INT) if source == BOOLEAN else value, target)


def _between_numbers(value: Value, target: pl.DataType) -> Value:
    source = value.type
    if target not in BITS:
        # Through the shortest text: DuckDB's direct conversions do not round correctly.
        long_decimal = source.is_decimal() and target.is_float() and digits(source)[0] > 15
        if long_decimal or (source.is_float() and target.is_decimal()):
            value = _plain(value if long_decimal else _plain(value, DOUBLE), STRING)
        return _plain(value, target)
    if source in BITS:
        return _plain(value, target) if BITS[source] <= BITS[target] else wrapped(value, target)
    if source.is_decimal():
        return wrapped(build("trunc({0})", source, value), target)
    wide = LONG if target == LONG else INT
    top = 2 ** (BITS[wide] - 1)
    ends = f"WHEN {{0}} > 0 THEN {top - 1} WHEN {{0}} < 0 THEN -{top}"
    limit = f"CASE WHEN isnan({{0}}) THEN 0 {ends} END"
    name = duck_name(wide)
    saturated = f"coalesce(TRY_CAST(trunc({{0}}) AS {name}), CAST({limit} AS {name}))"
    return cast(build(saturated, wide, value), target)


def _to_text(value: Value) -> Value:
    if value.type == BINARY:
        return build("decode({0})", STRING, value)
    if value.type.is_decimal():
        value = _plain(value, pl.Decimal(38, digits(value.type)[1]))  # For the 0 in 0.5.
    text = _plain(zones.local(value) if value.type == TIMESTAMP else value, STRING)
    if not value.type.is_float():
        return text
    ordinary = "{0} = 0 OR abs({0}) >= 1e-3 AND abs({0}) < 1e7"
    rest = kernels.call("scientific", text)
    return build(f"CASE WHEN {ordinary} THEN {{1}} ELSE {{2}} END", STRING, value, text, rest)


def _from_text(text: Value, target: pl.DataType) -> Value:
    if target in (DATE, TIMESTAMP):
        return _to_time(text, target)
    if target == BINARY:
        return build("encode({0})", target, text)
    if target == BOOLEAN:
        word = build("lower({0})", STRING, _shaped(text, "[0-9a-zA-Z]+"))
        known = (
            f"CASE WHEN {{0}} IN {casts.TRUE} THEN true WHEN {{0}} IN {casts.FALSE} THEN false END"
        )
        return build(known, target, word)
    if target in BITS:
        whole = r"regexp_replace({0}, '^([+-]?)([0-9.])', '\10\2')"
        return _plain(
            build(f"split_part({whole}, '.', 1)", STRING, _shaped(text, casts.WHOLE)), target
        )
    if target.is_float():
        bare = r"regexp_replace({0}, '([0-9.])[dDfF]$', '\1')"
        return _plain(build(bare, STRING, _shaped(text, casts.DOUBLE)), target)
    return _plain(_shaped(text, casts.DECIMAL), target)


def _shaped(text: Value, shape: str) -> Value:
    """The trimmed text if it has this shape, else NULL."""
    return build(
        f"nullif(regexp_extract({{0}}, '^{_BLANKS}({shape}){_BLANKS}$', 1), '')", STRING, text
    )


def is_time(text: str, target: pl.DataType) -> bool:
    """Whether this may follow the word DATE or TIMESTAMP."""
    return text.strip().lower() in _SPECIAL_TIMES or _read_time(text, target) is not None


def _read_time(text: str, target: pl.DataType, zone: str = "UTC") -> str | None:
    one = pl.Series([text])
    if target == DATE:
        return instants.read_dates(one).cast(STRING).item()
    return instants.read_timestamps(one, date.min, zone).cast(STRING).item()


def _to_time(text: Value, target: pl.DataType) -> Value:
    if (word := str(text.constant).strip().lower()) in _SPECIAL_TIMES:
        return cast(_SPECIAL_TIMES[word] or literal("1970-01-01", target), target)
    if text.constant is not None and re.match("[1-9][0-9]{3}(-|$)", text.constant):
        read = literal(_read_time(text.constant, target), target)
        in_any_zone = read.constant == _read_time(text.constant, target, "+01:00")
        return read if in_any_zone else zones.instant(read)
    plain = Value(f"TRY_CAST({{0}} AS {duck_name(target)})", target)
    if target == DATE:
        shape, rest = _ISO_DATE, f"{kernels.PREFIX}date({{0}}, [])"
    else:
        today = f"CAST({TODAY} AS STRING)"
        shape, rest = _ISO_TIMESTAMP, f"{kernels.PREFIX}timestamp({{0}}, [{today}, {ZONE}])"
        plain = zones.instant(plain)
    usual = f"regexp_full_match({{0}}, '{shape}') THEN {plain}"
    return build(f"CASE WHEN {usual} ELSE {rest} END", target, text)
