"""Two tables' columns brought to one type, so that they can be compared."""

from collections.abc import Iterable

import polars as pl

from dq.core.dtypes import with_leaves
from dq.rules.comparisons import as_instants, as_numbers
from dq.rules.date_operands import EPOCH
from dq.rules.fields import Field

# Enough that text such as "1.5" is not rounded into an integer.
SCALE_FOR_TEXT = 10


def comparable(pairs: Iterable[tuple[Field, Field]]) -> tuple[list[pl.Expr], list[pl.Expr]]:
    """Our values and theirs. A value that fails its cast does not pass for a NULL."""
    ours, theirs = [], []
    for left, right in pairs:
        ours.append(_converted(left, right))
        theirs.append(_converted(right, left))
        if left.dtype != right.dtype and not (left.dtype.is_integer() and right.dtype.is_integer()):
            ours.append(left.value.is_null())
            theirs.append(right.value.is_null())
    return ours, theirs


def _converted(field: Field, other: Field) -> pl.Expr:
    dtypes = [field.dtype, other.dtype]
    if field.untyped:
        return field.value.cast(pl.String if other.untyped else other.dtype)
    if field.dtype == other.dtype or other.untyped:
        return field.value
    if pl.String in dtypes and field.has_text and other.has_text:
        return field.text()
    if all(dtype.is_integer() for dtype in dtypes):
        wide = any(dtype in (pl.UInt64, pl.Int128, pl.UInt128) for dtype in dtypes)
        return field.value.cast(pl.Int128 if wide else pl.Int64)
    if all(dtype.is_numeric() or dtype == pl.String for dtype in dtypes):
        return _number(field, dtypes)
    if all(dtype in (pl.Date, pl.Datetime, pl.String) for dtype in dtypes):
        finest = "ns" if all(getattr(each, "time_unit", "") == "ns" for each in dtypes) else "us"
        return as_instants(field, field.now or other.now or EPOCH).value.dt.epoch(finest)  # type: ignore[arg-type]
    if field.dtype.is_nested() and _with_flags(field.dtype) == _with_flags(other.dtype):
        return field.value.cast(_with_flags(field.dtype))
    if field.dtype.is_nested():
        raise field.wrong_type(f'the type of "{other.name}"')
    return field.value.cast(pl.String)


def _with_flags(dtype: pl.DataType) -> pl.DataType:
    """A query gives back as booleans the items and fields that have no type yet."""
    return with_leaves(dtype, lambda leaf: pl.Boolean() if leaf == pl.Null else leaf)


def _number(field: Field, dtypes: list[pl.DataType]) -> pl.Expr:
    if any(dtype.is_float() for dtype in dtypes):
        return as_numbers(field).value.cast(pl.Float64)
    scale = max(SCALE_FOR_TEXT if d == pl.String else getattr(d, "scale", 0) for d in dtypes)
    value = field.value.str.strip_chars() if field.dtype == pl.String else field.value
    return value.cast(pl.Decimal(38, scale), strict=False)
