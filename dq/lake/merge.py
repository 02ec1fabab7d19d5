"""Plans the MERGE of one date: which files curated gains and loses, and which rows are displaced.

Curated holds each key's best row, by (order_by, date). Every other passing row of a published
date is in versions. Only files that hold a contested key are rewritten.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from dq.core.batching import gathered
from dq.core.executor import MOST_THREADS, Executor
from dq.lake import versions
from dq.lake.key_index import KeyIndex
from dq.lake.ranks import compared, key_names, ranks
from dq.lake.shape import Shape
from dq.lake.staging import Staging, flat
from dq.lake.table import DataFile, overlapping, rows_in
from dq.lake.versions import VersionReader

VERSIONS_AT_ONCE = 500_000  # Rows. Memory must not grow with the dates that had a key.


@dataclass(frozen=True)
class Update:
    """A date's passed rows beside those that it has in curated, less the files that are in both."""

    new: list[DataFile]
    own: list[DataFile]
    rows_before: int  # All that the date has in curated.
    withdrawn: int


@dataclass(frozen=True)
class Merge:
    add: list[DataFile]
    remove: list[DataFile]
    displaced: list[DataFile] = field(default_factory=list)  # For versions.
    superseded: int = 0  # The date's own rows among them.
    unseated: int = 0  # Other dates' rows among them.
    overtaken: int = 0  # The date's keys that were in curated, and now lose to a version.


@dataclass
class Planner:
    shape: Shape
    staging: Staging
    day: str
    attempt: int
    published_attempt: Callable[[str], int]
    index: KeyIndex
    reader: VersionReader

    def plan(self, update: Update, stored: Sequence[DataFile], kept: Sequence[DataFile]) -> Merge:
        """`stored` are curated's files and `kept` are the versions table's."""
        new, own = update.new, update.own
        if not self.shape.key:
            return Merge(new, own)
        rivals = overlapping([f for f in stored if f.partition != self.day], new, self.shape.key)
        rivals = self.index.sharing(rivals, new, self.shape)
        kept = overlapping([f for f in kept if f.partition != self.day], own, self.shape.key)
        if not rivals and not kept:
            return Merge(new, own)

        met, fallbacks = self._with_curated(new, rivals), self._with_versions(new, own, kept)
        is_new = pl.col("new_file").is_not_null()
        wins = is_new & beats_rival(self.day)
        unseated, restored = met.filter(wins), fallbacks.filter(~wins)
        overtaken = restored.filter(is_new)
        losers = pl.concat([met.filter(~wins), overtaken])

        lost = rows_by_file(new, losers, "new_")
        gone = rows_by_file(rivals, unseated)
        attempts = {day: self.published_attempt(day) for day in {f.partition for f in gone}}
        attempts[self.day] = self.attempt

        each, shape, staging = self.staging.executor.map, self.shape, self.staging
        parts = [(file, rows, attempts[file.partition]) for file, rows in (lost | gone).items()]
        splits = list(each(lambda part: split(*part, shape, staging), parts))
        returning, reader = list(rows_by_file(kept, restored).items()), self.reader
        back = list(each(lambda part: restore(*part, reader, staging), returning))
        return Merge(
            add=[f for f in new if f not in lost] + flat([rest for rest, _ in splits]) + flat(back),
            remove=own + list(gone),
            displaced=versions.bounding_keys(staging, shape).combine(flat([d for _, d in splits])),
            superseded=losers.height,
            unseated=unseated.height,
            overtaken=overtaken.height,
        )

    def _with_curated(self, new: list[DataFile], rivals: list[DataFile]) -> pl.DataFrame:
        """Other dates' curated rows, each beside the new row that has its key."""
        meet = partial(against, self.shape)
        return compared(meet, [rivals, new], self.shape, self.staging.executor)

    def _with_versions(
        self, new: list[DataFile], own: list[DataFile], kept: list[DataFile]
    ) -> pl.DataFrame:
        """The best version from elsewhere, for each key that the date may no longer win."""
        shape, executor, keys = self.shape, self.staging.executor, key_names(self.shape)
        new, own = (new, own) if kept else ([], [])
        open_keys = compared(partial(weakened, shape), [own, new], shape, executor)
        best = ranks([], shape).collect()
        if open_keys.height:
            attempts = {day: self.published_attempt(day) for day in {f.partition for f in kept}}
            search = partial(versions_of, open_keys.select(keys), attempts, self.reader)
            # A few groups at a time, since an executor keeps the results that are not yet taken.
            groups = list(gathered(enumerate(kept), lambda each: each[1].rows, VERSIONS_AT_ONCE))
            for start in range(0, len(groups), MOST_THREADS):
                for found in executor.map(search, groups[start : start + MOST_THREADS]):
                    best = best_of(pl.concat([best, found]), shape)
        return best.join(open_keys, on=keys).drop(keys)


