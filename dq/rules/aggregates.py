"""Statistics whose state can be worked out for each batch and merged in any grouping."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import Any

import polars as pl

from dq.core.codes import decoded
from dq.rules.thresholds import as_written


class Aggregate:
    def __init__(self, *values: pl.Expr) -> None:
        self.values = values

    def reduce(self, *values: pl.Expr) -> pl.Expr:
        """One cell for a batch. The engine passes `self.values`, narrowed to the rule's rows."""
        raise NotImplementedError

    def state(self, cell: pl.Series) -> Any:
        return cell.item()

    def merge(self, left: Any, right: Any) -> Any:
        return left + right

    def result(self, state: Any) -> Any:
        return state


class RowCount(Aggregate):
    """How many rows the rule measures."""

    def reduce(self, *values: pl.Expr) -> pl.Expr:
        return pl.len()


class Count(Aggregate):
    """How many rows a condition is true for."""

    def reduce(self, *values: pl.Expr) -> pl.Expr:
        return values[0].sum()


class Total(Aggregate):
    """A sum, exact for integers and decimals. Give it a type that cannot overflow."""

    def reduce(self, *values: pl.Expr) -> pl.Expr:
        return values[0].sum()

    def state(self, cell: pl.Series) -> float | Fraction:
        return cell.item() if cell.dtype.is_float() else Fraction(cell.item() or 0)


class WrittenTotal(Aggregate):
    """The exact sum of the decimals that some floats print as."""

    def reduce(self, *values: pl.Expr) -> pl.Expr:
        return values[0].drop_nulls().implode()

    def state(self, cell: pl.Series) -> float | Fraction:
        rest: pl.Series = cell.item()
        if rest.dtype != pl.Float64:
            rest = rest.cast(pl.String).cast(pl.Float64)
        # Most amounts have few places. Others go by their text, whose 17 digits fit these scales.
        short = (rest.round(4) == rest) & (rest.abs() < 1e11)
        units = (rest.filter(short) * 1e4).round().cast(pl.Int64).cast(pl.Int128)
        found: float | Fraction = Fraction(int(units.sum()), 10**4)
        rest = rest.filter(~short)
        for least, most, scale in ((1e-7, 1e6, 24), (1e6, 1e20, 10)) if len(rest) else ():
            within = rest.abs().is_between(least, most)
            found += Fraction(rest.filter(within).cast(pl.String).cast(pl.Decimal(38, scale)).sum())
            rest = rest.filter(~within)
        return found + sum(map(as_written, rest))


class Minimum(Aggregate):
    """None without values. As in Spark, NaN is above every number."""

    def reduce(self, *values: pl.Expr) -> pl.Expr:
        return values[0].min()

    def merge(self, left: Any, right: Any) -> Any:
        return next(iter(_ascending(left, right)), None)


class Maximum(Aggregate):
    def reduce(self, *values: pl.Expr) -> pl.Expr:
        return values[0].nan_max()

    def merge(self, left: Any, right: Any) -> Any:
        return next(reversed(_ascending(left, right)), None)


def _ascending(*values: Any) -> list[Any]:
    return sorted((v for v in values if v is not None), key=lambda v: (v != v, v))


@dataclass(frozen=True)
class Spread:
    count: int
    means: list[float]
    products: list[float]  # Sums of centred products: xx for one column; xx, xy, yy for two.


