"""Delimited text. Polars reads the blocks that are proven regular; patterns split the others."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from dq.core.errors import DataFault
from dq.ingest import limits
from dq.ingest.formats import blocks
from dq.ingest.formats.blocks import Block
from dq.ingest.formats.csv_dialect import Dialect, sniff
from dq.ingest.formats.csv_patterns import BREAK, QUOTED, Patterns
from dq.ingest.formats.streams import TextFile
from dq.ingest.names import format_of
from dq.ingest.options import ReadOptions
from dq.ingest.raw import RawTable, Records, Style, Wanted, frame_of
from dq.storage import FileInfo

_WIDEST_PATTERN = 1000  # Columns. A pattern for more is too large to compile.
_LONE_CR = re.compile(rb"\r(?!\n)")
_line = pl.col("line")


def open_table(file: FileInfo, options: ReadOptions, room: int) -> RawTable:
    text = TextFile(file, options.csv.encoding)
    tabs = (options.format or format_of(file.url)) == "tsv"
    dialect = sniff(text, options.csv, "\t,;|" if tabs else ",;\t|")
    style = Style.SEMICOLONS if dialect and dialect.delimiter == ";" else Style.CSV
    if dialect is None:
        return RawTable(file.url, {}, [], style)
    syntax = Delimited(text, dialect)
    pieces = blocks.pieces(syntax, syntax.blocks(), lambda: dialect.width, room, text.is_plain())
    return RawTable(file.url, dict.fromkeys(dialect.names), pieces, style)


@dataclass(frozen=True)
class Delimited:
    text: TextFile
    dialect: Dialect

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns(self.dialect)

    def blocks(self) -> Iterator[tuple[Block, bytes]]:
        return blocks.cut(self.text, self.dialect.first, self.dialect.block_size, self._measure)

    def parse(self, block: Block, data: bytes, wanted: Wanted | None) -> Iterator[Records]:
        names = self.dialect.names
        chosen = [n for n, name in enumerate(names) if wanted is None or name in wanted]
        if block.clean:
            yield Records(self._read_regular(data, block.records, chosen), block.position)
            return
        records = self._split(block, data)[0].filter(~_line.str.contains(self.patterns.blank))
        records = records.with_columns(
            position=pl.int_range(pl.len()) + block.position, regular=self._regular(b'"' in data)
        )
        for some in records.iter_slices(limits.batch_rows(self.dialect.width)):
            faults = some.filter(~pl.col("regular")).select(
                "position", text="line", reason=self._fault()
            )
            rejects = faults.drop_nulls("reason")
            good = some.join(rejects, on="position", how="anti", maintain_order="left")
            fields = self._fields(good, chosen)
            yield Records(fields, good["position"], rejects if rejects.height else None)

    def _measure(self, block: Block, data: bytes, last: bool) -> Block:
        used = ~_line.str.contains(self.patterns.blank)
        short = _line.str.len_bytes() <= limits.MAX_RECORD_BYTES
        clean = (self._regular(b'"' in data) & used & short).all()
        lines = self.text.lines(data).to_frame("line")
        if lines.lazy().select(clean).collect().item():
            count = lines.height
            return replace(block, size=len(data), records=count, lines=count, clean=True)
        records, block = self._split(block, data)
        if last and block.size < len(data):
            raise self._unclosed(block.line + block.lines)
        if (long := records.filter(~short)).height:
            raise limits.too_long(f"{self.text.url}, line {long['at'][0]}")
        count, regular = records.select(used.sum(), clean=clean).row(0)
        return replace(block, records=count, clean=regular and not _LONE_CR.search(data))

    def _regular(self, quoted: bool) -> pl.Expr:
        """Whether a record is one that Polars reads rightly."""
        dialect = self.dialect
        if dialect.padded:
            return _line.is_null()
        if not quoted and dialect.width == len(dialect.names):
            delimiters = _line.str.count_matches(dialect.delimiter, literal=True)
            return (delimiters == dialect.width - 1) & ~_line.str.contains("\r", literal=True)
        if dialect.width > _WIDEST_PATTERN:
            return _line.is_null()
        return _line.str.contains(self.patterns.regular)

    def _read_regular(self, data: bytes, count: int, chosen: list[int]) -> pl.DataFrame:
        if not chosen:
            return frame_of([], count)
        dialect = self.dialect
        # Under a header of our own, Polars cannot take the first bytes for a BOM or an archive.
        heading = dialect.delimiter.join(f'"{n}"' for n in range(dialect.width)) + "\n"
        fields = pl.read_csv(
            heading.encode() + data, separator=dialect.delimiter, infer_schema=False, columns=chosen
        )
        if fields.height != count:
            raise DataFault(f"{self.text.url}: the file changed while it was being read")
        fields.columns = [dialect.names[number] for number in chosen]
        return fields

    def _split(self, block: Block, data: bytes) -> tuple[pl.DataFrame, Block]:
        """The whole records that `data` starts with, blank ones included, and their extent."""
        lines = self.text.lines(data)
        closed = b'"' not in data or lines.str.contains(self.patterns.well_formed).all()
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
            raise self._unclosed(torn["at"][0])
        size = min(int(found.str.len_bytes().sum()), len(data))
        return records, replace(block, size=size, lines=int(spans.sum()))

    def _unclosed(self, line: int) -> DataFault:
        return DataFault(
            f"{self.text.url}, line {line}: a quote is opened and not closed,"
            " so the records after it cannot be told apart"
        )

    def _fault(self) -> pl.Expr:
        """Why a record is not a row; NULL if it is one."""
        patterns, dialect, named = self.patterns, self.dialect, len(self.dialect.names)
        # With each quoted field reduced to one letter, every delimiter that is left is real.
        opening = f"(^|{patterns.sep}){patterns.pad}"
        outline = _line.str.replace_all(f'{opening}""{patterns.pad}$', "${1}")
        outline = outline.str.replace_all(opening + QUOTED, "${1}q")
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

    def _fields(self, records: pl.DataFrame, chosen: list[int]) -> pl.DataFrame:
        lines, dialect = records["line"], self.dialect
        if not chosen or (records.height and records["regular"].all()):
            return self._read_regular(lines.str.join("\n").item().encode(), len(lines), chosen)
        split = (lines + dialect.delimiter).str.extract_all(self.patterns.field + self.patterns.sep)
        columns = []
        for number in chosen:
            field = split.list.get(number).str.strip_suffix(dialect.delimiter)
            if dialect.padded and number:
                field = field.str.strip_prefix(" ")
            trimmed = field.str.strip_chars(" ")
            inner = trimmed.str.strip_prefix('"').str.strip_suffix('"')
            inner = inner.str.replace_all('""', '"', literal=True)
            field = inner.zip_with(trimmed.str.starts_with('"'), field)
            columns.append(field.alias(dialect.names[number]))
        return frame_of(columns, len(lines))
