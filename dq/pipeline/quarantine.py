"""Stages the rows that are not to be published."""

from functools import partial

import polars as pl

from dq.lake.quarantine import FILE, REASONS, RECORD, ROW, RULES
from dq.lake.staging import flat
from dq.lake.table import DataFile
from dq.parallel import in_threads
from dq.pipeline.evaluate import splitter_of
from dq.pipeline.split import Splitter
from dq.pipeline.work import Work
from dq.source import Shard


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
    places = [file.scan().select(FILE, ROW) for file in work.split.failed]
    by_file = pl.concat(places).collect().partition_by(FILE, as_dict=True) if places else {}
    failed = {str(name): rows[ROW].sort() for (name,), rows in by_file.items()}
    hold = partial(held_in, splitter_of(work, None), failed)
    return work.staging.combine(flat(in_threads(hold, work.source.shards)))


def held_in(splitter: Splitter, failed: dict[str, pl.Series], shard: Shard) -> list[DataFile]:
    files = []
    for batch in (batch for batch in shard.read() if batch.rows.height):
        positions = batch.numbered()
        nearby = failed.get(splitter.names[batch.file], positions.clear())
        nearby = nearby.filter(nearby.is_between(positions.min(), positions.max()))
        rows = splitter.originals(batch, ~positions.is_in(nearby.implode()))
        none = pl.lit([], pl.List(pl.String))
        why = pl.lit(["it broke no rule, but its date is blocked"])
        files += splitter.stage(rows.with_columns(none.alias(RULES), why.alias(REASONS)), "held")
    return files
