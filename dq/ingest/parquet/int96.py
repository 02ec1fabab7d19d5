"""Spark's INT96 timestamps: instants that Polars reads as bare nanoseconds, garbling 9999-12-31."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from dq import storage
from dq.core.errors import DataFault, UnreadableFile
from dq.ingest.raw import VALUE, Piece, RawTable, Records, Wanted, frame_of
from dq.ingest.types import TIMESTAMP, field_types, item_type
from dq.storage import FileInfo

_NANOSECONDS = pl.Datetime("ns", "UTC")


def scan(url: str, schema: Mapping[str, pl.DataType]) -> pl.LazyFrame:
    """These columns of a file. Polars decodes INT96 in whatever unit it is asked for."""
    casts = pl.ScanCastOptions(datetime_cast=["nanosecond-downcast", "convert-timezone"])
    return storage.scan_parquet(
        url, schema=dict(schema), extra_columns="ignore", cast_options=casts, use_statistics=False
    )


def in_microseconds(schema: Mapping[str, pl.DataType]) -> dict[str, pl.DataType]:
    """What to ask `scan` for, given the schema that Polars finds by itself."""
    return {name: _in_microseconds(dtype) for name, dtype in schema.items()}


def _in_microseconds(dtype: pl.DataType) -> pl.DataType:
    if isinstance(dtype, pl.Struct):
        return pl.Struct(in_microseconds(field_types(dtype)))
    if isinstance(dtype, pl.List):
        return pl.List(_in_microseconds(item_type(dtype)))
    return TIMESTAMP if dtype == pl.Datetime("ns") else dtype


@dataclass(frozen=True)
class Repaired:
    piece: Piece
    file: FileInfo
    dtypes: dict[str, pl.DataType]  # Of the INT96 columns.

    @property
    def load(self) -> float:
        return self.piece.load

    def read(self, wanted: Wanted) -> Iterator[Records]:
        for records in self.piece.read(wanted):
            columns = [self._repaired(column, records) for column in records.frame]
            yield replace(records, frame=frame_of(columns, records.frame.height))

    def _repaired(self, column: pl.Series, records: Records) -> pl.Series:
        if column.name not in self.dtypes:
            return column
        if self.dtypes[column.name] == _NANOSECONDS:
            return column.to_physical().cast(_NANOSECONDS)
        first = records.numbered()[0] - 1
        micros = _micros(self.file, column.name, first, first + len(column))
        return micros.cast(TIMESTAMP).alias(column.name)


def repaired(table: RawTable, file: FileInfo) -> RawTable:
    """Such columns in microseconds, or in nanoseconds if they need them."""
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(storage.at(file.url).local_copy(file))
    names = [c.path for c in metadata.schema if c.physical_type == "INT96"]
    dtypes = {name: _dtype(table, file, name) for name in names if name in table.schema}
    pieces = [Repaired(piece, file, dtypes) for piece in table.pieces]
    return replace(table, schema={**table.schema, **dtypes}, pieces=pieces)


def _dtype(table: RawTable, file: FileInfo, name: str) -> pl.DataType:
    needs_nanos = overflows = False
    for records in (found for piece in table.pieces for found in piece.read({name: None})):
        nanos = records.frame.to_series().alias(VALUE).to_physical()
        if (finer := nanos % 1000 != 0).any():  # Either real nanoseconds, or an overflow.
            first = records.numbered()[0] - 1
            agree = nanos // 1000 == _micros(file, name, first, first + len(nanos))
            needs_nanos |= (finer & agree).any()
            overflows |= not agree.all()
    if needs_nanos and overflows:
        raise DataFault(
            f'{file.url}: no type holds both the range and the precision of column "{name}"'
        )
    return _NANOSECONDS if needs_nanos else TIMESTAMP


def _micros(file: FileInfo, name: str, start: int, end: int) -> pl.Series:
    path = storage.at(file.url).local_copy(file)
    try:
        times = scan(path, {name: TIMESTAMP}).slice(start, end - start).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise UnreadableFile(f"{file.url}: it cannot be read as Parquet", str(error)) from None
    return times.to_series().to_physical()
