"""Each value of a column against literal numbers or instants, with no rounding on the way."""

import math
from collections.abc import Sequence
from datetime import datetime
from fractions import Fraction
from functools import cache, partial

import polars as pl

from dq.rules.date_operands import SECONDS_PER_DAY
from dq.rules.fields import Field
from dq.rules.thresholds import COMPARISONS
from dq.sql import casts
from dq.sql.instants import INSTANT, find_zone, to_utc, zone_name

TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


def compare(field: Field, test: str, operands: Sequence[Fraction]) -> pl.Expr:
    """`test` is a comparison, `between` or `in`. Instants are in seconds. NULL gives NULL."""
    if test == "between":
        return compare(field, ">", operands[:1]) & compare(field, "<", operands[1:])
    if field.dtype.is_float():
        return _floats(field, test, [float(operand) for operand in operands])
    unit, limits = _unit_and_limits(field.dtype)
    return _integers(field.value.to_physical(), limits, test, [each / unit for each in operands])


def as_numbers(field: Field) -> Field:
    """Text is cast as Spark would, and what does not cast becomes NULL."""
    if field.dtype == pl.String:
        return field.converted(casts.to_double(field.value), pl.Float64())
    if field.dtype == pl.Boolean:
        return field.converted(field.value.cast(pl.Int8), pl.Int8())
    return field.numeric()


def as_instants(field: Field, now: datetime) -> Field:
    """A date begins at midnight in the zone of `now`. Text that names no zone is in it."""
    if field.dtype == pl.Date and (zone := find_zone(zone_name(now))):
        midnight = field.value.cast(INSTANT, strict=False)
        starts = midnight.map_batches(partial(to_utc, zone=zone), INSTANT, is_elementwise=True)
        return field.converted(starts, INSTANT)
    if field.dtype in (pl.Date, pl.Datetime):
        return field
    if not field.has_text:
        raise field.wrong_type("dates or timestamps")
    instants = casts.to_timestamp(field.text(), now)
    return field.converted(instants, pl.Datetime("us", "UTC"))


def _floats(field: Field, test: str, operands: list[float]) -> pl.Expr:
    if test == "in":
        return field.value.is_in(pl.Series(operands, dtype=pl.Float64).cast(field.dtype).implode())
    meets = COMPARISONS[test](field.value, operands[0])
    return meets & field.value.is_not_nan() if ">" in test else meets  # Polars ranks NaN highest.


def _integers(value: pl.Expr, limits: pl.Series, test: str, operands: list[Fraction]) -> pl.Expr:
    lowest, highest = limits
    if test == "in":
        whole = [int(x) for x in operands if x.denominator == 1 and lowest <= x <= highest]
        if len(whole) == 1:
            return value == pl.lit(whole[0], limits.dtype)
        return value.is_in(pl.Series(whole, dtype=limits.dtype).implode())
    bound = math.floor(operands[0]) if test in (">", "<=") else math.ceil(operands[0])
    if not lowest <= bound <= highest:  # Every value is on the same side of it.
        return pl.when(value.is_not_null()).then(COMPARISONS[test](lowest, bound))
    return COMPARISONS[test](value, pl.lit(bound, limits.dtype))


@cache
def _unit_and_limits(dtype: pl.DataType) -> tuple[Fraction, pl.Series]:
    """What 1 means in the integers that hold this type, and their least and greatest."""
    unit = Fraction(1)
    if isinstance(dtype, pl.Decimal):
        unit = Fraction(1, 10**dtype.scale)
    elif isinstance(dtype, pl.Datetime):
        unit = Fraction(1, TICKS_PER_SECOND[dtype.time_unit])
    elif dtype == pl.Date:
        unit = Fraction(SECONDS_PER_DAY)
    physical = pl.Series(dtype=dtype).to_physical().dtype
    size = 2 ** int(str(physical).partition("Int")[2])
    lowest = -size // 2 if physical.is_signed_integer() else 0
    return unit, pl.Series([lowest, lowest + size - 1], dtype=physical)
