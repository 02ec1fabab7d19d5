"""Which nested fields each file has. A source cannot say: its structs have every date's fields."""

import enum
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import polars as pl

from dq.core.source import Source
from dq.ingest.options import folded
from dq.ingest.pieces import NamedPiece
from dq.ingest.raw import VALUE
from dq.ingest.shards import FileShard
from dq.ingest.types import field_types
from dq.ingest.values.nested import shapes_of

Path = tuple[str, ...]  # A column, and then its fields.
Group = tuple[Path, ...]  # Any one of these will do.


class Presence(enum.IntEnum):
    """Of a field in a record. In a file, it is the greatest of its records'."""

    NO_PARENT = 0
    NULL_PARENT = 1
    MISSING = 2
    PRESENT = 3  # Even as NULL.


def presence(source: Source, groups: Collection[Group]) -> list[dict[Group, Presence]]:
    """For each file with records. A file is read only until it has shown them all."""
    found: dict[str, dict[Group, Presence]] = {}
    pieces = [p for shard in source.shards if isinstance(shard, FileShard) for p in shard.pieces]
    for piece in pieces:
        seen = found.get(piece.url, {})
        if wanted := [group for group in groups if seen.get(group) != Presence.PRESENT]:
            for shape in _shapes(piece, {folded(path[0]) for group in wanted for path in group}):
                for group in wanted:
                    own = max(_presence(path, shape) for path in group)
                    seen[group] = max(own, seen.get(group, own))
                found[piece.url] = seen
                if min(seen.values()) == Presence.PRESENT:
                    break
    return list(found.values())


def field_at(rows: pl.DataFrame, path: Path) -> pl.Series | None:
    """The values of a column or field, whatever the letter case of its name."""
    members = rows.get_columns()
    for name in path:
        values = next((each for each in members if folded(each.name) == folded(name)), None)
        if values is None:
            return None
        values = values.alias(VALUE)
        members = values.struct.unnest().get_columns() if values.dtype == pl.Struct else []
    return values


def _shapes(piece: NamedPiece, columns: Collection[str]) -> Iterator[Mapping[str, pl.DataType]]:
    """Types of these columns that between them cover the records, even the erased ones."""
    names = [name for name in piece.names.values() if folded(name) in columns]
    for records in replace(piece, replaced=()).read(dict.fromkeys(names)):
        if records.frame.height:
            yield (types := dict.fromkeys(names, pl.Null()) | records.frame.schema)
            for name in (name for name, dtype in types.items() if dtype == pl.String):
                text = records.frame.get_column(name).alias(VALUE)
                text = text.filter(text.str.starts_with("{"))
                yield from ({**types, name: shape} for shape in shapes_of(text, prevailing=True))


def _presence(path: Path, members: Mapping[str, pl.DataType]) -> Presence:
    name, *inner = path
    dtype = next((t for own, t in members.items() if folded(own) == folded(name)), None)
    if dtype is None:
        return Presence.NO_PARENT if inner else Presence.MISSING
    if not inner or isinstance(dtype, pl.List):
        return Presence.PRESENT
    if isinstance(dtype, pl.Struct):
        return _presence(tuple(inner), field_types(dtype))
    return Presence.NULL_PARENT
