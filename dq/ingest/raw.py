"""What the reader of a format delivers: records under the file's own names, not yet typed."""

import enum
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import polars as pl

from dq.core.numbering import Numbering
from dq.core.source import Shortcut
from dq.ingest import limits

REJECTS = pl.Schema({"position": pl.Int64, "text": pl.String, "reason": pl.String})

# Polars takes a series named `*` or `^a.*$` for a selector, so values go by this name meanwhile.
VALUE = "value"

# The columns to read, each with the type that it is bound for, if that is known.
# Only typed files are offered shortcuts.
Wanted = Mapping[str, pl.DataType | Shortcut | None]


class Style(enum.Enum):
    """Kinds of file whose text follows the same conventions."""

    CSV = enum.auto()
    SEMICOLONS = enum.auto()  # Often a sign of decimal commas, so `1.234` proves nothing.
    SHEET = enum.auto()
    JSON = enum.auto()
    TYPED = enum.auto()

    @property
    def marks_strings(self) -> bool:
        """Whether the format tells "1" from 1, and "" from NULL."""
        return self in (Style.JSON, Style.TYPED)

    @property
    def has_own_marks(self) -> bool:
        """Whether every number's decimal mark is its writer's choice."""
        return self in (Style.CSV, Style.SEMICOLONS)


@dataclass(frozen=True)
class Records:
    """Consecutive records of one file. A column that none of them has may be left out.

    A text file's columns may come typed, where that is cheaper and `rendered` gives their text.
    """

    frame: pl.DataFrame
    positions: pl.Series | int = 1
    rejects: pl.DataFrame | None = None
    # Where a column's text stands for a number, a boolean or a nested value, and not a string.
    bare: Mapping[str, pl.Series] = field(default_factory=dict)
    # The columns for which it does not: JSON's fractions and nested values. `lines` has their text.
    respelled: Mapping[str, pl.DataType] = field(default_factory=dict)
    lines: pl.Series | None = None

    @property
    def count(self) -> int:
        return self.frame.height + (0 if self.rejects is None else self.rejects.height)

    @property
    def load(self) -> float:
        """Their size, in batches."""
        rows = self.count / limits.batch_rows(self.frame.width)
        return min(max(rows, self.frame.estimated_size() / limits.BATCH_BYTES), 1)

    def numbered(self) -> pl.Series:
        if isinstance(self.positions, int):
            return pl.int_range(self.positions, self.positions + self.frame.height, eager=True)
        return self.positions

    def position_of(self, index: int) -> int:
        at = self.positions
        return at + index if isinstance(at, int) else at[index]

    def without(self, positions: Sequence[int]) -> "Records":
        if not positions:
            return self
        positions = list(positions)
        keep = ~self.numbered().is_in(positions)
        rejects = self.rejects
        if rejects is not None:
            rejects = rejects.filter(~rejects["position"].is_in(positions))
        return Records(
            self.frame.filter(keep),
            self.numbered().filter(keep),
            None if rejects is None or rejects.is_empty() else rejects,
            {name: mask.filter(keep) for name, mask in self.bare.items()},
            self.respelled,
            None if self.lines is None else self.lines.filter(keep),
        )

    def halves(self) -> tuple["Records", "Records"]:
        middle = self.frame.height // 2
        first, second = self._slice(0, middle), self._slice(middle, self.frame.height - middle)
        if self.rejects is None:
            return first, second
        early = self.rejects["position"] < second.numbered()[0]
        before, after = (self.rejects.filter(m) if m.any() else None for m in (early, ~early))
        return replace(first, rejects=before), replace(second, rejects=after)

    def _slice(self, start: int, length: int) -> "Records":
        at = self.positions
        return replace(
            self,
            frame=self.frame.slice(start, length),
            positions=at + start if isinstance(at, int) else at.slice(start, length),
            bare={name: mask.slice(start, length) for name, mask in self.bare.items()},
            lines=None if self.lines is None else self.lines.slice(start, length),
        )

    def narrowed(self, names: Container[str]) -> "Records":
        frame = narrowed(self.frame, names)
        return self if frame is self.frame else replace(self, frame=frame)

    def with_columns(self, columns: Iterable[pl.Series]) -> "Records":
        """Each replaces the column of its name, if there is one."""
        return replace(self, frame=frame_of([*self.frame, *columns], self.frame.height))

    def rejecting(self, rejects: pl.DataFrame) -> "Records":
        """With these in place of the rows at their positions."""
        rest = self.without(rejects["position"].to_list())
        every = [rejects] if rest.rejects is None else [rest.rejects, rejects]
        return replace(rest, rejects=pl.concat(every).sort("position"))


