"""Work that DuckDB would do differently from Java, and so hands back to Polars."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import polars as pl

from dq.sql import date_patterns, instants
from dq.sql.errors import SqlError, unknown
from dq.sql.patterns import PatternError, matching
from dq.sql.spark_types import BOOLEAN, DATE, STRING, TIMESTAMP
from dq.sql.translated import ZONE, Value, literal

PREFIX = "dq_kernel_"
FORMULA = PREFIX + "formula"  # Takes its steps and any number of operands.
_STRINGS = pl.List(STRING)


@dataclass(frozen=True)
class Kernel:
    """`run` takes a column, then settings that are the same for every row, as text."""

    takes: pl.DataType
    gives: pl.DataType
    run: Callable[..., pl.Series]


def _zone(name: str) -> int | str:
    if (zone := instants.find_zone(name)) is None:
        raise unknown("time zone", name, [])
    return zone


def _scientific(text: str) -> str:
    """Java's way to write a very large or very small float."""
    number = Decimal(text)
    if not number.is_finite():
        return "NaN" if number.is_nan() else str(number)
    first, *rest = number.normalize().as_tuple().digits
    return f"{'-' * (number < 0)}{first}.{''.join(map(str, rest)) or 0}E{number.adjusted()}"


KERNELS = {
    "date": Kernel(STRING, DATE, instants.read_dates),
    "timestamp": Kernel(
        STRING,
        TIMESTAMP,
        lambda s, day, zone: instants.read_timestamps(s, date.fromisoformat(day), zone),
    ),
    "parse": Kernel(STRING, TIMESTAMP, date_patterns.read),
    "format": Kernel(TIMESTAMP, STRING, date_patterns.write),
    "to_utc": Kernel(TIMESTAMP, TIMESTAMP, lambda s, zone: instants.to_utc(s, _zone(zone))),
    "from_utc": Kernel(TIMESTAMP, TIMESTAMP, lambda s, zone: instants.from_utc(s, _zone(zone))),
    "scientific": Kernel(STRING, STRING, lambda s: s.map_elements(_scientific, STRING)),
    "upper": Kernel(STRING, STRING, lambda s: s.str.to_uppercase()),
    "lower": Kernel(STRING, STRING, lambda s: s.str.to_lowercase()),
    "search": Kernel(STRING, BOOLEAN, matching.search),
    "replace": Kernel(STRING, STRING, matching.replace),
    "extract": Kernel(STRING, STRING, lambda s, re, n: matching.extract(s, re, int(n))),
    "extract_all": Kernel(STRING, _STRINGS, lambda s, re, n: matching.extract_all(s, re, int(n))),
    "split": Kernel(STRING, _STRINGS, lambda s, re, n: matching.split(s, re, int(n))),
}


def call(name: str, value: Value, *settings: str | int, zoned: bool = False) -> Value:
    """Apply a kernel. It is tried now, so that a bad pattern is refused before any row is read."""
    kernel, texts = KERNELS[name], [str(setting) for setting in settings]
    try:
        kernel.run(pl.Series([None], dtype=kernel.takes), *texts)
    except PatternError as error:
        raise SqlError(str(error)) from None
    given = [literal(text).sql for text in texts] + [ZONE] * zoned
    return Value(f"{PREFIX}{name}({value}, [{', '.join(given)}])", kernel.gives)
