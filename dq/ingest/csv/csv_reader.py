"""Delimited text. Polars reads what is proven regular; patterns split the rest."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import polars as pl

from dq.core.errors import DataFault
from dq.core.numbering import NUMBERS
from dq.ingest import limits
from dq.ingest.csv import footer, header, quotes, regular
from dq.ingest.csv.dialect import CTRL_A, Dialect, sniff
from dq.ingest.csv.grammar import BREAK, Patterns
from dq.ingest.files import blocks, raw_blocks
from dq.ingest.files.blocks import Block, Parsed
from dq.ingest.files.spool import Buffering
from dq.ingest.files.suffixes import unsupported
from dq.ingest.files.text import TextFile
from dq.ingest.options import ReadOptions
from dq.ingest.raw import VALUE, Piece, RawTable, Records, Style, frame_of
from dq.ingest.values.notation import null_if_empty, only

WIDEST_PATTERN = 1000  # Columns. A pattern for more is too large to compile.
NULL = "\\N"
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "0": "\0"}
_WRAPPED = re.compile(rb"\+\||\+\r?\n +\|")  # As psql marks a cell that goes on below.
_line = pl.col("line")
T = TypeVar("T")


def open_text(
    text: TextFile, name: str, options: ReadOptions, buffering: Buffering, first: int
) -> RawTable:
    if not (syntax := syntax_of(text, name, options, first)):
        return RawTable(text.file.url, {}, [], Style.CSV, first, 0)
    return table_of(syntax, *blocks.pieces(syntax, buffering, text.is_plain()), first)


def syntax_of(
    text: TextFile, name: str, options: ReadOptions, first: int = 1, head: bytes | None = None
) -> "Delimited | None":
    """None for a file with no header and no rows. `head` is all of a small one's text."""
    dialect = sniff(text, options, ("\t,;|" if name == "tsv" else ",;\t|") + CTRL_A, head)
    if dialect and first > 1:  # Skipped records keep their numbers, by which repairs go.
        start = replace(dialect.first, position=dialect.first.position + first - 1)
        dialect = replace(dialect, first=start)
    return Delimited(text, dialect, options.csv.skip_footer) if dialect else None


def table_of(syntax: "Delimited", pieces: list[Piece], count: int | None, first: int) -> RawTable:
    dialect, url = syntax.dialect, syntax.text.file.url
    style = Style.SEMICOLONS if dialect.delimiter == ";" else Style.CSV
    nulls = [NULL] if dialect.delimiter == CTRL_A else []
    schema = dict.fromkeys(dialect.names[dialect.boxed :])
    count = None if count is None else count + dialect.first.position - first
    return RawTable(url, schema, pieces, style, first, count, nulls, numbering=syntax)


