"""Which raw Parquet files a table can take byte for byte, so that nothing is encoded twice.

Readers skip row groups by a file's own statistics, so those are held against the judged rows.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from dq import storage
from dq.ingest.limits import PIECE_BYTES
from dq.lake.tables.table import Types
from dq.storage import FileInfo

SMALLEST_GROUP = 10_000  # Rows, on average.
MOST_COMPRESSION = 10  # A table's files are read in slices by their size on disk.
# What every Delta and Iceberg reader knows.
CODECS = {"SNAPPY", "ZSTD", "GZIP"}
ENCODINGS = {"PLAIN", "PLAIN_DICTIONARY", "RLE", "RLE_DICTIONARY", "BIT_PACKED"}
LOGICAL_TYPES = {"NONE", "INT", "STRING", "DATE", "TIMESTAMP", "DECIMAL"}
# Readers that are built on Arrow go by the Arrow types that a file notes, and fail on rarer ones.
ARROW_TYPES = re.compile(
    r"bool|int\d+|float|double|(large_)?(string|binary)|decimal128\(.*\)"
    r"|date32\[day]|timestamp\[us, tz=UTC]"
)


@dataclass(frozen=True)
class RowGroup:
    start: int
    end: int
    # By column, as far as the file says.
    bounds: dict[str, tuple[Any, Any]]
    nulls: dict[str, int]
    dense_codec: str | None  # As in `DataFile`.


@dataclass(frozen=True, eq=False)
class JudgedPiece:
    """Some judged rows of one row group, all of which passed and lie within its bounds."""

    url: str
    start: int
    rows: int
    size: int  # Decoded, in bytes.
    ends: pl.DataFrame  # Each column's least and greatest value. For text, only in the key.
    nulls: dict[str, int]
    dense_codec: str | None = None


@dataclass(frozen=True)
class Footer:
    """It is read only once some rows have passed, since on a bad day it is of no use."""

    file: FileInfo
    types: Types
    key: Sequence[str]

    @cached_property
    def groups(self) -> Sequence[RowGroup]:
        """Empty unless the file is Parquet of exactly these types, written in the usual way."""
        path = storage.at(self.file.url).local_copy(self.file)
        with open(path, "rb") as content:
            if content.read(4) != b"PAR1":
                return []
        if dict(storage.scan_parquet(path).collect_schema()) != self.types:
            return []
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            metadata = pq.read_metadata(path)
            return list(_groups(metadata)) if _is_usual(metadata) else []
        except (pa.ArrowException, OSError, ValueError):  # As for a broken bound.
            return []

    def pieces(self, rows: pl.DataFrame, start: int) -> list[JudgedPiece] | None:
        """Of consecutive rows. None if the statistics are not true of them."""
        found, end = [], start + rows.height
        for group in (each for each in self.groups if each.start < end and start < each.end):
            first, last = max(start, group.start), min(end, group.end)
            some = rows.slice(first - start, last - first)
            ends = _ends(some, self.key)
            if not _agree(some, ends, group):
                return None
            nulls = {values.name: values.null_count() for values in some}
            size = int(some.estimated_size())
            url, codec = self.file.url, group.dense_codec
            found.append(JudgedPiece(url, first, last - first, size, ends, nulls, codec))
        return found if sum(each.rows for each in found) == rows.height else None

    def is_covered_by(self, pieces: Sequence[JudgedPiece]) -> bool:
        for group in self.groups:
            own = [each for each in pieces if group.start <= each.start < group.end]
            if sum(each.rows for each in own) != group.end - group.start:
                return False
            if any(sum(each.nulls[n] for each in own) != nulls for n, nulls in group.nulls.items()):
                return False
        return True


def _is_usual(metadata: Any) -> bool:
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    chunks = [group.column(number) for group in groups for number in range(group.num_columns)]
    fields = metadata.schema.to_arrow_schema()
    return (
        metadata.num_rows == sum(group.num_rows for group in groups)
        and len(groups) <= metadata.num_rows // SMALLEST_GROUP + 1
        and sum(c.total_uncompressed_size for c in chunks)
        <= max(PIECE_BYTES, MOST_COMPRESSION * sum(c.total_compressed_size for c in chunks))
        and all(c.compression in CODECS and ENCODINGS.issuperset(c.encodings) for c in chunks)
        and all(map(_is_usual_column, metadata.schema))
        and all(ARROW_TYPES.fullmatch(str(field.type)) for field in fields)
        # Iceberg would go by the ids, and Spark would shift old dates.
        and not any(b"PARQUET:field_id" in (field.metadata or ()) for field in fields)
        and not any(b"legacy" in name for name in metadata.metadata or ())
    )


def _is_usual_column(described: Any) -> bool:
    logical = json.loads(described.logical_type.to_json())
    return (
        described.logical_type.type in LOGICAL_TYPES
        and described.physical_type != "INT96"
        and logical.get("timeUnit", "microseconds") == "microseconds"
        and logical.get("isAdjustedToUTC", True)
    )


def _groups(metadata: Any) -> Iterator[RowGroup]:
    start = 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        chunks = list(map(group.column, range(group.num_columns)))
        given = {chunk.path_in_schema: chunk.statistics for chunk in chunks if chunk.statistics}
        bounds = {name: _span(s) for name, s in given.items() if s.has_min_max}
        nulls = {name: s.null_count for name, s in given.items() if s.has_null_count}
        dense = (chunk.compression.lower() for chunk in chunks if chunk.compression != "SNAPPY")
        yield RowGroup(start, start + group.num_rows, bounds, nulls, next(dense, None))
        start += group.num_rows


def _ends(rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Under plain names meanwhile, since Polars reads some names as selectors."""
    given = (v.clear(len(v)) if v.dtype == pl.String and v.name not in key else v for v in rows)
    plain = pl.DataFrame([values.alias(str(number)) for number, values in enumerate(given)])
    ends = pl.concat([plain.min(), plain.max()])
    # Copied, or each text would keep its whole batch in memory.
    texts = ends.select(pl.col(pl.String, pl.Binary))
    ends = ends.with_columns(pl.Series(each.name, each.to_list(), each.dtype) for each in texts)
    ends.columns = rows.columns
    return ends


def _span(statistics: Any) -> tuple[Any, Any]:
    """As stored: Arrow loads pandas to give a time, and a text's bound may be cut mid-letter."""
    if statistics.logical_type.type == "DECIMAL":
        return statistics.min, statistics.max
    return statistics.min_raw, statistics.max_raw


def _is_within(values: pl.Series, ends: pl.Series, low: Any, high: Any) -> bool:
    if values.dtype == pl.String:  # Comparing costs less than finding the ends.
        stored = values.cast(pl.Binary)
        return not ((stored < pl.Series([low])).any() or (stored > pl.Series([high])).any())
    least, most = ends if ends.dtype.is_decimal() else ends.to_physical()
    return least is None or (low <= least and most <= high)


def _agree(rows: pl.DataFrame, ends: pl.DataFrame, group: RowGroup) -> bool:
    """Bounds leave NaN out, and readers disagree on what follows from that."""
    if any(values.alias("value").is_nan().any() for values in rows if values.dtype.is_float()):
        return False
    return all(
        _is_within(rows[name].alias("value"), ends[name].alias("value"), *span)
        for name, span in group.bounds.items()
    )
