"""A table's file that another engine may have written, read as the table's schema describes it.

Engines store times as INT96 or in milliseconds, order and spell columns in their own way,
widen small integers, and may store the partition column.
"""

import re
from collections.abc import Mapping

import polars as pl

from dq import storage
from dq.core.columns import column
from dq.core.dtypes import leaves
from dq.ingest.parquet import int96
from dq.ingest.types import field_types, item_type


def scan(url: str, types: Mapping[str, pl.DataType]) -> pl.LazyFrame:
    """Those of the table's columns that the file has, in the table's order and types."""
    rows = storage.scan_parquet(url)
    if list((found := rows.collect_schema()).items()) == list(types.items()):
        return rows
    stored = {name: int96.as_instants(dtype, "us") for name, dtype in found.items()}
    return int96.scan(url, stored).select(
        _as(column(own), stored[own], types[name]).alias(name)
        for name, own in _matched(types, stored).items()
    )


def has_times(types: Mapping[str, pl.DataType], unit: str) -> bool:
    return any(_has_times(dtype, unit) for dtype in types.values())


def has_microseconds(rows: pl.LazyFrame) -> bool:
    """Whether any time, at any depth, would change if it were rounded to the millisecond."""
    types = rows.collect_schema().items()
    finer = [_is_finer(column(name), dtype) for name, dtype in types if _has_times(dtype, "us")]
    return bool(finer) and bool(rows.select(pl.any_horizontal(finer).any()).collect().item())


def _has_times(dtype: pl.DataType, unit: str) -> bool:
    return any(isinstance(leaf, pl.Datetime) and leaf.time_unit == unit for leaf in leaves(dtype))


def _is_finer(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.Struct):
        fields = _fields(values, dtype).values()
        return pl.any_horizontal(_is_finer(*each) for each in fields if _has_times(each[1], "us"))
    if isinstance(dtype, pl.List):
        return values.list.eval(_is_finer(pl.element(), item_type(dtype))).list.any()
    return values.to_physical() % 1000 != 0


def _as(values: pl.Expr, found: pl.DataType, wanted: pl.DataType) -> pl.Expr:
    if found == wanted:
        return values
    if isinstance(found, pl.List) and isinstance(wanted, pl.List):
        return values.list.eval(_as(pl.element(), item_type(found), item_type(wanted)))
    if isinstance(found, pl.Struct) and isinstance(wanted, pl.Struct):
        stored, types = _fields(values, found), field_types(wanted)
        given = {name: stored[own] for name, own in _matched(types, stored).items()}
        fields = [
            _as(*given.get(name, (pl.lit(None), pl.Null())), dtype).alias(name)
            for name, dtype in types.items()
        ]
        return pl.when(values.is_not_null()).then(pl.struct(fields))
    return values.cast(wanted)


def _fields(values: pl.Expr, dtype: pl.Struct) -> dict[str, tuple[pl.Expr, pl.DataType]]:
    """By position, since Polars reads some names as selectors."""
    types = field_types(dtype)
    plain = values.struct.rename_fields([f"f{number}" for number in range(len(types))])
    return {name: (plain.struct.field(f"f{n}"), types[name]) for n, name in enumerate(types)}


def _matched(wanted: Mapping[str, object], found: Mapping[str, object]) -> dict[str, str]:
    """For each wanted name that is found, its spelling there."""
    spelled = {name.lower(): name for name in found} | {name: name for name in found}
    choices = {name: (name, name.lower(), _as_in_avro(name).lower()) for name in wanted}
    known = {name: [spelled[n] for n in ns if n in spelled] for name, ns in choices.items()}
    return {name: spellings[0] for name, spellings in known.items() if spellings}


def _as_in_avro(name: str) -> str:
    """Iceberg's writers store `1st day` as `_1st_x20day`."""
    return re.sub(r"\W", lambda char: f"_x{ord(char[0]):X}", re.sub(r"^(?=\d)", "_", name))
