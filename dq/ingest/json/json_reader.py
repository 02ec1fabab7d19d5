"""JSON records. Polars reads the lines that are proven to share a shape; Python reads the rest."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from dq.core.errors import DataFault
from dq.core.executor import side_by_side
from dq.core.numbering import NUMBERS
from dq.ingest import limits
from dq.ingest.files import blocks, raw_blocks
from dq.ingest.files.blocks import Block, Parsed
from dq.ingest.files.raw_blocks import RawBlock
from dq.ingest.files.spool import Buffering
from dq.ingest.files.text import TextFile
from dq.ingest.json import documents, flat, record_path
from dq.ingest.json.record_path import Layout
from dq.ingest.options import JsonOptions, ReadOptions, folded
from dq.ingest.raw import REJECTS, VALUE, RawTable, Records, Style, frame_of
from dq.ingest.types import field_types
from dq.ingest.values import json_text
from dq.ingest.values.convert import from_text, nulls
from dq.ingest.values.nested import spread
from dq.ingest.values.notation import Notation
from dq.ingest.values.render import rendered

PROBE_LINES, SHAPE_LINES = 2000, 50
DECODED_BYTES = 6 * limits.MIB  # At once. Decoding takes many times the text's memory.
SPARSE = 100  # No record has more than one in so many of the keys.
Record = dict[str, Any]
Parse = Callable[[pl.DataFrame], Iterator[Records]]  # Of each `line`, with `at` and `position`.
Unwrap = Callable[[pl.DataFrame, Parse], Iterator[Records]]  # For rows that are inside messages.


def open_text(
    text: TextFile,
    name: str,
    options: ReadOptions,
    buffering: Buffering,
    first: int,
    unwrap: Unwrap | None = None,
) -> RawTable:
    if unwrap:  # A message is a record, whatever lists it holds.
        options = replace(options, json=JsonOptions(options.json.records or "."))
        buffering = replace(buffering, once=False)
    layout = record_path.sniff(text, options, by_lines=name == "jsonl")
    names: dict[str, None] = {}

    def see(records: Records) -> None:
        """Every record has a say in what the columns are, so none can appear unannounced."""
        names.update(dict.fromkeys(records.frame.columns))
        limits.check_columns(text.url, len(names))

    syntax = JsonRecords(text, layout, first, frozenset(options.known_names()), unwrap)
    for head in (
        blocks.FilePiece(syntax).head() if blocks.is_left_for_later(text, buffering) else ()
    ):
        # A wrong guess parses the file again, which only flat records can afford.
        if isinstance(head.positions, int):
            see(head)
            whole = blocks.FilePiece(syntax, frozenset(names))
            return RawTable(text.file.url, names, [whole], Style.JSON, numbering=syntax)
    pieces, count = blocks.pieces(syntax, buffering, text.is_plain() and not layout.spread, see)
    return RawTable(text.file.url, names, pieces, Style.JSON, first, count, numbering=syntax)


@dataclass(frozen=True)
class _UnnumberedBlock:
    """A block, as far as it can be read without knowing its place in the file."""

    content: Records | pl.Series  # Its flat records, or else its lines.
    size: int
    begun: int


@dataclass(frozen=True)
class JsonRecords:
    text: TextFile
    layout: Layout
    first: int
    known: frozenset[str]  # The dataset's column names, folded.
    unwrap: Unwrap | None = None

    @property
    def name(self) -> str:
        return self.text.url

    @property
    def unit(self) -> str:
        return "record" if self.layout.spread else "line"

    def numbers(self) -> Iterator[pl.DataFrame]:
        block = Block(0, position=self.first)
        for raw in self._raw_blocks(limits.BLOCK_BYTES):
            every = self._lines(raw.lines)
            used = _filled(block, every)
            yield used.select("position", line="at").cast(NUMBERS)
            block = replace(block, records=used.height, lines=len(every)).following()

    def _raw_blocks(self, size: int) -> Generator[RawBlock, None, None]:
        text, layout = self.text, self.layout
        if layout.spread:
            return (RawBlock(c) for c in documents.as_lines(text, layout.start, layout.path, size))
        # Keys are about half of the text.
        return raw_blocks.of(text, layout.start, size or 2 * limits.BLOCK_BYTES)

    def blocks(self, size: int = 0) -> Iterator[Parsed]:
        """No record runs on into the next block, so several can be split at once."""
        block, text = Block(self.layout.start, position=self.first), self.text
        with closing(self._raw_blocks(size)) as found:
            for split in side_by_side(self._split, found, 2 * text.staged):
                block, records = self._numbered(block, split)
                if block.size:
                    yield block, records
                block = block.following()
                if split.begun > limits.MAX_RECORD_BYTES:
                    raise self._too_long(block.line)

    def parse(self, block: Block, data: bytes, last: bool) -> Parsed:
        return self._numbered(block, self._split(RawBlock(data)))

    def _split(self, raw: RawBlock) -> _UnnumberedBlock:
        data = raw.lines
        if len(data) >= limits.PROOF_BYTES and not self.unwrap and (records := flat.read(data)):
            return _UnnumberedBlock(records, len(data), raw.begun)
        return _UnnumberedBlock(self._lines(data), len(data), raw.begun)

    def _lines(self, data: bytes) -> pl.Series:
        return self.text.lines(data if b"\n" in data else data.replace(b"\r", b"\n"))

    def _numbered(self, block: Block, split: _UnnumberedBlock) -> Parsed:
        block, every = replace(block, size=split.size), split.content
        if isinstance(every, Records):
            placed = replace(every, positions=block.position)
            return replace(block, records=placed.count, lines=placed.count), iter([placed])
        for index in (every.str.len_bytes() > limits.MAX_RECORD_BYTES).arg_true():
            raise self._too_long(block.line + index)
        lines = _filled(block, every)
        parse = partial(self._records, large=split.size >= limits.PROOF_BYTES)
        records = self.unwrap(lines, parse) if self.unwrap else parse(lines)
        return replace(block, records=lines.height, lines=len(every)), records

    def _too_long(self, line: int) -> DataFault:
        fix = f"if it holds the records, {record_path.SETTING}"
        return limits.too_long(f"{self.text.url}, line {line}", fix)

    def _records(self, lines: pl.DataFrame, large: bool) -> Iterator[Records]:
        shape = self._usual_shape(lines) if large else {}
        alike = lines["line"].is_null()
        if shape:
            alike = json_text.has_shape(lines["line"], pl.Struct(shape))
        odd, rejects = self._loaded(lines.filter(~alike))
        names = list({name: None for record in (shape, *odd.values()) for name in record})
        limits.check_columns(self.text.url, len(names))
        self._require_few_keys(names, max(map(len, odd.values()), default=len(names)))
        batches = int(lines["line"].estimated_size()) // DECODED_BYTES + 1
        step = min(limits.batch_rows(len(names)), lines.height // batches + 1)
        for start in range(0, lines.height, step):
            some, regular = lines.slice(start, step), alike.slice(start, step)
            first, last = some["position"][0], some["position"][-1]
            own = {at: odd[at] for at in some["position"].filter(~regular) if at in odd}
            records = _by_python(own, names)
            if regular.any():
                records = _together(_by_polars(some.filter(regular), shape, names), records)
            if records.respelled:
                rows = some["position"].is_in(rejects["position"].implode()).not_()
                records = replace(records, lines=some["line"].filter(rows))
            mine = rejects.filter(pl.col("position").is_between(first, last))
            yield replace(records, rejects=mine if mine.height else None)

    def _require_few_keys(self, names: list[str], in_one_record: int) -> None:
        """Each key would take a cell in every row."""
        most = max(limits.MAX_SPARSE_KEYS, SPARSE * in_one_record)
        if len(names) > most and sum(folded(name) not in self.known for name in names) > most:
            raise DataFault(
                f"{self.text.url}: its records would make {len(names):,} columns, nearly all empty,"
                " as when keys are ids; have such keys put in an object under one key, or declare"
                " those that are real under columns:"
            )

    def _usual_shape(self, lines: pl.DataFrame) -> dict[str, pl.DataType]:
        """That of a few records, widened for those among some more that it does not cover."""
        rest = lines.gather_every(lines.height // PROBE_LINES + 1)
        sample: list[Record] = []
        for count in (4 * SHAPE_LINES, SHAPE_LINES, SHAPE_LINES):
            sample += self._loaded(rest.head(count))[0].values()
            if not isinstance(shape := json_text.shape_of(sample, prevailing=True), pl.Struct):
                return {}
            fields, rest = field_types(shape), rest.slice(count)
            if (rest := rest.filter(~json_text.has_shape(rest["line"], shape))).is_empty():
                break
        return fields

    def _loaded(self, lines: pl.DataFrame) -> tuple[dict[int, Record], pl.DataFrame]:
        """Records by position, and the lines that are none."""
        records, rejects = {}, []
        for at, line, position in lines.iter_rows():
            place = f"record {position}" if self.layout.spread else f"line {at}"
            try:
                value = json_text.load(line)
            except RecursionError:
                raise limits.too_deep(f"{self.text.url}, {place}") from None
            except json_text.RepeatedKey:
                rejects.append((position, line, f"{place} repeats a key"))
            except ValueError:
                rejects.append((position, line, f"{place} is not valid JSON"))
            else:
                if isinstance(value, dict):
                    records[position] = value
                else:
                    rejects.append((position, line, f"{place} is not a JSON object"))
        return records, pl.DataFrame(rejects, REJECTS, orient="row")


def _filled(block: Block, every: pl.Series) -> pl.DataFrame:
    """The lines that are not blank, each with its number as a line (`at`) and as a record."""
    lines = every.to_frame("line").with_row_index("at", block.line)
    lines = lines.filter(every.str.contains(r"\S"))
    return lines.with_columns(position=pl.int_range(pl.len()) + block.position)


def _by_polars(lines: pl.DataFrame, shape: Mapping[str, pl.DataType], names: list[str]) -> Records:
    schema = {name: dtype for name, dtype in shape.items() if dtype != pl.Null}
    typed = {}
    if schema:
        decoded = lines.lazy().select(pl.col("line").str.json_decode(pl.Struct(schema))).collect()
        typed = {values.name: values for values in decoded.to_series().struct.unnest()}
    columns = [typed.get(n, nulls(n, pl.String(), lines.height)) for n in names]
    bare = {c.name: c.alias(VALUE).is_not_null() & (c.dtype != pl.String) for c in columns}
    respelled = {n: dtype for n, dtype in schema.items() if dtype.is_float() or dtype.is_nested()}
    return Records(frame_of(columns, lines.height), lines["position"], None, bare, respelled)


def _by_python(records: Mapping[int, Record], names: list[str]) -> Records:
    members: dict[str, dict[int, Any]] = defaultdict(dict)
    for row, record in enumerate(records.values()):
        for name, value in record.items():
            members[name][row] = value
    columns, bare = [], {}
    for name in names:
        values = members[name].values()
        text = pl.Series(name, list(map(json_text.as_cell, values)), pl.String)
        marks = pl.Series(VALUE, [v is not None and type(v) is not str for v in values], pl.Boolean)
        if len(values) < len(records):
            rows = pl.Series(list(members[name]), dtype=pl.UInt32)
            text, marks = spread(text, rows, len(records)), spread(marks, rows, len(records))
        columns.append(text)
        bare[name] = marks.fill_null(False)
    positions = pl.Series("position", list(records), pl.Int64)
    return Records(frame_of(columns, len(records)), positions, bare=bare)


def _together(typed: Records, odd: Records) -> Records:
    """A column stays typed if the odd records' values are plainly of its type."""
    if not odd.frame.height:
        return typed
    positions = pl.concat([typed.numbered(), odd.numbered()])
    order = positions.arg_sort()
    columns, bare = [], {}
    for usual, text in zip(typed.frame, odd.frame, strict=True):
        name, usual, text = usual.name, usual.alias(VALUE), text.alias(VALUE)
        both = [usual, text]
        if usual.dtype != pl.String:
            done = from_text(text, usual.dtype, Notation())
            plain = (
                done.unusual is None and done.values.count() == odd.bare[name].sum() == text.count()
            )
            both = [usual, done.values] if plain else [rendered(usual), text]
        columns.append(pl.concat(both).gather(order).alias(name))
        bare[name] = pl.concat([typed.bare[name], odd.bare[name]]).gather(order)
    frame = frame_of(columns, len(order))
    return Records(frame, positions.gather(order), None, bare, typed.respelled)


def as_written(records: Records, names: list[str]) -> Records:
    """With the file's own text for these respelled columns."""
    assert records.lines is not None
    names = [name for name in names if name in records.frame]
    exact = _by_python(dict(enumerate(map(json_text.load, records.lines))), names).frame
    return records.with_columns(exact)
