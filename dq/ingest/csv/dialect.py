"""A CSV file's delimiter and header, from its first lines."""

import codecs
import csv
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

from dq.core.errors import DataFault
from dq.ingest import limits
from dq.ingest.csv import header, leading
from dq.ingest.csv.header import Row
from dq.ingest.files.blocks import Block, block_size
from dq.ingest.files.suffixes import unsupported
from dq.ingest.files.text import TextFile
from dq.ingest.options import CsvOptions, ReadOptions, folded

HEAD_BYTES = 1 << 16
CTRL_A = "\x01"
_OTHER_DELIMITER = re.compile(r"[~^:#!*=\x02-\x08\x1c-\x1f¦§¬þ·]")
_MARKUP = re.compile(rb"(?i)\s*<(\?xml |!doctype html|html[ >])")
_HINT = re.compile(r'"?sep=([ -!#-~\t])"?[,;\t|]*\s*', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    names: list[str]
    width: int  # Fields past the named ones, up to this many in all, may be there if empty.
    padded: bool  # Whether a space follows every delimiter.
    first: Block
    block_size: int
    quote: str  # Empty if there is none.
    escapes: bool  # Whether a backslash takes the next character's meaning away.
    # What no setting has ruled out:
    may_not_quote: bool
    may_escape: bool
    has_quoted: bool = False  # Whether its first lines have a field in quotes.
    aligned: bool = False  # Whether spaces pad the cells of a table that was drawn to be read.
    boxed: bool = False  # Whether a delimiter also starts each line of such a table.

    @property
    def seldom_quoted(self) -> bool:
        """Writers that choose a rare delimiter often do so to need no quotes."""
        return self.delimiter not in ",; "


@dataclass(frozen=True)
class _Reading:
    """The first lines, split by one delimiter."""

    delimiter: str
    header: Row
    below: list[Row]
    lines: tuple[int, int]  # Above the header, and up to its end.
    titles: int
    torn: bool  # Whether the header has text after a closing quote, as under a wrong delimiter.
    rival: int | None  # The lines above another row that may be the header.
    ends: list[int]  # The lines up to the end of each row below.

    def merit(self) -> tuple[bool, bool, float, int]:
        width = header.named_width(self.header)
        agreeing = sum(header.named_width(row) <= width <= len(row) for row in self.below)
        share = (agreeing + 1) / (len(self.below) + 1 + self.titles)
        return (True, not self.torn, share, width) if len(self.header) > 1 else (False, False, 0, 0)


def sniff(
    text: TextFile, options: ReadOptions, delimiters: str, whole: bytes | None = None
) -> Dialect | None:
    """None for a file with no header and no rows. `whole` is a small one's text, if it is known."""
    given = options.csv
    unread = (given.skip_rows or 0) + (given.skip_under_header or 0)
    head, lines = _head(text, unread + header.SAMPLE_ROWS, whole)
    bom = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    if _MARKUP.match(head, bom):
        raise unsupported(text.url, "XML or HTML is")
    hint = _HINT.fullmatch(lines[0]) if lines else None
    skipped = max(given.skip_rows or 0, int(bool(hint)))
    sample, stated = "".join(lines[skipped:]), given.delimiter or (hint and hint[1])
    likely = [d for d in delimiters if d in sample or d == delimiters[0]]
    readings = [r for d in stated or likely if (r := _reading(lines[skipped:], d, options))]
    if not readings:
        if re.search(r'[^\s,;|"]', sample) or len(head) >= limits.MAX_RECORD_BYTES:
            raise DataFault(f"{text.url}: its header has an unclosed quote, or is too long")
        return None
    if isinstance(given.header, tuple):
        readings = [r for r in readings if len(r.header) == len(given.header)] or readings
    best = max(readings, key=_Reading.merit) if readings[1:] else readings[0]
    if "\0" in "".join(best.header):
        raise text.wrong_encoding()
    leading.require_no_comment(
        text.url, [best.header, *best.below], skipped + best.lines[0], options
    )
    if not stated and options.known_names().isdisjoint(map(folded, best.header)):
        _require_no_other_delimiter(text.url, best)
    if best.rival:
        raise header.may_have_titles(text.url, skipped + best.lines[0], skipped + best.rival)
    from_hive = best.delimiter == CTRL_A
    names, has_header = header.column_names(text.url, best.header, best.below, options, from_hive)
    rows = best.below if has_header else [best.header, *best.below]
    ends = [*best.lines[has_header:], *best.ends]
    skip = leading.rows_to_skip(text.url, best.header if has_header else None, rows, options)
    skip = min(skip, len(rows))
    drawn = has_header and skip > 0 and leading.is_underline(best.header, rows[0])
    header_line = lines[skipped + best.lines[0]]
    aligned = drawn and (f" {best.delimiter}" in header_line or header_line[0] == " ")
    above = lines[: skipped + ends[skip]]
    size = len("".join(above).encode())
    return Dialect(
        best.delimiter,
        names,
        header.usual_width(best.header if has_header else names, best.below),
        not aligned and _is_padded(best, lines[skipped + best.lines[0] :]),
        Block(bom + size, position=1 + skip, line=len(above) + 1),
        block_size(head[size:]),
        "" if aligned and given.quote is None and '"' not in header_line else _quote(given),
        escapes=given.escape == "\\",
        may_not_quote=given.quote is None,
        may_escape=given.escape is None,
        has_quoted=has_quoted_field(sample, best.delimiter),
        aligned=aligned,
        boxed=drawn and header_line.lstrip().startswith("|") and len(names) > 1,
    )


def has_quoted_field(text: str, delimiter: str) -> bool:
    edge = re.escape(delimiter) + r"\r\n"
    return '"' in text and bool(re.search(rf'(?<![^{edge}])"(?:[^"\r\n]|"")*+"(?=[{edge}])', text))


def _quote(given: CsvOptions) -> str:
    return "" if given.quote == "none" else given.quote or '"'


def _require_no_other_delimiter(url: str, reading: _Reading) -> None:
    """A mark that every line has equally often would otherwise end up inside the values."""
    names = reading.delimiter.join(reading.header)
    if len(reading.header) > 1 and not _OTHER_DELIMITER.search(names):
        return
    rows = [reading.delimiter.join(row) for row in (reading.header, *reading.below)]
    marks = [
        mark
        for mark in dict.fromkeys(_OTHER_DELIMITER.findall(rows[0]))
        if sum(row.count(mark) == rows[0].count(mark) for row in rows) > max(0.8 * len(rows), 1)
    ]
    is_whole = len(reading.header) == 1
    for mark in marks:
        beside = mark + reading.delimiter + mark in rows[0]
        if beside or (is_whole and (mark * 2 in rows[0] or not mark.isascii())):
            fix = "if it has none such, set csv.delimiter (--delimiter)"
            raise unsupported(url, "a delimiter that is not one ASCII character is", fix)
    if is_whole and (marks or _has_spaced_columns(rows)):
        mark = repr(marks[0] if marks else " ")
        raise DataFault(
            f"{url}: it has one column, unless {mark} separates its fields; set csv.delimiter"
            " (--delimiter) to that, or to ',' for one column"
        )


def _has_spaced_columns(rows: list[str]) -> bool:
    words = [row.split() for row in rows]
    if len(words) < 2 or len(words[0]) < 2 or len(set(map(len, words))) > 1:
        return False
    columns = zip(*words[1:], strict=True)
    return any(all(re.fullmatch(r"-?[\d.]+", word) for word in each) for each in columns)


def _is_padded(reading: _Reading, lines: list[str]) -> bool:
    """Whether a space follows every delimiter, in the header and in the rows, outside quotes."""
    outside = "".join(lines)
    outside = re.sub('"[^"]*"', '"', outside) if '"' in outside else outside
    tight = re.search(re.escape(reading.delimiter) + r'[^\s"]', outside)
    return not tight and reading.delimiter + " " in outside.splitlines()[0]


def _head(text: TextFile, count: int, whole: bytes | None) -> tuple[bytes, list[str]]:
    """The first bytes, and up to `count` whole lines from them."""
    for size in (HEAD_BYTES, 16 * HEAD_BYTES, limits.MAX_RECORD_BYTES + 1):
        head = whole or text.slice(0, size)
        try:
            decoded = codecs.getincrementaldecoder("utf-8-sig")().decode(head, len(head) < size)
        except UnicodeError:
            raise text.undecodable() from None
        lines = list(islice(io.StringIO(decoded, newline=""), count + 1))
        if len(head) < size:
            return head, lines[:count]
        if len(lines) > min(count, count - header.SAMPLE_ROWS + 5):
            break
    if len(lines) < 2:
        raise limits.too_long(f"{text.url}, line 1")
    return head, lines[:-1]


def _reading(lines: list[str], delimiter: str, options: ReadOptions) -> _Reading | None:
    given = options.csv
    rows: list[Row] = []
    ends = [0]
    split = partial(
        csv.reader,
        delimiter=delimiter,
        skipinitialspace=delimiter != " ",
        quotechar=_quote(given) or None,
        quoting=csv.QUOTE_MINIMAL if _quote(given) else csv.QUOTE_NONE,
        escapechar="\\" if given.escape == "\\" else None,
    )
    # The extra line is swallowed by a quote that is still open, whose row is then dropped.
    reader = split([*lines, ""])
    with suppress(csv.Error):  # A huge field only ends the sample.
        for row in reader:
            if reader.line_num <= len(lines):
                rows.append(row)
                ends.append(reader.line_num)
            if len(row) > limits.MAX_COLUMNS:
                break
    used = [index for index, row in enumerate(rows) if header.named_width(row)]
    at = header.find_header(rows) if given.has_titles else next(iter(used), None)
    if at is None:
        return None
    below = [rows[index] for index in used if index > at]
    start, end, torn = ends[at], ends[at + 1], True
    with suppress(csv.Error):
        torn = not list(split(lines[start:end], strict=True))
    rival = header.rival_header(rows, at, options)
    titles, later = used.index(at), [ends[index + 1] for index in used if index > at]
    return _Reading(
        delimiter, rows[at], below, (start, end), titles, torn, rival and ends[rival], later
    )
