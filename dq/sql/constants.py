"""Numbers, intervals and type names as Spark reads them."""

import re
from decimal import Decimal

import polars as pl
from sqlglot import exp

from dq.sql import spark_types
from dq.sql.errors import SqlError, unsupported
from dq.sql.instants import DAY
from dq.sql.spark_types import DAYS, DOUBLE, INT, LONG, MAX_PRECISION, MICROS, MONTHS
from dq.sql.translated import Value, literal

UNITS: dict[str, tuple[pl.DataType, int]] = {
    "year": (MONTHS, 12),
    "month": (MONTHS, 1),
    "week": (DAYS, 7 * DAY),
    "day": (DAYS, DAY),
    "hour": (MICROS, 3_600_000_000),
    "minute": (MICROS, 60_000_000),
    "second": (MICROS, 1_000_000),
    "millisecond": (MICROS, 1_000),
    "microsecond": (MICROS, 1),
}
_TYPES = {name: dtype for dtype, name in spark_types.NAMES.items() if dtype != pl.Null}
_TYPES |= dict.fromkeys(["TEXT", "VARCHAR", "CHAR"], _TYPES["STRING"])
_TYPES |= dict.fromkeys(["TIMESTAMPTZ", "TIMESTAMPLTZ", "TIMESTAMPNTZ"], _TYPES["TIMESTAMP"])


def number(text: str) -> Value:
    if re.fullmatch(r"[0-9]+\.?[0-9]*[eE][+-]?[0-9]+", text):
        return literal(float(text), DOUBLE)
    whole, point, fraction = text.partition(".")
    precision = max(len(whole.lstrip("0")) + len(fraction), 1)
    if precision > MAX_PRECISION or not re.fullmatch("[0-9]+", whole + fraction):
        raise SqlError(f"{text[:50]} is not a number of at most {MAX_PRECISION} digits")
    value = Decimal(text)
    if point or value >= 2**63:
        return literal(value, pl.Decimal(precision, len(fraction)))
    return literal(int(value), INT if value < 2**31 else LONG)


def interval(node: exp.Interval) -> Value:
    unit = node.args.get("unit")
    if not isinstance(node.this, exp.Literal):
        raise unsupported("an interval that is not written like INTERVAL 3 DAYS")
    words = f"{node.name} {unit.name if unit else ''}".lower().split()
    if isinstance(unit, exp.IntervalSpan):
        words = _spelled_out(node.name.strip(), unit.name.lower(), unit.expression.name.lower())
    parts = []
    for amount, name in zip(words[::2], [*words[1::2], ""], strict=False):
        shape = r"[+-]?[0-9]{1,18}" + r"(\.[0-9]{1,6})?" * name.startswith("second")
        if name.removesuffix("s") not in UNITS or not re.fullmatch(shape, amount):
            raise SqlError(f'"{amount} {name}" is not an interval such as 3 DAYS')
        dtype, size = UNITS[name.removesuffix("s")]
        parts.append((dtype, int(Decimal(amount) * size)))
    total = literal(sum(size for _, size in parts), LONG)
    return Value(total.sql, spark_types.widest(dtype for dtype, _ in parts))


def _spelled_out(text: str, first: str, last: str) -> list[str]:
    """`'1 02:03' DAY TO MINUTE` as 1 day 02 hour 03 minute."""
    order = ["year", "month", "day", "hour", "minute", "second"]
    units = order[order.index(first) : order.index(last) + 1] if {first, last} <= {*order} else []
    amounts = re.split("[-: ]", text.lstrip("+-"))
    if len(amounts) != len(units):
        raise SqlError(f"'{text}' is not an interval of {first} to {last}")
    sign = "-" if text.startswith("-") else ""
    return [word for pair in zip(amounts, units, strict=True) for word in (sign + pair[0], pair[1])]


def data_type(node: exp.DataType) -> pl.DataType:
    name = getattr(node.this, "name", "")
    if name == "ARRAY" and node.expressions:
        return pl.List(data_type(node.expressions[0]))
    sizes = [size.name for size in node.expressions]
    if name == "DECIMAL" and all(re.fullmatch("[0-9]{1,2}", size) for size in sizes):
        precision, scale, *_ = [*map(int, sizes or ["10"]), 0]
        if 0 < precision <= MAX_PRECISION and scale <= precision:
            return pl.Decimal(precision, scale)
    if name not in _TYPES:
        raise unsupported(f"the type {node.sql('spark')}")
    return _TYPES[name]
