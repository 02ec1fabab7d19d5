"""From which date until which each stored row was its key's row in curated."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from dq.lake.versions import KEPT, ROW

NEVER = date.max
PARTITION, KIND, SINCE, UNTIL = map(pl.col, ("partition", "kind", "since", "until"))


def in_a_merge(keys: list[str], order: list[str], ranks: pl.LazyFrame) -> pl.DataFrame:
    """A version stands from its date until the first date that has a better one."""
    dated = ranks.with_columns(since=PARTITION.str.to_date("%F"))
    best_first = dated.sort(*order, "since", descending=True)
    until = SINCE.cum_min().shift(1).over(keys).fill_null(NEVER)
    return _of_rows(keys, best_first.with_columns(until=until))


def in_snapshots(keys: list[str], days: Sequence[date], ranks: pl.LazyFrame) -> pl.DataFrame:
    """A version is stored under the last snapshot that had it. KEPT prolongs the one before."""
    following = dict(zip(days, [*days[1:], NEVER], strict=True))
    dated = ranks.drop_nulls(keys).unique([*keys, "partition"]).sort("partition")
    ends = PARTITION.str.to_date("%F").replace_strict(following, return_dtype=pl.Date)
    found = dated.with_columns(until=ends).with_columns(
        since=UNTIL.shift(1).over(keys).fill_null(days[0]), until=UNTIL.max().over(keys)
    )
    changes = found.filter(KIND != KEPT)
    return _of_rows(keys, changes.with_columns(until=SINCE.shift(-1).over(keys).fill_null(UNTIL)))


def _of_rows(keys: list[str], versions: pl.LazyFrame) -> pl.DataFrame:
    """With the dates on which each row's key first came, and last came after an absence."""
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


def standing_on(day: date, horizon: date) -> pl.Expr:
    """And those that come by `horizon`, unless with them a deleted key returns."""
    returns = (pl.col("first_came") <= day) & (pl.col("last_came") > day)
    return (horizon >= SINCE) & (day < UNTIL) & ~returns
