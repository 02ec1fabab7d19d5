"""A Delta log's description of a file, with its statistics, to a DataFile and back."""

import json
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

import polars as pl

from dq import storage
from dq.core.errors import StorageError
from dq.core.executor import in_threads
from dq.lake.tables.table import DataFile, Types
from dq.storage.deletion_vector import Descriptor, Vector
from dq.storage.delta_uri import located


def described(
    table: str, actions: pl.DataFrame, types: Types, bounded: Sequence[str]
) -> list[DataFile]:
    """The files that these add actions name, with the bounds of the `bounded` columns."""
    known = {f.name for f in actions.schema.get("min", pl.Struct({})).fields}  # type: ignore[attr-defined]
    spans = {
        name: list(zip(*(actions[end].struct[name] for end in ("min", "max")), strict=True))
        for name in bounded
        if name in known and name.isidentifier()
    }
    urls = [located(table, path) for path in actions["path"]]
    counts = dict(zip(urls, actions["num_records"], strict=True))
    uncounted = [url for url, rows in counts.items() if rows is None]  # Statistics are optional.
    counts.update(zip(uncounted, in_threads(rows_of, uncounted), strict=True))
    vectors = [Vector.described(table, each) if each else None for each in _descriptors(actions)]
    listed = zip(urls, actions["partition"].struct[0], actions["size_bytes"], vectors, strict=True)
    return [
        DataFile(
            url,
            partition,
            counts[url] - (vector.rows if vector else 0),
            size,
            types=types,
            vector=vector,
            bounds={n: rounded_out(*s[index]) for n, s in spans.items() if None not in s[index]},
        )
        for index, (url, partition, size, vector) in enumerate(listed)
    ]


def identities(actions: pl.DataFrame) -> list[object]:
    """A file with another vector is another file."""
    both = zip(actions["path"], _descriptors(actions), strict=True)
    return [(path, *vector.values()) if vector else path for path, vector in both]


def _descriptors(actions: pl.DataFrame) -> list[Descriptor | None]:
    if "deletion_vector" not in actions.columns:
        return [None] * actions.height
    found = actions["deletion_vector"].to_list()
    return [each if each and each["storageType"] else None for each in found]


def rows_of(url: str) -> int:
    try:
        return storage.scan_parquet(url).select(pl.len()).collect().item()
    except (OSError, pl.exceptions.PolarsError):
        raise StorageError(f"{url}: it cannot be read as Parquet; restore it") from None


def rounded_out(low: Any, high: Any) -> tuple[Any, Any]:
    """Delta's statistics cut times to the millisecond."""
    return (low, high + timedelta(milliseconds=1)) if isinstance(high, datetime) else (low, high)


def statistics(file: DataFile) -> str:
    def spelled(value: date) -> str:
        if isinstance(value, datetime):
            return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return value.isoformat()

    bounds = {name: rounded_out(*span) for name, span in file.bounds.items()}
    lows, highs = ({name: span[end] for name, span in bounds.items()} for end in (0, 1))
    found = {
        "numRecords": file.rows,
        "minValues": lows,
        "maxValues": highs,
        "nullCount": file.nulls,
    }
    return json.dumps(found, default=spelled)
