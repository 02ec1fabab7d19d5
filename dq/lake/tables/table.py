"""A table as dq sees it: Parquet files by partition, and numbers that commit together with them."""

import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, Protocol, runtime_checkable

import polars as pl

from dq import storage
from dq.core.executor import in_threads
from dq.core.partition import Partition, date_of, splits_a_date
from dq.ingest.limits import BATCH_ROWS, PIECE_BYTES, batch_rows
from dq.ingest.parquet import foreign
from dq.storage.deletion_vector import Vector

Types = Mapping[str, pl.DataType]
PARTITION_ID = "_dq_partition"  # The stored column that tells a date's hours or files apart.
IN_FILE = "_dq_in_file"  # A row's position in its file, where deleted rows count too.
CHECKSUM = re.compile(r"-crc([0-9a-f]{8})\.parquet$")
DENSE_CODEC = re.compile(r"[-.](zstd|gzip|gz)(-crc[0-9a-f]{8})?\.parquet$")


@dataclass(frozen=True)
class DataFile:
    """The rows that one partition has in a Parquet file, less those in its deletion vector.

    `rows` and every position count only these. `size`, `bounds` and `nulls` ignore the vector.
    """

    url: str
    partition: str
    rows: int
    size: int
    # By column. A column that is absent here may hold anything.
    bounds: Mapping[str, tuple[Any, Any]] = field(default_factory=dict, compare=False)
    nulls: Mapping[str, int] = field(default_factory=dict, compare=False)
    # If the table had to rewrite the staged file to take it in, that file's SHA-256.
    origin: str | None = field(default=None, compare=False)
    # Of the table that lists it. A staged file has none.
    types: Types | None = field(default=None, compare=False, repr=False)
    is_shared: bool = False  # The file has other partitions' rows too.
    vector: Vector | None = None  # Of the whole file.
    window: tuple[int, int] | None = None  # If given, it is read only from a position, so far.

    @property
    def date(self) -> str:
        return date_of(self.partition)

    @property
    def checksum(self) -> str | None:
        """Of its bytes as dq wrote them. It is part of the name, which every log keeps."""
        return found[1] if (found := CHECKSUM.search(self.url)) else None

    def fresh_name(self) -> str:
        return file_name(self.checksum, self.dense_codec)

    @property
    def dense_codec(self) -> str | None:
        """If its name says that it is packed more tightly than by Snappy, as engines' names do."""
        return found[1] if (found := DENSE_CODEC.search(self.url)) else None

    @property
    def is_ours(self) -> bool:
        """Whether dq is known to have written it, and so in its table's own names and types."""
        return self.types is None or bool(self.checksum or self.origin)

    @property
    def is_plain(self) -> bool:
        """Whether its rows are all of the file's, just as they are stored."""
        return self.is_ours and not (self.is_shared or self.vector)

    def scan(self) -> pl.LazyFrame:
        return self._without_ids(self._own() if self.is_shared else self.scan_stored())

    def scan_stored(self) -> pl.LazyFrame:
        """Every partition's rows, with all of the file's columns."""
        if self.vector:
            return self._numbered().drop(IN_FILE)
        return self._scan_file().slice(*self.window) if self.window else self._scan_file()

    def read(self) -> pl.DataFrame:
        return self.scan().collect()

    def windows(self) -> list["DataFile"]:
        """In parts that fit in memory. A copy of a raw file can be large."""
        if (step := self._rows_at_once()) >= self.rows:
            return [self]
        return [replace(self, window=(start, step)) for start in range(0, self.rows, step)]

    def slices(self) -> Iterator[tuple[int, pl.DataFrame]]:
        """Its rows, each part with its first position."""
        return ((part.window[0] if part.window else 0, part.read()) for part in self.windows())

    def at(self, positions: pl.Series) -> Iterator[pl.DataFrame]:
        """The rows at these rising positions, in parts."""
        wanted, step = self.in_file(positions), self._rows_at_once()
        for some in (wanted.slice(start, step) for start in range(0, len(wanted), step)):
            rows = self._between(some[0], some[-1]).filter(pl.col(IN_FILE).is_in(some.implode()))
            yield self._without_ids(rows.drop(IN_FILE)).collect()

    def without(self, positions: pl.Series) -> "DataFile":
        """The same file, whose vector has these rows too."""
        earlier = [self.vector.positions] if self.vector else []
        vector = Vector.of(pl.concat([*earlier, self.in_file(positions)]))
        return replace(self, rows=self.rows - len(positions), vector=vector)

    def in_file(self, positions: pl.Series) -> pl.Series:
        """Where these rows are among all that the file stores."""
        if self.is_shared:
            own = replace(self, window=None)._numbered().filter(self._is_own())
            return own.select(IN_FILE).collect().to_series().gather(positions)
        positions = positions.cast(pl.UInt32)
        return self.vector.in_file(positions) if self.vector else positions

    def parted(self, positions: pl.Series) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
        """Its rows in parts, each with a mask of those at these positions."""
        chosen = pl.repeat(False, self.rows, eager=True).scatter(positions, True)
        return ((rows, chosen.slice(start, rows.height)) for start, rows in self.slices())

    def _rows_at_once(self) -> int:
        if self.size <= PIECE_BYTES // 2 and self.rows <= BATCH_ROWS:
            return BATCH_ROWS
        width = len(self.scan().collect_schema())
        return min(batch_rows(width), self.rows * PIECE_BYTES // self.size + 1)

    def _scan_file(self) -> pl.LazyFrame:
        if self.is_ours:
            return storage.scan_parquet(self.url)
        return foreign.scan(self.url, self.types or {})

    def _between(self, first: int, last: int) -> pl.LazyFrame:
        return self._scan_file().slice(first, last - first + 1).with_row_index(IN_FILE, first)

    def _numbered(self) -> pl.LazyFrame:
        """A window is cut before the vector is applied, so that only its own rows are decoded."""
        if self.window:
            start, length = self.window
            rows = self._between(*self.in_file(pl.Series([start, start + length - 1])))
        else:
            rows = self._scan_file().with_row_index(IN_FILE)
        if self.vector:
            return rows.filter(~pl.col(IN_FILE).is_in(self.vector.positions.implode()))
        return rows

    def _own(self) -> pl.LazyFrame:
        rows = replace(self, window=None).scan_stored().filter(self._is_own())
        return rows.slice(*self.window) if self.window else rows

    def _is_own(self) -> pl.Expr:
        own = self.partition if splits_a_date(self.partition) else None
        return pl.col(PARTITION_ID).eq_missing(own)

    def _without_ids(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        may_have_ids = splits_a_date(self.partition) or PARTITION_ID in (self.types or ())
        return rows.drop(PARTITION_ID, strict=False) if may_have_ids else rows


@dataclass
class Change:
    """One atomic commit. A file gets a new vector by being removed, and added with the same URL."""

    add: Sequence[DataFile] = ()  # Those that the table does not have yet are copied in.
    remove: Sequence[DataFile] = ()
    types: Types | None = None  # All columns but the partition's; None keeps them.
    markers: Mapping[str, int] = field(default_factory=dict)
    changes_rows: bool = True
    renames: Mapping[str, str] = field(default_factory=dict)  # Columns' comments follow these.
    branch: str | None = None  # A table that has branches also keeps the result under this name.


class Table(Protocol):
    """One snapshot of a table, which stays put until `refresh` or `commit`."""

    @property
    def url(self) -> str: ...

    @property
    def version(self) -> int | None:
        """None while the table does not exist."""

    def refresh(self) -> None: ...

    def stamp(self) -> str:
        """Differs after any commit or restore. Finding it does not load the table."""

    def types(self) -> Types: ...

    def files(self, bounded: Sequence[str] = ()) -> list[DataFile]:
        """Every live file, with the bounds of these columns where they are known."""

    def marker(self, name: str) -> int:
        """The number last committed under this name, or 0."""

    def altered_by_others(self) -> set[str]:
        """The dates whose rows another writer has changed since dq's last commit."""

    def require_constraints(
        self, files: Sequence[DataFile], types: Types, renames: Mapping[str, str]
    ) -> None:
        """Raises DataFault if the rows break one that the table's owner has added."""

    def commit(self, change: Change) -> int:
        """Compare-and-swap on this snapshot: the new version, or Conflict."""

    def vacuum(self, older_than: timedelta) -> int:
        """Delete files that no recent version needs, and count them. May raise Conflict."""

    def purge(self) -> None:
        """Leave no file or bound of the rows that it no longer holds. May raise Conflict."""


@runtime_checkable
class Branching(Protocol):
    """A table that can hold rows which its readers do not see. Both may raise Conflict."""

    def put_on_branches(
        self, branches: Mapping[str, Sequence[DataFile]], types: Types, outcome: str
    ) -> None: ...

    def expire_branches(self, older_than: timedelta) -> int: ...


def file_name(checksum: str | None, codec: str | None = None) -> str:
    parts = "part", uuid.uuid4().hex, codec, checksum and f"crc{checksum}"
    return "-".join(filter(None, parts)) + ".parquet"


def branch_name(kind: str, partition: Partition, attempt: int) -> str:
    """One that SQL needs no quotes for."""
    return f"{kind}_{partition.key}_{attempt}".replace("-", "_")


Files = Sequence[DataFile]


def rows_in(files: Sequence[DataFile]) -> int:
    return sum(file.rows for file in files)


def scan_all(files: Sequence[DataFile], types: Types, partition: str) -> pl.LazyFrame:
    """Files of one table with all of its columns, and their partition's id by this name."""
    parts = []
    options: dict[str, Any] = {
        "schema": {**types, PARTITION_ID: pl.String},
        "missing_columns": "insert",
    }
    if alone := {f.url: f.partition for f in files if f.is_plain}:
        rows = storage.scan_parquet(*alone, **options, include_file_paths=partition)
        parts.append(rows.with_columns(pl.col(partition).replace_strict(alone)))
    if shared := [file for file in files if file.is_ours and file.is_shared and not file.vector]:
        dates, path = {file.url: file.date for file in shared}, pl.col(partition)
        rows = storage.scan_parquet(*dates, **options, include_file_paths=partition)
        own = pl.col(PARTITION_ID).fill_null(path.replace_strict(dates))
        wanted = (path + own).is_in([file.url + file.partition for file in shared])
        parts.append(rows.filter(wanted).with_columns(own.alias(partition)))
    parts = [rows.drop(PARTITION_ID) for rows in parts] or [
        pl.LazyFrame(schema={**types, partition: pl.String})
    ]
    parts += in_threads(
        lambda file: file.scan().with_columns(pl.lit(file.partition).alias(partition)),
        [file for file in files if file.vector or not file.is_ours],
    )
    return pl.concat(parts, how="diagonal")


def overlapping(
    files: Sequence[DataFile], others: Sequence[DataFile], columns: Sequence[str]
) -> list[DataFile]:
    """The files whose bounds allow them to share a value of all these columns with the others."""
    if not others:
        return []
    for name in columns:
        spans = [other.bounds.get(name) for other in others]
        known = [span for span in spans if span]
        if len(known) == len(spans):
            low, high = min(span[0] for span in known), max(span[1] for span in known)
            files = [file for file in files if may_meet(file.bounds.get(name), low, high)]
    return list(files)


def reaching(files: Sequence[DataFile], others: Sequence[DataFile], name: str) -> list[DataFile]:
    """The files that may have a value of this column as great as the others' least."""
    spans = [span for other in others if (span := other.bounds.get(name))]
    if not spans or len(spans) < len(others):
        return list(files)
    low = min(span[0] for span in spans)
    return [file for file in files if may_meet(file.bounds.get(name), low, None)]


def may_meet(span: tuple[Any, Any] | None, low: Any, high: Any) -> bool:
    if span is None or type(span[0]) is not type(low):  # The column is being widened.
        return True
    return low <= span[1] and (high is None or span[0] <= high)
