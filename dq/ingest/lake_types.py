"""The types in which Delta stores those that it lacks."""

import polars as pl

from dq.core.dtypes import with_leaves
from dq.core.errors import DataFault
from dq.ingest.advice import type_line
from dq.ingest.limits import too_deep
from dq.ingest.options import folded
from dq.ingest.type_syntax import MAX_NESTING
from dq.ingest.types import TIMESTAMP, field_types, instance, item_type, type_label

_STAND_INS: dict[type[pl.DataType], pl.DataType] = {
    pl.UInt8: pl.Int16(), pl.UInt16: pl.Int32(), pl.UInt32: pl.Int64(),
    pl.UInt64: pl.Decimal(20, 0), pl.Int128: pl.Decimal(38, 0), pl.UInt128: pl.Decimal(38, 0),
    pl.Float16: pl.Float32(), pl.Datetime: TIMESTAMP,
    pl.Categorical: pl.String(), pl.Enum: pl.String(), pl.Time: pl.String(),
}  # fmt: skip


def for_lake(name: str, dtype: pl.DataType, depth: int = 0) -> pl.DataType:
    """Raises DataFault where there is none."""
    if depth > MAX_NESTING:
        raise too_deep(f'column "{name}"')
    if isinstance(dtype, pl.BaseExtension):
        return for_lake(name, instance(dtype.ext_storage()), depth)
    if isinstance(dtype, pl.Map):
        return for_lake(name, pl.List(pl.Struct({"key": dtype.key, "value": dtype.value})), depth)
    if isinstance(dtype, pl.List | pl.Array):
        return pl.List(for_lake(name, item_type(dtype), depth + 1))
    if isinstance(dtype, pl.Struct):
        fields = field_types(dtype)
        if fields and len(set(map(folded, fields))) == len(fields):
            return pl.Struct({n: for_lake(name, inner, depth + 1) for n, inner in fields.items()})
    elif dtype not in (pl.Duration, pl.Object):
        return _STAND_INS.get(type(dtype), dtype)
    raise DataFault(
        f'column "{name}": Delta cannot store {type_label(dtype)};'
        f" to keep it as text, add {type_line(name, pl.String())}"
    )


def with_zone(dtype: pl.DataType) -> pl.DataType:
    """With instants in place of times that name no zone."""
    if isinstance(dtype, pl.Datetime):
        return pl.Datetime(dtype.time_unit, dtype.time_zone or "UTC")
    return with_leaves(dtype, with_zone) if dtype in (pl.List, pl.Struct) else dtype
