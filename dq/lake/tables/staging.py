"""Parquet files that are written but not yet part of any table."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from shutil import copyfile
from typing import Any, cast

import polars as pl

from dq import storage
from dq.core.batching import gathered
from dq.core.errors import StorageError
from dq.core.executor import Executor
from dq.core.partition import splits_a_date
from dq.core.refusals import full_tmpdir
from dq.lake.tables.table import PARTITION_ID, DataFile, Files, file_name
from dq.lake.tables.verbatim import JudgedPiece
from dq.storage import FileInfo

SMALL_FILE = 256 * 1024
COMBINED_FILE = 8 * 1024 * 1024
ROW_GROUP = 65_536  # Its dictionaries stay in the cache: a sixth faster than 250,000, 2% larger.
INDEXED_COLUMNS = 32  # Delta reads the statistics of no more.
LONGEST_BOUND = 200
PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
# Since 1970. The years at the ends are left out, where rounding a bound out could overflow.
SPELLABLE_DAYS = range(*((date(year, 1, 1) - date(1970, 1, 1)).days for year in (2, 9999)))
FAST: dict[str, Any] = {"compression": "snappy"}
DENSE: dict[str, Any] = {"compression": "zstd", "compression_level": 1}


@dataclass(frozen=True)
class Staging:
    folder: str
    key: Sequence[str] = ()  # Text columns have bounds only if they are in the key.
    executor: Executor = field(default_factory=Executor, compare=False)  # For work on its files.
    is_dense: bool = False  # Zstandard, where Snappy is otherwise the faster.

    def like(self, *files: DataFile) -> "Staging":
        """For writing these files' rows anew, so that they take no more room than they did."""
        return replace(self, is_dense=any(file.dense_codec for file in files))

    def write(self, rows: pl.DataFrame, partition: str) -> list[DataFile]:
        """One file, or none for no rows."""
        if rows.is_empty():
            return []
        if splits_a_date(partition):
            rows = rows.with_columns(pl.lit(partition).alias(PARTITION_ID))
        with self._draft() as draft:
            rows.write_parquet(draft, row_group_size=ROW_GROUP, **DENSE if self.is_dense else FAST)
            codec = "zstd" if self.is_dense else None
            size, url = draft.stat().st_size, self._url(storage.crc_of(draft), codec)
        storage.at(url).put(str(draft), url)
        nulls = {each.name: each.null_count() for each in rows if not each.dtype.is_nested()}
        return [self._described(DataFile(url, partition, rows.height, size), rows, nulls)]

    def copy(
        self, file: FileInfo, sha256: str, pieces: Sequence[JudgedPiece], partition: str
    ) -> DataFile | None:
        """A raw file as it is. None if its bytes are no longer those that were judged.

        It is uploaded, since a copy within a bucket would inherit raw's tags, and so its expiry.
        """
        found, crc = storage.checksums(file)
        with self._draft() as draft:
            copyfile(storage.at(file.url).local_copy(file), draft)
            is_same = storage.crc_of(draft) == crc
        storage.at(url := self._url(crc, pieces[0].dense_codec)).put(str(draft), url)
        if found != sha256 or not is_same:
            return None
        ends, rows = pl.concat(each.ends for each in pieces), sum(e.rows for e in pieces)
        nulls = {name: sum(each.nulls[name] for each in pieces) for name in ends.columns}
        return self._described(DataFile(url, partition, rows, file.size), ends, nulls)

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        folder = tempfile.gettempdir() if storage.is_remote(self.folder) else self.folder
        try:
            os.makedirs(folder, exist_ok=True)
            yield Path(folder, file_name(None))
        except (OSError, pl.exceptions.ComputeError) as error:
            otherwise = f"{folder}: cannot write: {error}"
            raise StorageError(full_tmpdir(error, folder) or otherwise) from error

    def _url(self, checksum: str, codec: str | None) -> str:
        return storage.join(self.folder, file_name(checksum, codec))

    def _described(self, file: DataFile, values: pl.DataFrame, nulls: dict[str, int]) -> DataFile:
        indexed = values.get_columns()[:INDEXED_COLUMNS]
        bounds = {c.name: span for c in indexed if (span := bounds_of(c, c.name in self.key))}
        is_joined = PARTITION_ID in values.columns and not splits_a_date(file.partition)
        if is_joined and not (ids := values[PARTITION_ID]).has_nulls():
            bounds |= {PARTITION_ID: span} if (span := bounds_of(ids, in_key=True)) else {}
        return replace(
            file, bounds=bounds, nulls={c.name: nulls[c.name] for c in indexed if c.name in nulls}
        )

    def combine(self, files: Files) -> list[DataFile]:
        """The same rows, with each partition's small files joined."""
        grouped = list(groups(files, SMALL_FILE, COMBINED_FILE))
        joined = iter(list(self.executor.map(self.join, [g for g in grouped if len(g) > 1])))
        return flat([next(joined) if len(group) > 1 else group for group in grouped])

    def join(self, group: list[DataFile]) -> list[DataFile]:
        if len(group) == 1:
            return group
        parts = [file.scan_stored().collect() for file in group]
        rows = pl.concat(parts, how="diagonal", rechunk=True)
        return self.like(*group).write(rows, group[0].partition)

    def rewrite(self, file: DataFile) -> list[DataFile]:
        """A whole file's rows, in files that have no vector."""
        parts = (part.scan_stored().collect() for part in file.windows())
        return flat([self.like(file).write(rows, file.partition) for rows in parts])

    def take(self, files: Files) -> list[DataFile]:
        """Copies, under the same names, of files that were staged elsewhere."""
        taken = [replace(f, url=storage.join(self.folder, f.url.rpartition("/")[2])) for f in files]
        for file, copy in zip(files, taken, strict=True):
            storage.at(copy.url).copy(file.url, copy.url)
        return taken

    def clear(self) -> None:
        storage.at(self.folder).delete_folder(self.folder)


def flat(lists: Sequence[Files]) -> list[DataFile]:
    return [file for files in lists for file in files]


def groups(files: Files, small: int, full: int) -> Iterator[list[DataFile]]:
    """Each large file alone, and each date's small files together, up to `full` bytes."""
    yield from ([file] for file in files if file.size >= small)
    by_date = sorted((file for file in files if file.size < small), key=lambda file: file.partition)
    yield from gathered(by_date, lambda f: f.size, full, lambda a, b: a.partition == b.partition)


def bounds_of(values: pl.Series, in_key: bool) -> tuple[Any, Any] | None:
    """Left out for floats, where readers disagree on NaN, and where JSON would be inexact."""
    dtype = values.dtype
    is_bounded = dtype.is_integer() or dtype.is_temporal() or (in_key and dtype == pl.String)
    if not is_bounded or values.null_count() == len(values):
        return None
    values = values.alias("value")  # Polars reads some names as selectors.
    if dtype.is_integer():
        return values.min(), values.max()
    if dtype == pl.String:
        span = str(values.min()), str(values.max())
        return span if max(map(len, span)) <= LONGEST_BOUND else None
    if dtype in (pl.Date, pl.Datetime):
        per_day = PER_SECOND[dtype.time_unit] * 86_400 if isinstance(dtype, pl.Datetime) else 1
        numbers = values.to_physical()
        low, high = cast(int, numbers.min()), cast(int, numbers.max())
        if low // per_day in SPELLABLE_DAYS and high // per_day in SPELLABLE_DAYS:
            return values.min(), values.max()
    return None
