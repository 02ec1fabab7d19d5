"""Delimited text. Polars reads the blocks that are proven regular; patterns split the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from dq.errors import DataFault
from dq.ingest import limits
from dq.ingest.formats import blocks
from dq.ingest.formats.blocks import Block
from dq.ingest.formats.csv_dialect import Dialect, sniff
from dq.ingest.formats.streams import Text
from dq.ingest.names import format_of
from dq.ingest.options import ReadOptions
from dq.ingest.raw import Records, Style, Table, Wanted, frame_of
from dq.storage import FileInfo

_QUOTED = '"(?:[^"]|"")*"'
_BREAK = r"\r\n|\n|\r"
_WIDEST_PATTERN = 1000  # Columns. A pattern for more is too large to compile.
_line = pl.col("line")


def open_table(file: FileInfo, options: ReadOptions, room: int) -> Table:
    text = Text(file, options.csv.encoding)
    tabs = (options.format or format_of(file.url)) == "tsv"
    dialect = sniff(text, options.csv, "\t,;|" if tabs else ",;\t|")
    style = Style.SEMICOLONS if dialect and dialect.delimiter == ";" else Style.CSV
    if dialect is None:
        return Table(file.url, {}, [], style)
    syntax = Delimited(text, dialect)
    pieces, held = blocks.pieces(
        syntax, syntax.blocks(), lambda: dialect.width, room, text.is_plain()
    )
    return Table(file.url, dict.fromkeys(dialect.names), pieces, style, held)


@dataclass(frozen=True)
class Patterns:
    """A quote opens a field only at its start, after any spaces; elsewhere it is an inch mark."""

    dialect: Dialect

    @cached_property
    def sep(self) -> str:
        return rf"\x{ord(self.dialect.delimiter):02x}"

    @cached_property
    def pad(self) -> str:
        return "" if self.dialect.delimiter == " " else " *"

    @cached_property
    def bare(self) -> str:
        return rf'{self.pad}(?:[^ "{self.sep}\r\n][^{self.sep}\r\n]*)?'

    @cached_property
    def field(self) -> str:
        """Any field whose quote is closed, even if text follows the quote."""
        tail = rf'(?:[^"{self.sep}\r\n][^{self.sep}\r\n]*)?'
        return f"(?:{self.pad}{_QUOTED}{tail}|{self.bare})"

    @cached_property
    def record(self) -> str:
        return f"{self.field}(?:{self.sep}{self.field})*(?:{_BREAK})"

    @cached_property
    def well_formed(self) -> str:
        field = f"(?:{self.pad}{_QUOTED}{self.pad}|{self.bare})"
        return f"^{field}(?:{self.sep}{field})*$"

    @cached_property
    def regular(self) -> str:
        """A record that every CSV reader takes the same way."""
        field = rf'(?:{_QUOTED}|[^"{self.sep}\r\n]*)'
        named, unnamed = len(self.dialect.names), self.dialect.width - len(self.dialect.names)
        return f'^{field}(?:{self.sep}{field}){{{named - 1}}}(?:{self.sep}(?:"")?){{{unnamed}}}$'

    @cached_property
    def blank(self) -> str:
        # In a file of one column, "" is how a row with a NULL is told from a blank line.
        empty = '|""' if self.dialect.width > 1 else ""
        return rf"^[ \t\x1a]*(?:(?:[ \t]{empty})*{self.sep}(?:[ \t]{empty})*)*$"


@dataclass(frozen=True)
class Delimited:
    text: Text
    dialect: Dialect

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns(self.dialect)

    def blocks(self) -> Iterator[tuple[Block, bytes]]:
        return blocks.cut(self.text, self.dialect.first, self.dialect.block_size, self._measure)

    def parse(self, block: Block, data: bytes, wanted: Wanted | None) -> Iterator[Records]:
        names = self.dialect.names
        chosen = [n for n, name in enumerate(names) if wanted is None or name in wanted]
        if not block.clean:
            yield from self._parse_with_care(block, data, chosen)
        elif chosen:
            fields = self._read_regular(data, chosen)
            if fields.height != block.records:
                raise DataFault(f"{self.text.url}: the file changed while it was being read")
            yield Records(fields, block.position)
        else:
            yield Records(frame_of([], block.records), block.position)

    def _measure(self, block: Block, data: bytes, last: bool) -> Block:
        lines = self.text.lines(data)
        if self._all_regular(lines, quoted=b'"' in data):
            count = len(lines)
            return replace(block, size=len(data), records=count, lines=count, clean=True)
        found = self._split(block, data)
        size, lines_used = int(found["size"].sum()), int(found["lines"].sum())
        if last and size < len(data):
            raise self._unclosed(block.line + lines_used)
        records = found.filter("used")["line"]
        clean = len(records) == found.height and self._all_regular(records, quoted=True)
        clean &= not found["old_mac"].any()
        size = min(size, len(data))
        return replace(block, size=size, records=len(records), lines=lines_used, clean=clean)

    def _all_regular(self, records: pl.Series, quoted: bool) -> bool:
        dialect = self.dialect
        if quoted or dialect.width > len(dialect.names):
            if dialect.width > _WIDEST_PATTERN:
                return False
            regular = _line.str.contains(self.patterns.regular)
        else:
            regular = _line.str.count_matches(dialect.delimiter, literal=True) == dialect.width - 1
            regular &= ~_line.str.contains("\r", literal=True)
        regular &= ~_line.str.contains(self.patterns.blank)
        regular &= _line.str.len_bytes() <= limits.MAX_RECORD_BYTES
        return records.to_frame("line").lazy().select(regular.all()).collect().item()

    def _read_regular(self, data: bytes, chosen: list[int]) -> pl.DataFrame:
        dialect = self.dialect
        numbers = [str(number) for number in range(dialect.width)]
        # Under a header of our own, Polars cannot take the first bytes for a BOM or an archive.
        heading = dialect.delimiter.join(f'"{number}"' for number in numbers).encode() + b"\n"
        fields = pl.read_csv(
            heading + data, separator=dialect.delimiter, infer_schema=False, columns=chosen
        )
        columns = [
            self._unpadded(field, number).alias(dialect.names[number])
            for number, field in zip(chosen, fields, strict=True)
        ]
        return frame_of(columns, fields.height)

    def _unpadded(self, field: pl.Series, number: int) -> pl.Series:
        return field.str.strip_prefix(" ") if self.dialect.padded and number else field

    def _split(self, block: Block, data: bytes) -> pl.DataFrame:
        """The whole records that `data` starts with, blank ones included."""
        text = self.text.series(data if data.endswith((b"\n", b"\r")) else data + b"\n")
        # The second choice takes all that follows an open quote, so that nothing is skipped.
        found = text.str.extract_all(f"{self.patterns.record}|(?s:.+)").explode()
        if not found.tail(1).str.contains(f"^{self.patterns.record}$").item():
            found = found.head(-1)
        lines = _line.str.count_matches(_BREAK).cast(pl.Int64)
        record = _line.str.strip_suffix("\n").str.strip_suffix("\r")
        records = found.to_frame("line").select(
            line=record,
            size=_line.str.len_bytes(),
            lines=lines,
            at=lines.cum_sum() - lines + block.line,
            used=~record.str.contains(self.patterns.blank),
            old_mac=_line.str.ends_with("\r"),
            well_formed=record.str.contains(self.patterns.well_formed),
        )
        if (long := records.filter(pl.col("size") > limits.MAX_RECORD_BYTES)).height:
            raise limits.too_long(f"{self.text.url}, line {long['at'][0]}")
        # Such a quote was "closed" by the one that opens a later field, with records in between.
        if (torn := records.filter(~pl.col("well_formed") & (pl.col("lines") > 1))).height:
            raise self._unclosed(torn["at"][0])
        return records

    def _unclosed(self, line: int) -> DataFault:
        return DataFault(
            f"{self.text.url}, line {line}: a quote is opened and not closed,"
            " so the records after it cannot be told apart"
        )

    def _parse_with_care(self, block: Block, data: bytes, chosen: list[int]) -> Iterator[Records]:
        records = self._split(block, data).filter("used")
        records = records.with_columns(position=pl.int_range(pl.len()) + block.position)
        for some in records.iter_slices(limits.batch_rows(self.dialect.width)):
            judged = some.with_columns(reason=self._fault())
            good = judged.filter(pl.col("reason").is_null())
            bad = judged.filter(pl.col("reason").is_not_null())
            rejects = bad.select("position", text="line", reason="reason") if bad.height else None
            yield Records(self._fields(good["line"], chosen), good["position"], rejects)

    def _fault(self) -> pl.Expr:
        patterns, dialect, named = self.patterns, self.dialect, len(self.dialect.names)
        # With each quoted field reduced to one letter, every delimiter that is left is real.
        outline = _line.str.replace_all(
            f'(^|{patterns.sep}){patterns.pad}""{patterns.pad}$', "${1}"
        )
        outline = outline.str.replace_all(f"(^|{patterns.sep}){patterns.pad}{_QUOTED}", "${1}q")
        count = outline.str.count_matches(dialect.delimiter, literal=True) + 1
        used = outline.str.strip_chars_end(dialect.delimiter + " ")
        filled = used.str.count_matches(dialect.delimiter, literal=True) + 1
        return (
            pl.when(~pl.col("well_formed"))
            .then(pl.format("line {} has text after a closing quote", "at"))
            .when(~count.is_between(named, dialect.width) | (filled > named))
            .then(pl.format(f"line {{}} has {{}} fields where the header has {named}", "at", count))
        )

    def _fields(self, records: pl.Series, chosen: list[int]) -> pl.DataFrame:
        if not chosen:
            return frame_of([], len(records))
        if len(records) and self._all_regular(records, quoted=True):
            return self._read_regular((records.str.join("\n").item() + "\n").encode(), chosen)
        delimiter, patterns = self.dialect.delimiter, self.patterns
        split = (records + delimiter).str.extract_all(patterns.field + patterns.sep)
        columns = []
        for number in chosen:
            field = self._unpadded(split.list.get(number).str.strip_suffix(delimiter), number)
            trimmed = field.str.strip_chars(" ")
            inner = trimmed.str.strip_prefix('"').str.strip_suffix('"')
            inner = inner.str.replace_all('""', '"', literal=True)
            field = inner.zip_with(trimmed.str.starts_with('"'), field)
            columns.append(field.alias(self.dialect.names[number]))
        return frame_of(columns, len(records))
