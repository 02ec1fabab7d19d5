"""What Polars misses in a Parquet file: rows that the footer leaves out, and pandas' index."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from dq.core.errors import UnreadableFile
from dq.ingest.files.archives import is_compressed, stored_bytes
from dq.ingest.files.suffixes import unsupported
from dq.ingest.formats.frames import in_batches
from dq.ingest.raw import RawTable, Records, Wanted, changed
from dq.storage import FileInfo


def unreadable(file: FileInfo, detail: str) -> UnreadableFile:
    """Why Polars failed. A file that Arrow reads to its end is not damaged."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if is_compressed(file):
        return unsupported(file.url, "parquet inside an archive is", "deliver it unpacked")
    with stored_bytes(file) as stream:
        if stream.read(4) == b"PARE":
            return unsupported(file.url, "encrypted Parquet is", "deliver it decrypted")
        try:
            for _ in pq.ParquetFile(stream).iter_batches():
                pass
        except pa.ArrowNotImplementedError:
            pass
        except (pa.ArrowException, OSError, ValueError):
            cause = "it may be cut off, damaged or of another format"
            return UnreadableFile(f"{file.url}: it cannot be read as Parquet; {cause}", detail)
    what = "a type, a codec or a repeated name in this Parquet file is"
    return unsupported(file.url, what, "export it with plain types and distinct names", detail)


@dataclass(frozen=True)
class UncountedPiece:
    """Some writers leave the footer's count at 0. Arrow goes by the row groups' own."""

    file: FileInfo
    load: float = 1

    def read(self, wanted: Wanted) -> Iterator[Records]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        with stored_bytes(self.file) as stream:
            try:
                parquet = pq.ParquetFile(stream)
                groups = map(parquet.read_row_group, range(parquet.num_row_groups))
                yield from in_batches(groups, wanted, len(parquet.schema_arrow))
            except (pa.ArrowException, OSError) as error:
                raise unreadable(self.file, str(error)) from None


def with_index(table: RawTable, path: str) -> RawTable:
    """pandas stores evenly spaced ids as a range in the metadata. Unnamed, they are row numbers."""
    try:
        metadata = json.loads(pl.read_parquet_metadata(path).get("pandas", "null"))
    except ValueError:
        return table
    match metadata:
        case {"index_columns": [{"name": str(name), "start": int(start), "step": int(step)}]}:
            if name not in table.schema:
                pieces = changed(table.pieces, partial(_indexed, name, start, step))
                return replace(table, schema={name: pl.Int64(), **table.schema}, pieces=pieces)
    return table


def _indexed(name: str, start: int, step: int, records: Records) -> Records:
    return records.with_columns([((records.numbered() - 1) * step + start).alias(name)])
