"""A batch as expressions see it."""

from collections.abc import Iterable, Sequence

import polars as pl

from dq.rules.fields import TEXT, VALUE
from dq.source import Batch, Source

ROW = "row"  # Always there, so that a frame has its height even if no rule reads a column.
FITS = "fits"  # False on rows with a value that does not fit its type.


def inputs_of(expressions: Iterable[pl.Expr]) -> set[str]:
    return {name for expression in expressions for name in expression.meta.root_names()}


def numbered(values: Sequence[pl.Expr]) -> list[pl.Expr]:
    return [value.alias(f"key {index}") for index, value in enumerate(values)]


class Reading:
    """The columns to read for some expressions' inputs, and the frame to give them."""

    def __init__(self, source: Source, inputs: Iterable[str]) -> None:
        self.inputs = sorted(name for name in inputs if name.startswith((VALUE, TEXT)))
        wanted = {name.partition(":")[2] for name in self.inputs}
        self.columns = [name for name in source.schema if name in wanted] or _cheapest(source)

    def frame(self, batch: Batch) -> pl.DataFrame:
        row = pl.repeat(True, batch.rows.height, eager=True).alias(ROW)
        fits = row.alias(FITS)
        if batch.misfits is not None:
            fits = fits.clone().scatter(batch.misfits["index"].unique().sort(), False)
        return pl.DataFrame(
            [row, fits, *(_column(batch, name).alias(name) for name in self.inputs)]
        )


def _column(batch: Batch, name: str) -> pl.Series:
    column = name.partition(":")[2]
    if name.startswith(VALUE):
        return batch.rows.get_column(column)
    # In a folder of mixed formats, some files had no text to keep.
    text = batch.text.get(column)
    return batch.rows.get_column(column).cast(pl.String) if text is None else text


def _cheapest(source: Source) -> list[str]:
    return sorted(source.schema, key=lambda name: not source.schema[name].is_numeric())[:1]


def no_rows(source: Source) -> Batch:
    return Batch(pl.DataFrame(schema=source.schema), "")
