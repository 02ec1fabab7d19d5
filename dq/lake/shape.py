"""The columns that curated is to have, and how rows of an earlier shape reach them unchanged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from dq.core.columns import column
from dq.core.errors import DataFault
from dq.ingest.advice import type_line
from dq.ingest.changes import POSITION
from dq.ingest.options import folded
from dq.ingest.types import field_types, item_type, storable, type_label
from dq.ingest.values.convert import from_text
from dq.ingest.values.notation import Notation
from dq.ingest.values.render import rendered
from dq.lake.merge.strategy import Strategy
from dq.lake.tables.table import Types
from dq.schema.identity import Identities

EXACT = pl.Decimal(38, 9)


@dataclass(frozen=True)
class Shape:
    types: Types  # Null for a column that has never had a value; files leave those out.
    strategy: Strategy
    key: tuple[str, ...] = ()
    order_by: tuple[str, ...] = ()
    renames: Mapping[str, str] = field(default_factory=dict)
    timezone: str = "UTC"
    identities: Identities = field(default_factory=Identities)

    @property
    def ranks_by_place(self) -> bool:
        """Whether, of a partition's records that tie, the last one wins: in a log it is newer."""
        return self.order_by == (POSITION,)

    def table_types(self) -> Types:
        return {name: storable(dtype) for name, dtype in self.types.items()}

    def fits(self, found: Types) -> bool:
        """Whether a file of these columns can stay in the table as it is."""
        wanted = self.table_types()
        return all(wanted.get(name) == dtype for name, dtype in found.items())

    def expressions(self, found: Types) -> dict[str, pl.Expr]:
        """For each of the shape's columns that a file has, how to get it."""
        sources = self._sources(found).items()
        return {n: self.converted(column(old), found[old], n).alias(n) for n, old in sources}

    def converted(self, values: pl.Expr, dtype: pl.DataType, name: str) -> pl.Expr:
        return converted(values, dtype, storable(self.types[name]), self.timezone)

    def conform(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Raises DataFault if a value would change."""
        if self.fits(rows.schema):
            return rows
        columns = {n: self.conformed(rows[old], n) for n, old in self._sources(rows.schema).items()}
        if not columns:  # A file needs a column, even for rows of nothing but NULLs.
            name, dtype = next(iter(self.table_types().items()))
            columns[name] = pl.Series(dtype=dtype).clear(rows.height)
        return pl.DataFrame(columns)

    def conformed(self, values: pl.Series, name: str) -> pl.Series:
        wanted = storable(self.types[name])
        if (found := lossless(values, wanted, self.timezone)) is not None:
            return found
        keeps_type = name in (*self.key, *self.order_by)
        exact = values.dtype.is_numeric() and lossless(values, EXACT, self.timezone) is not None
        fix = values.dtype if keeps_type else EXACT if exact and wanted != EXACT else pl.String()
        raise DataFault(
            f'column "{name}" cannot go from {type_label(values.dtype)} to {type_label(wanted)} '
            f"without changing a value; add {type_line(name, fix)}"
        )

    def _sources(self, found: Types) -> dict[str, str]:
        sources = {self.renames.get(old, old): old for old in found}
        return {n: sources[n] for n, t in self.types.items() if n in sources and t != pl.Null}


def lossless(values: pl.Series, dtype: pl.DataType, zone: str) -> pl.Series | None:
    """The values as another type, unless converting them back would give other values."""
    old, before, after = values.dtype, pl.col("before"), pl.col("after")
    if old == dtype:
        return values
    both = pl.DataFrame({"before": values}).with_columns(after=converted(before, old, dtype, zone))
    certain = dtype in (pl.String, storable(old)) or values.null_count() == len(values)
    if certain or both.select(converted(after, dtype, old, zone).eq_missing(before).all()).item():
        return both["after"]
    return None


def converted(values: pl.Expr, old: pl.DataType, new: pl.DataType, zone: str) -> pl.Expr:
    if old == new:
        return values
    if isinstance(old, pl.List) and isinstance(new, pl.List):
        return values.list.eval(converted(pl.element(), item_type(old), item_type(new), zone))
    if isinstance(old, pl.Struct) and isinstance(new, pl.Struct):
        types = field_types(old)
        plain = values.struct.rename_fields([f"f{i}" for i in range(len(types))])  # No selectors.
        had = {folded(n): (plain.struct.field(f"f{i}"), types[n]) for i, n in enumerate(types)}
        fields = [
            converted(*had.get(folded(name), (pl.lit(None), pl.Null())), dtype, zone).alias(name)
            for name, dtype in field_types(new).items()
        ]
        return pl.when(values.is_not_null()).then(pl.struct(fields))
    if new == pl.String and not old.is_numeric():
        return values.map_batches(rendered, pl.String, is_elementwise=True)
    if old == pl.String and not new.is_numeric():  # An attempt that never landed made it text.
        read = partial(from_text, dtype=new, notation=Notation(rounds=True))
        return values.map_batches(lambda text: read(text).values, new, is_elementwise=True)
    if old == pl.Date and new == pl.Datetime:
        local = values.cast(pl.Datetime("us"))
        zoned = local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return zoned.dt.convert_time_zone("UTC")
    if old == pl.Datetime and new == pl.Date:
        return values.dt.convert_time_zone(zone).dt.date()
    return values.cast(new, strict=False)
