"""Records that the lake keeps as text, read again as their files would be."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

import polars as pl

from dq import ingest
from dq.core.columns import column
from dq.core.errors import DqError
from dq.core.source import Source, settled
from dq.ingest.options import ColumnSpec, folded
from dq.ingest.types import type_name
from dq.lake import Lake
from dq.lake.quarantine import DATE, RECORD
from dq.pipeline.admission import is_quarantines_own
from dq.pipeline.raw.reader import DateReader
from dq.pipeline.rows.erased import Erased, whole_text

UNREADABLE = (DqError, pl.exceptions.PolarsError)  # As when the records' columns were others.


def under_present_names(rows: pl.LazyFrame, lake: Lake, days: list[str]) -> pl.LazyFrame:
    """Quarantine keeps the name that a column had when each row came."""
    registry, names = (
        lake.registry(),
        [n for n in rows.collect_schema() if not is_quarantines_own(n)],
    )
    options = lake.dataset.read_options(registry, (), lake.raw_types())
    spellings, known = options.spellings(), {folded(name): name for name in names}
    moves: dict[tuple[str, str], list[str]] = defaultdict(list)
    for day in sorted(days):
        former = lake.former_names(date.fromisoformat(day), registry)
        for old, new in [*((name, name) for name in names), *former]:
            now = spellings.get(folded(new), new)
            if folded(old) in known and folded(now) != folded(old):
                moves[known[folded(old)], known.get(folded(now), now)].append(day)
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
        if set(dates) == set(days) and spellings.get(folded(old)) != old
    ]
    return rows.select(column(name) for name in rows.collect_schema() if name not in emptied)


def meeting(
    lake: Lake, rows: pl.DataFrame, names: Sequence[str], test: Callable[[pl.DataFrame], pl.Series]
) -> pl.Series:
    """Puts a test to these columns of the records: typed, and after `select`."""
    dataset, types, reader = lake.dataset, lake.raw_types(), DateReader.of(lake, date.today())
    known = {folded(name) for name in (types if dataset.select else names)}
    text = rows.select(column(name) for name in rows.columns if folded(name) in known)
    declared = {n: ColumnSpec(type_name(t)) for n, t in types.items() if t != pl.Null}
    options = dataset.read_options(reader.contract.registry, (), types)
    typed = {
        name: replace(spec, type=spec.type or declared.get(name, ColumnSpec("string")).type)
        for name, spec in options.columns.items()
    }
    options = replace(options, columns=declared | typed, key=(), order_by=())

    def search(raw: Source) -> pl.Series:
        source = reader.select(raw).source
        wanted = [name for name in source.schema if folded(name) in map(folded, names)]
        batches = (batch for shard in source.shards for batch in shard.read(wanted or None))
        return pl.concat(test(batch.rows) for batch in batches)

    if text.is_empty():
        return pl.repeat(False, rows.height, eager=True)
    return settled(ingest.open_data(text, options), search)


def erased_among(lake: Lake, erased: Erased, rows: pl.DataFrame, day: str) -> pl.Series:
    """A record that has no columns, or cannot be read again, is searched as a whole."""
    rows = under_present_names(
        rows.lazy().with_columns(pl.lit(day).alias(DATE)), lake, [day]
    ).collect()
    own = [n for n in rows.columns if n == RECORD or not is_quarantines_own(n)]
    cells, unparsed = rows.select(map(column, own)), rows[RECORD].is_not_null()
    try:
        found = meeting(lake, rows, erased.wanted(), erased.among)
    except UNREADABLE:
        return erased.in_text(whole_text(cells))
    hits = erased.in_text(whole_text(cells.filter(unparsed)))
    return found.scatter(unparsed.arg_true().filter(hits), True)
