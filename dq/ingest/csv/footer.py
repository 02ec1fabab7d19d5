"""Totals and trailers: the records at the end of a file or sheet that are not data."""

import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from dq.core.errors import DataFault
from dq.ingest.csv.header import BORDER
from dq.ingest.files.blocks import Block, Parsed
from dq.ingest.raw import VALUE, Records

LAST_ROWS = 12  # Taxes may stand among the totals, and notes after them.
_WORD = (
    r"(?:grand |sub-?)?totals?|totale|totaal|sum|(?:zwischen|end)?summe|gesamt(?:summe)?"
    r"|итого|合計|合计|总计|합계"
)
_LABEL = re.compile(rf"\W*(?:(?i:{_WORD}|(?:balance|amount) due)(?: ?\(.*\))?|TRAILER|TRL|EOF)\W*")
_BALANCE = re.compile(
    r"(?i)\W*(?:(?:closing|ending|final) balance|(?:end|schluss)saldo"
    r"|(?:balance )?carried forward|neuer (?:saldo|kontostand)|s(?:olde|aldo) final)\b"
)
_SUMMARY = re.compile(rf"(?i)\b(?:{_WORD}|balance|due|saldo|solde|kontostand)\b")
_ADJUSTMENT = re.compile(
    r"(?i)\W*(?:(?:sales )?tax(?:es)?|vat|gst|mwst|ust|tva|iva|btw|shipping|freight|versand"
    r"|discount|rabatt|rounding|net(?:to)?|gross|brutto|paid|(?:opening )?balance)\b[\W\d]*"
)
_MENTION = re.compile(rf"(?i)\b(?:{_WORD}|all)\b")
_NUMBER = re.compile(r"[^\w\s]{0,3} ?\d[\d.,' ]*(?:[^\w\s]{0,2}|(?<= )[A-Z]{2,3})")
# How psql, sqlcmd, SQL*Plus and mysql end their output, and what stands around that line.
_ROW_COUNT = re.compile(
    r"\((\d+) (?:rows?|row\(s\)|Zeilen?|lignes?|filas?)(?: \w+)?\)"
    r"|(\d+) rows? (?:selected\.?|in set.*)"
)
_TIMING = re.compile(r"(?:Completion time|Time|Elapsed): \d.*")


def without_footer(url: str, blocks: Iterator[Parsed], skip: int | None) -> Iterator[Parsed]:
    """Without the last `skip` records. Unless that is 0, totals that remain are refused."""
    first = None
    waiting: deque[tuple[Block, Records]] = deque()
    held = (skip or 0) + LAST_ROWS
    for block, [records] in blocks:
        first = first or block.position
        waiting.append((block, records))
        while sum(later.records for later, _ in waiting) - waiting[0][0].records > held:
            block, records = waiting.popleft()
            yield block, iter([records])
    if not waiting:
        return
    end = waiting[-1][0].following().position
    last = [records for _, records in waiting]
    count = _trailer_length(url, last, range(first or 1, end)) if skip is None else skip
    if skip != 0:
        _require_no_totals(url, last, end, count, bool(skip))
    for block, records in waiting:
        footer = range(max(end - count, block.position), block.following().position)
        yield replace(block, records=block.records - len(footer)), iter([records.without(footer)])


def _trailer_length(url: str, last: Sequence[Records], positions: range) -> int:
    """The lines with which a database's client ends a result. Its count must be the file's."""
    lines: dict[int, str] = {}
    for records in last:
        if records.rejects is not None:
            lines.update(records.rejects.tail(3).select("position", "text").iter_rows())
        for index in range(records.frame.height)[-3:]:
            row = records.frame.row(index)
            lines[records.position_of(index)] = "" if any(row[1:]) else row[0] or ""

    def line(back: int) -> str:
        return lines.get(positions.stop - back, "").strip(" \t,;")

    timed = int(bool(_TIMING.fullmatch(line(1))))
    if not (stated := _ROW_COUNT.fullmatch(line(timed + 1))):
        return int(bool(BORDER.fullmatch(line(1))))
    length = timed + 1 + bool(BORDER.fullmatch(line(timed + 2)))
    if int(stated[1] or stated[2]) != len(positions) - length:
        raise DataFault(
            f"{url}: it ends with a count of rows that is not the {len(positions) - length:,} that"
            f" it has, so some may be missing; set csv.skip_footer (--skip-footer) to {length} to"
            " leave the count out unchecked, or to 0 if it is data"
        )
    return length


