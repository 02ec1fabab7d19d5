"""One sheet of an Excel workbook, as the text that a lossless CSV export of it would have."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import chain, islice
from typing import IO, Any

import openpyxl
import polars as pl

from dq.core.errors import ConfigError, DataFault, DqError, UnreadableFile, did_you_mean
from dq.ingest import limits
from dq.ingest.formats import header
from dq.ingest.formats.streams import stored_bytes
from dq.ingest.options import ReadOptions
from dq.ingest.raw import REJECTS, ParsedPiece, Piece, RawTable, Records, Style, frame_of
from dq.storage import FileInfo

_CELLS = 500_000  # Python objects in memory at once.

# They are about styles and extensions, which do not bear on values.
warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")


def open_table(file: FileInfo, options: ReadOptions, room: int) -> RawTable:
    with stored_bytes(file) as stream:
        try:
            _check_size(file.url, stream)
            with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
                return _table(file.url, _rows(file.url, book, options), options.csv.skip_rows)
        except DqError:
            raise
        except Exception as error:  # openpyxl passes on whatever its parsers raise.
            message = f"{file.url}: it cannot be read as an xlsx workbook; it may be cut off"
            raise UnreadableFile(f"{message}, encrypted or of another format", str(error)) from None


def _check_size(url: str, stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
            most = limits.MAX_WORKBOOK_BYTES // limits.MIB
            raise DataFault(f"{url}: unzipped, it is past the limit of {most} MiB; export a CSV")


def _rows(url: str, book: Any, options: ReadOptions) -> Iterator[header.Row]:
    sheet = _sheet(url, book, options.sheet)
    sheet.reset_dimensions()  # Writers often state them wrongly, which would cut the table short.
    point = options.csv.decimal or ("," if options.csv.thousands == "." else ".")
    for row in sheet.iter_rows(values_only=True):
        yield [_text(value, point) for value in row]


def _sheet(url: str, book: Any, name: str | None) -> Any:
    """The named sheet, or the first visible one that is more than a column of notes."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if name is not None:
        if name not in sheets:
            raise ConfigError(
                f'{url}: it has no sheet "{name}"; {did_you_mean(name, sheets)}'.strip("; ")
            )
        return sheets[name]
    visible = [sheet for sheet in sheets.values() if sheet.sheet_state == "visible"]
    widths = [_width(sheet) for sheet in visible]
    used = [sheet for sheet, width in zip(visible, widths, strict=True) if width]
    if len(used) > 1 and _width(used[0]) == 1 < max(widths):
        raise DataFault(f"{url}: its first sheet may be only notes; set sheet (--sheet) to a name")
    return (used or book.worksheets)[0]


def _width(sheet: Any) -> int:
    sheet.reset_dimensions()
    rows = islice(sheet.iter_rows(values_only=True), header.SAMPLE_ROWS)
    return max((sum(value is not None for value in row) for row in rows), default=0)


def _text(value: Any, point: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", point)
    if isinstance(value, datetime):
        return (value.date() if value.time() == time() else value).isoformat()
    return "" if value is None else str(value)


def _table(url: str, rows: Iterator[header.Row], skip: int | None) -> RawTable:
    numbered = ((n, row) for n, row in enumerate(rows, 1) if n > (skip or 0))
    first = next(((n, row) for n, row in numbered if header.filled(row)), None)
    if first is None:
        return RawTable(url, {}, [], Style.SHEET)
    head = [first, *islice(numbered, header.SAMPLE_ROWS)]
    widest = max(len(row) for _, row in head)
    padded = [[*row, *[""] * (widest - len(row))] for _, row in head]
    at = (header.find_header(padded) or 0) if skip is None else 0
    below = [row for row in padded[at:] if header.filled(row)]
    margin = next(n for n in range(widest) if any(row[n].strip() for row in below))
    names = header.column_names(url, padded[at][margin:])
    used = ((n, row) for n, row in chain(head[at + 1 :], numbered) if header.filled(row))
    pieces: list[Piece] = []
    position = 1
    while some := list(islice(used, _CELLS // max(widest, 10))):
        load = len(some) / limits.batch_rows(len(names))
        pieces.append(ParsedPiece(_records(some, names, margin, position), load))
        position += len(some)
    return RawTable(url, dict.fromkeys(names), pieces, Style.SHEET)


def _records(
    rows: list[tuple[int, header.Row]], names: list[str], margin: int, first: int
) -> Records:
    end = margin + len(names)
    kept, rejects = {}, []
    for position, (number, row) in enumerate(rows, first):
        if header.filled(row[:margin]) or header.filled(row[end:]):
            rejects.append((position, "\t".join(row), f"row {number} has a cell under no header"))
        else:
            kept[position] = [*row, *[""] * (end - len(row))]
    columns = [
        pl.Series(name, [row[n] for row in kept.values()], pl.String)
        for n, name in enumerate(names, margin)
    ]
    return Records(
        frame_of(columns, len(kept)),
        pl.Series(list(kept), dtype=pl.Int64),
        pl.DataFrame(rejects, REJECTS, orient="row") if rejects else None,
    )
