"""A batch as expressions see it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from dq.core.codes import decoded
from dq.core.source import Batch, Shortcut, Source
from dq.ingest.values.render import rendered
from dq.rules.fields import CODED, TEXT, VALUE

ROW = "row"  # Always there, so that a frame has its height even if no rule reads a column.
FITS = "fits"  # False on rows with a value that does not fit its type.
_FORMS = (VALUE, TEXT, CODED)


def inputs_of(expressions: Iterable[pl.Expr]) -> set[str]:
    return {name for expression in expressions for name in expression.meta.root_names()}


def numbered(values: Sequence[pl.Expr]) -> list[pl.Expr]:
    return [value.alias(f"key {index}") for index, value in enumerate(values)]


class Derived(Batch):
    """Its rows are a frame that an earlier pass has made ready for expressions."""


class Reading:
    """The columns to read for some expressions' inputs, and the frame to give them."""

    def __init__(self, source: Source, inputs: Iterable[str]) -> None:
        self.inputs = sorted(name for name in inputs if name.startswith(_FORMS))
        forms = defaultdict(set)
        for form, _, name in (each.partition(":") for each in self.inputs):
            forms[name].add(f"{form}:")
        self.columns = [name for name in source.schema if name in forms] or _cheapest(source)
        as_stored = forms.keys() - source.retyped
        self._coded = {name for name in as_stored if CODED in forms[name]}

    def shortcuts(self) -> dict[str, Shortcut]:
        return dict.fromkeys(self._coded, Shortcut.CODES)

    def frame(self, batch: Batch) -> pl.DataFrame:
        if isinstance(batch, Derived):
            return batch.rows
        row = pl.repeat(True, batch.rows.height, eager=True).alias(ROW)
        fits = row.alias(FITS)
        if batch.misfits is not None:
            fits = fits.clone().scatter(batch.misfits["index"].unique().sort(), False)
        columns = (self._column(batch, name).alias(name) for name in self.inputs)
        return pl.DataFrame([row, fits, *columns])

    def plain(self, batch: Batch, frame: pl.DataFrame) -> Batch:
        """The batch with text in place of codes. Its `frame` may have that text already."""
        if not self._coded:
            return batch
        rows = {values.name: values for values in batch.rows}
        for name in self._coded:
            rows[name] = frame[VALUE + name] if VALUE + name in frame else decoded(rows[name])
        return replace(batch, rows=pl.DataFrame(rows))

    def _column(self, batch: Batch, name: str) -> pl.Series:
        column = name.partition(":")[2]
        values = batch.rows.get_column(column).alias(name)
        if name.startswith(TEXT):
            # Mostly only the reasons of a few rows want it, and there a cast spells whole numbers.
            text = batch.text.get(column, values)
            return text if text.dtype.is_integer() else rendered(text)
        return decoded(values) if name.startswith(VALUE) and column in self._coded else values


def _cheapest(source: Source) -> list[str]:
    return sorted(source.schema, key=lambda name: not source.schema[name].is_numeric())[:1]


def no_rows(source: Source) -> Batch:
    return Batch(pl.DataFrame(schema=source.schema), "")
