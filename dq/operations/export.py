"""Quarantined rows as a file for someone to correct."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import polars as pl

from dq.core.columns import column
from dq.core.errors import ConfigError, StorageError
from dq.core.partition import Partition
from dq.ingest.options import folded
from dq.lake import Lake
from dq.lake.quarantine import DATE, REASONS, RECORD, RULES
from dq.operations import spreadsheet, workbook
from dq.operations.backlog import CONTEXT, DISCARD, ID, for_editing
from dq.operations.edits import MOST_EDITS, Reading
from dq.operations.outputs import require_outside
from dq.pipeline.rows.selected import bound
from dq.pipeline.rows.split import UNPARSED
from dq.pipeline.run_context import load_plugins
from dq.rules.columns_read import columns_of

MOST_CELLS = 5_000_000
# The checks that are no rules, as the gate words them.
OF_A_COLUMN = re.compile(r'(?s)(?:Column|Key|Order_by) "(.*)" (?:fits its type|is not NULL)')
OF_THE_KEY = re.compile(r"(?s)Key .* has one version")


def export(lake: Lake, rows: pl.LazyFrame, path: Path) -> int:
    require_outside(lake.dataset.project, str(path))
    if not (write := WRITERS.get(path.suffix.lower())):
        raise ConfigError(f"{path}: export to a name that ends in .xlsx, .csv or .parquet")
    found = rows.collect()
    try:
        write(lake, found, path)
    except OSError as error:
        raise StorageError(f"{path}: cannot write: {error}") from None
    return found.height


def _parquet(lake: Lake, rows: pl.DataFrame, path: Path) -> None:
    for_editing(lake, rows.lazy()).collect().write_parquet(path)


def _csv(lake: Lake, rows: pl.DataFrame, path: Path) -> None:
    table = for_editing(lake, rows.lazy()).collect()
    numeric = {name for name, dtype in lake.raw_types().items() if dtype.is_numeric()}
    table.select(
        spreadsheet.guarded(column(n), n in numeric).alias(spreadsheet.guarded_name(n))
        for n in table.columns
    ).write_csv(path, include_bom=True)  # Without a BOM, Excel does not assume UTF-8.


def _workbook(lake: Lake, rows: pl.DataFrame, path: Path) -> None:
    table = for_editing(lake, rows.lazy()).collect()
    if table.height > (most := min(MOST_EDITS, MOST_CELLS // table.width)):
        raise ConfigError(
            f"{path}: {table.height:,} rows are past a workbook's limit of {most:,}; choose some"
            " with --date or --reason, or export to .csv"
        )
    names = list(dict.fromkeys([ID, REASONS, *table.columns]))
    table = table.select(map(column, names))
    lengths = (values.alias("text").str.len_chars().max() for values in table)
    widths = {n: max(len(n), int(str(most or 0))) for n, most in zip(names, lengths, strict=True)}
    marked = map(workbook.Row, table.iter_rows(), _marks(lake, rows, names))
    workbook.write(path, widths, marked, _typed(lake, rows, table), {ID, *CONTEXT} - {REASONS})


def _typed(lake: Lake, rows: pl.DataFrame, table: pl.DataFrame) -> set[str]:
    """The columns whose values a spreadsheet has a type for, and can hold in full."""
    types = dict(lake.raw_types())
    if rows.height and not types.keys() >= set(table.columns) - {ID, DISCARD, *CONTEXT}:
        types = {**Reading.of(lake, Partition(rows[DATE][-1])).types, **types}
    found = set()
    for values in table:
        dtype = types.get(values.name, pl.String())
        digits = values.alias("text").str.count_matches(r"\d")
        is_short = dtype.is_float() or not (digits > workbook.DIGITS).any()
        if (dtype.is_numeric() and is_short) or dtype in (pl.Date, pl.Datetime, pl.Boolean):
            found.add(values.name)
    return found


def _marks(lake: Lake, rows: pl.DataFrame, names: Sequence[str]) -> Iterator[dict[int, str]]:
    """For each row, the cells that its failed checks are about."""
    dataset, inputs = lake.dataset, {}
    load_plugins(dataset.project)
    with suppress(ConfigError):  # Its columns may never have been published.
        outputs = bound(dataset, lake.raw_types()) if dataset.select else {}
        inputs = {folded(name): output.inputs for name, output in outputs.items()}
    spellings = dataset.read_options(lake.registry(), (), lake.raw_types()).spellings()
    places = {folded(name): place for place, name in enumerate(names)}

    @cache
    def about(check: str) -> set[int]:
        own = OF_A_COLUMN.fullmatch(check)
        named = [RECORD] if check == UNPARSED else [own[1]] if own else columns_of(check)
        named = list(dataset.key) if OF_THE_KEY.fullmatch(check) else named
        read = (source for name in named for source in inputs.get(folded(name), [name]))
        today = (folded(spellings.get(folded(name), name)) for name in read)
        return {places[name] for name in today if name in places}

    for checks, reasons in rows.select(RULES, REASONS).iter_rows():
        marks: dict[int, str] = {}
        for check, reason in zip(checks or (), reasons or (), strict=False):
            for place in about(check):
                marks[place] = "\n".join(filter(None, [marks.get(place), reason]))
        yield marks


WRITERS = {".xlsx": _workbook, ".csv": _csv, ".parquet": _parquet}