def mine(new: pl.LazyFrame, shape: Shape) -> pl.LazyFrame:
    return new.select(*key_names(shape), pl.col("file", "row", "order").name.prefix("new_"))


def against(shape: Shape, rivals: pl.LazyFrame, new: pl.LazyFrame) -> pl.DataFrame:
    keys = key_names(shape)
    return rivals.join(mine(new, shape), on=keys).drop(keys).collect(engine="streaming")


def weakened(shape: Shape, own: pl.LazyFrame, new: pl.LazyFrame) -> pl.DataFrame:
    """The keys that the date wins now, and has again with a lower order or not at all."""
    keys = key_names(shape)
    both = own.select(*keys, "order").join(mine(new, shape), on=keys, how="left")
    lower = (pl.col("new_order") < pl.col("order")).fill_null(True)
    return both.filter(lower).drop("order").collect(engine="streaming")


def versions_of(
    keys: pl.DataFrame,
    attempts: Mapping[str, int],
    reader: VersionReader,
    group: Sequence[tuple[int, DataFile]],
) -> pl.DataFrame:
    first, files = group[0][0], [file for _, file in group]
    found = ranks(files, reader.shape, reader.scan, first).join(keys.lazy(), keys.columns, "semi")
    counts = pl.col("attempt") == pl.col("day").replace_strict(attempts, return_dtype=pl.Int64)
    return best_of(found.collect(engine="streaming").filter(counts), reader.shape)


def best_of(rows: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    return rows.sort("order", "day").unique(key_names(shape), keep="last")


def split(
    file: DataFile, positions: pl.Series, attempt: int, shape: Shape, staging: Staging
) -> tuple[list[DataFile], list[DataFile]]:
    """A file's rows that stay, and those that go to versions."""
    rows = shape.conform(file.read())
    leaving = pl.repeat(False, rows.height, eager=True).scatter(positions, True)
    displaced = rows.filter(leaving).with_columns(pl.lit(attempt, pl.Int64).alias(versions.ATTEMPT))
    return (
        staging.write(rows.filter(~leaving), file.partition),
        versions.write(displaced, file.partition, shape, staging),
    )


def restore(
    file: DataFile, positions: pl.Series, reader: VersionReader, staging: Staging
) -> list[DataFile]:
    rows = reader.conform(file.read()[positions], file.partition)
    return staging.write(rows.drop(versions.ATTEMPT), file.partition)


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
    new: Sequence[DataFile], own: Sequence[DataFile], shape: Shape, executor: Executor
) -> int:
    """How many of a date's curated rows have no successor: by key, or else by number."""
    if not shape.key or not own or not new:
        return max(0, rows_in(own) - rows_in(new))

    def gone(before: pl.LazyFrame, after: pl.LazyFrame) -> pl.DataFrame:
        rows = before.join(after, on=key_names(shape), how="anti")
        return rows.select(pl.len()).collect(engine="streaming")

    counts = compared(gone, [own, new], shape, executor)
    return sum(counts["len"])
