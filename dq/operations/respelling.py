"""An edited cell, as its spreadsheet meant it, in a spelling that the dataset reads alike.

A correction is stored as text and read with its raw file, whose marks and order of dates need not
be those of the person who made it.
"""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import lru_cache

import polars as pl

from dq.ingest.values import times
from dq.ingest.values.notation import Notation
from dq.operations.edited_sheet import EditedSheet
from dq.operations.spreadsheet import truth_of
from dq.operations.workbook import CUT

_NUMBER = re.compile(
    r"(?P<before>[^\d.,]*(?:[A-Za-z]\. ?)?)(?P<digits>[.,]?\d(?:[\d.,'\u2019\s]*\d)?)"
    r"(?P<after>(?:[eE][-+]?\d+)?\D*)"
)
_ROUNDED = re.compile(r"-?\d(?:[.,]\d{1,5})?E\+(?:1[1-9]|[2-9]\d)")
_DATE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)(.*)")


class Unclear(ValueError):
    """A cell has two readings. The text says which, and how to settle it."""


@dataclass(frozen=True)
class Habits:
    """How the edited file is written, as far as the user and the file's form say."""

    decimal: str | None = None
    date_format: str | None = None
    semicolons: bool = False
    typed: bool = False  # A workbook or Parquet, whose numbers come with a point.
    sheet: EditedSheet | None = None


@dataclass(frozen=True)
class Cell:
    text: str
    dtype: pl.DataType
    raw: Notation  # How the dataset reads the column.

    def typed(self) -> "Cell":
        """In a column that has no type yet, the cell itself will decide."""
        if self.dtype != pl.Null:
            return self
        if _DATE.fullmatch(self.text):
            return replace(self, dtype=pl.Date())
        return replace(self, dtype=pl.Float64()) if _numbers(self.text.lstrip("-")) else self


@dataclass(frozen=True)
class Speller:
    habits: Habits
    marks: Collection[str]  # The decimal marks that the edited cells show.
    day_first: Collection[bool]

    @classmethod
    def of(cls, cells: Iterable[Cell], habits: Habits) -> "Speller":
        marks, orders = set[str](), set[bool]()
        for cell in cells:
            if cell.dtype.is_numeric() and (number := _NUMBER.fullmatch(cell.text)):
                readings = _numbers(number["digits"])
                marks.update(readings if len(readings) == 1 else ())
            elif cell.dtype.is_temporal() and (day := _DATE.fullmatch(cell.text.strip())):
                dates = _dates(day)
                orders.update(dates if len(dates) == 1 else ())
        return cls(habits, marks, orders)

    def respelled(self, cell: Cell) -> str:
        """What is no value of its type stays as it is, for the gate to refuse."""
        if _ROUNDED.fullmatch(cell.text):
            raise Unclear("is a long number as a spreadsheet rounds it; write all of its digits")
        if (sheet := self.habits.sheet) and cell.text.endswith(CUT):
            raise Unclear(
                "is too long for a spreadsheet, which cut it; correct it in a .csv export"
            )
        if sheet and not cell.dtype.is_float() and sheet.is_rounded(cell.text):
            raise Unclear("has more digits than a spreadsheet keeps; type an apostrophe before it")
        if cell.dtype.is_numeric():
            return self._number(cell)
        if cell.dtype in (pl.Date, pl.Datetime):
            return self._date(cell)
        if cell.dtype == pl.Boolean and (truth := truth_of(cell.text)) is not None:
            return cell.text if cell.text.lower() in ("true", "false") else str(truth).lower()
        return cell.text

    def _number(self, cell: Cell) -> str:
        found = _NUMBER.fullmatch(cell.text)
        if not found or found["digits"].isdigit() or not (readings := _numbers(found["digits"])):
            return cell.text
        mark = self._mark(cell, found["digits"]) if len(set(readings.values())) > 1 else None
        whole, fraction = readings[mark or min(readings)]
        if len(fraction) == 3 and len(whole) <= 3 and whole.strip("0"):
            fraction = fraction[:2] if fraction[2] == "0" else fraction + "0"  # Never thousands.
        point = (cell.raw.decimal or ".") if fraction else ""
        return f"{found['before']}{whole or 0}{point}{fraction}{found['after']}"

    def _mark(self, cell: Cell, digits: str) -> str:
        """For a number such as 2,550. The dataset's own mark can only raise a doubt."""
        habits, own = self.habits, "," if "," in digits else "."
        if habits.typed and own == "." and not (habits.sheet and habits.sheet.is_text(cell.text)):
            return own
        if habits.decimal:
            return habits.decimal
        usual = "," if habits.semicolons else "."
        shown = set() if habits.typed else set(self.marks)
        if shown == {own} or shown == {usual}:
            return shown.pop()
        if not shown and own == usual and (habits.semicolons or cell.raw.decimal != ","):
            return own
        raise Unclear(
            f"has a {'comma' if own == ',' else 'point'} that may mark decimals or thousands;"
            ' give the file\'s decimal mark, as --decimal "." or --decimal ","'
        )

    def _date(self, cell: Cell) -> str:
        if not (found := _DATE.fullmatch(cell.text.strip())) or not (dates := _dates(found)):
            return cell.text
        written, day = found.string.removesuffix(found[5]), None
        with suppress(ValueError):
            day = datetime.strptime(written, self.habits.date_format or "").date()
        if not day and len(found[4]) == 4:
            shown = {dates[order] for order in self.day_first if order in dates}
            meant = shown if len(shown) == 1 else set(dates.values())
            day = meant.pop() if len(meant) == 1 else None
        if not day:
            raise Unclear(
                "is a date that does not show its order of day and month, or its century; write"
                ' it as 2026-06-26, or give the file\'s pattern, as in --date-format "%d/%m/%Y"'
            )
        # Rules may look at the text, so it stays if the dataset takes it for the same day.
        return cell.text if _read(written, cell.raw) == day else f"{day}{found[5]}"


def _numbers(digits: str) -> dict[str, tuple[str, str]]:
    """The whole part and the fraction, under each decimal mark that makes it a number."""
    found = {}
    for mark, other in (".,", ",."):
        groups = rf"[1-9]\d{{0,2}}(?:(?:\{other}\d{{3}})+|(?:['\u2019\s]\d{{3}})+)"
        lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (mark == ".")
        if parts := re.fullmatch(rf"(\d*|{groups}{lakhs})(?:\{mark}(\d+))?", digits):
            found[mark] = (re.sub(r"\D", "", parts[1]), parts[2] or "")
    return found


def _dates(found: re.Match[str]) -> dict[bool, date]:
    """By whether the day is first, as it always is with dots."""
    first, second, year = int(found[1]), int(found[3]), int(found[4]) or 2000
    dates = {}
    with suppress(ValueError):
        dates[True] = date(year, second, first)
    if found[2] != "." or not dates:
        with suppress(ValueError):
            dates[False] = date(year, first, second)
    return dates


@lru_cache(maxsize=4096)
def _read(written: str, notation: Notation) -> date | None:
    """None too if nothing is known of the dataset's order, which its files may yet decide."""
    if notation.day_first is None and not notation.format:
        return None
    return times.read(pl.Series([written]), pl.Date(), replace(notation, timezone="UTC")).item()
