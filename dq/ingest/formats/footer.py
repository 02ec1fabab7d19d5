"""The records at the end of a file or sheet that are not data."""

import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from dq.core.errors import DataFault
from dq.ingest.formats.blocks import Block, Parsed
from dq.ingest.raw import VALUE, Records

LAST_ROWS = 4  # Notes may follow the totals.
_WORD = (
    r"(?:grand |sub-?)?totals?|totale|totaal|sum|summe|gesamt(?:summe)?|итого|合計|合计|总计|합계"
)
_LABEL = re.compile(rf"\W*(?:(?i:{_WORD})(?: ?\(.*\))?|TRAILER|TRL|EOF)\W*")
_MENTION = re.compile(rf"(?i)\b(?:{_WORD}|all)\b")
_NUMBER = re.compile(r"[^\w\s]{0,3} ?\d[\d.,' ]*[^\w\s]{0,2}")


def without_footer(url: str, blocks: Iterator[Parsed], skip: int | None) -> Iterator[Parsed]:
    """Without the last `skip` records. With no such setting, totals are refused."""
    waiting: deque[tuple[Block, Records]] = deque()
    for block, [records] in blocks:
        waiting.append((block, records))
        while sum(later.records for later, _ in waiting) - waiting[0][0].records >= (
            skip or LAST_ROWS
        ):
            block, records = waiting.popleft()
            yield block, iter([records])
    if not waiting:
        return
    end = waiting[-1][0].following().position
    if skip is None:
        _require_no_totals(url, [records for _, records in waiting], end)
    for block, records in waiting:
        footer = range(max(end - (skip or 0), block.position), block.following().position)
        yield replace(block, records=block.records - len(footer)), iter([records.without(footer)])


def _require_no_totals(url: str, last: Sequence[Records], end: int) -> None:
    frame = pl.concat(records.frame for records in last)
    for index in reversed(range(1, frame.height)[-LAST_ROWS:]):
        row = [(cell or "").strip() for cell in frame.row(index)]
        if _are_totals(row, frame.head(index)):
            position = pl.concat(records.numbered() for records in last)[index]
            raise DataFault(
                f"{url}: record {position} looks like totals or a trailer; set csv.skip_footer"
                f" (--skip-footer) to {end - position} to leave it out, or to 0 if it is data"
            )
        if sum(map(bool, row)) > 1:
            return


def _are_totals(row: Sequence[str], above: pl.DataFrame) -> bool:
    """They are labelled so; or they add up, and nothing names them as a row like the others."""
    numbers = [n for n, cell in enumerate(row) if _NUMBER.fullmatch(cell)]
    words = [cell for n, cell in enumerate(row) if cell and n not in numbers]
    if not numbers:
        return False
    if _LABEL.fullmatch(next(filter(None, row))):
        return True
    unnamed = not row[0] and not words and (_column(above, 0).fill_null("") != "").all()
    if not (unnamed or any(map(_MENTION.search, words))) or above.height < 2:
        return False
    return any(_adds_up(_column(above, n), row[n]) for n in numbers)


def _column(frame: pl.DataFrame, number: int) -> pl.Series:
    return frame.to_series(number).alias(VALUE)


def _adds_up(values: pl.Series, total: str) -> bool:
    for point in ".,":
        digits = pl.concat([values, pl.Series([total])]).str.replace_all(f"[^-0-9{point}]", "")
        numbers = digits.str.replace(",", ".").cast(pl.Float64, strict=False)
        parts, whole = numbers.head(-1), numbers[-1]
        if whole and (parts != 0).sum() > 1 and math.isclose(parts.sum(), whole):
            return True
    return False
