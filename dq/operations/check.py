"""The files of `dq check`: the references that it opens, and the rows that it writes."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import polars as pl

from dq import storage
from dq.core.columns import column
from dq.core.errors import ConfigError, DataFault, UnreadableFile
from dq.core.source import Source
from dq.ingest import ReadOptions, open_data
from dq.ingest.values.render import rendered

REPORTS = (".html", ".xml")
TEXT = (pl.String, pl.Categorical, pl.Enum)
RUNS_AS_FORMULA = r"^\s*[=+\-@＝＋－＠]"


def open_reference(path: str, read: ReadOptions) -> Source:
    """It takes the options only if it stops for want of one, since it may be another's export."""
    try:
        return open_data(path, ReadOptions(timezone=read.timezone))
    except (DataFault, UnreadableFile):
        return open_data(path, read)


def check_destination(path: str, inputs: Iterable[str], holds_rows: bool) -> None:
    """Refuse before the work is done, and never write over or into what is being read."""
    if holds_rows and Path(path).suffix.lower() not in WRITERS:
        raise ConfigError(f"{path}: give a name that ends in {', '.join(WRITERS)}")
    target = Path(os.path.realpath(path))
    for read in inputs:
        source = Path(os.path.realpath(read))
        among = target.is_relative_to(source) and (holds_rows or target.suffix not in REPORTS)
        if target == source or among or fnmatchcase(str(target), str(source)):
            raise ConfigError(f"{path} would change the input {read}; write it somewhere else")


def write_rows(batches: Iterator[pl.DataFrame], url: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "rows")
        WRITERS[Path(url).suffix.lower()](batches, draft)
        storage.at(url).put(str(draft), url)


def _parquet(batches: Iterator[pl.DataFrame], path: Path) -> None:
    import pyarrow.parquet as pq

    first = next(batches).to_arrow()
    with pq.ParquetWriter(path, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(batch.to_arrow())


def _csv(batches: Iterator[pl.DataFrame], path: Path) -> None:
    """Lists become JSON, and text that a spreadsheet would run gets an apostrophe."""
    with path.open("wb") as file:
        for index, batch in enumerate(batches):
            texts = [name for name, dtype in batch.schema.items() if dtype.base_type() in TEXT]
            text = pl.DataFrame([rendered(values) for values in batch])
            text = text.with_columns(_inert(column(name)).alias(name) for name in texts)
            text.columns = pl.select(_inert(pl.lit(pl.Series(batch.columns)))).to_series().to_list()
            text.write_csv(file, include_header=index == 0)


def _inert(text: pl.Expr) -> pl.Expr:
    return pl.when(text.str.contains(RUNS_AS_FORMULA)).then("'" + text).otherwise(text)


def _json_lines(batches: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for batch in batches:
            binary = [rendered(values) for values in batch if values.dtype == pl.Binary]
            batch.with_columns(binary).write_ndjson(file)


WRITERS: dict[str, Callable[[Iterator[pl.DataFrame], Path], None]] = {
    ".parquet": _parquet,
    ".csv": _csv,
    ".jsonl": _json_lines,
}