@dataclass(frozen=True)
class Delimited:
    text: TextFile
    dialect: Dialect
    skip_footer: int | None
    unit = "line"

    @property
    def name(self) -> str:
        return self.text.url

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns(self.dialect)

    def blocks(self, size: int = 0) -> Iterator[Parsed]:
        found = self._cut(size or self.dialect.block_size, self.parse)
        return footer.without_footer(self.text.url, found, self.skip_footer)

    def numbers(self) -> Iterator[pl.DataFrame]:
        return (numbers for _, numbers in self._cut(self.dialect.block_size, self._number))

    def _number(self, block: Block, data: bytes, last: bool) -> tuple[Block, pl.DataFrame]:
        records, block = self._split(block, data)
        used = records.filter(~_line.str.contains(self.patterns.blank))
        numbers = used.select(position=pl.int_range(pl.len()) + block.position, line="at")
        return replace(block, records=used.height), numbers.cast(NUMBERS)

    def _cut(
        self, size: int, parse: Callable[[Block, bytes, bool], tuple[Block, T]]
    ) -> Iterator[tuple[Block, T]]:
        """A record that has line breaks may run on into the next block."""
        block, rest = self.dialect.first, b""
        with closing(raw_blocks.of(self.text, block.start, size)) as found:
            for lines, begun, last in found:
                if rest := rest + lines:
                    block, records = parse(block, rest, last)
                    rest, lines = rest[block.size :], b""  # Frees the text.
                    if block.size:
                        yield block, records
                    block = block.following()
                if len(rest) + begun > limits.MAX_RECORD_BYTES:
                    raise limits.too_long(f"{self.text.url}, line {block.line}")

    def parse(self, block: Block, data: bytes, last: bool) -> Parsed:
        found = regular.read(self.dialect, block, data)
        if found and not (last and found[0].size < len(data)):
            block, records = found[0], Records(self.named(found[1]), block.position)
        else:
            block, records = self._with_care(block, data, last)
        if self.dialect.aligned or self.dialect.boxed:
            if self.dialect.delimiter == "|" and not self.dialect.boxed and _WRAPPED.search(data):
                raise unsupported(self.text.url, "a drawn table with cells of several lines is")
            records = self._undrawn(records)
        return block, iter([header.without_repeats(records, self.dialect.delimiter)])

    def _undrawn(self, records: Records) -> Records:
        """Without the padding and the left border of a drawn table."""
        cells = [null_if_empty(c.alias(VALUE).str.strip_chars(" ")) for c in records.frame]
        text = pl.DataFrame([cell.alias(str(n)) for n, cell in enumerate(cells)])
        named = self.named(text).get_columns()[self.dialect.boxed :]
        records = replace(records, frame=frame_of(named, text.height))
        if not (self.dialect.boxed and cells[0].count()):
            return records
        outside = text.select(
            position=records.numbered(),
            text=pl.concat_str(pl.all().fill_null(""), separator=self.dialect.delimiter),
            reason=pl.lit("it has text outside the table's border"),
        )
        return records.rejecting(outside.filter(cells[0].is_not_null()))

    def named(self, fields: pl.DataFrame) -> pl.DataFrame:
        names = self.dialect.names
        named = fields[:, : len(names)] if fields.width > len(names) else fields.clone()
        named.columns = names
        return named

    def _with_care(self, block: Block, data: bytes, last: bool) -> tuple[Block, Records]:
        records, block = self._split(block, data)
        if last and block.size < len(data):
            raise self._unclosed(block.line + block.lines, data, data[block.size :])
        if (long := records.filter(_line.str.len_bytes() > limits.MAX_RECORD_BYTES)).height:
            raise limits.too_long(f"{self.text.url}, line {long['at'][0]}")
        used = records.lazy().filter(~_line.str.contains(self.patterns.blank))
        records = used.with_columns(
            position=pl.int_range(pl.len()) + block.position,
            regular=self._regular(self._is_marked(data)),
        ).collect()
        odd = records.filter(~pl.col("regular") | _line.str.contains("\n", literal=True))
        if odd.height and self.dialect.quote:
            quotes.require_plain_meaning(self.text.url, self.dialect, odd)
        faults = odd.filter(~pl.col("regular")).select(
            "position", text="line", reason=self._fault()
        )
        rejects = faults.drop_nulls("reason")
        good = records.filter(~pl.col("position").is_in(rejects["position"].implode()))
        fields = frame_of(list(map(null_if_empty, self._fields(good))), good.height)
        found = Records(fields, good["position"], rejects if rejects.height else None)
        return replace(block, records=records.height), found

    def _is_marked(self, data: bytes) -> bool:
        """Whether there are quotes or escapes."""
        marks = self.dialect.quote + "\\" * self.dialect.escapes
        return any(mark in data for mark in marks.encode())

    def _regular(self, marked: bool) -> pl.Expr:
        """Whether a record is one that Polars reads rightly."""
        dialect = self.dialect
        if dialect.padded:
            return _line.is_null()
        if not marked and dialect.width == len(dialect.names):
            delimiters = _line.str.count_matches(dialect.delimiter, literal=True)
            return (delimiters == dialect.width - 1) & ~_line.str.contains("\r", literal=True)
        if dialect.width > WIDEST_PATTERN:
            return _line.is_null()
        return _line.str.contains(f"^{self.patterns.regular}$")

    def _split(self, block: Block, data: bytes) -> tuple[pl.DataFrame, Block]:
        """The whole records that `data` starts with, blank ones included, and their block."""
        lines = self.text.lines(data)
        closed = not self._is_marked(data) or lines.str.contains(self.patterns.well_formed).all()
        if closed and not lines.str.contains("\r", literal=True).any():
            records = lines.to_frame("line").with_row_index("at", block.line)
            return records, replace(block, size=len(data), lines=len(lines))
        text = self.text.series(data if data.endswith((b"\n", b"\r")) else data + b"\n")
        # The second choice takes all that follows an open quote, so that nothing is skipped.
        found = text.str.extract_all(f"{self.patterns.record}|(?s:.+)").explode()
        if not found.tail(1).str.contains(f"^{self.patterns.record}$").item():
            found = found.head(-1)
        spans = found.str.count_matches(BREAK).cast(pl.Int64)
        bare = found.str.strip_suffix("\n").str.strip_suffix("\r")
        records = pl.DataFrame({"line": bare, "at": spans.cum_sum() - spans + block.line})
        # Such a quote was "closed" by the one that opens a later field, with records in between.
        torn = records.filter(spans > 1).filter(~_line.str.contains(self.patterns.well_formed))
        if torn.height:
            raise self._unclosed(torn["at"][0], data)
        size = min(int(found.str.len_bytes().sum()), len(data))
        return records, replace(block, size=size, lines=int(spans.sum()))

    def _unclosed(self, line: int, data: bytes, rest: bytes = b"") -> DataFault:
        return quotes.unclosed(f"{self.text.url}, line {line}", self.dialect, data, rest)

    def _fault(self) -> pl.Expr:
        """Why a record is not a row; NULL if it is one."""
        patterns, dialect, named = self.patterns, self.dialect, len(self.dialect.names)
        # With each quoted field reduced to one letter, every delimiter that is left is real.
        opening = f"(^|{patterns.sep}){patterns.pad}"
        outline = _line.str.replace_all(r"(?s)\\.", "e") if dialect.escapes else _line
        outline = outline.str.replace_all(f"{opening}{patterns.empty}{patterns.pad}$", "${1}")
        outline = outline.str.replace_all(opening + patterns.quoted, "${1}q")
        count = outline.str.count_matches(dialect.delimiter, literal=True) + 1
        used = outline.str.strip_chars_end(dialect.delimiter + " ")
        filled = used.str.count_matches(dialect.delimiter, literal=True) + 1
        miscounted = f"line {{}} has {{}} field(s) where the header has {named}"
        return (
            pl.when(~_line.str.contains(patterns.well_formed))
            .then(pl.format("line {} has text after a closing quote", "at"))
            .when(~count.is_between(named, dialect.width) | (filled > named))
            .then(pl.format(miscounted, "at", count))
        )

    def _fields(self, records: pl.DataFrame) -> pl.DataFrame:
        """Of records that are rows. Only the irregular ones are split by pattern."""
        dialect, plain = self.dialect, records["regular"]
        frames = []
        if plain.any():
            text = records["line"].filter(plain).str.join("\n").cast(pl.Binary).item()
            fields = regular.scan(text, dialect.delimiter, dialect.quote, dialect.width)
            frames.append(fields.collect()[:, : len(dialect.names)])
        if not frames or not plain.all():
            lines = records["line"].filter(~plain) + dialect.delimiter
            split = lines.str.extract_all(self.patterns.field + self.patterns.sep)
            numbers = range(len(dialect.names))
            frames.append(pl.DataFrame({str(n): self._field(split, n) for n in numbers}))
        if len(frames) == 1:
            return self.named(frames[0])
        order = pl.concat([plain.arg_true(), (~plain).arg_true()]).arg_sort()
        return self.named(pl.concat(frames)[order])

    def _field(self, split: pl.Series, number: int) -> pl.Series:
        dialect, quote = self.dialect, self.dialect.quote
        field = split.list.get(number).str.strip_suffix(dialect.delimiter).alias(VALUE)
        if dialect.padded and number:
            field = field.str.strip_prefix(" ")
        escapes = {}
        if dialect.escapes:
            field = only(field, field != NULL)
            escapes = {mark: mark for mark in f"\\\r\n{dialect.delimiter}{quote}"}
            # Writers that quote leave the backslash of C:\new as it is.
            escapes = {f"\\{a}": b for a, b in (escapes | ({} if quote else _CONTROLS)).items()}
        bare = field.str.replace_many(escapes) if escapes else field
        if not quote:
            return bare
        trimmed = field.str.strip_chars(" ")
        inner = trimmed.str.strip_prefix(quote).str.strip_suffix(quote)
        inner = inner.str.replace_many(escapes | {quote * 2: quote})
        return inner.zip_with(trimmed.str.starts_with(quote).fill_null(False), bare)