class LateColumn(Exception):
    """A file that was opened by its first records has a column that they lack."""


class Piece(Protocol):
    """Consecutive records of one file that can be read on their own. It must pickle."""

    @property
    def load(self) -> float:
        """Its size, in batches."""

    def read(self, wanted: Wanted) -> Iterator[Records]: ...


@dataclass(frozen=True)
class ParsedPiece:
    """Records that are already in memory."""

    records: Records
    load: float

    def read(self, wanted: Wanted) -> Iterator[Records]:
        yield self.records.narrowed(wanted)


@dataclass(frozen=True)
class SlicedPiece:
    """One file's rows, of a piece that has those of several."""

    whole: Piece
    start: int
    length: int
    position: int  # Of the first, in its file.
    load: float

    def read(self, wanted: Wanted) -> Iterator[Records]:
        return map(self.of, self.whole.read(wanted))

    def of(self, whole: Records) -> Records:
        return Records(whole.frame.slice(self.start, self.length), self.position)


def with_slices_read(pieces: Sequence[Piece], wanted: Sequence[Wanted]) -> list[Piece]:
    """A piece that several of them are slices of is read once."""
    found, wholes = list(pieces), dict[object, Records]()
    for n, piece in enumerate(pieces):
        if isinstance(own := innermost(piece), SlicedPiece):
            if (key := (id(own.whole), *wanted[n])) not in wholes:
                [wholes[key]] = own.whole.read(wanted[n])
            found[n] = changed_like(piece, ParsedPiece(own.of(wholes[key]), own.load))
    return found


Change = Callable[[Records], Records]


@dataclass(frozen=True)
class ChangedPiece:
    """Another piece, with a change to its records that must pickle too."""

    piece: Piece
    change: Change

    @property
    def load(self) -> float:
        return self.piece.load

    def read(self, wanted: Wanted) -> Iterator[Records]:
        return (self.change(records).narrowed(wanted) for records in self.piece.read(wanted))


def innermost(piece: Piece) -> Piece:
    return innermost(piece.piece) if isinstance(piece, ChangedPiece) else piece


def changed_like(like: Piece, inner: Piece) -> Piece:
    """`inner` in place of the innermost piece."""
    if isinstance(like, ChangedPiece):
        return replace(like, piece=changed_like(like.piece, inner))
    return inner


def changed(pieces: Sequence[Piece], change: Change) -> list[Piece]:
    return [
        replace(piece, records=change(piece.records))
        if isinstance(piece, ParsedPiece)
        else ChangedPiece(piece, change)
        for piece in pieces
    ]


@dataclass(frozen=True)
class RawTable:
    """One opened file or frame."""

    url: str
    schema: Mapping[str, pl.DataType | None]  # None is text whose type has to be inferred.
    pieces: Sequence[Piece]
    style: Style = Style.TYPED
    first: int = 1  # The number of its first record. Those of a zip's members run on.
    count: int | None = None  # Of its records, if they have been counted.
    null_values: Sequence[str] = ()  # Those that its format implies.
    from_folders: Mapping[str, str | None] = field(default_factory=dict)  # Columns, as text.
    numbering: Numbering | None = None

    def holds(self, position: int) -> bool:
        return self.first <= position and (self.count is None or position < self.first + self.count)


def narrowed(frame: pl.DataFrame, names: Container[str]) -> pl.DataFrame:
    kept = [name for name in frame.columns if name in names]
    if len(kept) == frame.width:
        return frame
    return frame_of([frame.get_column(name) for name in kept], frame.height)


def frame_of(columns: Sequence[pl.Series], height: int) -> pl.DataFrame:
    """A frame that keeps its height even with no columns, and its names even if one is empty."""
    by_name = {column.name: column for column in columns}
    return pl.DataFrame(height=len(columns[0]) if columns else height).hstack([*by_name.values()])
