"""Which of the first rows of a file or sheet is the header."""

import re
from collections import Counter
from collections.abc import Sequence

from dq.ingest.columns import check_distinct
from dq.ingest.limits import check_columns
from dq.ingest.options import folded

Row = Sequence[str]
SAMPLE_ROWS = 60
MOST_TITLES = 20
_VALUE = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")


def filled(row: Row) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def named_width(row: Row) -> int:
    """The number of cells, without the empty ones at the end."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def find_header(rows: Sequence[Row]) -> int | None:
    """The index of the first row that is not blank, unless it and those after it are titles.

    Skipping a real header would lose a record unseen, so a title has to look like one: far
    narrower than a row of names below it, whose width the remaining rows share.
    """
    used = [index for index, row in enumerate(rows) if named_width(row)]
    if not used:
        return None
    for count, index in enumerate(used[1:MOST_TITLES], 1):
        names = rows[index]
        if all(_is_title(rows, above, names) for above in used[:count]) and _are_names(
            names, [rows[below] for below in used[count + 1 :]]
        ):
            return index
    return used[0]


def _are_names(row: Row, below: Sequence[Row]) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    if len(cells) < 2 or any(map(_VALUE.fullmatch, cells)):
        return False
    agreeing = sum(named_width(other) <= named_width(row) <= len(other) for other in below)
    return agreeing * 2 > len(below)


def _is_title(rows: Sequence[Row], index: int, names: Row) -> bool:
    row = rows[index]
    if not row[0].strip() and names[0].strip() and len(row) == len(names) == 2:
        return False  # An unnamed index column and one name.
    if row[0].startswith("#") or not named_width(rows[index + 1]):
        return filled(row) < filled(names)
    return filled(row) * 2 <= filled(names)


def column_names(url: str, header: Row) -> list[str]:
    """The header's names. Unnamed columns before the last named one are `_c0`, `_c1` and so on."""
    check_columns(url, named_width(header))
    names = [cell.strip() or f"_c{n}" for n, cell in enumerate(header[: named_width(header)])]
    check_distinct(url, map(folded, names))
    return names


def usual_width(header: Row, below: Sequence[Row]) -> int:
    """The header's width, or more if nearly all rows end in further empty cells."""
    named = named_width(header)
    widths = Counter(len(row) for row in below if named_width(row) <= named)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    return max(len(header), width if count >= 0.8 * len(below) else 0)
