"""Rows on their way from the readers to the engine and the lake."""

import enum
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol, TypeVar

import polars as pl

from dq.core.file_info import FileInfo
from dq.core.numbering import Numbering

T = TypeVar("T")


@dataclass(frozen=True)
class Batch:
    """Some consecutive records of one file; or, once `stacked`, of several small ones."""

    # Typed, in the source's column order. A value that does not fit its type is NULL here.
    rows: pl.DataFrame
    # The file's URL; empty for a frame in memory.
    file: str
    # Each row's 1-based record number in its file, or the first one's if they are consecutive.
    positions: pl.Series | int = 1
    # The original text of converted columns, aligned with `rows`. `as_text` supplies the others'.
    text: Mapping[str, pl.Series] = field(default_factory=dict)
    # Values that do not fit: `index` (UInt32, into `rows`), `column`, `reason`.
    misfits: pl.DataFrame | None = None
    # Records that could not be parsed, and so are not in `rows`: `position`, `text`, `reason`.
    rejects: pl.DataFrame | None = None
    # Each row's URL, if they are not all `file`.
    files: pl.Series | None = None

    def records_by_file(self) -> dict[str, int]:
        if self.files is None:
            return {self.file: len(self.rows) + (0 if self.rejects is None else len(self.rejects))}
        runs = self.files.rle().struct.unnest()
        return dict(runs.group_by("value", maintain_order=True).sum().iter_rows())

    def numbered(self) -> pl.Series:
        """`positions` as an Int64 series."""
        if isinstance(self.positions, int):
            return pl.int_range(self.positions, self.positions + self.rows.height, eager=True)
        return self.positions


class Shortcut(enum.Enum):
    """What a reader may give in place of a column, where that is cheaper."""

    CODES = enum.auto()  # Its text as a Categorical.


class Shard(Protocol):
    """Pieces of files that are read in turn: again, on any thread, or after pickling."""

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        """Batches of bounded size. Any choice of columns gives the same rows in the same order.

        `columns` may be a mapping that gives some of them a `Shortcut`, which may be ignored.
        """


@dataclass(frozen=True)
class Source:
    """A table to be judged. Its rows are its shards' batches, in order."""

    schema: pl.Schema
    shards: Sequence[Shard]
    files: Sequence[FileInfo] = ()
    # Columns that were text in the files and have another type here.
    from_text: frozenset[str] = frozenset()
    # Columns that some of the files lack. Their rows have NULL there.
    partial: frozenset[str] = frozenset()
    # Columns that may have misfits or be outgrown, which only reading them brings to light.
    converted: frozenset[str] = frozenset()
    # What each column's text has shown of its notation, for `ReadOptions.remembered`.
    notations: Mapping[str, frozenset[str]] = field(default_factory=dict)
    # Whether some file is parsed from its start on each read, however few columns are wanted.
    reparsed: bool = False
    # By URL, for the files that have lines or a sheet's rows.
    numberings: Mapping[str, Sequence[Numbering]] = field(default_factory=dict)

    @property
    def retyped(self) -> frozenset[str]:
        """Columns whose values are not simply those that the files store."""
        return self.from_text | self.converted


class Outgrown(Exception):
    """A shard met values or fields that the inferred schema cannot hold without loss."""

    def __init__(self, widen: Callable[[Source], Source]) -> None:
        super().__init__(widen)
        self.widen = widen


def settled(
    source: Source,
    work: Callable[[Source], T],
    call: Callable[[Callable[[], Source]], Source] = lambda widen: widen(),
) -> T:
    """Do `work`, starting it again on a wider source whenever the inferred types are outgrown.

    Widening reads the rows again, so `call` may have it done elsewhere.
    """
    while True:
        try:
            return work(source)
        except Outgrown as outgrown:
            source = call(partial(outgrown.widen, source))
