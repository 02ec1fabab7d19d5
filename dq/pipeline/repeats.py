"""Settles the passing rows that repeat a key within a date."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from dq.columns import column
from dq.lake.quarantine import REASONS, RULES
from dq.lake.shape import Shape
from dq.lake.table import DataFile, rows_in
from dq.parallel import Cluster
from dq.pipeline.split import ORIGINAL, Split, Splitter

ROWS_AT_ONCE = 1_000_000
ROWS_PER_TASK = 100_000  # A worker has less memory, and there are more of them.


def resolve(split: Split, splitter: Splitter, shape: Shape) -> None:
    """The greatest order_by wins. Tied rows collapse if identical and are quarantined if not.

    Quarantined rows are out of the contest, so the best older row of their key then wins.
    """
    if not split.repeats:
        return
    cluster = splitter.staging.executor
    if isinstance(cluster, Cluster):
        from dq.cluster.exchange import by_key

        read, piles = partial(keyed, shape), rows_in(split.repeats) // ROWS_PER_TASK + 1
        parts = by_key(
            cluster, read, split.repeats, piles, lambda pile: settle(pile["rows"], splitter, shape)
        )
    else:
        rows = pl.concat([file.scan() for file in split.repeats], how="diagonal")
        piles = rows_in(split.repeats) // ROWS_AT_ONCE + 1
        each = (rows.filter(key_hash(shape) % piles == n).collect() for n in range(piles))
        parts = [settle(pile, splitter, shape) for pile in each]
    split.repeats = []
    for part in parts:
        split.add(part)


def key_hash(shape: Shape) -> pl.Expr:
    return pl.struct(column(name) for name in shape.key).hash()


def keyed(shape: Shape, file: DataFile) -> Iterator[tuple[str, pl.DataFrame, pl.Series]]:
    rows = file.read()
    yield "rows", rows, rows.select(key_hash(shape)).to_series()


def settle(rows: pl.DataFrame, splitter: Splitter, shape: Shape) -> Split:
    split = Split()
    names = [name for name in rows.columns if not name.startswith(ORIGINAL)]
    marks = rows.select(
        key=pl.struct(column(name) for name in shape.key),
        order=column(shape.order_by).rank("dense") if shape.order_by else pl.lit(1),
        first=pl.struct(column(name) for name in names).is_first_distinct(),
    )
    marks = marks.with_columns(differs=pl.col("first").sum().over("key", "order") > 1)
    best = pl.when(~pl.col("differs")).then("order").otherwise(0).max().over("key")
    wins, clashes = marks.select(
        wins=(pl.col("order") == best) & pl.col("first"), clashes=pl.col("order") > best
    )

    split.passed += splitter.staging.write(
        rows.filter(wins).select(map(column, names)), splitter.day
    )
    split.superseded += rows.height - int(wins.sum()) - int(clashes.sum())
    if clashes.any():
        text = rows.filter(clashes).select(pl.selectors.starts_with(ORIGINAL))
        splitter.fail(explained(text.rename(lambda n: n.removeprefix(ORIGINAL)), shape), split)
    return split


def explained(rows: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    key = " ".join(f'"{name}"' for name in shape.key)
    tie = f'the same "{shape.order_by}"' if shape.order_by else "no order_by to choose by"
    reason = f"another row has the same key ({key}) and different values, with {tie}"
    return rows.with_columns(
        pl.lit([f"Key {key} has one version"]).alias(RULES), pl.lit([reason]).alias(REASONS)
    )
