"""Which of the first rows of a file or sheet is the header."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import and_

import polars as pl

from dq.core.errors import DataFault
from dq.ingest.limits import check_columns
from dq.ingest.name_matching import check_distinct
from dq.ingest.options import ReadOptions, folded
from dq.ingest.raw import VALUE, Records
from dq.ingest.values.convert import NULL_WORDS

Row = Sequence[str]
SAMPLE_ROWS = 60
MOST_TITLES = 20
BORDER = re.compile(r"\+(?:-+\+)+")  # Of a table that mysql or Spark has drawn.
_VALUE = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")
_SORTS = re.compile(
    r"(?P<number>[-+(]?[$€£¥]?\.?\d[\d.,:/ TZeE+-]*(?:[AP]M|UTC|[)%€])?)"
    r"|(?P<address>\S+@\S+\.\w+|https?://\S+)"
    r"|(?P<hash>(?=.*\d)[0-9a-fA-F-]{24,})|(?P<boolean>(?i:true|false))"
)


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
    if used[2:] and all(BORDER.fullmatch(rows[index][0]) for index in (used[0], used[2])):
        return used[1]
    first = filled(rows[used[0]])
    for count, index in enumerate(used[1:MOST_TITLES], 1):
        if len(names := rows[index]) <= first:  # A title has fewer cells.
            continue
        if all(_is_title(rows, above, names) for above in used[:count]) and _are_names(
            names, [rows[below] for below in used[count + 1 :]]
        ):
            return index
    return used[0]


def rival_header(rows: Sequence[Row], at: int, options: ReadOptions) -> int | None:
    """A later row of names, if the rows from `at` to it may be titles too wide to be sure of."""
    if not (options.csv.has_titles and options.known_names().isdisjoint(map(folded, rows[at]))):
        return None
    used = [index for index in range(at + 1, len(rows)) if named_width(rows[index])]
    width = named_width(rows[at])
    if not _is_label(rows[at]) and max(map(len, rows)) <= width:
        return None
    for count, index in enumerate(used[:MOST_TITLES], 1):
        below = [rows[later] for later in used[count:]]
        wider = sum(named_width(row) > width for row in below) * 2 > len(below)
        row, set_apart = rows[index], not named_width(rows[index - 1])
        outgrown = wider and filled(row) == named_width(row) > width
        # Among rows of words alone, one that is too long is only a bad record.
        stands_out = set_apart or any(map(has_values, below[:1]))
        likely = (outgrown and stands_out) or (set_apart and _is_label(rows[at]))
        if likely and not _is_label(row) and _are_names(row, below):
            return index
    return None


def _is_label(row: Row) -> bool:
    return row[0].rstrip().endswith(":")


def may_have_titles(url: str, fewer: int, more: int) -> DataFault:
    return DataFault(
        f"{url}: its header may be line {more + 1}, under titles; set csv.skip_rows (--skip-rows)"
        f" to {more} if it is, or to {fewer} if the header is line {fewer + 1}"
    )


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


def column_names(
    url: str, first: Row, below: Sequence[Row], options: ReadOptions, seldom_headed: bool = False
) -> tuple[list[str], bool]:
    """The names, and whether `first` is a header. An unnamed column is `_c0`, `_c1` and so on.

    Where the format is `seldom_headed`, the first row has to show that it is one.
    """
    given, width = options.csv.header, len(first) if options.unheaded else named_width(first)
    check_columns(url, len(first) if given is False else width)
    if isinstance(given, tuple):
        return list(given), list(map(folded, first[:width])) == list(map(folded, given))
    if given is False:
        return [f"_c{n}" for n in range(len(first))], False
    if (
        given is None
        and options.known_names().isdisjoint(map(folded, first))
        and _is_record(first, below, seldom_headed)
    ):
        raise DataFault(
            f"{url}: its first row may be a record and not a header row; set csv.header (--header)"
            " to the columns' names, as in [id, name], or to true if that row names them"
        )
    names = [cell.strip() or f"_c{n}" for n, cell in enumerate(first[:width])]
    check_distinct(url, map(folded, names))
    return names, True


def _is_record(first: Row, below: Sequence[Row], presumed: bool) -> bool:
    """Whether some cell is like those under it. Words count only if none stands over numbers."""
    names = list(map(folded, first))
    rows = [row for row in below if folded(row[0]) != names[0] or list(map(folded, row)) != names]
    alike, heading = presumed or "\\N" in first, False
    for n, cell in enumerate(map(str.strip, first)):
        if heading and not _sort(cell):
            continue
        column = [value for row in rows if n < len(row) and (value := row[n].strip())]
        if not cell or cell in NULL_WORDS:
            continue
        sorts = Counter(_sort(value) for value in column if value not in NULL_WORDS)
        usual = max(sorts, key=sorts.__getitem__, default=_sort(cell))
        if usual and usual == _sort(cell):
            return True
        heading |= bool(usual)
        # A code such as SKU-1 is like SKU-2, and any other word only like itself.
        alike = alike or not heading and _outline(cell) in map(_outline, column)
    return alike and not heading


def has_values(row: Row) -> bool:
    """Whether some cell is a number, a date or the like, which no name is."""
    return any(_sort(cell.strip()) for cell in row)


def _sort(cell: str) -> str | None:
    found = _SORTS.fullmatch(cell)
    return found.lastgroup if found else None


def _outline(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def without_repeats(records: Records, delimiter: str) -> Records:
    """Where exports were joined, a header stands among the rows. It becomes a reject."""
    frame = records.frame
    last = frame.to_series(frame.width - 1)
    if not (suspects := last.alias(VALUE) == last.name).any():
        return records
    found = frame.filter(suspects)
    cells = [values.alias(str(n)).fill_null("") for n, values in enumerate(found)]
    # The first cell may still have its file's BOM, outside its quotes.
    names = (each.str.strip_chars(' "\ufeff') for each in cells)
    same = (
        each.is_in([name, "" if name == f"_c{n}" else name])
        for n, (each, name) in enumerate(zip(names, found.columns, strict=True))
    )
    rejects = pl.DataFrame(cells).select(
        position=records.numbered().filter(suspects),
        text=pl.concat_str(pl.all(), separator=delimiter),
        reason=pl.lit("it repeats the header"),
    )
    rejects = rejects.filter(reduce(and_, same))
    return records.rejecting(rejects) if rejects.height else records


def usual_width(header: Row, below: Sequence[Row]) -> int:
    """The header's width, or more if nearly all rows end in further empty cells."""
    named = named_width(header)
    widths = Counter(len(row) for row in below if named_width(row) <= named)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    return max(len(header), width if count >= 0.8 * len(below) else 0)
