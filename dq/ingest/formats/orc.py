"""ORC files, a batch at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import polars as pl
import pyarrow as pa
from pyarrow import orc

from dq.core.batching import gathered
from dq.core.errors import UnreadableFile
from dq.ingest import limits
from dq.ingest.files.archives import stored_bytes
from dq.ingest.files.suffixes import unsupported
from dq.ingest.formats.frames import in_batches
from dq.ingest.name_matching import check_distinct
from dq.ingest.options import ReadOptions
from dq.ingest.parquet.parquet_reader import FAULTS
from dq.ingest.raw import RawTable, Records, Wanted
from dq.storage import FileInfo

SAMPLE_ROWS = 16
MOST_ROWS = 1024  # At once. ORC does not say how large rows are until they are read.


@contextmanager
def _opened(file: FileInfo) -> Iterator[orc.ORCFile]:
    with stored_bytes(file) as stream:
        try:
            yield orc.ORCFile(stream)
        except (pa.ArrowException, UnicodeError, *FAULTS) as error:
            if "out of range for nanosecond" in str(error):
                raise unsupported(file.url, "ORC times before 1678 or after 2261 are") from None
            message = "it cannot be read as ORC; it may be cut off, damaged or of another format"
            raise UnreadableFile(f"{file.url}: {message}", str(error)) from None


@dataclass(frozen=True)
class OrcPiece:
    file: FileInfo
    load: float

    def read(self, wanted: Wanted) -> Iterator[Records]:
        with _opened(self.file) as reader:
            # A stripe has no height without a column. By name, `a.b` would be a field of `a`.
            names = reader.schema.names
            chosen = [n for n, name in enumerate(names) if name in wanted] or [0]
            by_name = None if "." in "".join(names) else [names[n] for n in chosen]
            yield from in_batches(_tables(reader, by_name), wanted, len(names))


def _tables(reader: orc.ORCFile, columns: list[str] | None) -> Iterator[pa.Table]:
    def load(batch: pa.RecordBatch) -> float:
        rows = batch.num_rows / limits.batch_rows(batch.num_columns)
        return max(rows, batch.get_total_buffer_size() / limits.BLOCK_BYTES)

    for sample in islice(reader.iter_batches(SAMPLE_ROWS, columns=columns), 1):
        step = min(MOST_ROWS, int(sample.num_rows / load(sample)) + 1)
        for batches in gathered(reader.iter_batches(step, columns=columns), load, 1):
            yield pa.Table.from_batches(batches).combine_chunks()


def open_table(file: FileInfo, options: ReadOptions) -> RawTable:
    with _opened(file) as reader:
        limits.check_columns(file.url, len(reader.schema))
        check_distinct(file.url, reader.schema.names)
        if "union<" in str(reader.schema):
            raise unsupported(file.url, "ORC's union type is")
        schema = pl.Schema(reader.schema)
        load = reader.nrows / limits.batch_rows(len(schema))
    return RawTable(file.url, schema, [OrcPiece(file, load)] if schema else [])
