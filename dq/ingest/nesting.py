"""Which nested fields each file has. A source cannot say: its structs have every date's fields."""

import enum
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from dq.core.source import Batch, Source
from dq.ingest.files.spool import Room
from dq.ingest.formats import open_file
from dq.ingest.name_matching import match_names
from dq.ingest.options import ReadOptions, folded
from dq.ingest.parts import Part, parts_of
from dq.ingest.raw import VALUE
from dq.ingest.shards import FileShard
from dq.ingest.types import field_types
from dq.ingest.values import json_text

Path = tuple[str, ...]  # A column, and then its fields.
Group = tuple[Path, ...]  # Any one of these will do.
GLANCE_ROWS = 10


class Presence(enum.IntEnum):
    """Of a field in a record. In a file, it is the greatest of its records'."""

    NO_PARENT = 0
    NULL_PARENT = 1
    MISSING = 2
    PRESENT = 3  # Even as NULL.


def presence(
    source: Source, groups: Collection[Group], options: ReadOptions
) -> list[dict[Group, Presence]]:
    """For each file with records. A file is read only until it has shown them all."""
    found: dict[str, dict[Group, Presence]] = {}
    parts = [p for shard in source.shards if isinstance(shard, FileShard) for p in shard.parts]
    if not parts:  # Small files, whose typed rows are in memory.
        batches = (batch for shard in source.shards for batch in shard.read())
        whole = {batch.file for batch in batches if _plainly_has(batch, groups)}
        found = {url: dict.fromkeys(groups, Presence.PRESENT) for url in whole}
        others = (file for file in source.files if file.url not in whole)
        tables = [table for file in others for table in open_file(file, options, Room())]
        for table, names in zip(tables, match_names(tables, options), strict=True):
            parts += parts_of(table, names, options, {})
    for part in parts:
        seen = found.get(part.url, {})
        if wanted := [group for group in groups if seen.get(group) != Presence.PRESENT]:
            for shape in _shapes(part, {folded(path[0]) for group in wanted for path in group}):
                for group in wanted:
                    own = max(_presence(path, shape) for path in group)
                    seen[group] = max(own, seen.get(group, own))
                found[part.url] = seen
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


def _plainly_has(batch: Batch, groups: Collection[Group]) -> bool:
    """Whether a glance at typed rows shows every group, so that their file need not be parsed."""
    columns = {folded(path[0]) for group in groups for path in group}
    glance = {
        name: json_text.shape_of(_loaded(text.head(GLANCE_ROWS).drop_nulls().to_list()))
        for name, text in batch.text.items()
        if folded(name) in columns and batch.rows.schema[name] == pl.Struct
    }

    def has(path: Path) -> bool:
        if path[1:] and _presence(path, glance) == Presence.PRESENT:
            return True
        return (values := field_at(batch.rows, path)) is not None and values.count() > 0

    return all(any(map(has, group)) for group in groups)


def _shapes(part: Part, columns: Collection[str]) -> Iterator[Mapping[str, pl.DataType]]:
    """Types of these columns that between them cover the records, even the erased ones."""
    names = [name for name in part.names.values() if folded(name) in columns]
    for records in replace(part, replaced=()).read(dict.fromkeys(names)):
        if records.frame.height:
            yield (types := dict.fromkeys(names, pl.Null()) | records.frame.schema)
            for name in (name for name, dtype in types.items() if dtype == pl.String):
                text = records.frame.get_column(name).alias(VALUE)
                yield from ({**types, name: shape} for shape in _shapes_of_text(text))


def _shapes_of_text(text: pl.Series) -> Iterator[pl.DataType]:
    """Only the objects that earlier shapes do not cover are parsed."""
    rest = text.filter(text.str.starts_with("{"))
    for count in (100, 1000, len(rest)):
        if rest.is_empty():
            return
        yield (shape := json_text.shape_of(_loaded(rest.head(count).to_list()), prevailing=True))
        rest = rest.slice(count)
        rest = rest.filter(~json_text.has_shape(rest, shape))


def _loaded(texts: Sequence[str]) -> Iterator[object]:
    for text in texts:
        with suppress(ValueError, RecursionError):
            yield json_text.load(text)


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
