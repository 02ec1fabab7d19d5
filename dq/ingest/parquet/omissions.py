"""What Polars misses in a Parquet file: rows that the footer leaves out, and pandas' index."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from dq import storage
from dq.core.errors import UnreadableFile
from dq.ingest.files.archives import is_compressed, stored_bytes
from dq.ingest.files.suffixes import unsupported
from dq.ingest.formats.frames import in_batches
from dq.ingest.raw import Piece, RawTable, Records, Wanted, frame_of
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
class RowGroups:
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


@dataclass(frozen=True)
class WithIndex:
    piece: Piece
    name: str
    start: int
    step: int

    @property
    def load(self) -> float:
        return self.piece.load

    def read(self, wanted: Wanted) -> Iterator[Records]:
        for records in self.piece.read(wanted):
            if self.name in wanted:
                index = ((records.numbered() - 1) * self.step + self.start).alias(self.name)
                records = replace(records, frame=frame_of([index, *records.frame], len(index)))
            yield records


def with_index(table: RawTable, file: FileInfo) -> RawTable:
    """pandas stores evenly spaced ids as a range in the metadata. Unnamed, they are row numbers."""
    metadata = pl.read_parquet_metadata(storage.at(file.url).local_copy(file))
    match _loaded(metadata.get("pandas", "null")):
        case {"index_columns": [{"name": str(name), "start": int(start), "step": int(step)}]}:
            if name not in table.schema:
                pieces = [WithIndex(piece, name, start, step) for piece in table.pieces]
                return replace(table, schema={name: pl.Int64(), **table.schema}, pieces=pieces)
    return table


def _loaded(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return None
