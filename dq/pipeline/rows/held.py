"""Stages the rows that are not to be published."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial

import polars as pl

from dq.core.batching import stacked
from dq.core.source import Shard, Source
from dq.lake.ledger.repairs import Correction
from dq.lake.quarantine import FILE, REASONS, RECORD, ROW, RULES
from dq.lake.tables.staging import flat
from dq.lake.tables.table import DataFile, Files
from dq.pipeline.rows.split import Splitter

# By raw file: the staged files that hold its failed rows, with the first and last row in each.
Spans = dict[str, list[tuple[DataFile, int, int]]]


def discarded_files(splitter: Splitter, discards: Sequence[Correction]) -> list[DataFile]:
    if not discards:
        return []
    values = pl.DataFrame([discard.values for discard in discards], infer_schema_length=None)
    ours = pl.DataFrame(
        [(d.file, d.row, d.record, ["Discarded"], [d.discard]) for d in discards],
        schema=[FILE, ROW, (RECORD, pl.String), RULES, REASONS],
        orient="row",
    )
    return splitter.stage(ours.hstack(values.cast(pl.String).get_columns()), "discarded")


def held_files(splitter: Splitter, source: Source, staged: Files) -> list[DataFile]:
    """Every row but the failed ones in `staged`, read again for its original values."""
    failed: Spans = defaultdict(list)
    each = splitter.staging.executor.map
    for file, spans in zip(staged, each(lambda file: spans_in(file.scan()), staged), strict=True):
        for name, first, last in spans:
            failed[name].append((file, first, last))
    hold = partial(held_in, splitter, dict(failed))
    return splitter.staging.combine(flat(list(each(hold, stacked(source).shards))))


def spans_in(places: pl.LazyFrame) -> list[tuple[str, int, int]]:
    ends = places.group_by(FILE).agg(first=pl.col(ROW).min(), last=pl.col(ROW).max())
    return ends.collect().rows()


def places_in(file: DataFile) -> pl.DataFrame:
    return file.scan().select(FILE, ROW).collect()


def held_in(splitter: Splitter, failed: Spans, shard: Shard) -> list[DataFile]:
    files, places = [], cache(places_in)
    for batch in (batch for batch in shard.read() if batch.rows.height):
        here = splitter.places(batch, pl.int_range(batch.rows.height, eager=True))
        near = {
            file: None
            for name, low, high in spans_in(here.lazy())
            for file, first, last in failed.get(name, ())
            if first <= high and low <= last
        }
        nearby = pl.concat([*map(places, near), here.clear()])
        taken = here.with_row_index().join(nearby, on=[FILE, ROW], how="semi")["index"]
        held = pl.repeat(True, here.height, eager=True).scatter(taken.sort(), False)
        rows = splitter.originals(batch, held)
        none = pl.lit([], pl.List(pl.String))
        why = pl.lit(["it broke no rule, but its date is blocked"])
        files += splitter.stage(rows.with_columns(none.alias(RULES), why.alias(REASONS)), "held")
    return files
