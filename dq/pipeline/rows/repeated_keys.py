"""Settles the deletes and the passing rows that repeat a key within a date."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from dq.core.columns import column
from dq.ingest.raw import VALUE
from dq.ingest.values.notation import only
from dq.ingest.values.render import rendered
from dq.lake.quarantine import FILE, REASONS, ROW, RULES
from dq.lake.shape import Shape
from dq.lake.tables.table import DataFile, rows_in
from dq.lake.versions import KIND
from dq.pipeline.rows.split import ORIGINAL, UNRENDERED, Split, Splitter

ROWS_AT_ONCE = 1_000_000


def resolve(split: Split, splitter: Splitter, shape: Shape) -> Split:
    """The greatest order_by wins. Tied rows collapse if identical and are quarantined if not.

    Quarantined rows are out of the contest, so the best older row of their key then wins.
    """
    if not split.repeats:
        return split
    parts = splitter.staging.executor.by_key(
        lambda rows: settle(rows.collect(), splitter, shape),
        [[file.scan for file in split.repeats]],
        pl.struct(map(column, shape.key)),
        shares=rows_in(split.repeats) // ROWS_AT_ONCE + 1,
    )
    return Split.total([replace(split, repeats=()), *parts])


def settle(rows: pl.DataFrame, splitter: Splitter, shape: Shape) -> Split:
    count, rows = rows.height, _without_beaten(rows, shape)
    names = [name for name in rows.columns if not name.startswith(ORIGINAL)]
    place = (ORIGINAL + FILE, ORIGINAL + ROW) if shape.ranks_by_place else ()
    order = pl.struct(column(name) for name in (*(shape.order_by or shape.key), *place))
    # No two records have one place, so their values need no comparing.
    told_apart = place or names
    marks = rows.select(
        key=pl.struct(column(name) for name in shape.key),
        order=order.rank("dense") if shape.order_by else pl.lit(1),
        first=pl.struct(column(name) for name in told_apart).is_first_distinct(),
    )
    marks = marks.with_columns(differs=pl.col("first").sum().over("key", "order") > 1)
    best = pl.when(~pl.col("differs")).then("order").otherwise(0).max().over("key")
    wins, clashes = marks.select(
        wins=(pl.col("order") == best) & pl.col("first"), clashes=pl.col("order") > best
    )

    def staged(mask: pl.Series, wanted: Iterable[str]) -> list[DataFile]:
        chosen = rows.select(column(name) for name in dict.fromkeys(wanted) if name in names)
        return splitter.staging.write(chosen.filter(mask), splitter.partition)

    deleting = wins & (rows[KIND].is_not_null() if KIND in names else False)
    split = Split(
        passed=staged(wins & ~deleting, shape.types),
        deletes=staged(deleting, [*shape.key, *shape.order_by, KIND]),
        superseded=count - int(wins.sum()) - int(clashes.sum()),
    )
    if not clashes.any():
        return split
    clashing = explained(_originals(rows.filter(clashes)), shape)
    return Split.total([split, splitter.fail(clashing), splitter.keys_failed(rows, clashes)])


def _without_beaten(rows: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Most keys have one row that is plainly the latest, so their others need no comparing."""
    dtype = rows[shape.order_by[0]].dtype if shape.order_by else pl.Null()
    if not (dtype.is_integer() or dtype.is_temporal() or dtype.is_decimal() or dtype == pl.String):
        return rows
    order, key = column(shape.order_by[0]), list(map(column, shape.key))
    marks = rows.select(key=pl.struct(key).hash(), latest=order == order.max().over(key))
    # Two keys with one hash only leave more rows to compare.
    tied = marks.filter("latest").filter(pl.col("key").is_duplicated())["key"]
    return rows.filter(marks["latest"] | marks["key"].is_in(tied.implode()))


def _originals(rows: pl.DataFrame) -> pl.DataFrame:
    staged = rows.select(pl.selectors.starts_with(ORIGINAL))
    text = {values.name.removeprefix(ORIGINAL): values.alias(VALUE) for values in staged}
    if (unrendered := text.pop(UNRENDERED, None)) is not None:
        for name in text.keys() & rows.columns:
            own = rendered(rows[name].alias(VALUE))
            text[name] = text[name].fill_null(only(own, unrendered))
    return pl.DataFrame(text)


def explained(rows: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    key, order = (" ".join(f'"{n}"' for n in names) for names in (shape.key, shape.order_by))
    tie = f"the same {order}" if order else "no order_by to choose by"
    reason = f"another row has the same key ({key}) and different values, with {tie}"
    return rows.with_columns(
        pl.lit([f"Key {key} has one version"]).alias(RULES), pl.lit([reason]).alias(REASONS)
    )