def are_leading_totals(row: Sequence[str], below: Sequence[Sequence[str]], whole: bool) -> bool:
    """Of the first record. Unless `below` is the `whole` rest, a sum can only be too large."""
    numbers, words = [n for n, cell in enumerate(row) if _NUMBER.fullmatch(cell)], _words(row)
    rest = [other for other in below if len(other) >= len(row)]
    if not (numbers and rest):
        return False
    at = next(n for n, cell in enumerate(row) if cell)
    if _LABEL.fullmatch(row[at]):
        return all(other[at] != row[at] for other in rest[:-1])  # Or it is a kind of record.
    unnamed = not row[0] and not words and all(other[0] for other in rest)
    if not (unnamed or any(map(_MENTION.search, words))):
        return False
    whole = whole or len(rest) < LAST_ROWS
    return any(_adds_up(pl.Series([other[n] for other in rest]), row[n], whole) for n in numbers)


def _require_no_totals(url: str, last: Sequence[Records], end: int, skip: int, given: bool) -> None:
    kept = [records.without(range(max(end - skip, 0), end)) for records in last]
    frame = pl.concat(records.frame for records in kept) if kept[1:] else kept[0].frame
    start = _footer_start(frame)
    # The setting has said where the data ends, so only a row of another shape is doubted.
    if start is None or (given and not _has_gaps(_cells(frame, start), _cells(frame, 0))):
        return
    positions = pl.concat(records.numbered() for records in kept)
    count = end - positions[start]
    raise DataFault(
        f"{url}: record {positions[start]} looks like totals or a trailer; set csv.skip_footer"
        f" (--skip-footer) to {count} to leave it {'and all after it ' * (count > 1)}out,"
        " or to 0 if it is data"
    )


def _footer_start(frame: pl.DataFrame) -> int | None:
    """The first of the last rows that is labelled as a footer's, if some of them are totals."""
    start = None
    for index in reversed(range(1, frame.height)[-LAST_ROWS:]):
        row, usual = _cells(frame, index), _cells(frame, 0)
        if _are_totals(row, frame.head(index)):
            start = index
        elif any(map(_ADJUSTMENT.fullmatch, _words(row)[:1])):
            start = index if start and _has_gaps(row, usual) else start
        elif sum(map(bool, row)) > 1 and not _has_gaps(row[:1], usual[:1]):
            break
    return start


def _cells(frame: pl.DataFrame, index: int) -> list[str]:
    return [(cell or "").strip() for cell in frame.row(index)]


def _words(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell and not _NUMBER.fullmatch(cell)]


def _has_gaps(row: Sequence[str], usual: Sequence[str]) -> bool:
    return any(other and not cell for cell, other in zip(row, usual, strict=True))


def _are_totals(row: Sequence[str], above: pl.DataFrame) -> bool:
    """They are labelled so; or they add up, and nothing names them as a row like the others."""
    numbers = [n for n, cell in enumerate(row) if _NUMBER.fullmatch(cell)]
    words = _words(row)
    if not numbers:
        return False
    if _LABEL.fullmatch(next(filter(None, row))) or any(map(_BALANCE.match, words)):
        return True
    if not row[0] and _column(above, 0)[0] and any(map(_SUMMARY.search, words)):
        return True
    unnamed = not row[0] and not words and (_column(above, 0).fill_null("") != "").all()
    if not (unnamed or any(map(_MENTION.search, words))) or above.height < 2:
        return False
    return any(_adds_up(_column(above, n), row[n]) for n in numbers)


def _column(frame: pl.DataFrame, number: int) -> pl.Series:
    return frame.to_series(number).alias(VALUE)


def _adds_up(values: pl.Series, total: str, complete: bool = True) -> bool:
    for point in ".,":
        digits = pl.concat([values, pl.Series([total])]).str.replace_all(f"[^-0-9{point}]", "")
        numbers = digits.str.replace(",", ".").cast(pl.Float64, strict=False)
        parts, whole = numbers.head(-1), numbers[-1]
        if whole and (parts != 0).sum() > 1:
            found = parts.sum()
            if math.isclose(found, whole) or (not complete and 0 < found < whole):
                return True
    return False
