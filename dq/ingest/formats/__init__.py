"""A reader for each format. All but Parquet's are imported only when a file needs it."""

import importlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dq.core.errors import DataFault
from dq.ingest.files import archives
from dq.ingest.files.spool import Buffering
from dq.ingest.files.suffixes import format_of, may_describe_data, named_format, unsupported
from dq.ingest.files.text import TextFile
from dq.ingest.options import ReadOptions, folded
from dq.ingest.raw import RawTable, Style
from dq.storage import FileInfo

_TEXT_READERS = {"csv": "csv", "tsv": "csv", "json": "json", "jsonl": "json"}
_MODULES = {name: f"dq.ingest.{name}.{name}_reader" for name in ("csv", "json", "parquet")}
_UNPACK = "deliver it unpacked"


def open_file(file: FileInfo, options: ReadOptions, buffering: Buffering) -> list[RawTable]:
    """Its table, or one for each member of a zip."""
    named = options.format or named_format(file.url)
    if named in _TEXT_READERS or (file.url.lower().endswith(".zip") and options.format != "xlsx"):
        if archives.is_zip(file):
            return _open_zip(file, options, buffering)
        if not named:
            raise archives.cut_off(file)
    name = format_of(file.url, options.format)
    if name in _TEXT_READERS:
        text = TextFile(file, options.csv.encoding, None, buffering.staged)
        return [_open_text(text, name, options, buffering)]
    if name in ("orc", "xlsx") and archives.is_compressed(file):
        raise unsupported(file.url, f"{name} inside an archive is", _UNPACK)
    table = _reader(name).open_table(file, options)
    return [_tools().of_typed(table, file, name, options) if options.changes else table]


def _tools() -> Any:
    return importlib.import_module("dq.ingest.changes.tools")


def _reader(name: str) -> Any:
    return importlib.import_module(_MODULES.get(name, f"{__name__}.{name}"))


def _open_text(
    text: TextFile, name: str, options: ReadOptions, buffering: Buffering, first: int = 1
) -> RawTable:
    text.require_text()
    reader = _tools() if options.changes else _reader(_TEXT_READERS[name])
    return reader.open_text(text, name, options, buffering, first)


def _open_zip(file: FileInfo, options: ReadOptions, buffering: Buffering) -> list[RawTable]:
    tables, first, members = [], 1, _of_one_format(file, options.format)
    for member in members:
        text = TextFile(file, options.csv.encoding, member, buffering.staged)
        bare = "." not in member.name.rpartition("/")[2]
        name = format_of(text.url, options.format or (named_format(file.url) if bare else None))
        if name not in _TEXT_READERS:
            raise unsupported(text.url, f"{name} inside an archive is", _UNPACK)
        share = replace(buffering, memory=buffering.memory // len(members))
        tables.append(table := _open_text(text, name, options, share, first))
        first += table.count or 0
    if not _are_one_table(tables, members):
        raise DataFault(f"{file.url}: its members have different columns; deliver them apart")
    return tables or [RawTable(file.url, {}, [], Style.CSV)]


def _of_one_format(file: FileInfo, given: str | None) -> list[archives.Member]:
    """JSON beside CSV mostly describes it, as a manifest does, but either may be the data."""
    members = archives.members(file)
    readers = [_TEXT_READERS.get(named_format(member.name) or "") for member in members]
    if not {"csv", "json"} <= set(readers):
        return members
    if given not in _TEXT_READERS:
        raise DataFault(
            f"{file.url}: it holds both CSV and JSON; set raw_format (--input-format) to csv or"
            " json to read only those members"
        )
    chosen = (None, _TEXT_READERS[given])
    return [member for member, reader in zip(members, readers, strict=True) if reader in chosen]


def _are_one_table(tables: Sequence[RawTable], members: Sequence[archives.Member]) -> bool:
    """JSON records may each have keys of their own, so there it is enough to share one."""
    columns = [set(map(folded, table.schema)) for table in tables]
    widest = max(columns, key=len, default=set())
    if any(table.style is not Style.JSON for table in tables):
        return all(names <= widest for names in columns)
    about = [may_describe_data(member.name) for member in members]
    return len(set(about)) < 2 and all(names & widest for names in columns if names)
