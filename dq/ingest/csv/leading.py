"""The rows at the top of a file or sheet that are neither its header nor its records."""

import re
from collections.abc import Sequence
from itertools import takewhile

from dq.core.errors import DataFault
from dq.ingest.csv import footer, header
from dq.ingest.csv.header import Row
from dq.ingest.options import ReadOptions, folded

_COMMENT = re.compile(r"\s*(?:#+!?\s*[^\s\d]|#+\s+\d|//|/\*|--\s|%\s.*\s)")
_PROSE = re.compile(r":\s|(?:\S+\s+){4}")
_DASHES = re.compile(r":?[-=─]+:?")
_DRAWN = re.compile(r"[-=─+]*[-=─]\+[-=─][-=─+]*")  # As in ----+----, whatever the delimiter.


def require_no_comment(url: str, rows: Sequence[Row], above: int, options: ReadOptions) -> None:
    """`rows` start with the supposed header. `# id,name` is one if records come right under it."""
    first, *below = rows
    if not (options.csv.has_titles and _COMMENT.match(first[0])):
        return
    if not options.known_names().isdisjoint(map(folded, first)):
        return
    if below and not any(map(_PROSE.search, first)):
        fits = header.named_width(below[0]) <= header.named_width(first) <= len(below[0])
        if fits and header.has_values(below[0]) and not _COMMENT.match(below[0][0]):
            return
    comments = len(list(takewhile(lambda row: _COMMENT.match(row[0]), rows)))
    raise DataFault(
        f"{url}: line {above + 1} may be a comment and not the header; set csv.skip_rows"
        f" (--skip-rows) to the number of lines above the header, such as {above + comments}, or"
        f" to {above} if that line is the header. If no row names the columns, set csv.header"
        " (--header) to their names too"
    )


def is_underline(names: Row, row: Row) -> bool:
    """Whether the row is dashes that a program drew under these names. `-,-` may be a record."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if len(cells) == 1 and _DRAWN.fullmatch(cells[0]):
        return True
    named = [name.strip() for name in names if name.strip()]
    if len(cells) != len(named) or not all(map(_DASHES.fullmatch, cells)):
        return False
    covers = all(len(cell) >= len(name) for cell, name in zip(cells, named, strict=True))
    boxed = not names[0].strip() and not row[0].strip() and not row[-1].strip()
    return boxed or any(":" in cell for cell in cells) or (covers and max(map(len, cells)) > 1)


def rows_to_skip(url: str, names: Row | None, below: Sequence[Row], options: ReadOptions) -> int:
    """How many rows under the header are not records. `below` are the first of them."""
    if (given := options.csv.skip_under_header) is not None:
        return given
    rows = [list(map(str.strip, row)) for row in below]
    if not rows:
        return 0
    # Dashes that stand for no value in later rows may do so in the first.
    drawn = set(filter(_DASHES.fullmatch, rows[0]))
    recur = bool(drawn) and not all(map(drawn.isdisjoint, rows[1:]))
    underlined = names is not None and is_underline(names, rows[0])
    skip = int(underlined and not recur)
    dashes = not skip and (underlined or (bool(names) and not recur and _is_dashes(rows[0])))
    if not (rows := rows[skip:]):
        return skip
    is_whole = len(below) < header.SAMPLE_ROWS - header.MOST_TITLES
    if dashes or footer.are_leading_totals(rows[0], rows[1:], is_whole):
        what = "a line under the header" if dashes else "totals"
        raise DataFault(
            f"{url}: record {skip + 1} looks like {what};"
            f" set csv.skip_under_header (--skip-under-header) to {skip + 1} to leave it out, or"
            f" to {skip} if it is data"
        )
    return skip


def _is_dashes(row: Row) -> bool:
    return all(_DASHES.fullmatch(cell) for cell in row[: header.named_width(row)])
