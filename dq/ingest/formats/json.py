"""JSON records. Polars reads the lines that are proven to share a shape; Python reads the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from dq.core.executor import one_ahead
from dq.core.source import Shortcut
from dq.ingest import limits
from dq.ingest.formats import blocks, json_arrays
from dq.ingest.formats.blocks import Block
from dq.ingest.formats.streams import TextFile
from dq.ingest.names import format_of
from dq.ingest.options import ReadOptions
from dq.ingest.raw import REJECTS, VALUE, RawTable, Records, Style, Wanted, frame_of
from dq.ingest.types import field_types
from dq.ingest.values import json_text
from dq.ingest.values.convert import nulls
from dq.ingest.values.render import rendered
from dq.storage import FileInfo

SHAPE_LINES = 100
PATTERN_BYTES = 1 << 17  # Below this, compiling a pattern costs more than it saves.
_BOM = b"\xef\xbb\xbf"
_ARRAY_OF_RECORDS = re.compile(rb"\s*\[\s*[{\]]")
_INDENTED = re.compile(rb"\s*(\[|\{[ \t\r]*\n)")
Record = dict[str, Any]


def open_table(file: FileInfo, options: ReadOptions, room: int) -> RawTable:
    text = TextFile(file, options.csv.encoding)
    head = text.slice(0, 1 << 16)
    if b"\0" in head[:4]:
        raise text.undecodable()
    by_lines = (options.format or format_of(file.url)) == "jsonl"
    spread = (_ARRAY_OF_RECORDS if by_lines else _INDENTED).match(head.removeprefix(_BOM))
    syntax = JsonRecords(text, len(_BOM) if head.startswith(_BOM) else 0, bool(spread))
    names: dict[str, None] = {}

    def listed() -> Iterator[tuple[Block, bytes]]:
        """Every record has a say in what the columns are, so none can appear unannounced."""
        large = file.size > blocks.HELD_FILE_BYTES
        for block, data in one_ahead(syntax.blocks()) if large else syntax.blocks():
            block, found = syntax.inspect(block, data)
            names.update(found)
            limits.check_columns(file.url, len(names))
            yield block, data

    every = listed()
    pieces = blocks.pieces(syntax, every, names.__len__, room, text.is_plain() and not spread)
    for _ in every:
        pass
    return RawTable(file.url, names, pieces, Style.JSON)


@dataclass(frozen=True)
class JsonRecords:
    text: TextFile
    start: int
    spread: bool  # Whether records span lines or share them, as in an array.

    def blocks(self) -> Iterator[tuple[Block, bytes]]:
        if self.spread:
            return json_arrays.as_lines(self.text, self.start)
        return blocks.cut(self.text, Block(self.start), limits.BATCH_BYTES, self._measure)

    def inspect(self, block: Block, data: bytes) -> tuple[Block, dict[str, None]]:
        """The block, marked clean if all its lines share a shape, and its records' keys."""
        lines = self._lines(block, data)
        shape, alike = self._shared_shape(lines, block)
        names = dict.fromkeys(shape)
        for record in self._loaded(lines.filter(~alike))[0].values():
            names.update(dict.fromkeys(record))
        return replace(block, clean=bool(alike.all())), names

    def parse(self, block: Block, data: bytes, wanted: Wanted | None) -> Iterator[Records]:
        lines = self._lines(block, data)
        shape, alike = self._shared_shape(lines, block)
        if not all(_keeps_text(shape[n], wanted[n]) for n in wanted or () if wanted and n in shape):
            alike = alike & False
        odd, rejects = self._loaded(lines.filter(~alike))
        names = {name: None for record in (shape, *odd.values()) for name in record}
        step = limits.batch_rows(len(names))
        chosen = [name for name in names if wanted is None or name in wanted]
        for start in range(0, lines.height, step):
            span = range(block.position + start, block.position + start + step)
            regular = lines.slice(start, step).filter(alike.slice(start, step))
            records = _together(
                _by_polars(regular, shape, chosen),
                _by_python({at: odd[at] for at in span if at in odd} if odd else {}, chosen),
            )
            mine = rejects.filter(pl.col("position").is_between(span[0], span[-1]))
            yield replace(records, rejects=mine if mine.height else None)

    def _measure(self, block: Block, data: bytes, last: bool) -> Block:
        lines = self._split(data)
        if len(long := (lines.str.len_bytes() > limits.MAX_RECORD_BYTES).arg_true()):
            raise limits.too_long(f"{self.text.url}, line {block.line + long[0]}")
        records = int(lines.str.contains(r"\S").sum())
        return replace(block, size=len(data), records=records, lines=len(lines))

    def _split(self, data: bytes) -> pl.Series:
        return self.text.lines(data if b"\n" in data else data.replace(b"\r", b"\n"))

    def _lines(self, block: Block, data: bytes) -> pl.DataFrame:
        lines = self._split(data)
        numbered = lines.to_frame("line").with_row_index("at", block.line)
        used = numbered.filter(lines.str.contains(r"\S"))
        return used.with_columns(position=pl.int_range(pl.len()) + block.position)

    def _shared_shape(
        self, lines: pl.DataFrame, block: Block
    ) -> tuple[dict[str, pl.DataType], pl.Series]:
        """The shape of the first records, and which lines have it."""
        if block.size >= PATTERN_BYTES:
            shape = json_text.shape_of(self._loaded(lines.head(SHAPE_LINES))[0].values())
            if isinstance(shape, pl.Struct):
                every = lines["line"].is_not_null()
                alike = every if block.clean else json_text.has_shape(lines["line"], shape)
                return field_types(shape), alike
        return {}, lines["line"].is_null()

    def _loaded(self, lines: pl.DataFrame) -> tuple[dict[int, Record], pl.DataFrame]:
        """Records by position, and the lines that are none."""
        records, rejects = {}, []
        for at, line, position in lines.iter_rows():
            place = f"record {position}" if self.spread else f"line {at}"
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


