"""From which partition until which each stored row was its key's row in curated.

Partitions go by their position among the published ones.
"""

from collections.abc import Sequence

import polars as pl

from dq.lake.versions import KEPT, ROW

NEVER = 2**31
KIND, SINCE, UNTIL = map(pl.col, ("kind", "since", "until"))


def _position(published: Sequence[str]) -> pl.Expr:
    return pl.lit(pl.Series(published)).search_sorted(pl.col("partition"), "left").cast(pl.Int64)


def in_a_merge(
    keys: list[str], order: list[str], published: Sequence[str], ranks: pl.LazyFrame
) -> pl.DataFrame:
    """A version stands from its partition until the first that has a better one."""
    best_first = ranks.with_columns(since=_position(published)).sort(
        *order, "since", descending=True
    )
    until = SINCE.cum_min().shift(1).over(keys).fill_null(NEVER)
    return _of_rows(keys, best_first.with_columns(until=until))


def in_snapshots(keys: list[str], published: Sequence[str], ranks: pl.LazyFrame) -> pl.DataFrame:
    """A version is stored under the last snapshot that had it. KEPT prolongs the one before."""
    dated = ranks.drop_nulls(keys).unique([*keys, "partition"]).sort("partition")
    ends = (_position(published) + 1).replace(len(published), NEVER)
    found = dated.with_columns(until=ends).with_columns(
        since=UNTIL.shift(1).over(keys).fill_null(0), until=UNTIL.max().over(keys)
    )
    changes = found.filter(KIND != KEPT)
    return _of_rows(keys, changes.with_columns(until=SINCE.shift(-1).over(keys).fill_null(UNTIL)))


def _of_rows(keys: list[str], versions: pl.LazyFrame) -> pl.DataFrame:
    """With the partitions in which each row's key first came, and last came after an absence."""
    rows = versions.filter(KIND == ROW, SINCE < UNTIL).sort("since")
    after_absence = SINCE.ne_missing(UNTIL.shift(1))
    return rows.select(
        "file",
        "row",
        "since",
        "until",
        first_came=SINCE.min().over(keys),
        last_came=pl.when(after_absence).then(SINCE).forward_fill().over(keys),
    ).collect()


def standing_on(at: int, horizon: int) -> pl.Expr:
    """And those that come by `horizon`, unless with them a deleted key returns."""
    returns = (pl.col("first_came") <= at) & (pl.col("last_came") > at)
    return (horizon >= SINCE) & (at < UNTIL) & ~returns
