"""A CSV file's delimiter and header, from its first lines."""

import codecs
import csv
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from dq.core.errors import DataFault
from dq.ingest import limits
from dq.ingest.formats import header
from dq.ingest.formats.blocks import Block, block_size
from dq.ingest.formats.header import Row
from dq.ingest.formats.streams import TextFile
from dq.ingest.options import CsvOptions

HEAD_BYTES = 1 << 16
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\n|\r)|[^\r\n]+")
_HINT = re.compile(r'"?sep=([ -!#-~\t])"?[,;\t|]*\s*', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    names: list[str]
    width: int  # Fields past the named ones, up to this many in all, may be there if empty.
    padded: bool  # Whether a space follows every delimiter.
    first: Block
    block_size: int


@dataclass(frozen=True)
class _Reading:
    """The first lines, split by one delimiter."""

    delimiter: str
    header: Row
    below: list[Row]
    lines: int  # Up to the end of the header.
    titles: int

    def merit(self) -> tuple[bool, float, int]:
        width = header.named_width(self.header)
        agreeing = sum(header.named_width(row) <= width <= len(row) for row in self.below)
        share = (agreeing + 1) / (len(self.below) + 1 + self.titles)
        return (True, share, width) if len(self.header) > 1 else (False, 0, 0)


def sniff(text: TextFile, options: CsvOptions, delimiters: str) -> Dialect | None:
    """None for a file with no header and no rows."""
    head, lines = _head(text, (options.skip_rows or 0) + header.SAMPLE_ROWS)
    bom = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    hint = _HINT.fullmatch(lines[0]) if lines else None
    skipped = max(options.skip_rows or 0, int(bool(hint)))
    sample = "".join(lines[skipped:])
    likely = [d for d in delimiters if d in sample or d == delimiters[0]]
    readings = [
        reading
        for delimiter in options.delimiter or (hint and hint[1]) or likely
        if (reading := _reading(lines[skipped:], delimiter, options.skip_rows is None))
    ]
    if not readings:
        if re.search(r'[^\s,;|"]', sample) or len(head) >= limits.MAX_RECORD_BYTES:
            raise DataFault(f"{text.url}: its header has an unclosed quote, or is too long")
        return None
    best = max(readings, key=_Reading.merit)
    if "\0" in "".join(best.header):
        raise text.undecodable()
    above = lines[: skipped + best.lines]
    size = len("".join(above).encode())
    return Dialect(
        best.delimiter,
        header.column_names(text.url, best.header),
        header.usual_width(best.header, best.below),
        _is_padded(best, lines[len(above) - 1 :]),
        Block(bom + size, line=len(above) + 1),
        block_size(head[size:]),
    )


def _is_padded(reading: _Reading, lines: list[str]) -> bool:
    """Whether a space follows every delimiter, in the header and in the rows, outside quotes."""
    outside = re.sub('"[^"]*"', "q", "".join(lines))
    tight = re.search(re.escape(reading.delimiter) + r"\S", outside)
    return reading.delimiter + " " in lines[0] and not tight


def _head(text: TextFile, count: int) -> tuple[bytes, list[str]]:
    """The first bytes, and up to `count` whole lines from them."""
    for size in (HEAD_BYTES, 16 * HEAD_BYTES, limits.MAX_RECORD_BYTES + 1):
        head = text.slice(0, size)
        try:
            decoded = codecs.getincrementaldecoder("utf-8-sig")().decode(head, len(head) < size)
        except UnicodeError:
            raise text.undecodable() from None
        lines = [line[0] for line in islice(_LINE.finditer(decoded), count + 1)]
        if len(head) < size:
            return head, lines[:count]
        if len(lines) > min(count, count - header.SAMPLE_ROWS + 5):
            break
    if len(lines) < 2:
        raise limits.too_long(f"{text.url}, line 1")
    return head, lines[:-1]


def _reading(lines: list[str], delimiter: str, titled: bool) -> _Reading | None:
    rows: list[Row] = []
    ends = []
    # The extra line is swallowed by a quote that is still open, whose row is then dropped.
    reader = csv.reader([*lines, ""], delimiter=delimiter, skipinitialspace=delimiter != " ")
    with suppress(csv.Error):  # A huge field only ends the sample.
        for row in reader:
            if reader.line_num <= len(lines):
                rows.append(row)
                ends.append(reader.line_num)
            if len(row) > limits.MAX_COLUMNS:
                break
    used = [index for index, row in enumerate(rows) if header.named_width(row)]
    at = header.find_header(rows) if titled else next(iter(used), None)
    if at is None:
        return None
    below = [rows[index] for index in used if index > at]
    return _Reading(delimiter, rows[at], below, ends[at], used.index(at))
