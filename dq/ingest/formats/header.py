"""Which of the first rows of a file or sheet is the header."""

import re
from collections import Counter
from collections.abc import Sequence

from dq.ingest.columns import check_distinct
from dq.ingest.limits import check_columns
from dq.ingest.options import folded

Row = Sequence[str]
SAMPLE_ROWS = 60
_VALUE = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def named_width(row: Row) -> int:
    """The number of cells, without the empty ones at the end."""
    return max((number for number, cell in enumerate(row, 1) if cell.strip()), default=0)


def find_header(rows: Sequence[Row]) -> int | None:
    """The index of the first row that is not blank, unless it and those after it are titles.

    Skipping a real header would lose a record unseen, so a title has to look like one: far
    narrower than a row of names below it, whose width the remaining rows share.
    """
    used = [index for index, row in enumerate(rows) if filled(row)]
    for count, index in enumerate(used[:20]):
        names, below = rows[index], [rows[i] for i in used[count + 1 :]]
        if (
            count
            and _are_names(names, below)
            and all(_is_title(rows, i, names) for i in used[:count])
        ):
            return index
    return used[0] if used else None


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
    if filled(row) * 2 <= filled(names):
        return True
    set_apart = row[0].startswith("#") or not filled(rows[index + 1])
    return set_apart and filled(row) < filled(names)


def column_names(url: str, header: Row) -> list[str]:
    """The header's names. Unnamed columns before the last named one are `_c0`, `_c1` and so on."""
    check_columns(url, named_width(header))
    names = [cell.strip() or f"_c{n}" for n, cell in enumerate(header[: named_width(header)])]
    check_distinct(url, map(folded, names))
    return names


def usual_width(header: Row, below: Sequence[Row]) -> int:
    """The header's width, or more if nearly all rows end in further empty cells."""
    widths = Counter(len(row) for row in below if named_width(row) <= named_width(header))
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    return max(len(header), width if count >= 0.8 * len(below) else 0)
