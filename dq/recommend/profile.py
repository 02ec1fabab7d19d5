"""What each column is like, as a whole and date by date. One pass, in bounded memory."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from functools import reduce
from typing import Any

import polars as pl

from dq.recommend.dated import DatedSource
from dq.recommend.personal import personal_name, personal_values
from dq.recommend.sketch import Sketch
from dq.source import settled

MOST_VALUES = 25
# Narrowest first.
SHAPES = (
    "[0-9]+",
    "[A-Z]+",
    "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "[A-Z0-9]+",
    "[A-Z0-9]+([_-][A-Z0-9]+)+",
)


@dataclass(frozen=True)
class Stats:
    """Of a number's finite values, or of a text's lengths."""

    rows: int = 0
    nulls: int = 0
    measured: int = 0
    low: Any = None
    high: Any = None
    mean: float = 0.0
    squares: float = 0.0  # Sum of squared distances from the mean.

    @property
    def completeness(self) -> float:
        return 1 - self.nulls / self.rows if self.rows else 0.0

    @property
    def std(self) -> float:
        return math.sqrt(self.squares / self.measured) if self.measured else 0.0

    def __add__(self, other: "Stats") -> "Stats":
        measured = self.measured + other.measured
        weight, gap = other.measured / (measured or 1), other.mean - self.mean
        return Stats(
            self.rows + other.rows,
            self.nulls + other.nulls,
            measured,
            min((s.low for s in (self, other) if s.measured), default=None),
            max((s.high for s in (self, other) if s.measured), default=None),
            self.mean + gap * weight,
            self.squares + other.squares + gap * gap * self.measured * weight,
        )


def stats_of(series: pl.Series) -> Stats:
    values = series.drop_nulls()
    if series.dtype == pl.String:
        values = values.str.len_chars()
    elif series.dtype.is_float():
        values = values.filter(values.is_finite())
    rows, nulls = len(series), series.null_count()
    if values.is_empty() or not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        return Stats(rows, nulls)
    if values.dtype.is_temporal():
        return Stats(rows, nulls, len(values), values.min(), values.max())
    numbers: Any = values.cast(pl.Float64)
    squares = numbers.var(ddof=0) * len(values)
    return Stats(rows, nulls, len(values), values.min(), values.max(), numbers.mean(), squares)


@dataclass
class ColumnProfile:
    name: str
    dtype: pl.DataType
    personal: bool
    by_date: dict[date | None, Stats] = field(default_factory=lambda: defaultdict(Stats))
    sketch: Sketch = field(default_factory=Sketch)
    misfits: int = 0  # Values that did not fit the type. They also count as NULL.
    # The rest is for text. Rows and dates by value, until there are too many values:
    counts: Counter[str] | None = field(default_factory=Counter)
    seen_on: dict[str, set[date | None]] = field(default_factory=lambda: defaultdict(set))
    shapes: tuple[str, ...] = SHAPES  # Those that every value has.

    @property
    def total(self) -> Stats:
        return reduce(Stats.__add__, self.by_date.values(), Stats())

    @property
    def not_finite(self) -> int:
        total = self.total
        return total.rows - total.nulls - total.measured if self.dtype.is_float() else 0

    @property
    def is_text(self) -> bool:
        return self.dtype.base_type() in (pl.String, pl.Categorical, pl.Enum)

    def add(self, day: date | None, series: pl.Series) -> None:
        series = series.alias("value")  # Series methods read some names as selectors.
        series = series.cast(pl.String) if self.is_text else series
        self.by_date[day] += stats_of(series)
        values = series.drop_nulls()
        if values.is_empty() or self.dtype.is_nested():
            return
        self.sketch.add(values.hash())
        if self.is_text:
            self._add_text(day, values)

    def _add_text(self, day: date | None, values: pl.Series) -> None:
        self.personal = self.personal or personal_values(values)
        self.shapes = tuple(s for s in self.shapes if values.str.contains(f"^(?:{s})$").all())
        if self.counts is None:
            return
        for value, count in values.value_counts().head(MOST_VALUES + 1).iter_rows():
            self.counts[value] += count
            self.seen_on[value].add(day)
        if len(self.counts) > MOST_VALUES:
            self.counts = None


@dataclass
class Profile:
    data: DatedSource  # With the types that the whole of it turned out to need.
    columns: list[ColumnProfile]
    rows: Counter[date | None] = field(default_factory=Counter)
    unparsed: int = 0

    @property
    def dates(self) -> list[date]:
        return sorted(day for day in self.rows if day)


def profile(data: DatedSource) -> Profile:
    return settled(data.source, lambda source: _profiled(data.on(source)))


def _profiled(data: DatedSource) -> Profile:
    columns = {
        name: ColumnProfile(name, dtype, personal_name(name))
        for name, dtype in data.source.schema.items()
        if name not in data.ignored
    }
    found = Profile(data, list(columns.values()))
    for day, batch in data.batches():
        found.rows[day] += batch.rows.height
        found.unparsed += 0 if batch.rejects is None else batch.rejects.height
        misfits = Counter([] if batch.misfits is None else batch.misfits["column"])
        for name, column in columns.items():
            column.add(day, batch.rows.get_column(name))
            column.misfits += misfits[name]
    return found
