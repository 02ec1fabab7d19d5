"""Pieces of files under the dataset's column names, with corrections applied."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from dq.core.batching import gathered
from dq.core.errors import DataFault
from dq.ingest import limits
from dq.ingest.name_matching import as_on_their_date
from dq.ingest.options import ReadOptions, folded
from dq.ingest.raw import (
    VALUE,
    ParsedPiece,
    Piece,
    RawTable,
    Records,
    SlicedPiece,
    Style,
    Wanted,
    frame_of,
    innermost,
    with_slices_read,
)
from dq.ingest.types import leaf_count
from dq.ingest.values.json_text import keeps_values
from dq.ingest.values.notation import null_if_empty, only
from dq.ingest.values.render import rendered

LARGE_PIECE_LOAD = 0.4
MOST_LOAD = 2  # More is cut in half.
FEW_FRAMES = 16  # Left apart, they cost less than the copy that would join them.
JSON_VALUE = r"^(?:-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?$|true$|false$|[\[{])"


@dataclass(frozen=True)
class NamedPiece:
    """A piece, with what its file's names and values mean in the dataset."""

    inner: Piece
    url: str
    style: Style
    names: Mapping[str, str]  # The file's names, with ours.
    null_values: Sequence[str] = ()
    replaced: Sequence[int] = ()  # Positions that corrections drop or stand in for.
    mute: frozenset[str] = frozenset()  # The columns in whose types its text has no say.

    def in_own_names(self, wanted: Wanted) -> Wanted:
        return {own: wanted[name] for own, name in self.names.items() if name in wanted}

    def read(self, wanted: Wanted) -> Iterator[Records]:
        own = self.in_own_names(wanted)
        for records in self.inner.read(own):
            records = records.without(self.replaced)
            if lost := [
                name
                for name, shape in records.respelled.items()
                if isinstance(dtype := own.get(name), pl.DataType)
                and not keeps_values(shape, dtype)
            ]:
                from dq.ingest.json.json_reader import as_written

                records = as_written(records, lost)
            yield self._renamed(records)

    def _renamed(self, records: Records) -> Records:
        if all(self.names[own] == own for own in records.frame.columns):
            return records
        columns: dict[str, pl.Series] = {}
        bare: dict[str, pl.Series] = {}
        for values in records.frame:
            name, mask = self.names[values.name], records.bare.get(values.name)
            values = values.alias(VALUE)
            if name in columns:
                if (columns[name].is_not_null() & values.is_not_null()).any():
                    raise DataFault(f'{self.url}: a record gives "{name}" under two spellings')
                values = rendered(values).fill_null(rendered(columns[name]))
            columns[name] = values
            if mask is not None:
                bare[name] = bare[name] | mask if name in bare else mask
        frame = frame_of(
            [values.alias(name) for name, values in columns.items()], records.frame.height
        )
        return replace(records, frame=frame, bare=bare)


@dataclass(frozen=True)
class RawBatch:
    """Records of one or more like pieces, stacked so that small files are typed together."""

    members: Sequence[tuple[NamedPiece, Records]]

    @property
    def lead(self) -> NamedPiece:
        return self.members[0][0]

    def columns(self) -> Iterator[tuple[str, pl.Series, pl.Series | None]]:
        """Each column's name and values, and its mask of bare values if it has one."""
        every = [records for _, records in self.members]
        frame = every[0].frame
        if len(every) > 1 and frame.width:
            frames = [records.frame for records in every]
            frame = pl.concat(frames, rechunk=len(frames) > FEW_FRAMES)
        for column in frame:
            name, values = column.name, column.alias(VALUE)
            masks = [found.bare[name] for found in every if name in found.bare]
            if not self.lead.style.marks_strings:
                for word in self.lead.null_values:
                    values = only(values, rendered(values) != word)
            yield name, values, pl.concat(masks) if masks else None


def raw_batches(pieces: Sequence[NamedPiece], wanted: Wanted) -> Iterator[RawBatch]:
    """Each is about a batch once it is typed, however small it was in its file."""
    if len(pieces) > 1 and any(piece.style is Style.TYPED for piece in pieces):
        from dq.ingest.parquet.small_files import read_together

        pieces = _read_by(read_together, pieces, wanted)
    if any(isinstance(innermost(piece.inner), SlicedPiece) for piece in pieces):
        pieces = _read_by(with_slices_read, pieces, wanted)
    width = sum(map(leaf_count, wanted.values()))

    def size(member: tuple[NamedPiece, Records]) -> float:
        """A large piece comes a few records at a time, and several batches are held at once."""
        piece, records = member
        share = records.load / LARGE_PIECE_LOAD if piece.inner.load > 1 else 0
        return max(share, typed_load(records.frame, width))

    members = (
        (piece, some)
        for piece in pieces
        for records in piece.read(wanted)
        for some in _bounded(records, width)
    )
    return map(RawBatch, gathered(members, size, 1, lambda a, b: _kind(*a) == _kind(*b)))


