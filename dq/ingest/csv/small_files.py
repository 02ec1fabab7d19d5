"""Small delimited files, parsed many at once: a parse costs a millisecond however few its rows.

Each file still has its own dialect and footer. One that needs more care is left to be read alone.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate

import polars as pl

from dq.core.errors import DqError
from dq.ingest.csv import footer, header, regular
from dq.ingest.csv.csv_reader import Delimited, syntax_of, table_of
from dq.ingest.csv.dialect import HEAD_BYTES
from dq.ingest.files.blocks import Block
from dq.ingest.files.spool import Buffering, Spool, SpooledPiece
from dq.ingest.files.suffixes import format_of
from dq.ingest.files.text import TextFile
from dq.ingest.options import ReadOptions
from dq.ingest.raw import ParsedPiece, Piece, RawTable, Records, SlicedPiece
from dq.storage import FileInfo

FEWEST = 4  # Files that are worth joining.


@dataclass(frozen=True)
class _File:
    syntax: Delimited
    body: bytes  # Whole lines.


def open_tables(
    files: Sequence[FileInfo], options: ReadOptions, buffering: Buffering
) -> dict[str, RawTable]:
    """By URL, those that could be opened together."""
    alike: dict[object, list[_File]] = {}
    for file in files:
        with suppress(DqError):
            if found := _sniffed(file, options):
                own = found.syntax.dialect
                kind = own.delimiter, *own.names, own.width, own.padded, b"\r" in found.body
                alike.setdefault(kind, []).append(found)
    size = sum(len(file.body) for group in alike.values() for file in group)
    spool = buffering.spool if size > buffering.memory else None
    return {table.url: table for group in alike.values() for table in _tables(group, spool)}


def _sniffed(file: FileInfo, options: ReadOptions) -> _File | None:
    text = TextFile(file, options.csv.encoding)
    text.require_text()
    if len(content := text.slice(0, HEAD_BYTES)) >= HEAD_BYTES:
        return None
    syntax = syntax_of(text, format_of(file.url, options.format), options, head=content)
    if not syntax or syntax.dialect.aligned or syntax.dialect.boxed:
        return None
    body = content[syntax.dialect.first.start :]
    if not body or body.endswith(b"\r"):
        return None
    return _File(syntax, body if body.endswith(b"\n") else body + _line_end(body))


def _line_end(body: bytes) -> bytes:
    return b"\r\n" if b"\r\n" in body else b"\n"


def _tables(files: Sequence[_File], spool: Spool | None) -> Iterator[RawTable]:
    if len(files) < FEWEST:
        return
    counts = [file.body.count(b"\n") for file in files]
    if (joined := _joined(files, sum(counts))) is None:
        for half in files[: len(files) // 2], files[len(files) // 2 :]:
            yield from _tables(half, spool)
        return
    with suppress(DqError, OSError):  # The file reports it when it is read alone.
        spooled = spool and SpooledPiece.of(Records(joined), spool, None)
        for file, count, start in zip(files, counts, accumulate(counts, initial=0), strict=False):
            own = _without_footer(file.syntax, joined.slice(start, count))
            first, height = file.syntax.dialect.first.position, own.frame.height
            piece: Piece = ParsedPiece(own, own.load)
            if spooled:
                piece = SlicedPiece(spooled, start, height, first, piece.load)
            yield table_of(file.syntax, [piece], height, 1)


def _joined(files: Sequence[_File], lines: int) -> pl.DataFrame | None:
    """Their rows, if each line is a regular record."""
    syntax, data = files[0].syntax, b"".join(file.body for file in files)
    found = regular.read(syntax.dialect, Block(0), data)
    if not found or found[0].records != lines:
        return None
    records = header.without_repeats(Records(syntax.named(found[1])), syntax.dialect.delimiter)
    return records.frame.rechunk() if records.rejects is None else None


def _without_footer(syntax: Delimited, rows: pl.DataFrame) -> Records:
    block = replace(syntax.dialect.first, records=rows.height)
    whole = block, iter([Records(rows, block.position)])
    [(_, [records])] = footer.without_footer(syntax.name, iter([whole]), syntax.skip_footer)
    return records
