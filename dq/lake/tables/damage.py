"""Whether a table's file is still the one that was committed."""

from dataclasses import replace
from itertools import compress
from pathlib import Path

import polars as pl

from dq import storage
from dq.core.executor import in_threads
from dq.core.partition import Partition
from dq.lake.tables.retries import until_committed
from dq.lake.tables.table import Change, DataFile, Table
from dq.storage.deletion_vector import DamagedVector


def damage_of(file: DataFile) -> str | None:
    store = storage.at(file.url)
    if not (found := store.stat(file.url)):
        return "is missing"
    try:
        if found.size != file.size or not _is_intact(file, Path(store.local_copy(found))):
            return "has been changed"
        if file.vector:
            _ = replace(file.vector).positions  # A copy, which has not been read yet.
    except DamagedVector:
        return "has a deletion vector that is missing or damaged"
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return "cannot be read"
    finally:
        store.release_copies([found])
    return None


def _is_intact(file: DataFile, path: Path) -> bool:
    """A file of format 1 or of another program has no checksum, so it is decoded."""
    if file.checksum:
        return storage.crc_of(path) == file.checksum
    return sum(map(len, replace(file, url=str(path)).scan().collect_batches())) == file.rows


def drop_damaged(table: Table, partition: Partition | None = None) -> None:
    """Before rows are replaced: nothing else gets past a file that cannot be read.

    `table` is the stored one, since a damaged file cannot say whose rows it has.
    """

    def commit() -> None:
        files = [f for f in table.files() if not partition or f.date == partition.whole.id]
        if damaged := list(compress(files, in_threads(damage_of, files))):
            table.commit(Change(remove=damaged))

    until_committed(table, commit)
