"""One sheet of an Excel workbook, as the text that a lossless CSV export of it would have."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime, time
from itertools import chain, islice
from typing import IO, Any

import polars as pl
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from dq.core.errors import ConfigError, DataFault, DqError, UnreadableFile, did_you_mean
from dq.core.numbering import NUMBERS, SheetRows
from dq.ingest import limits
from dq.ingest.csv import footer, header, leading
from dq.ingest.files.archives import stored_bytes
from dq.ingest.files.blocks import Block, Parsed
from dq.ingest.files.suffixes import unsupported
from dq.ingest.formats.xlsx_merges import Merges, merges_in, unmerged
from dq.ingest.options import ReadOptions
from dq.ingest.raw import REJECTS, ParsedPiece, RawTable, Records, Style, frame_of
from dq.storage import FileInfo

_CELLS = 500_000  # Python objects in memory at once.

# They are about styles and extensions, which do not bear on values.
warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")


class _Workbook(ExcelReader):
    def read_strings(self) -> None:
        """openpyxl's own drops every `x005F_`, which is what marks an escape as plain text."""
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as source:
                for _, node in iterparse(source):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()


def open_table(file: FileInfo, options: ReadOptions) -> RawTable:
    with opened(file) as book:
        sheet = _sheet(file.url, book, options.sheet)
        with sheet._get_source() as source:
            merges = merges_in(source)
        return _table(file.url, _rows(sheet, options), merges, options)


@contextmanager
def opened(file: FileInfo, formulas: bool = False) -> Iterator[Any]:
    """openpyxl's workbook, with `formulas` or else the values that they last had."""
    with stored_bytes(file) as stream:
        try:
            _check_kind(file.url, stream)
            reader = _Workbook(stream, read_only=True, data_only=not formulas)
            reader.read()
            with closing(reader.wb) as book:
                yield book
        except DqError:
            raise
        except Exception as error:  # openpyxl passes on whatever its parsers raise.
            message = f"{file.url}: it cannot be read as an xlsx workbook"
            raise UnreadableFile(
                f"{message}; it may be cut off or of another format", str(error)
            ) from None


def _check_kind(url: str, stream: IO[bytes]) -> None:
    fix = "save it as an ordinary .xlsx workbook"
    if stream.read(4) == b"\xd0\xcf\x11\xe0":
        raise unsupported(url, "an encrypted or Excel 97 workbook is", fix)
    with zipfile.ZipFile(stream) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
            most = limits.MAX_WORKBOOK_BYTES // limits.MIB
            raise DataFault(f"{url}: unzipped, it is past the limit of {most} MiB; export a CSV")
        with archive.open("_rels/.rels") as relations:
            if re.search(rb"purl\.oclc\.org/ooxml|workbook\.bin", relations.read(limits.MIB)):
                raise unsupported(url, "a Strict Open XML or binary workbook is", fix)


def _rows(sheet: Any, options: ReadOptions) -> Iterator[header.Row]:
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
        # A sheet has 15 digits. After a run of zeros or nines, more are a formula's noise.
        if not value.is_integer() and (shown := float(f"{value:.15g}")) == float(f"{value:.12g}"):
            value = shown
        return repr(value).removesuffix(".0").replace(".", point)
    if isinstance(value, datetime):
        return (value.date() if value.time() == time() else value).isoformat()
    if isinstance(value, str) and "_x" in value:  # As in _x000D_. An emoji takes two.
        return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "" if value is None else str(value)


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
    filled = ((n, row) for n, row in chain(head[at + has_header :], numbered) if header.filled(row))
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
        pl.Series(name, [row[n] or None for row in kept.values()], pl.String)
        for n, name in enumerate(names, margin)
    ]
    return Records(
        frame_of(columns, len(kept)),
        pl.Series(list(kept), dtype=pl.Int64),
        pl.DataFrame(rejects, REJECTS, orient="row") if rejects else None,
    )