class Moments(Aggregate):
    """The spread of doubles that are NULL on the same rows. Merged by Chan's formula."""

    def reduce(self, *values: pl.Expr) -> pl.Expr:
        # Measured from a value of its own, a constant column's spread is exactly 0.
        origins = [value.first(ignore_nulls=True) for value in values]
        shifted = [value - origin for value, origin in zip(values, origins, strict=True)]
        means = [origin + each.mean() for origin, each in zip(origins, shifted, strict=True)]
        count = values[0].count()
        products = [
            (a.var(ddof=0) if a is b else pl.cov(a, b, ddof=0)) * count
            for a, b in combinations_with_replacement(shifted, 2)
        ]
        cells = [count, *means, *products]
        return pl.struct(cell.alias(str(index)) for index, cell in enumerate(cells))

    def state(self, cell: pl.Series) -> Spread:
        count, *rest = cell.item().values()
        return Spread(count, rest[: len(self.values)], rest[len(self.values) :])

    def merge(self, left: Spread, right: Spread) -> Spread:
        if not (left.count and right.count):
            return left if left.count else right
        count = left.count + right.count
        gaps = [b - a for a, b in zip(left.means, right.means, strict=True)]
        means = [a + gap * right.count / count for a, gap in zip(left.means, gaps, strict=True)]
        weight = left.count * right.count / count
        shifts = [a * b * weight for a, b in combinations_with_replacement(gaps, 2)]
        sums = zip(left.products, right.products, shifts, strict=True)
        return Spread(count, means, list(map(sum, sums)))


class _Collected(Aggregate):
    """A state that grows with the distinct values. Parts are combined as their size doubles."""

    def combine(self, parts: pl.Series) -> pl.Series:
        raise NotImplementedError

    def state(self, cell: pl.Series) -> list[pl.Series]:
        return [decoded(cell.item())]

    def merge(self, left: list[pl.Series], right: list[pl.Series]) -> list[pl.Series]:
        parts = left + right
        due = sum(map(len, parts)) > 2 * max(len(parts[0]), 1000) or len(parts) > 1000
        return [self.combine(pl.concat(parts))] if due else parts

    def result(self, state: list[pl.Series]) -> Any:
        return state[0] if len(state) == 1 else self.combine(pl.concat(state))


@dataclass(frozen=True)
class DistinctCount:
    """Stands for the distinct values, which may be spread over a cluster."""

    count: int
    nulls: int

    @classmethod
    def of(cls, distinct: pl.Series) -> "DistinctCount":
        return cls(len(distinct), distinct.null_count())

    def __add__(self, other: "DistinctCount") -> "DistinctCount":
        """For sets that share no value."""
        return DistinctCount(self.count + other.count, self.nulls + other.nulls)

    def __len__(self) -> int:
        return self.count

    def null_count(self) -> int:
        return self.nulls


class Distinct(_Collected):
    """How many distinct values there are, NULL among them."""

    def reduce(self, *values: pl.Expr) -> pl.Expr:
        return values[0].unique().implode()

    def combine(self, parts: pl.Series) -> pl.Series:
        return parts.unique()

    def result(self, state: list[pl.Series]) -> DistinctCount:
        return DistinctCount.of(super().result(state))


class FewDistinct(Distinct):
    """Gives up, with None, once the values are too many to send to one machine."""

    most = 20_000

    def state(self, cell: pl.Series) -> Any:
        return self._if_few(super().state(cell))

    def merge(self, left: Any, right: Any) -> Any:
        return left and right and self._if_few(super().merge(left, right))

    def result(self, state: Any) -> Any:
        return state and super().result(state)

    def _if_few(self, parts: list[pl.Series]) -> list[pl.Series] | None:
        return parts if max(map(len, parts)) <= self.most else None


class Frequencies(_Collected):
    """Structs of `value` and `count`, without NULL."""

    def reduce(self, *values: pl.Expr) -> pl.Expr:
        return values[0].drop_nulls().alias("value").value_counts().implode()

    def combine(self, parts: pl.Series) -> pl.Series:
        counts = parts.struct.unnest().group_by("value").agg(pl.col("count").cast(pl.Int64).sum())
        return counts.to_struct()

    def state(self, cell: pl.Series) -> list[pl.Series]:
        counts = pl.DataFrame(map(decoded, cell.item().struct.unnest()))
        return [detached(counts).cast({"count": pl.Int64}).to_struct()]


def detached(frame: pl.DataFrame) -> pl.DataFrame:
    """With its text copied: a few strings would keep their whole batch's text in memory."""
    return frame.with_columns(values + "" for values in frame if values.dtype == pl.String)


def ratio(part: float | Fraction, whole: float | Fraction) -> float | None:
    return float(part / whole) if whole else None
