"""Spark's types, written as Polars types, and how two of them meet."""

from collections.abc import Iterable
from functools import reduce

import polars as pl

from dq.core.dtypes import field_types, item_type, with_leaves
from dq.sql.errors import SqlError, unsupported


class Months(pl.DataType):
    """An interval of years and months, held as a number of months."""


class Days(pl.DataType):
    """An interval of whole days, held in microseconds. Added to a date, it gives a date."""


class Micros(pl.DataType):
    """Any other interval, held in microseconds."""


NULL, BOOLEAN, STRING, BINARY = pl.Null(), pl.Boolean(), pl.String(), pl.Binary()
BYTE, SHORT, INT, LONG = pl.Int8(), pl.Int16(), pl.Int32(), pl.Int64()
FLOAT, DOUBLE, DATE, TIMESTAMP = pl.Float32(), pl.Float64(), pl.Date(), pl.Datetime("us")
MONTHS, DAYS, MICROS = Months(), Days(), Micros()
INTERVALS = (MONTHS, DAYS, MICROS)
MAX_PRECISION = 38
BITS: dict[pl.DataType, int] = {BYTE: 8, SHORT: 16, INT: 32, LONG: 64}

_NUMBERS: list[pl.DataType] = [BYTE, SHORT, INT, LONG, FLOAT, DOUBLE]
_DIGITS: dict[pl.DataType, int] = {BYTE: 3, SHORT: 5, INT: 10, LONG: 20}
NAMES: dict[pl.DataType, str] = {
    **{NULL: "BOOLEAN", BOOLEAN: "BOOLEAN", STRING: "STRING", BINARY: "BINARY"},
    **{BYTE: "TINYINT", SHORT: "SMALLINT", INT: "INT", LONG: "BIGINT"},
    **{FLOAT: "FLOAT", DOUBLE: "DOUBLE", DATE: "DATE", TIMESTAMP: "TIMESTAMP"},
}
_STAND_INS: dict[object, pl.DataType] = {
    **{pl.UInt8: SHORT, pl.UInt16: INT, pl.UInt32: LONG, pl.UInt64: pl.Decimal(20, 0)},
    **{pl.Int128: pl.Decimal(38, 0), pl.Float16: FLOAT, pl.Categorical: STRING, pl.Enum: STRING},
    **{pl.Datetime: TIMESTAMP, pl.Duration: MICROS},
}


def spark_type(dtype: pl.DataType) -> pl.DataType:
    """The type that SQL sees in a column."""
    if isinstance(dtype, pl.List | pl.Array):
        return pl.List(spark_type(element(dtype)))
    if isinstance(dtype, pl.Struct):
        return pl.Struct({name: spark_type(field) for name, field in field_types(dtype).items()})
    found = _STAND_INS.get(dtype.base_type(), dtype)
    if found not in NAMES and found != MICROS and not found.is_decimal():
        raise unsupported(f"a column of type {dtype}")
    return found


def is_spelled(dtype: pl.DataType) -> bool:
    """Whether a file may spell its values in several ways, which a pattern could tell apart."""
    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Datetime)


def stored_type(dtype: pl.DataType) -> pl.DataType:
    """The type in which a Spark type travels to DuckDB."""
    return with_leaves(dtype, lambda t: LONG if t in INTERVALS else BOOLEAN if t == NULL else t)


def element(dtype: pl.DataType) -> pl.DataType:
    if not isinstance(dtype, pl.List | pl.Array):
        raise SqlError(f"an array is needed, not {describe(dtype)}")
    return item_type(dtype)


def duck_name(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.Decimal):
        return f"DECIMAL({dtype.precision},{dtype.scale})"
    if isinstance(dtype, pl.List):
        return f"{duck_name(element(dtype))}[]"
    if isinstance(dtype, pl.Struct):
        raise unsupported("converting a struct")
    return NAMES[stored_type(dtype)]


def describe(dtype: pl.DataType) -> str:
    if dtype.is_nested():
        return "STRUCT" if isinstance(dtype, pl.Struct) else f"ARRAY<{describe(element(dtype))}>"
    return "INTERVAL" if dtype in INTERVALS else "NULL" if dtype == NULL else duck_name(dtype)


def digits(dtype: pl.DataType) -> tuple[int, int]:
    """The precision and scale of a decimal or whole number."""
    if isinstance(dtype, pl.Decimal):
        return dtype.precision or MAX_PRECISION, dtype.scale
    return _DIGITS[dtype], 0


def bounded(precision: int, scale: int) -> pl.Decimal:
    return pl.Decimal(min(precision, MAX_PRECISION), min(scale, MAX_PRECISION))


def adjusted(precision: int, scale: int) -> pl.Decimal:
    """The result of decimal arithmetic, which gives up fraction digits, down to six, to fit."""
    excess = max(precision - MAX_PRECISION, 0)
    return bounded(precision, max(scale - excess, min(scale, 6)))


def widest(dtypes: Iterable[pl.DataType]) -> pl.DataType:
    """The type of a CASE, COALESCE, IN list or UNION. Text absorbs most others."""
    return reduce(_wider, [NULL, *sorted(dtypes, key=lambda dtype: dtype != STRING)])


def _wider(a: pl.DataType, b: pl.DataType) -> pl.DataType:
    pair = {a, b} - {NULL}
    if len(pair) < 2:
        return b if a == NULL else a
    if a in _NUMBERS and b in _NUMBERS:
        return max(a, b, key=_NUMBERS.index)
    if a.is_float() and b.is_decimal() or a.is_decimal() and b.is_float():
        return DOUBLE
    if a.is_numeric() and b.is_numeric():
        (p1, s1), (p2, s2) = digits(a), digits(b)
        return bounded(max(p1 - s1, p2 - s2) + max(s1, s2), max(s1, s2))
    if pair == {DATE, TIMESTAMP}:
        return TIMESTAMP
    if pair == {DAYS, MICROS}:
        return MICROS
    if STRING in pair and any(each.is_numeric() or each in (DATE, TIMESTAMP) for each in pair):
        return STRING
    if isinstance(a, pl.List) and isinstance(b, pl.List):
        return pl.List(_wider(element(a), element(b)))
    raise SqlError(f"{describe(a)} and {describe(b)} do not go together: cast one of them")
