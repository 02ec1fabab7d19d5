"""Whether a table's file is still the one that was committed."""

from pathlib import Path

import polars as pl

from dq import storage
from dq.lake.table import DataFile, checksum_of


def damage_of(file: DataFile) -> str | None:
    store = storage.at(file.url)
    if not (found := store.stat(file.url)):
        return "is missing"
    try:
        if found.size != file.size or not _is_intact(file, Path(store.local_copy(found))):
            return "has been changed"
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return "cannot be read"
    finally:
        store.release_copies([found])
    return None


def _is_intact(file: DataFile, path: Path) -> bool:
    """A file of format 1 or of another program has no checksum, so it is decoded."""
    if file.checksum:
        return checksum_of(path) == file.checksum
    return sum(map(len, storage.scan_parquet(str(path)).collect_batches())) == file.rows