def _keeps_text(shape: pl.DataType, target: pl.DataType | Shortcut | None) -> bool:
    """Polars respells floats and nested values, which matters if they end up as text."""
    assert not isinstance(target, Shortcut), "Only typed files are offered shortcuts."
    if target is None or not (shape.is_float() or shape.is_nested()):
        return True
    if isinstance(target, pl.Decimal):
        return target.scale <= 6
    return target.is_numeric() if shape.is_float() else target.base_type() == shape.base_type()


def _by_polars(lines: pl.DataFrame, shape: dict[str, pl.DataType], chosen: list[str]) -> Records:
    schema = {name: shape[name] for name in chosen if shape.get(name, pl.Null) != pl.Null}
    typed = pl.DataFrame()
    if schema and lines.height:
        text = lines["line"]
        if len(schema) == 1:  # As in the pass for repeated keys.
            text = json_text.only_member(text, shape, *schema)
        typed = pl.read_ndjson(text.str.join("\n").cast(pl.Binary).item(), schema=schema)
    columns, bare = [], {}
    for name in chosen:
        values = typed[name] if name in typed else nulls(name, pl.String(), lines.height)
        columns.append(rendered(values))
        bare[name] = values.alias(VALUE).is_not_null() & (values.dtype != pl.String)
    return Records(frame_of(columns, lines.height), lines["position"], bare=bare)


def _by_python(records: dict[int, Record], chosen: list[str]) -> Records:
    columns, bare = [], {}
    for name in chosen:
        values = [record.get(name) for record in records.values()]
        columns.append(pl.Series(name, list(map(json_text.as_cell, values)), pl.String))
        marks = [value is not None and type(value) is not str for value in values]
        bare[name] = pl.Series(VALUE, marks, pl.Boolean)
    positions = pl.Series("position", list(records), pl.Int64)
    return Records(frame_of(columns, len(records)), positions, bare=bare)


def _together(a: Records, b: Records) -> Records:
    if not (a.frame.height and b.frame.height):
        return a if a.frame.height else b
    positions = pl.concat([a.numbered(), b.numbered()])
    order = positions.arg_sort()
    frame = pl.concat([a.frame, b.frame])[order] if a.frame.width else frame_of([], len(order))
    bare = {name: pl.concat([a.bare[name], b.bare[name]]).gather(order) for name in a.bare}
    return Records(frame, positions.gather(order), bare=bare)