def _read_by(
    reader: Callable[[Sequence[Piece], Sequence[Wanted]], list[Piece]],
    pieces: Sequence[NamedPiece],
    wanted: Wanted,
) -> list[NamedPiece]:
    read = reader([p.inner for p in pieces], [p.in_own_names(wanted) for p in pieces])
    return [replace(piece, inner=each) for piece, each in zip(pieces, read, strict=True)]


def typed_load(frame: pl.DataFrame, width: int) -> float:
    """Its size in batches, with `width` cells a row: a field that is absent still takes one."""
    cells = frame.height * width
    return max(cells / limits.BATCH_CELLS, frame.estimated_size() / limits.PIECE_BYTES)


def _bounded(records: Records, width: int) -> Iterator[Records]:
    """The values of a dictionary cost nothing to read, but something wherever they go next."""
    if records.frame.height < 2 or typed_load(records.frame, width) <= MOST_LOAD:
        yield records
    else:
        for half in records.halves():
            yield from _bounded(half, width)


def _kind(piece: NamedPiece, records: Records) -> tuple[object, ...]:
    frame = records.frame
    columns = frame.columns, frame.dtypes, set(records.bare)
    return piece.style, piece.mute, piece.null_values, *columns


def named_pieces(
    table: RawTable,
    names: Mapping[str, str],
    options: ReadOptions,
    fixes: Mapping[int, Mapping[str, str | None] | None],
) -> list[NamedPiece]:
    """A file's pieces, and after them the records that corrections put in place of some."""
    nulls = (*options.csv.null_values, *table.null_values)
    fixes = {at: fix for at, fix in fixes.items() if table.holds(at)}
    pieces = [
        NamedPiece(p, table.url, table.style, names, nulls, list(fixes)) for p in table.pieces
    ]
    records = {
        at: _renamed(_with_folders(fix, table), names, options)
        for at, fix in sorted(fixes.items())
        if fix is not None
    }
    if records:
        filled = {name: name for fix in records.values() for name in fix}
        text = [pl.Series(n, [fix.get(n) for fix in records.values()], pl.String) for n in filled]
        text = text if table.style.marks_strings else list(map(null_if_empty, text))
        # A slip of the hand must not retype a column, or stop the date.
        typed = {name for name, dtype in options.stored.items() if dtype != pl.Null}
        mute = frozenset(filled if table.style is Style.TYPED else typed)
        positions = pl.Series(list(records))
        untyped = [values for values in text if values.name not in mute]
        bare = _bare(untyped, positions, pieces) if table.style is Style.JSON and untyped else {}
        held = ParsedPiece(Records(frame_of(text, len(records)), positions, bare=bare), load=0)
        pieces.append(NamedPiece(held, table.url, table.style, filled, nulls, mute=mute))
    return pieces


def _with_folders(fix: Mapping[str, str | None], table: RawTable) -> dict[str, str | None]:
    """A correction that does not mention a folder's column leaves the record in its folder."""
    given = set(map(folded, fix))
    return {**{n: v for n, v in table.from_folders.items() if folded(n) not in given}, **fix}


def _renamed(
    fix: Mapping[str, str | None], names: Mapping[str, str], options: ReadOptions
) -> dict[str, str]:
    """A correction's names mean what they do in its file. Under two names, the present one wins."""
    spellings = options.spellings() | {folded(own): name for own, name in names.items()}
    given = {own: value for own, value in fix.items() if value is not None}
    ours = as_on_their_date({own: spellings.get(folded(own), own) for own in given}, options)
    return {ours[own]: given[own] for own in sorted(given, key=lambda own: ours[own] == own)}


def _bare(
    columns: Sequence[pl.Series], positions: pl.Series, pieces: Sequence[NamedPiece]
) -> dict[str, pl.Series]:
    """A corrected value is a JSON string if the one that it replaces was, or if it is no JSON."""
    quoted: dict[str, set[int]] = {values.name: set() for values in columns}
    for piece in pieces:
        for records in replace(piece, replaced=()).read(dict.fromkeys(quoted)):
            mine = records.numbered().is_in(positions.implode())
            for name in quoted.keys() & records.bare.keys():
                strings = (
                    mine & ~records.bare[name] & records.frame[name].alias(VALUE).is_not_null()
                )
                quoted[name].update(records.numbered().filter(strings))
    return {
        values.name: values.alias(VALUE).str.contains(JSON_VALUE).fill_null(False)
        & ~positions.is_in(list(quoted[values.name]))
        for values in columns
    }
