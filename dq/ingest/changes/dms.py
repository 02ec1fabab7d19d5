"""AWS DMS's full loads and changes: its files in S3, and its messages for Kinesis and Kafka."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from dq.core.errors import DataFault
from dq.ingest.changes import CREATE, DELETE, OP, READ, TABLE, TRUNCATE, UPDATE
from dq.ingest.changes.message_parts import members
from dq.ingest.changes.unwrapping import rejected, require_free_names, rows_of, with_own
from dq.ingest.csv import csv_reader
from dq.ingest.csv.dialect import sniff
from dq.ingest.files.spool import Buffering
from dq.ingest.files.suffixes import unsupported
from dq.ingest.files.text import TextFile
from dq.ingest.json import json_reader
from dq.ingest.json.json_reader import Parse
from dq.ingest.json.record_path import HEAD_BYTES
from dq.ingest.options import ReadOptions, folded
from dq.ingest.raw import Piece, RawTable, Records, Wanted
from dq.ingest.values.render import rendered
from dq.storage import FileInfo

_LOAD = re.compile(r"(?:^|/)LOAD[0-9A-F]+[^/]*$")
_CHANGES = re.compile(r"(?:^|/)[0-9]{8}-[0-9]{6,}[^/]*$")
_OF_ALL_TABLES = re.compile(r"(?:^|/)CDC_TXN-[^/]*$")
_LETTERS = {"I": CREATE, "U": UPDATE, "D": DELETE}
_OPERATIONS = {"load": READ, "insert": CREATE, "update": UPDATE, "delete": DELETE}
_OPERATIONS |= {"truncate-table": TRUNCATE}
UNKNOWN = "?"


def open_text(
    text: TextFile, name: str, options: ReadOptions, buffering: Buffering, first: int
) -> RawTable:
    if _OF_ALL_TABLES.search(text.url):
        fix = "turn it off, so that each table has its own files"
        raise unsupported(text.url, "the files of DMS's PreserveTransactions are", fix)
    if name in ("csv", "tsv"):
        table = csv_reader.open_text(text, name, _with_header(text, options), buffering, first)
    elif b'"record-type"' in text.slice(0, HEAD_BYTES):
        table = json_reader.open_text(text, name, options, buffering, first, _Messages(text.url))
        own = {name: pl.String() for name in (OP, TABLE) if name in table.schema}
        return replace(table, schema={**table.schema, **own})
    else:
        table = json_reader.open_text(text, name, options, buffering, first)
    return _marked(table, text.url)


def of_typed(table: RawTable, file: FileInfo, name: str, options: ReadOptions) -> RawTable:
    """DMS writes its timestamp as text even here."""
    ordering = set(map(folded, options.order_by))
    times = [n for n, dtype in table.schema.items() if dtype == pl.String and folded(n) in ordering]
    return _marked(replace(table, schema={**table.schema, **dict.fromkeys(times)}), file.url)


def _with_header(text: TextFile, options: ReadOptions) -> ReadOptions:
    """One list of names serves the files that begin with Op, and those that do not."""
    given = options.csv.header
    if given is False:
        raise DataFault(
            f"{text.url}: `changes: dms` needs the columns' names; list them in csv.header"
        )
    if not isinstance(given, tuple):
        return options
    names = given[1:] if folded(given[0]) == "op" else given
    unnamed = sniff(text, replace(options, csv=replace(options.csv, header=False)), ",;\t|")
    has_op = unnamed is not None and len(unnamed.names) > len(names)
    return replace(options, csv=replace(options.csv, header=("Op", *names) if has_op else names))


def _marked(table: RawTable, url: str) -> RawTable:
    """With OP in place of Op, which a full load has only if it is asked to."""
    names = list(table.schema)
    if not names:
        return table
    require_free_names(url, names)
    op = "Op" if "Op" in names else names[0] if folded(names[0]) == "op" else None
    is_load = bool(_LOAD.search(url)) or not (op or _CHANGES.search(url))
    schema = {name: dtype for name, dtype in table.schema.items() if name != op}
    pieces = [_Marked(piece, op, READ if is_load else CREATE) for piece in table.pieces]
    return replace(table, schema={**schema, OP: pl.String()}, pieces=pieces)


@dataclass(frozen=True)
class _Marked:
    piece: Piece
    op: str | None
    insert: str  # What an insert is, in this file.

    @property
    def load(self) -> float:
        return self.piece.load

    def read(self, wanted: Wanted) -> Iterator[Records]:
        own = {name: dtype for name, dtype in wanted.items() if name != OP}
        for records in self.piece.read(own | ({self.op: None} if self.op else {})):
            ops = pl.repeat(
                None if self.op else "I", records.frame.height, dtype=pl.String, eager=True
            )
            if self.op and self.op in records.frame:
                ops = rendered(records.frame[self.op])
            ops = ops.fill_null("I" if self.insert == READ else UNKNOWN)
            ops = ops.replace_strict(_LETTERS | {"I": self.insert}, default=UNKNOWN)
            yield records.with_columns([ops.cast(pl.String).alias(OP)]).narrowed(wanted)


@dataclass(frozen=True)
class _Messages:
    url: str

    def __call__(self, lines: pl.DataFrame, parse: Parse) -> Iterator[Records]:
        found, problems = [], {}
        for index, line in enumerate(lines["line"]):
            try:
                parts = members(line)
                about = json.loads(parts["metadata"])
                op = _OPERATIONS.get(about["operation"], UNKNOWN)
                # The others of its control records tell of tables and columns, and of no row.
                if about["record-type"] == "data" or op == TRUNCATE:
                    table = f"{about['schema-name']}.{about['table-name']}"
                    found.append((index, parts.get("data", "null"), op, table))
            except (ValueError, LookupError, TypeError, RecursionError):
                problems[index] = "is no message of DMS's"
        schema = {"index": pl.UInt32, "row": pl.String, OP: pl.String, TABLE: pl.String}
        if (changes := pl.DataFrame(found, schema, orient="row")).height:
            for records, kept in rows_of(lines, changes, parse):
                yield with_own(self.url, records, changes.select(OP, TABLE)[kept])
        yield from rejected(lines, problems)
