"""An edited export of quarantine, read as whoever saved it meant it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl

from dq import ingest, storage
from dq.core.columns import column
from dq.core.errors import ConfigError, DataFault, NotFound, UnreadableFile, did_you_mean
from dq.core.partition import Partition
from dq.core.source import Source, settled
from dq.ingest import inference
from dq.ingest.assembly import assemble
from dq.ingest.files.spool import Buffering
from dq.ingest.files.suffixes import named_format
from dq.ingest.formats import open_file
from dq.ingest.options import ColumnSpec, CsvOptions, ReadOptions, folded
from dq.ingest.raw import Style, narrowed
from dq.ingest.types import instance, parse_type
from dq.ingest.values.notation import Notation
from dq.lake import Lake
from dq.lake.quarantine import OWN_COLUMNS
from dq.operations import spreadsheet
from dq.operations.backlog import CONTEXT, DISCARD, ID
from dq.operations.edited_sheet import EditedSheet, no_ids
from dq.operations.respelling import Cell, Habits, Speller, Unclear
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.raw.reader import DateReader

MOST_EDITS = 1_000_000


@dataclass(frozen=True)
class Change:
    """A cell that has new text."""

    row_id: str
    partition: Partition
    file: str
    name: str
    text: str


@dataclass(frozen=True)
class Edits:
    rows: pl.DataFrame  # All text.
    habits: Habits = Habits()
    notes: Sequence[str] = ()  # The columns that are left out, since they are not the dataset's.


def read_edits(
    lake: Lake, path: str, encoding: str = "utf-8", given: Habits | None = None
) -> Edits:
    """Through the same readers as raw files. The file's form adds to the `given` habits."""
    if not (file := storage.at(path).stat(path)):
        raise NotFound(f"{path}: no such file")
    sheet = EditedSheet.of(file) if named_format(path) == "xlsx" else None
    options = replace(_options(lake, encoding), sheet=sheet.name if sheet else None)
    tables = open_file(file, options, Buffering())
    rows = settled(assemble(tables, options, [file]), _whole)
    if ID not in rows.columns:
        raise no_ids(path)
    notes = [name for name in rows.columns if name not in options.columns]
    absent = [name for name in options.columns if name not in (*rows.columns, *OWN_COLUMNS)]
    for name in notes:
        if hint := did_you_mean(name, absent):
            raise ConfigError(
                f'{path}: the dataset has no column "{name}"; {hint} If it holds notes, rename it'
            )
    rows = narrowed(rows, options.columns)
    rows = rows.filter(pl.any_horizontal(pl.all().is_not_null()))
    styles = {table.style for table in tables}
    if not (sheet or Style.TYPED in styles):
        rows = rows.select(spreadsheet.unguarded(column(n)).alias(n) for n in rows.columns)
    if DISCARD in rows.columns:
        rows = rows.with_columns(spreadsheet.unless_no(pl.col(DISCARD)).alias(DISCARD))
    typed = not any(style.has_own_marks for style in styles)
    habits = replace(given or Habits(), semicolons=Style.SEMICOLONS in styles, typed=typed)
    return Edits(rows, replace(habits, sheet=sheet), notes)


def _options(lake: Lake, encoding: str) -> ReadOptions:
    known = [*lake.quarantine.table.types(), *lake.raw_types(), *lake.dataset.columns, ID, DISCARD]
    known += CONTEXT
    spelled = {folded(name): name for name in reversed(known)}.values()
    columns = {n: ColumnSpec("string", aliases=(spreadsheet.guarded_name(n),)) for n in spelled}
    every_row = CsvOptions(encoding=encoding, skip_under_header=0, skip_footer=0)
    return ReadOptions(every_row, columns, unheaded=True)


def _whole(source: Source) -> pl.DataFrame:
    frames = [pl.DataFrame(schema=dict.fromkeys(source.schema, pl.String))]
    for batch in (batch for shard in source.shards for batch in shard.read()):
        if batch.rejects is not None and batch.rejects.height:
            position, reason = batch.rejects.select("position", "reason").row(0)
            raise ConfigError(f"{batch.file}: record {position}: {reason}; nothing was repaired")
        frames.append(ingest.as_text(batch))
    return pl.concat(frames)


def respelled(lake: Lake, changes: Sequence[Change], habits: Habits) -> list[str]:
    """The text to store for each change. One that has two readings refuses them all."""
    readings = {at: Reading.of(lake, at) for at in {change.partition for change in changes}}
    places = {(change.partition, change.file, change.name) for change in changes}
    columns = {(at, file, name): readings[at].column(file, name) for at, file, name in places}
    cells = [Cell(c.text, *columns[c.partition, c.file, c.name]).typed() for c in changes]
    speller, texts = Speller.of(cells, habits), []
    for change, cell in zip(changes, cells, strict=True):
        try:
            texts.append(speller.respelled(cell))
        except Unclear as doubt:
            place = f'{change.row_id}: its "{change.name}"'
            raise ConfigError(f"{place} {doubt}. Nothing was repaired") from None
    return texts


@dataclass(frozen=True)
class Reading:
    """How the gate reads one date's columns."""

    options: ReadOptions
    types: Mapping[str, pl.DataType]
    learnt: Mapping[str, Iterable[str]]

    @classmethod
    def of(cls, lake: Lake, partition: Partition) -> "Reading":
        """A date that was never published has its types and marks only in its files."""
        options = lake.read_options(partition, lake.registry(), lake.raw_types())
        types, learnt = dict(options.stored), dict[str, Iterable[str]]()
        types |= {n: parse_type(spec.type) for n, spec in options.columns.items() if spec.type}
        with suppress(DataFault, UnreadableFile):  # The gate will say so.
            if files := files_of(lake.dataset, partition):
                source = DateReader.of(lake, partition).open(files)
                types, learnt = types | dict(source.schema), dict(source.notations)
        return cls(options, types, learnt)

    def column(self, file: str, name: str) -> tuple[pl.DataType, Notation]:
        options = self.options
        name = options.spellings().get(folded(name), name)
        spec = options.columns.get(name, ColumnSpec())
        shown = set(self.learnt.get(name) or options.remembered.get(name, ()))
        notation = inference.configured(Style.CSV, options)
        decimal = notation.decimal or ("," if shown & {".", ","} == {","} else ".")
        if (options.format or named_format(file)) not in ("csv", "tsv", None) and not spec.format:
            decimal = (notation.decimal or ".") if named_format(file) == "xlsx" else "."
        orders = shown & {"day", "month"}
        if notation.day_first is None and len(orders) == 1:
            notation = replace(notation, day_first="day" in orders)
        dtype = instance(self.types.get(name, pl.Null))
        return dtype, replace(notation, decimal=decimal, format=spec.format)
