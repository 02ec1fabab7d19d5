"""Where to cut a Parquet file, so that each piece is about a batch once it is decoded.

Its size on disk says little: text that repeats itself shrinks to a thousandth.
"""

import math
from collections.abc import Iterator, Mapping

import polars as pl

from dq import storage
from dq.ingest import limits

SAMPLE_ROWS = 32


def cuts_of(
    path: str, schema: Mapping[str, pl.DataType], rows: int
) -> list[tuple[int, int, float]]:
    """Of a file on this machine: each piece's first row, number of rows and size in batches."""
    most = limits.batch_rows(len(schema))
    found = []
    start, end, load = 0, 0, 0.0
    for left, group_load in _row_groups(path, schema, rows):
        per_row = max(group_load / left, 1 / most)
        while left:
            fitting = math.floor((1 - load) / per_row + 1e-6)
            if fitting < 1 and end > start:
                found.append((start, end - start, min(load, 1)))
                start, load = end, 0.0
                continue
            taken = min(left, max(fitting, 1))
            end, left, load = end + taken, left - taken, load + taken * per_row
    return [*found, (start, end - start, min(load, 1))] if rows else []


def _row_groups(path: str, schema: Mapping[str, pl.DataType], rows: int) -> list[tuple[int, float]]:
    """Each one's rows and load. Where every value has a fixed size, the rows alone tell."""
    found = []
    if not all(t.is_numeric() or t.is_temporal() or t == pl.Boolean for t in schema.values()):
        import pyarrow as pa

        try:
            found = list(_from_footer(path))
        except (pa.ArrowException, OSError, ValueError):  # Polars reads some that Arrow does not.
            found = []
    if sum(count for count, _ in found) == rows:
        return found
    return [(rows, 0.0)] if rows else []


def _from_footer(path: str) -> Iterator[tuple[int, float]]:
    import pyarrow.parquet as pq

    with open(path, "rb") as file:
        footer, start = pq.read_metadata(file), 0
    for group in map(footer.row_group, range(footer.num_row_groups)):
        if group.num_rows > 0:
            chunks = [group.column(number) for number in range(group.num_columns)]
            size = sum(chunk.total_uncompressed_size for chunk in chunks)
            # With this encoding, the footer counts only what each value adds to the one before.
            if any("DELTA_BYTE_ARRAY" in chunk.encodings for chunk in chunks):
                sample = storage.scan_parquet(path).slice(start, SAMPLE_ROWS).collect()
                size = max(size, sample.estimated_size() / max(sample.height, 1) * group.num_rows)
            cells = sum(chunk.num_values for chunk in chunks)
            yield group.num_rows, max(size / limits.PIECE_BYTES, cells / limits.BATCH_CELLS)
            start += group.num_rows
