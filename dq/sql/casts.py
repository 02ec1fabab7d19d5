"""Spark's casts, with ANSI mode off, as Polars expressions."""

import re
from datetime import UTC, datetime
from functools import partial

import polars as pl

from dq.sql import date_patterns
from dq.sql.errors import SqlError
from dq.sql.instants import BLANKS, INSTANT, read_dates, read_timestamps, zone_name

# The shapes of trimmed text. SQL's casts use them too.
WHOLE = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]*)"
DECIMAL = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
DOUBLE = rf"{DECIMAL}[dDfF]?|[+-]?NaN|(?i:nan|[+-]?inf(?:inity)?)"
TRUE = ("t", "true", "y", "yes", "1")
FALSE = ("f", "false", "n", "no", "0")

_BITS = {"integer": 32, "int": 32, "long": 64, "bigint": 64}


def to_double(expr: pl.Expr) -> pl.Expr:
    """Text as a double, or NULL."""
    number = expr.str.strip_chars(BLANKS).str.extract(f"^({DOUBLE})$")
    return number.str.replace(r"([0-9.])[dDfF]$", "$1").cast(pl.Float64, strict=False)


def to_timestamp(expr: pl.Expr, now: datetime | None = None) -> pl.Expr:
    """Text as a UTC timestamp in microseconds, or NULL. `now` gives a missing date or zone."""
    now = now or datetime.now(UTC)
    read = partial(read_timestamps, today=now.date(), zone=zone_name(now))
    return expr.map_batches(read, INSTANT, is_elementwise=True).dt.replace_time_zone("UTC")


def castable(
    expr: pl.Expr, dtype: pl.DataType, type_name: str, format: str | None = None
) -> pl.Expr:
    """Whether the cast gives a value; never NULL. A number out of range does not, here."""
    target = type_name.lower().replace(" ", "")
    if dtype.base_type() in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        fits = _text_fits(expr.cast(pl.String), target, format)
    elif dtype in (pl.Date, pl.Datetime) and target in ("date", "timestamp"):
        fits = expr.is_not_null()
    elif format is not None and target in ("date", "timestamp") and dtype.is_numeric():
        fits = _text_fits(expr.cast(pl.String), target, format)
    elif dtype == pl.Date:
        fits = expr.is_null() & expr.is_not_null()
    elif dtype == pl.Datetime:
        fits = _number_fits(expr.dt.epoch("s"), target)
    elif (dtype.is_numeric() or dtype == pl.Boolean) and target != "date":
        fits = _number_fits(expr.cast(pl.Int8) if dtype == pl.Boolean else expr, target)
    else:
        raise SqlError(f"a column of type {dtype} cannot be cast to {type_name.upper()}")
    return fits.fill_null(False)


def _text_fits(text: pl.Expr, target: str, format: str | None) -> pl.Expr:
    trimmed = text.str.strip_chars(BLANKS)
    match target:
        case "date" | "timestamp" if format is not None:
            read = partial(date_patterns.read, pattern=format)
            read(pl.Series(dtype=pl.String))  # A bad pattern is refused before any row is read.
            return text.map_batches(read, INSTANT, is_elementwise=True).is_not_null()
        case "date":
            return text.map_batches(read_dates, pl.Date, is_elementwise=True).is_not_null()
        case "timestamp":
            return to_timestamp(text).is_not_null()
        case "boolean":
            return trimmed.str.to_lowercase().is_in([*TRUE, *FALSE])
        case "double" | "float":
            return trimmed.str.contains(f"^(?:{DOUBLE})$")
        case _ if target in _BITS:
            digits = trimmed.str.extract(f"^({WHOLE})$").str.replace(
                r"^([+-]?)([0-9]*).*", "${1}0$2"
            )
            return _number_fits(digits, target)
    return _fits_decimal(trimmed.str.extract(f"^({DECIMAL})$"), target)


def _number_fits(number: pl.Expr, target: str) -> pl.Expr:
    if target in _BITS:
        return number.cast(
            pl.Int32 if _BITS[target] == 32 else pl.Int64, strict=False
        ).is_not_null()
    if target == "timestamp":
        return number.cast(pl.Float64).is_finite()
    if target in ("boolean", "double", "float"):
        return number.is_not_null()
    return _fits_decimal(number.cast(pl.String), target)


def _fits_decimal(text: pl.Expr, target: str) -> pl.Expr:
    found = re.fullmatch(r"decimal(?:\((\d{1,2})(?:,(\d{1,2}))?\))?", target)
    precision, scale = (int(found[1] or 10), int(found[2] or 0)) if found else (0, 0)
    if not (0 < precision <= 38 and scale <= precision):
        raise SqlError(f"{target.upper()} is not a type that a value can be cast to")
    # Polars rounds a tie to even and Spark away from zero: at the limit, 9.95, both overflow.
    return text.cast(pl.Decimal(precision, scale), strict=False).is_not_null()
