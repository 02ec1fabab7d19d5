"""Records that the lake keeps as text, read again as their files would be."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import date

import polars as pl

from dq import ingest
from dq.core.columns import column
from dq.core.errors import DqError
from dq.core.partition import Partition
from dq.core.source import Source, settled
from dq.ingest.options import ColumnSpec, folded
from dq.ingest.types import storable, type_name
from dq.lake import Lake
from dq.lake.quarantine import DATE, FILE, ROW, cells_of
from dq.lake.shape import Shape
from dq.pipeline.admission import is_quarantines_own
from dq.pipeline.raw.reader import DateReader

ORDER = "_dq_order"
UNREADABLE = (DqError, pl.exceptions.PolarsError)  # As when the records' columns were others.


def under_present_names(rows: pl.LazyFrame, lake: Lake, partitions: list[str]) -> pl.LazyFrame:
    """Quarantine keeps the name that a column had when each row came."""
    registry, names = (
        lake.registry(),
        [n for n in rows.collect_schema() if not is_quarantines_own(n)],
    )
    options = lake.dataset.read_options(registry, (), lake.raw_types())
    spellings, known = options.spellings(), {folded(name): name for name in names}
    moves: dict[tuple[str, str], list[str]] = defaultdict(list)
    for partition in sorted(partitions):
        former = lake.former_names(Partition(partition), registry)
        for old, new in [*((name, name) for name in names), *former]:
            now = spellings.get(folded(new), new)
            if folded(old) in known and folded(now) != folded(old):
                moves[known[folded(old)], known.get(folded(now), now)].append(partition)
    for (old, new), dates in moves.items():
        has = column(new) if new in rows.collect_schema() else pl.lit(None, pl.String)
        moving = pl.col(DATE).is_in(dates) & has.is_null()
        rows = rows.with_columns(
            pl.when(moving).then(column(old)).otherwise(has).alias(new),
            pl.when(~moving).then(column(old)).alias(old),
        )
    emptied = [
        old
        for (old, _), dates in moves.items()
        if set(dates) == set(partitions) and spellings.get(folded(old)) != old
    ]
    return rows.select(column(name) for name in rows.collect_schema() if name not in emptied)


def read_again(lake: Lake, rows: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """ROW, and those columns of these folded names that can be read: typed, and after `select`."""
    try:
        return _read_again(lake, rows, names)
    except UNREADABLE:  # Dates may only not go together, or some may have had other columns.
        if len(partitions := rows[DATE].unique().sort()) < 2:
            return rows.select(pl.int_range(pl.len()).alias(ROW))
    numbered, early = rows.with_row_index(ORDER), pl.col(DATE) < partitions[len(partitions) // 2]
    halves = numbered.filter(early), numbered.filter(~early)
    parts = [read_again(lake, half.drop(ORDER), names).with_columns(half[ORDER]) for half in halves]
    return pl.concat(parts, how="diagonal_relaxed").sort(ORDER).drop(ORDER)


def _read_again(lake: Lake, rows: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    dataset, types = lake.dataset, lake.raw_types()
    reader = DateReader.of(lake, Partition.of(date.today()))
    options = dataset.read_options(reader.contract.registry, (), types)
    spellings, specs = options.spellings(), dict(options.columns)
    for name, dtype in options.stored.items():  # Declared, so that no misfit can widen a column.
        spec = specs.get(name := spellings.get(folded(name), name), ColumnSpec())
        specs[name] = replace(spec, type=spec.type or type_name(storable(dtype)))
    cells = [values for values in cells_of(rows) if values.count()]
    if not dataset.select:
        cells = [values for values in cells if folded(values.name) in names]
        untyped = (values.name for values in cells if folded(values.name) not in spellings)
        specs |= dict.fromkeys(untyped, ColumnSpec("string"))
    elif FILE in rows.columns and (select := dataset.select_list()) and select.reads_file_name:
        cells.append(rows[FILE])
    options = replace(options, columns=specs, key=(), order_by=())

    def read(raw: Source) -> pl.DataFrame:
        source = reader.select(raw).source
        wanted = [name for name in source.schema if folded(name) in names]
        batches = (batch for shard in source.shards for batch in shard.read(wanted or None))
        return pl.concat(batch.rows for batch in batches)

    numbers = rows.select(pl.int_range(pl.len()).alias(ROW))
    found = settled(ingest.open_data(pl.DataFrame(cells), options), read) if cells else numbers
    return numbers.hstack([values for values in found if folded(values.name) in names])


def keys_of(lake: Lake, rows: pl.DataFrame, partition: str, shape: Shape) -> pl.DataFrame:
    """Those that can be read."""
    found = pl.DataFrame(schema={name: shape.table_types()[name] for name in shape.key})
    dated = rows.lazy().with_columns(pl.lit(partition).alias(DATE))
    named = under_present_names(dated, lake, [partition])
    with suppress(*UNREADABLE):
        typed = read_again(lake, named.collect(), set(map(folded, shape.key)))
        found = pl.concat([found, typed.select(map(column, shape.key)).cast(found.schema)])
    return found
