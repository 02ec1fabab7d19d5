"""The columns that curated is to have, and how rows of an earlier shape reach them unchanged."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from dq.columns import column
from dq.errors import DataFault
from dq.ingest.types import field_types, item_type, type_name
from dq.lake.table import Types


@dataclass(frozen=True)
class Shape:
    types: Types  # Null for a column that has never had a value; files leave those out.
    key: tuple[str, ...] = ()
    order_by: str | None = None
    renames: Mapping[str, str] = field(default_factory=dict)
    timezone: str = "UTC"

    def table_types(self) -> Types:
        return {name: storable(dtype) for name, dtype in self.types.items()}

    def fits(self, found: Types) -> bool:
        """Whether a file of these columns can stay in the table as it is."""
        wanted = self.table_types()
        return all(wanted.get(name) == dtype for name, dtype in found.items())

    def expressions(self, found: Types) -> dict[str, pl.Expr]:
        """For each of the shape's columns that a file has, how to get it."""
        wanted = self.table_types()
        return {
            name: converted(column(old), found[old], wanted[name], self.timezone).alias(name)
            for name, old in self._sources(found).items()
        }

    def conform(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Raises DataFault if a value would change."""
        found = rows.schema
        if self.fits(found):
            return rows
        conformed = rows.select(self.expressions(found).values())
        for name, old in self._sources(found).items():
            if storable(found[old]) != conformed[name].dtype and found[old] != pl.Null:
                self._require_same(rows[old], conformed[name])
        return conformed

    def _sources(self, found: Types) -> dict[str, str]:
        sources = {self.renames.get(old, old): old for old in found}
        return {n: sources[n] for n, t in self.types.items() if n in sources and t != pl.Null}

    def _require_same(self, before: pl.Series, after: pl.Series) -> None:
        back = converted(pl.col("after"), after.dtype, before.dtype, self.timezone)
        both = pl.DataFrame({"before": before, "after": after})
        if not both.select(back.eq_missing(pl.col("before")).all()).item():
            raise DataFault(
                f'column "{after.name}" cannot go from {type_name(before.dtype)} to '
                f"{type_name(after.dtype)} without changing a value; declare a type that holds "
                f"them all, such as `columns: {{{after.name}: decimal(38,9)}}`"
            )


def storable(dtype: pl.DataType) -> pl.DataType:
    """Many Delta readers refuse the type of NULL alone, so it stands as text."""
    if isinstance(dtype, pl.List):
        return pl.List(storable(item_type(dtype)))
    if isinstance(dtype, pl.Struct):
        return pl.Struct({name: storable(inner) for name, inner in field_types(dtype).items()})
    return pl.String() if dtype == pl.Null else dtype


def converted(values: pl.Expr, old: pl.DataType, new: pl.DataType, zone: str) -> pl.Expr:
    if old == new:
        return values
    if isinstance(old, pl.List) and isinstance(new, pl.List):
        return values.list.eval(converted(pl.element(), item_type(old), item_type(new), zone))
    if isinstance(old, pl.Struct) and isinstance(new, pl.Struct):
        had = {name: (values.struct[i], t) for i, (name, t) in enumerate(field_types(old).items())}
        fields = [
            converted(*had.get(name, (pl.lit(None), pl.Null())), dtype, zone).alias(name)
            for name, dtype in field_types(new).items()
        ]
        return pl.when(values.is_not_null()).then(pl.struct(fields))
    if old == pl.Date and new == pl.Datetime:
        local = values.cast(pl.Datetime("us"))
        zoned = local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return zoned.dt.convert_time_zone("UTC")
    if old == pl.Datetime and new == pl.Date:
        return values.dt.convert_time_zone(zone).dt.date()
    return values.cast(new, strict=False)
