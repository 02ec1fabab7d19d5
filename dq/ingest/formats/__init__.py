"""A reader for each format. All but Parquet's are imported only when a file needs it."""

import importlib
from dataclasses import replace
from typing import Any

from dq.core.errors import DataFault
from dq.ingest.formats import archives
from dq.ingest.formats.streams import TextFile
from dq.ingest.names import format_of, named_format, unsupported
from dq.ingest.options import ReadOptions, folded
from dq.ingest.raw import RawTable, Style
from dq.ingest.spool import Room
from dq.storage import FileInfo

_TEXT_READERS = {"csv": "csv", "tsv": "csv", "json": "json", "jsonl": "json"}
_UNPACK = "deliver it unpacked"


def open_file(file: FileInfo, options: ReadOptions, room: Room) -> list[RawTable]:
    """Its table, or one for each member of a zip."""
    named = options.format or named_format(file.url)
    if named in _TEXT_READERS or (file.url.lower().endswith(".zip") and options.format != "xlsx"):
        if archives.is_zip(file):
            return _open_zip(file, options, room)
        if not named:
            raise archives.cut_off(file)
    name = format_of(file.url, options.format)
    if name in _TEXT_READERS:
        return [
            _open_text(TextFile(file, options.csv.encoding, None, room.staged), name, options, room)
        ]
    if name in ("orc", "xlsx") and archives.is_compressed(file):
        raise unsupported(file.url, f"{name} inside an archive is", _UNPACK)
    return [_reader(name).open_table(file, options)]


def _reader(name: str) -> Any:
    return importlib.import_module(f"{__name__}.{name}")


def _open_text(
    text: TextFile, name: str, options: ReadOptions, room: Room, first: int = 1
) -> RawTable:
    text.require_text()
    return _reader(_TEXT_READERS[name]).open_text(text, name, options, room, first)


def _open_zip(file: FileInfo, options: ReadOptions, room: Room) -> list[RawTable]:
    tables, first, members = [], 1, archives.members(file)
    for member in members:
        text = TextFile(file, options.csv.encoding, member, room.staged)
        bare = "." not in member.name.rpartition("/")[2]
        name = format_of(text.url, options.format or (named_format(file.url) if bare else None))
        if name not in _TEXT_READERS:
            raise unsupported(text.url, f"{name} inside an archive is", _UNPACK)
        share = replace(room, memory=room.memory // len(members))
        tables.append(table := _open_text(text, name, options, share, first))
        first += table.count or 0
    headers = [set(map(folded, t.schema)) for t in tables if t.schema and t.style is not Style.JSON]
    if headers and not all(names <= max(headers, key=len) for names in headers):
        raise DataFault(f"{file.url}: its members have different columns; deliver them apart")
    return tables or [RawTable(file.url, {}, [], Style.CSV)]
