"""Plans the MERGE of one date: which files curated gains and loses, and which rows are displaced.

Curated holds each key's best row, by (order_by, date). Every other passing row of a published
date is in versions. Only files that hold a contested key are rewritten.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import polars as pl

from dq.lake import versions
from dq.lake.key_index import KeyIndex
from dq.lake.ranks import compared, key_names
from dq.lake.shape import Shape
from dq.lake.staging import Staging, flat
from dq.lake.table import DataFile, overlapping, rows_in
from dq.parallel import Cluster, Executor


@dataclass
class Merge:
    add: list[DataFile]
    remove: list[DataFile]
    displaced: list[DataFile] = field(default_factory=list)  # For versions.
    superseded: int = 0  # The date's own rows among them.


@dataclass
class Planner:
    shape: Shape
    staging: Staging
    day: str
    attempt: int
    published_attempt: Callable[[str], int]
    index: KeyIndex

    def plan(
        self, new: list[DataFile], stored: Sequence[DataFile], kept: Sequence[DataFile]
    ) -> Merge:
        """`stored` are curated's files and `kept` are the versions table's."""
        own = [file for file in stored if file.partition == self.day]
        if not self.shape.key:
            return Merge(new, own)
        rivals = overlapping([f for f in stored if f.partition != self.day], new, self.shape.key)
        rivals = self.index.sharing(rivals, new, self.shape)
        kept = overlapping([f for f in kept if f.partition != self.day], own, self.shape.key)
        if not rivals and not kept:
            return Merge(new, own)

        contests = pl.concat([self._with_curated(new, rivals), self._with_versions(new, own, kept)])
        wins = pl.col("new_file").is_not_null() & beats_rival(self.day)
        losers = contests.filter(pl.col("new_file").is_not_null() & ~wins)
        unseated = contests.filter(wins & pl.col("in_curated"))
        restored = contests.filter(~wins & ~pl.col("in_curated"))

        lost = rows_by_file(new, losers, "new_")
        gone = rows_by_file(rivals, unseated)
        attempts = {day: self.published_attempt(day) for day in {f.partition for f in gone}}
        attempts[self.day] = self.attempt
        each, shape, staging = self.staging.executor.map, self.shape, self.staging
        parts = [(file, rows, attempts[file.partition]) for file, rows in (lost | gone).items()]
        splits = list(each(lambda part: split(*part, shape, staging), parts))
        returning = list(rows_by_file(kept, restored).items())
        back = list(each(lambda part: restore(*part, shape, staging), returning))
        return Merge(
            add=[f for f in new if f not in lost] + flat([rest for rest, _ in splits]) + flat(back),
            remove=own + list(gone),
            displaced=self.staging.combine(flat([taken for _, taken in splits])),
            superseded=losers.height,
        )

    def _with_curated(self, new: list[DataFile], rivals: list[DataFile]) -> pl.DataFrame:
        """Other dates' curated rows, each beside the new row that has its key."""
        meet = partial(against, self.shape, "inner")
        sides = [(rivals, DataFile.scan), (new, DataFile.scan)]
        return compared(meet, sides, self.shape, self.staging.executor)

    def _with_versions(
        self, new: list[DataFile], own: list[DataFile], kept: list[DataFile]
    ) -> pl.DataFrame:
        """For each key that the date holds now, the best version from elsewhere, if any."""
        published, executor = self.published_attempt, self.staging.executor
        if isinstance(executor, Cluster):  # Its workers have no handle on the table.
            published = {day: published(day) for day in {f.partition for f in kept}}.__getitem__
        own, new = (own, new) if kept else ([], [])
        sides = [(kept, versions.scan), (own, DataFile.scan), (new, DataFile.scan)]
        return compared(partial(best_versions, self.shape, published), sides, self.shape, executor)


def best_versions(
    shape: Shape,
    published_attempt: Callable[[str], int],
    elsewhere: pl.LazyFrame,
    held: pl.LazyFrame,
    new: pl.LazyFrame,
) -> pl.DataFrame:
    keys = key_names(shape)
    found = elsewhere.join(held, on=keys, how="semi").collect(engine="streaming")
    attempts = [(day, published_attempt(day)) for day in found["day"].unique()]
    live = pl.DataFrame(attempts, {"day": pl.String, "attempt": pl.Int64}, orient="row")
    counting = found.join(live, on=["day", "attempt"], how="semi")
    best = counting.sort("order", "day").unique(keys, keep="last")
    return against(shape, "left", best.lazy(), new if best.height else new.clear())


def against(
    shape: Shape, how: Literal["inner", "left"], rivals: pl.LazyFrame, new: pl.LazyFrame
) -> pl.DataFrame:
    """Curated's rivals matter only if they meet a new row (inner); versions always do (left)."""
    keys = key_names(shape)
    mine = new.select(*keys, pl.col("file", "row", "order").name.prefix("new_"))
    pairs = rivals.join(mine, on=keys, how=how)
    return pairs.drop(keys).with_columns(in_curated=how == "inner").collect(engine="streaming")


def split(
    file: DataFile, positions: pl.Series, attempt: int, shape: Shape, staging: Staging
) -> tuple[list[DataFile], list[DataFile]]:
    """A file's rows that stay, and those that go to versions."""
    rows = shape.conform(file.read())
    leaving = pl.repeat(False, rows.height, eager=True).scatter(positions, True)
    displaced = rows.filter(leaving).with_columns(pl.lit(attempt, pl.Int64).alias(versions.ATTEMPT))
    return (
        staging.write(rows.filter(~leaving), file.partition),
        staging.write(displaced, file.partition),
    )


def restore(file: DataFile, positions: pl.Series, shape: Shape, staging: Staging) -> list[DataFile]:
    rows = versions.scan(file).drop(versions.ATTEMPT).collect()[positions]
    return staging.write(shape.conform(rows), file.partition)


def beats_rival(day: str) -> pl.Expr:
    mine, theirs = pl.col("new_order"), pl.col("order")
    return (mine > theirs) | ((mine == theirs) & (pl.col("day") < day))


def rows_by_file(
    files: Sequence[DataFile], rows: pl.DataFrame, prefix: str = ""
) -> dict[DataFile, pl.Series]:
    places = rows.select(file=prefix + "file", row=prefix + "row").sort("file", "row")
    parts = places.partition_by("file", as_dict=True)
    return {files[index]: part["row"] for (index,), part in parts.items()}


def withdrawn(
    new: Sequence[DataFile], own: Sequence[DataFile], shape: Shape, executor: Executor | None = None
) -> int:
    """How many of a date's curated rows have no successor: by key, or else by number."""
    if not shape.key or not own or not new:
        return max(0, rows_in(own) - rows_in(new))

    def gone(before: pl.LazyFrame, after: pl.LazyFrame) -> pl.DataFrame:
        rows = before.join(after, on=key_names(shape), how="anti")
        return rows.select(pl.len()).collect(engine="streaming")

    counts = compared(gone, [(own, DataFile.scan), (new, DataFile.scan)], shape, executor)
    return sum(counts["len"])
