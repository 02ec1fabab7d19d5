"""One sheet of an Excel workbook, as the text that a lossless CSV export of it would have."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import chain, islice
from operator import attrgetter, itemgetter
from types import NoneType
from typing import Any

import polars as pl
from openpyxl.utils.escape import unescape
from python_calamine import CellError

from dq.core.errors import ConfigError, DataFault, did_you_mean
from dq.core.numbering import NUMBERS, SheetRows
from dq.ingest.csv import footer, header, leading
from dq.ingest.files.archives import stored_bytes
from dq.ingest.files.blocks import Block, Parsed
from dq.ingest.formats import xlsx_bulk
from dq.ingest.formats.xlsx_book import opened
from dq.ingest.formats.xlsx_merges import Merges, merges_in, unmerged
from dq.ingest.options import ReadOptions
from dq.ingest.raw import REJECTS, ParsedPiece, RawTable, Records, Style, frame_of
from dq.ingest.values.notation import null_if_empty
from dq.storage import FileInfo

_CELLS = 500_000  # Python objects in memory at once.
FIRST_ROWS = 100


def open_table(file: FileInfo, options: ReadOptions) -> RawTable:
    with opened(file) as book:
        sheet = _sheet(file.url, book, options.sheet)
        with sheet._get_source() as source:
            merges = merges_in(source)
        return _table(file.url, _rows(file, sheet, options), merges, options)


def _rows(file: FileInfo, sheet: Any, options: ReadOptions) -> Iterator[header.Row]:
    point = options.csv.decimal or ("," if options.csv.thousands == "." else ".")
    spelled = _spellings(point)
    for row in _values(file, sheet, FIRST_ROWS + (options.csv.skip_rows or 0)):
        yield [spelled[type(value)](value) for value in row]


def _values(file: FileInfo, sheet: Any, first: int) -> Iterator[Sequence[Any]]:
    """The `first` rows that have cells settle the header, so their empty cells count too."""
    rows = (list(map(_unescaped, row)) for row in sheet.iter_rows(values_only=True))
    for count, row in enumerate(rows, 1):
        yield row
        if not (first := first - any(row)):
            with stored_bytes(file) as stream:
                rest = xlsx_bulk.rows_after(count, stream, sheet)
            yield from rest or rows
            return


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
    rows = islice(sheet.iter_rows(values_only=True), header.SAMPLE_ROWS)
    return max((sum(value is not None for value in row) for row in rows), default=0)


def _spellings(point: str) -> Mapping[type, Callable[[Any], str]]:
    known: dict[type, Callable[[Any], str]] = {
        NoneType: lambda _: "",
        bool: lambda value: str(value).lower(),
        float: _number if point == "." else lambda value: _number(value).replace(".", point),
        datetime: lambda value: value.isoformat().removesuffix("T00:00:00"),
        CellError: attrgetter("value"),
    }
    return defaultdict(lambda: str, known)


def _number(value: float) -> str:
    """A sheet has 15 digits. After a run of zeros or nines, more are a formula's noise."""
    if len(text := repr(value)) > 15 and not value.is_integer():
        shown = float(f"{value:.15g}")
        text = repr(shown) if shown == float(f"{value:.12g}") else text
    return text.removesuffix(".0")


def _unescaped(value: Any) -> Any:
    if isinstance(value, str) and "_x" in value:  # As in _x000D_. An emoji takes two.
        return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value


def _table(url: str, rows: Iterator[header.Row], merges: Merges, options: ReadOptions) -> RawTable:
    numbered = islice(enumerate(rows, 1), options.csv.skip_rows, None)
    first = next(((n, row) for n, row in numbered if header.filled(row)), None)
    if first is None:
        return RawTable(url, {}, [], Style.SHEET)
    head = [first, *islice(numbered, header.SAMPLE_ROWS)]
    widest = max(len(row) for _, row in head)
    padded = [[*row, *[""] * (widest - len(row))] for _, row in head]
    at = (header.find_header(padded) or 0) if options.csv.has_titles else 0
    if rival := header.rival_header(padded, at, options):
        raise header.may_have_titles(url, head[at][0] - 1, head[rival][0] - 1)
    below = [row for row in padded[at:] if header.filled(row)]
    margin = next(n for n in range(widest) if any(row[n].strip() for row in below))
    cells = [row[margin:] for row in below]
    leading.require_no_comment(url, cells, head[at][0] - 1, options)
    names, has_header = header.column_names(url, cells[0], cells[1:], options)
    skip = leading.rows_to_skip(url, cells[0] if has_header else None, cells[has_header:], options)
    filled = ((n, row) for n, row in chain(head[at + has_header :], numbered) if _has_text(row))
    used = islice(unmerged(url, filled, merges, options.csv.merged), skip, None)
    numbers: list[int] = []

    def blocks() -> Iterator[Parsed]:
        block = Block(0, position=1 + skip)
        while some := list(islice(used, _CELLS // max(widest, 10))):
            numbers.extend(number for number, _ in some)
            if options.unheaded:  # Those that the first rows did not show are left out.
                some = [(n, [*[""] * margin, *row[margin:widest]]) for n, row in some]
            records = header.without_repeats(_records(some, names, margin, block.position), "\t")
            yield (block := replace(block, records=len(some))), iter([records])
            block = block.following()

    pieces = [
        ParsedPiece(records, records.load)
        for _, [records] in footer.without_footer(url, blocks(), options.csv.skip_footer)
    ]
    places = pl.DataFrame(
        [range(1 + skip, 1 + skip + len(numbers)), numbers], NUMBERS, orient="col"
    )
    return RawTable(
        url, dict.fromkeys(names), pieces, Style.SHEET, numbering=SheetRows(url, places)
    )


def _has_text(row: header.Row) -> bool:
    return any(map(str.strip, row))


def _records(
    rows: list[tuple[int, header.Row]], names: list[str], margin: int, first: int
) -> Records:
    end = margin + len(names)
    kept, rejects = {}, []
    for position, (number, row) in enumerate(rows, first):
        if (margin or len(row) > end) and _has_text([*row[:margin], *row[end:]]):
            text = "\t".join(row).rstrip("\t")
            rejects.append((position, text, f"row {number} has a cell under no header"))
        else:
            kept[position] = row if len(row) >= end else [*row, *[""] * (end - len(row))]
    columns = [
        null_if_empty(pl.Series(name, list(map(itemgetter(n), kept.values())), pl.String))
        for n, name in enumerate(names, margin)
    ]
    return Records(
        frame_of(columns, len(kept)),
        pl.Series(list(kept), dtype=pl.Int64),
        pl.DataFrame(rejects, REJECTS, orient="row") if rejects else None,
    )
