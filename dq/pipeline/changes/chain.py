"""Each key's changes in order, and from which of them a placeholder takes its value. Pure."""

from collections.abc import Sequence

import polars as pl

# Where a change is known from: the partition's own records, curated or versions, another
# partition's raw files, or only as a record that has no row in the lake.
OWN, STORED, RAW, LOST = range(4)
LINKS = pl.Schema(
    {
        "position": pl.String,
        "partition": pl.String,
        "file": pl.String,  # Of a raw file, its URL; of a stored one, its number.
        "row": pl.Int64,
        "origin": pl.Int8,
        "is_row": pl.Boolean,  # False for a delete, and for whatever is LOST.
        "borrows": pl.Boolean,
    }
)
NO_POSITION = "/"
_position, _partition, _origin = pl.col("position"), pl.col("partition"), pl.col("origin")
IS_BORROWER = pl.col("borrows") & (_origin == OWN)


def ordered(links: pl.DataFrame, key: Sequence[str], own: str) -> pl.DataFrame:
    """A connector that restarts sends some changes again. One that is sent later says nothing new,
    and nor does a held copy of a stored one."""
    change, has_position = [*key, "position"], _position != NO_POSITION
    is_repeat = (_partition > own) & (_partition <= own).any().over(change)
    is_copy = (_origin == LOST) & _origin.is_in([STORED, RAW]).any().over(change) & has_position
    links = links.filter((_origin != RAW) | ~(_origin == LOST).any().over(*change, "partition"))
    links = links.filter(~is_repeat).filter(~is_copy | (_partition == own))
    order = [*key, "position", "partition", "file", "row"]
    links = links.sort(order, nulls_last=True).with_row_index("at")
    starts = pl.struct(key).is_first_distinct()
    # A run is a change that has its own values, and those that borrow after it.
    return links.with_columns(starts=starts, run=(starts | ~pl.col("borrows")).cum_sum())


def lacking(chain: pl.DataFrame, failed: pl.Series) -> pl.Series:
    """The borrowers that have no sound change just before them. So the next has none either."""
    is_orphan = pl.col("starts") & pl.col("borrows") | pl.col("is_unsure")
    broken = (~pl.col("is_row") | pl.col("failed") | is_orphan).cast(pl.UInt32)
    after_a_break = (broken.cum_sum() - broken).over("run") > 0
    lacks = pl.col("borrows") & (is_orphan | after_a_break)
    return chain.with_columns(failed=failed).select(lacks).to_series()


def anchors(chain: pl.DataFrame) -> pl.DataFrame:
    """The first change of each run that has a borrower of the partition's own."""
    return chain.filter(pl.col("run").is_first_distinct() & IS_BORROWER.any().over("run"))


def between_own(key: Sequence[str]) -> pl.Expr:
    """Whether the partition has an earlier change of the key than this one."""
    return ((_origin == OWN).cum_sum().over(key) > 0) & (_origin != OWN)


def lent(chain: pl.DataFrame, values: pl.Series, wanted: pl.Series) -> pl.Series:
    """For each change, the last of the values that was not itself `wanted`."""
    source = pl.when(~pl.lit(wanted)).then("at").forward_fill()
    return values.gather(chain.select(source).to_series())
