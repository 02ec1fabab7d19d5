"""pandas, Polars and Arrow frames."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from dq.core.errors import ConfigError
from dq.ingest import limits
from dq.ingest.name_matching import check_distinct
from dq.ingest.raw import ParsedPiece, RawTable, Records, Wanted, frame_of, narrowed


def open_frame(data: Any) -> RawTable:
    frame = _as_polars(data)
    step = limits.batch_rows(frame.width)
    batches = in_batches([frame], dict.fromkeys(frame.columns), frame.width)
    pieces = [ParsedPiece(records, records.frame.height / step) for records in batches]
    return RawTable("", frame.schema, pieces)


def in_batches(tables: Iterable[Any], wanted: Wanted, width: int) -> Iterator[Records]:
    """A file's consecutive frames or Arrow tables."""
    position = 1
    for table in tables:
        for frame in _as_polars(table).iter_slices(limits.batch_rows(width)):
            yield Records(narrowed(frame, wanted), position)
            position += frame.height


def _as_polars(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if isinstance(data, pl.DataFrame):
        return data
    if type(data).__module__.startswith("pandas") or hasattr(data, "iloc"):
        names = [str(name) for name in data.columns]
        check_distinct("", names)
        columns = [from_pandas(data.iloc[:, n]).alias(name) for n, name in enumerate(names)]
        return frame_of(columns, len(data))
    if hasattr(data, "__arrow_c_stream__"):
        check_distinct("", names := getattr(data, "column_names", []))
        frame = pl.DataFrame(data)
        frame.columns = names or frame.columns  # Polars makes one up for an empty name.
        return frame
    raise ConfigError(
        f"cannot read a {type(data).__name__}: give a path, or a pandas, Polars or Arrow frame"
    )


def from_pandas(column: Any) -> pl.Series:
    import pyarrow as pa

    try:
        values = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        values = None
    # Python objects of mixed types, and pandas' intervals and periods, are judged by their text.
    if values is None or "extension<pandas." in str(values.type):
        text = column.astype(object).map(str, na_action="ignore")
        values = pa.array(text, pa.string(), from_pandas=True)
    return pl.Series(values)
