"""What each column is like, as a whole and partition by partition. One pass, in bounded memory."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import reduce
from typing import Any

import polars as pl

from dq.core.batching import gathered
from dq.core.executor import in_threads
from dq.core.partition import Partition
from dq.core.source import settled
from dq.ingest.values.notation import only
from dq.operations.recommend.amounts import Places
from dq.operations.recommend.dated import Dated, DatedSource
from dq.operations.recommend.personal import personal_name, personal_values
from dq.operations.recommend.sketch import Sketch

MOST_VALUES = 25
ENOUGH_CELLS = 1_000_000
VALUE, MEASURE = pl.col("value"), pl.col("measure")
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


def measure_of(values: pl.Series) -> pl.Series:
    if values.dtype == pl.String:
        return values.str.len_chars()
    return only(values, values.is_finite()) if values.dtype.is_float() else values


def stats_of(dtype: pl.DataType) -> dict[str, pl.Expr]:
    """The fields of `Stats` that a measure of this type has."""
    found = {"rows": pl.len(), "nulls": VALUE.null_count()}
    if dtype.is_numeric() or dtype.is_temporal():
        found |= {"measured": MEASURE.count(), "low": MEASURE.min(), "high": MEASURE.max()}
    if dtype.is_numeric():
        numbers = MEASURE.cast(pl.Float64)
        squares = numbers.var(ddof=0) * MEASURE.count()
        found |= {"mean": numbers.mean().fill_null(0), "squares": squares.fill_null(0)}
    return found


@dataclass
class ColumnProfile:
    name: str
    dtype: pl.DataType
    personal: bool
    by_date: dict[Partition | None, Stats] = field(default_factory=dict)
    sketch: Sketch = field(default_factory=Sketch)
    misfits: int = 0  # Values that did not fit the type. They also count as NULL.
    places: Places | None = None  # For doubles that were text in the files.
    # The rest is for text. Rows and dates by value, until there are too many values:
    counts: Counter[str] | None = field(default_factory=Counter)
    seen_on: dict[str, set[Partition | None]] = field(default_factory=lambda: defaultdict(set))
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

    def add(self, days: Sequence[Partition | None], parts: pl.Series, series: pl.Series) -> None:
        """`parts` has each value's index in `days`."""
        series = series.alias("value")  # Series methods read some names as selectors.
        series = series.cast(pl.String) if self.is_text else series
        frame = pl.DataFrame({"part": parts, "value": series, "measure": measure_of(series)})
        wanted = stats_of(frame["measure"].dtype)
        if self.is_text and not self.personal:
            wanted["personal"] = personal_values(VALUE)
        if len(days) == 1:  # Much faster than a group of one.
            found = frame.select(part=0, **wanted)
        else:
            found = frame.group_by("part", maintain_order=True).agg(**wanted)
        self.by_date |= {day: Stats() for day in days if day not in self.by_date}
        for stats in found.iter_rows(named=True):
            self.personal |= stats.pop("personal", False)
            self.by_date[days[stats.pop("part")]] += Stats(**stats)
        frame = frame.drop("measure").drop_nulls("value")
        if frame.is_empty() or self.dtype.is_nested():
            return
        self.sketch.add(frame["value"].hash())
        if self.is_text:
            self._add_text(days, frame)

    def _add_text(self, days: Sequence[Partition | None], frame: pl.DataFrame) -> None:
        values = frame["value"]
        self.shapes = tuple(s for s in self.shapes if values.str.contains(f"^(?:{s})$").all())
        if self.counts is None:
            return
        if len({*self.counts, *values.unique().head(MOST_VALUES + 1)}) > MOST_VALUES:
            self.counts = None
            return
        if len(days) == 1:  # Again faster than a group of one.
            counted = values.value_counts().select(pl.lit(0), pl.all())
        else:
            counted = frame.group_by("part", "value").len()
        for part, value, count in counted.iter_rows():
            self.counts[value] += count
            self.seen_on[value].add(days[part])


@dataclass
class Profile:
    data: DatedSource  # With the types that the whole of it turned out to need.
    columns: list[ColumnProfile]
    rows: Counter[Partition | None] = field(default_factory=Counter)
    unparsed: int = 0

    @property
    def partitions(self) -> list[Partition]:
        return sorted(at for at in self.rows if at)

    @property
    def dates(self) -> list[date]:
        return sorted({at.date for at in self.partitions})

    @property
    def noun(self) -> str:
        """For what is judged as a whole."""
        return self.partitions[-1].noun if self.partitions else "date"

    @property
    def span(self) -> str:
        """Empty for a single partition."""
        if len(found := self.partitions) < 2:
            return ""
        return f"{len(found):,} {self.noun}s from {found[0].date} to {found[-1].date}"


def profile(data: DatedSource) -> Profile:
    return settled(data.source, lambda source: _profiled(data.on(source)))


def _profiled(data: DatedSource) -> Profile:
    columns = {
        name: ColumnProfile(name, dtype, personal_name(name))
        for name, dtype in data.source.schema.items()
        if name not in data.ignored
    }
    for name in data.source.from_text & columns.keys():
        columns[name].places = Places() if columns[name].dtype == pl.Float64 else None
    found = Profile(data, list(columns.values()))
    # Small dates go together, since each group costs a millisecond a column.
    for group in gathered(
        data.batches(), lambda d: d[1].rows.height * d[1].rows.width, ENOUGH_CELLS
    ):
        _add(group, found)
    return found


def _add(group: list[Dated], found: Profile) -> None:
    misfits: Counter[str] = Counter()
    for day, batch in group:
        found.rows[day] += batch.rows.height
        found.unparsed += 0 if batch.rejects is None else batch.rejects.height
        misfits.update([] if batch.misfits is None else batch.misfits["column"])
    days, frames = [day for day, _ in group], [batch.rows for _, batch in group]
    numbers = [pl.repeat(n, rows.height, eager=True) for n, rows in enumerate(frames)]
    parts, rows = pl.concat(numbers, rechunk=True), pl.concat(frames, rechunk=len(group) > 1)

    def add_to(column: ColumnProfile) -> None:
        column.add(days, parts, rows.get_column(column.name))
        column.misfits += misfits[column.name]
        for _, batch in group:
            if column.places and column.places.scales:
                column.places.add(batch.rows.get_column(column.name), batch.text.get(column.name))

    in_threads(add_to, found.columns)
