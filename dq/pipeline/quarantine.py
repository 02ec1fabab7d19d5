"""Stages the rows that are not to be published."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, partial

import polars as pl

from dq.lake.quarantine import FILE, REASONS, RECORD, ROW, RULES
from dq.lake.staging import flat
from dq.lake.table import DataFile
from dq.pipeline.evaluate import splitter_of
from dq.pipeline.split import Splitter
from dq.pipeline.work import Work
from dq.source import Shard
from dq.stacking import stacked

# By raw file: the staged files that hold its failed rows, with the first and last row in each.
Spans = dict[str, list[tuple[DataFile, int, int]]]


def quarantine(work: Work) -> None:
    """The failed rows become durable now, and open once the publish has landed."""
    work.quarantined = failed_files(work)
    work.lake.set_aside(work.attempt, work.quarantined)


def failed_files(work: Work) -> list[DataFile]:
    if not work.split:
        return []
    if not work.discards:
        return work.split.failed
    values = pl.DataFrame([discard.values for discard in work.discards], infer_schema_length=None)
    ours = pl.DataFrame(
        [(d.file, d.row, d.record, ["Discarded"], [d.discard]) for d in work.discards],
        schema=[FILE, ROW, (RECORD, pl.String), RULES, REASONS],
        orient="row",
    )
    rows = ours.hstack(values.cast(pl.String).get_columns())
    return work.split.failed + splitter_of(work, None).stage(rows, "discarded")


def held_files(work: Work) -> list[DataFile]:
    """Every row that did not fail, read again from raw so that it keeps its original values."""
    if not (work.split and work.source):
        return []
    failed: Spans = defaultdict(list)
    staged = work.split.failed
    found = work.executor.map(lambda file: spans_in(file.scan()), staged)
    for file, spans in zip(staged, found, strict=True):
        for name, first, last in spans:
            failed[name].append((file, first, last))
    hold = partial(held_in, splitter_of(work, None), dict(failed))
    held = flat(list(work.executor.map(hold, stacked(work.source).shards)))
    return replace(work.staging, executor=work.executor).combine(held)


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
