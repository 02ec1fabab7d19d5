"""Rows as an Excel workbook in which every cell is text, and its cells as they come back."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dq.operations.spreadsheet import needs_guard

SHEET = "Rows to fix"
LONGEST_CELL = 32_767  # In UTF-16 units.
MOST_COMMENTS = 2_000  # Spreadsheets are slow to open more.
CUT = " [cut: too long for a spreadsheet]"
DIGITS = 15  # A spreadsheet rounds a number that has more.
RED, GREY = "FFFFC7CE", "FF6B7280"
# XML cannot hold these, so the format spells them as _x0001_. It spells that spelling's _ too.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{1,4}_)")
_BREAK = re.compile(r"\r\n|\n\r|\r")


class Row(NamedTuple):
    cells: Sequence[str | None]
    marks: Mapping[int, str]  # Why, for the place of each failing cell.


def write(
    path: Path,
    widths: Mapping[str, int],
    rows: Iterable[Row],
    typed: Collection[str],
    context: Collection[str],
) -> None:
    """`widths` has the columns. What is entered in a `typed` one becomes a number or a date, by
    the spreadsheet's own locale. In the others it stays text, with its zeros and all its digits.
    """
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.comments import Comment
    from openpyxl.styles import Font, PatternFill
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet(SHEET)
    for number, width in enumerate(widths.values(), 1):
        sheet.column_dimensions[get_column_letter(number)].width = min(max(width, 10), 50) + 3
    sheet.freeze_panes = "B2"
    bold, grey = Font(name="Calibri", size=11, bold=True), Font(name="Calibri", size=11, color=GREY)
    red = PatternFill("solid", fgColor=RED)

    def cell(text: str | None, name: str) -> Any:
        made = WriteOnlyCell(sheet)
        if text:  # The setter would take it for a formula, or cut it within an escape.
            made._value, made.data_type = _escaped(shown(text)), "s"
        if name in typed:
            made.quotePrefix = bool(text)  # Editing the text does not make a number of it.
        else:
            made.number_format = "@"
        if name in context:
            made.font = grey
        return made

    with path.open("wb") as file:
        header, comments = [cell(name, name) for name in widths], 0
        for each in header:
            each.font = bold
        sheet.append(header)
        for row in rows:
            cells = list(map(cell, row.cells, widths))
            for place, why in row.marks.items():
                cells[place].fill = red
                if (comments := comments + 1) <= MOST_COMMENTS:
                    cells[place].comment = Comment(_escaped(why[:1000]), "dq", 120, 360)
            sheet.append(cells)
        book.save(file)


def shown(text: str) -> str:
    units = text.encode("utf-16-le")
    if len(units) <= 2 * LONGEST_CELL:
        return text
    return units[: 2 * (LONGEST_CELL - len(CUT))].decode("utf-16-le", "ignore") + CUT


def meant(cell: str | None, exported: Iterable[str | None]) -> str | None:
    """The exported value that a cell still shows, or else its new one.

    A sheet has one kind of line break, and no empty text. One that was made from the CSV
    export has that file's apostrophes.
    """
    for value in exported:
        if _BREAK.sub("\n", cell or "") == _BREAK.sub("\n", shown(value or "")):
            return value
    return cell[1:] if cell and cell.startswith("'") and needs_guard(cell[1:]) else cell


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
