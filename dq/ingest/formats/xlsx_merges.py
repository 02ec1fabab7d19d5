"""Cells that are merged down several rows. A workbook stores the value in the first alone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import IO

from openpyxl.utils.cell import column_index_from_string

from dq.core.errors import DataFault
from dq.ingest import limits
from dq.ingest.csv.header import Row

# By first row: the last row of each merged cell, by the index of its column.
Merges = Mapping[int, Mapping[int, int]]
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)["']""")


def merges_in(sheet: IO[bytes]) -> Merges:
    """They stand after the rows, and parsing its XML to get there would double the time."""
    found: dict[int, dict[int, int]] = defaultdict(dict)
    text = b""
    while more := sheet.read(limits.MIB):
        for letters, top, bottom in _MERGE.findall(text := text[-100:] + more):
            if top != bottom:
                found[int(top)][column_index_from_string(letters.decode()) - 1] = int(bottom)
    return found


def unmerged(
    url: str, rows: Iterable[tuple[int, Row]], merges: Merges, setting: str | None
) -> Iterator[tuple[int, Row]]:
    """A merged region holds for each of its rows, but a merged amount must count only once."""
    above: dict[int, tuple[int, str]] = {}
    for number, row in rows:
        if above := {n: cell for n, cell in above.items() if number <= cell[0]}:
            if setting is None:
                raise DataFault(
                    f"{url}: row {number} shares a merged cell with the row above; set csv.merged"
                    " (--merged) to repeat to give each row the value, or to first to leave NULL"
                    " in all rows but the first"
                )
            row = [*row, *[""] * (max(above) + 1 - len(row))]
            for n, (_, value) in above.items():
                row[n] = value if setting == "repeat" else ""
        for n, last in merges.get(number, {}).items():
            if n < len(row) and row[n]:
                above[n] = last, row[n]
        yield number, row
