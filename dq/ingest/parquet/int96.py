"""Spark's INT96 timestamps: instants that Polars reads as bare nanoseconds, garbling 9999-12-31."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Literal

import polars as pl

from dq import storage
from dq.core.dtypes import with_leaves
from dq.core.errors import DataFault

Types = Mapping[str, pl.DataType]


def scan(url: str, schema: Types) -> pl.LazyFrame:
    """These columns of a file. Polars decodes INT96 in whatever unit it is asked for."""
    casts = pl.ScanCastOptions(datetime_cast=["nanosecond-downcast", "convert-timezone"])
    return storage.scan_parquet(
        url, schema=dict(schema), extra_columns="ignore", cast_options=casts, use_statistics=False
    )


def as_instants(dtype: pl.DataType, unit: Literal["us", "ns"]) -> pl.DataType:
    """What to ask `scan` for, given the type that Polars finds by itself."""
    if isinstance(dtype, pl.Map):  # Inside a map, Polars decodes nanoseconds whatever it is asked.
        entries = pl.List(pl.Struct({"key": dtype.key, "value": dtype.value}))
        return asked if (asked := as_instants(entries, unit)) != entries else dtype
    if dtype in (pl.List, pl.Struct):
        return with_leaves(dtype, partial(as_instants, unit=unit))
    return pl.Datetime(unit, "UTC") if dtype == pl.Datetime("ns") else dtype


def types_of(url: str, path: str, schema: Types, cuts: Sequence[tuple[int, int]]) -> Types:
    """The columns that hold INT96: in microseconds, or in nanoseconds if they need them."""
    if not (names := [name for name, dtype in schema.items() if as_instants(dtype, "us") != dtype]):
        return {}
    import pyarrow.parquet as pq

    paths = [f"{c.path}." for c in pq.read_metadata(path).schema if c.physical_type == "INT96"]
    types = {}
    for name in (name for name in names if any(each.startswith(f"{name}.") for each in paths)):
        fine, coarse = as_instants(schema[name], "ns"), as_instants(schema[name], "us")
        needs_nanos = overflows = False
        for rows in cuts:
            both = (scan(path, {name: each}).slice(*rows).collect() for each in (fine, coarse))
            for nanos, micros in zip(*(_instants(each.to_series()) for each in both), strict=True):
                if nanos.dtype != micros.dtype:
                    nanos, micros = nanos.to_physical(), micros.to_physical()
                    agree = nanos // 1000 == micros
                    needs_nanos |= ((nanos % 1000 != 0) & agree).any()
                    overflows |= not agree.all()
        if needs_nanos and overflows:
            raise DataFault(f'{url}: no type holds both the range and precision of column "{name}"')
        types[name] = fine if needs_nanos else coarse
    return types


def _instants(values: pl.Series) -> Iterator[pl.Series]:
    """Those at any depth."""
    values = values.alias("value")
    if values.dtype == pl.Struct:
        yield from (each for field in values.struct.unnest() for each in _instants(field))
    elif values.dtype == pl.List:
        yield from _instants(values.explode(empty_as_null=False))
    elif values.dtype == pl.Datetime:
        yield values
