"""The rows of a long sheet from calamine, which parses ten times as fast as openpyxl.

It would alter a few kinds of cell without a word, so it only gets sheets that have none of them.
"""

import io
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO, Any

import polars as pl
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import WINDOWS_EPOCH
from openpyxl.xml.constants import ARC_SHARED_STRINGS, ARC_STYLE, SHEET_MAIN_NS
from python_calamine import CalamineError, CalamineWorkbook

from dq.ingest import limits

_ALTERED = (
    r"v>\s*(?:[-+]?[0-9]{16,}|-0+)\s*<",  # It reads a whole number as a double.
    r"[<:]t>(?:[\s&]|[^<]+[\s;]<)|space=.default|<!",  # It trims text that is not marked.
    r"""\st=["']d["']""",  # It leaves a date in ISO 8601 as text.
    r"<(?:\w+:)?v>\s|\s</(?:\w+:)?v>",  # It takes a padded number for text.
    r"_x[Dd][0-9A-Fa-f]{3}_",  # It does not replace half an emoji.
)
# Dates before 1900 or after 9999, and times that round to midnight.
_FAR = r"-|0\.99999|[0-9.]+[eE]\+?[0-9]|[0-9]{8}|[3-9][0-9]{6}|29[0-9]{5}"
_LAST_DAY = ">2958465<"  # 9999-12-31, which often stands for "no end".
_FORMULA = r"(?:<[\w:]*f[^<]*(?:</[^<]*)?)?"
_PLACE = r"""\sr=["'][A-Z]*[0-9]+"""
# It holds the whole rectangle around a sheet's cells, which one stray cell can make vast.
MOST_AREA_A_CELL = 8


def rows_after(skipped: int, stream: IO[bytes], sheet: Any) -> Iterator[Sequence[Any]] | None:
    """The values of an openpyxl sheet's further rows, or None if they might not be its own."""
    try:
        if not (_has_plain_cells(sheet) and _agrees_on_formats(sheet)):
            return None
        stream.seek(0)
        cells = _parsed(stream, sheet.title)
    except (CalamineError, pl.exceptions.PolarsError):
        return None
    margin = [None] * (cells.start[1] if cells.start else 0)
    rows = islice(cells.iter_rows(preserve_errors=True, empty_as_none=True), skipped, None)
    return ([*margin, *row] for row in rows) if margin else rows


def _parsed(stream: IO[bytes], title: str) -> Any:
    with CalamineWorkbook.from_filelike(stream) as book:
        return book.get_sheet_by_name(title, load_merged_cells=False)


def _has_plain_cells(sheet: Any) -> bool:
    book, altered = sheet.parent, "|".join(_ALTERED)
    if book.epoch != WINDOWS_EPOCH or 0 in book._date_formats:
        return False
    if (strings := sheet._shared_strings.path) not in (None, ARC_SHARED_STRINGS):
        return False
    if strings and any(text.str.contains(altered).any() for text in _xml(book._archive, strings)):
        return False
    dated = "|".join(map(str, book._date_formats)) or "none"
    far = rf"""\ss=["'](?:{dated})["'][^>]*>\s*{_FORMULA}<[\w:]*v>\s*(?:{_FAR})"""
    cells = rows = columns = 0
    for text in _xml(book._archive, sheet._worksheet_path):
        if text.str.replace_all(_LAST_DAY, ">1<", literal=True).str.contains(far).any():
            return False
        if text.str.contains(altered).any():
            return False
        places = text.str.extract_all(_PLACE).explode(empty_as_null=False).str.slice(4)
        letters = places.str.strip_chars_end("0123456789")
        numbers = places.str.strip_prefix(letters).cast(pl.Int64)
        cells, rows = cells + len(places), max([rows, *numbers.top_k(1)])
        columns = max([columns, *map(column_index_from_string, filter(None, letters.unique()))])
    return 0 < rows * columns <= MOST_AREA_A_CELL * cells


def _xml(archive: zipfile.ZipFile, path: str) -> Iterator[pl.Series]:
    """A part's text, some whole rows or strings at a time."""
    with archive.open(path) as source:
        rest = b""
        while more := source.read(4 * limits.MIB):
            rest += more
            end = max(rest.rfind(b"row>"), rest.rfind(b"si>"), 0)
            yield pl.Series([rest[:end]]).cast(pl.String)
            rest = rest[end:]
        yield pl.Series([rest]).cast(pl.String)


def _agrees_on_formats(sheet: Any) -> bool:
    """Whether both take the same styles for dates and durations, to judge by a cell in each."""
    book, trial = sheet.parent, io.BytesIO()
    styles = range(len(book._cell_styles))
    rows = "".join(f'<row><c s="{style}"><v>40000.5</v></c></row>' for style in styles)
    with zipfile.ZipFile(trial, "w") as archive:
        for name in book._archive.namelist():
            if name.endswith((".rels", "workbook.xml", "Types].xml", ARC_STYLE)):
                archive.writestr(name, book._archive.read(name))
        cells = f'<worksheet xmlns="{SHEET_MAIN_NS}"><sheetData>{rows}</sheetData></worksheet>'
        archive.writestr(sheet._worksheet_path, cells)
    trial.seek(0)
    ours = dict.fromkeys(book._date_formats, "datetime")
    ours |= dict.fromkeys(book._timedelta_formats & book._date_formats, "timedelta")
    theirs = [type(value).__name__ for [value] in _parsed(trial, sheet.title).to_python()]
    return theirs == [ours.get(style, "float") for style in styles]
