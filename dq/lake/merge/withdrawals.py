"""What a new delivery of a date takes back of the one that is published."""

from dataclasses import replace
from functools import partial

import polars as pl

from dq.core.executor import Executor
from dq.lake.merge.ranks import Side, best_of, compared, digest, key_names
from dq.lake.shape import Shape
from dq.lake.tables.table import DataFile, Files, overlapping, rows_in
from dq.lake.versions import ROW


def withdrawn(new: Files, own: Files, shape: Shape, executor: Executor) -> int:
    """How many of a date's curated rows have no successor: by key, or else by number."""
    if not shape.key or not own or not new:
        return max(0, rows_in(own) - rows_in(new))

    def gone(before: pl.LazyFrame, after: pl.LazyFrame) -> pl.DataFrame:
        rows = before.join(after, on=key_names(shape), how="anti")
        return rows.select(pl.len()).collect(engine="streaming")

    return sum(compared(gone, [Side(own), Side(new)], shape, executor)["len"])


def without_equal(new: Files, own: Files, shape: Shape, executor: Executor) -> int:
    """How many of a date's curated rows have no identical new one. Each copy needs its own."""
    if not own or not new:
        return rows_in(own)
    sides = [[partial(_digests, file, shape) for file in files] for files in (own, new)]
    return sum(executor.by_key(_unmatched, sides, pl.col("digest")))


def _digests(file: DataFile, shape: Shape) -> pl.LazyFrame:
    return digests(file.scan(), shape)


def digests(rows: pl.LazyFrame, shape: Shape) -> pl.LazyFrame:
    nulls = {name: pl.lit(None, dtype) for name, dtype in shape.table_types().items()}
    values = nulls | shape.expressions(rows.collect_schema())
    return rows.select(digest(values, pl.lit(ROW), shape))


def _unmatched(before: pl.LazyFrame, after: pl.LazyFrame) -> int:
    both = pl.concat([before.with_columns(n=1), after.with_columns(n=-1)])
    surplus = both.group_by("digest").agg(pl.col("n").sum()).select(pl.col("n").clip(0).sum())
    return surplus.collect(engine="streaming").item()


def undeleted(
    partition: str, deletes: Side, stored: Files, new: Files, shape: Shape, executor: Executor
) -> tuple[int, int]:
    """How many of a date's deletes win, and how many of those have no successor."""
    if not (own := [file for file in deletes.files if file.partition == partition]):
        return 0, 0
    rivals = replace(deletes, files=overlapping(deletes.files, own, shape.key))
    sides = [rivals, Side(overlapping(stored, own, shape.key)), Side(new)]
    counts = compared(partial(_undeleted, partition, shape), sides, shape, executor)
    return sum(counts["len"]), sum(counts["lost"])


def _undeleted(
    partition: str, shape: Shape, deletes: pl.LazyFrame, stored: pl.LazyFrame, new: pl.LazyFrame
) -> pl.DataFrame:
    """A key that curated lacks is won by its best delete."""
    keys, is_own = key_names(shape), pl.col("partition") == partition
    contested = deletes.join(deletes.filter(is_own), keys, "semi").join(stored, keys, "anti")
    winning = best_of(contested.collect(engine="streaming"), shape).filter(is_own)
    lost = winning.lazy().join(new, keys, "anti").select(lost=pl.len())
    return lost.with_columns(len=winning.height).collect(engine="streaming")
