"""Rows on their way into DuckDB and out of it, and the limits that stop a runaway query."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from dq.core.source import Batch, Source
from dq.sql.errors import SqlError
from dq.sql.spark_types import DAYS, MICROS, TIMESTAMP, spark_type, stored_type

# Time spent in reading does not count.
TIME_LIMIT_SECONDS = 5.0
SECONDS_PER_ROW = 2e-5
# A result may have this many rows more than the query has read.
EXTRA_ROWS = 1_000_000
_BATCH_ROWS = 131_072
# Among the names that a statement reads, it comes before a column whose file's text is wanted.
TEXT_OF = "\0"


@dataclass(frozen=True)
class SourceStream:
    """Shows DuckDB only the Arrow stream protocol, so that it imports no library to read it."""

    open: Callable[[], object]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.open()


def stored(
    frame: pl.DataFrame, names: Sequence[str], text: Mapping[str, pl.Series] | None = None
) -> pl.DataFrame:
    """The named columns, by position and in the types that the translation expects."""
    if not names:
        return pl.repeat(False, frame.height, eager=True).to_frame("c0")

    def values(name: str) -> pl.Series:
        own = frame.get_column(column := name.removeprefix(TEXT_OF))
        return _stored(own) if column == name else (text or {}).get(column, own).cast(pl.String)

    return pl.DataFrame({f"c{i}": values(name) for i, name in enumerate(names)})


def columns_behind(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name.removeprefix(TEXT_OF) for name in names))


def _stored(values: pl.Series) -> pl.Series:
    if values.dtype == pl.Duration:
        return values.dt.total_microseconds()
    return values.cast(stored_type(spark_type(values.dtype)))


def restored(result: pl.DataFrame, output: Sequence[tuple[str, pl.DataType]]) -> pl.DataFrame:
    """A result under its own names. A repeated name gets a number."""
    columns: dict[str, pl.Series] = {}
    for position, (name, dtype) in enumerate(output):
        values = result.to_series(position)
        if dtype == TIMESTAMP:
            values = values.dt.replace_time_zone("UTC")
        elif dtype in (DAYS, MICROS):
            values = values.cast(pl.Duration("us"))
        elif dtype == pl.Null:
            values = pl.Series(dtype=pl.Null).clear(len(values))
        columns[f"{name}:{position}" if name in columns else name] = values
    return pl.DataFrame(columns)


class Watch:
    """Feeds one query, stops it when it runs away, and keeps a shard's exception as it was."""

    def __init__(self, interrupt: Callable[[], None], rows: int = 0) -> None:
        self.interrupt = interrupt
        self.rows, self.readers = rows, 0
        self.failure: BaseException | None = None
        self.lock, self.done = threading.Lock(), threading.Event()
        self.thread = threading.Thread(target=self._keep_time, daemon=True)

    def __enter__(self) -> Self:
        self.thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.done.set()
        self.thread.join()
        if self.failure:
            raise self.failure from None

    def table(self, source: Source, names: Sequence[str]) -> SourceStream:
        """A table that starts a new scan each time that DuckDB opens it."""
        import pyarrow as pa

        schema = stored(pl.DataFrame(schema=source.schema), names).to_arrow().schema

        def scan() -> object:
            batches = self._batches(source, names)
            return pa.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__()

        return SourceStream(scan)

    def collect(self, relation: Any) -> pl.DataFrame:
        reader = relation.to_arrow_reader(_BATCH_ROWS)
        # PyArrow's own empty table would import pandas.
        nothing = type(reader).from_batches(reader.schema, [])
        parts, rows = [pl.DataFrame(SourceStream(nothing.__arrow_c_stream__))], 0
        for batch in reader:
            parts.append(pl.DataFrame(batch))
            rows += batch.num_rows
            if rows > self.rows + EXTRA_ROWS:
                raise SqlError("the query returns far more rows than it reads: check its joins")
        return pl.concat(parts)

    def _batches(self, source: Source, names: Sequence[str]) -> Iterator[Any]:
        wanted = columns_behind(names) or source.schema.names()[:1]
        batches = (batch for shard in source.shards for batch in shard.read(wanted))
        while (batch := self._next(batches)) is not None:
            yield from stored(batch.rows, names, batch.text).to_arrow().to_batches()

    def _next(self, batches: Iterator[Batch]) -> Batch | None:
        batch = None
        with self.lock:
            self.readers += 1
        try:
            batch = None if self.failure else next(batches, None)
        except BaseException as error:  # DuckDB would keep only its text.
            self.failure = self.failure or error
        with self.lock:
            self.readers -= 1
            self.rows += 0 if batch is None else batch.rows.height
        return batch

    def _keep_time(self) -> None:
        spent, tick = 0.0, 0.05
        while not self.done.wait(tick):
            spent += 0 if self.readers else tick
            if not self.failure and spent > TIME_LIMIT_SECONDS + SECONDS_PER_ROW * self.rows:
                self.failure = SqlError("the query takes too long: check that each join has a key")
            if self.failure:
                self.interrupt()
