"""What a MERGE is planned from, and the plan. `upserts.py` and `snapshots.py` make it."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from dq.lake import versions
from dq.lake.merge.ranks import Side, under
from dq.lake.shape import Shape
from dq.lake.tables.staging import Staging
from dq.lake.tables.table import DataFile, Files
from dq.lake.versions import VersionReader


@dataclass(frozen=True)
class Update:
    """A date's staged versions, one for each key, beside the rows that it has in curated."""

    passed: Files
    deletes: Files
    failed_keys: Files  # Of a snapshot. They may repeat, and may have passed too.
    # Its passed files and its files in curated, less those that are in both.
    new: list[DataFile]
    own: list[DataFile]
    rows_before: int  # All that the date has in curated.
    withdrawn: int
    deletes_before: int = 0  # The date's published deletes that win their keys.
    undeleted: int = 0  # Those of them that have no successor.


@dataclass(frozen=True)
class Merge:
    add: list[DataFile]
    remove: list[DataFile]
    displaced: Files = ()  # For versions.
    dropped: Files = ()  # From versions.
    # The date's own rows and deletes that win their keys.
    published: int = 0
    deletes: int = 0
    # Rows of curated.
    added: int = 0
    replaced: int = 0
    deleted: int = 0
    revived: int = 0  # Other dates' rows that return, since the date's delete is gone.
    outranked: int = 0  # Those of them whose key the date still has, but with a lower order.
    vanished: int = 0  # Withdrawn from a snapshot with nothing in their place, so deleted too.


@dataclass(frozen=True)
class Planner:
    shape: Shape
    staging: Staging
    partition: str
    attempt: int
    published_attempt: Callable[[str], int]
    reader: VersionReader

    def live(self, kept: Files, *conditions: pl.Expr, first: int = 0) -> Side:
        """The versions in these files that count."""
        attempts = {at: self.published_attempt(at) for at in {file.partition for file in kept}}
        return Side(kept, self.reader.scan, pl.all_horizontal(under(attempts), *conditions), first)

    def attempt_of(self, partition: str) -> int:
        """Once this one is published."""
        return self.attempt if partition == self.partition else self.published_attempt(partition)

    def of_others(self, files: Files) -> list[DataFile]:
        return [file for file in files if file.partition != self.partition]


def version_rows(reader: VersionReader, file: DataFile, positions: pl.Series) -> pl.DataFrame:
    """Some rows of a file of versions, as curated would hold them."""
    rows = reader.conform(file.read()[positions], file.partition)
    return rows.drop(versions.ATTEMPT, versions.KIND)
