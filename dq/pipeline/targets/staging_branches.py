"""Puts an attempt's rows on branches of an Iceberg curated table, where people can query them."""

from contextlib import suppress
from functools import partial

from dq.core.errors import DataFault
from dq.core.source import Shard, Source
from dq.lake import Lake
from dq.lake.merge.merge_strategy import MergeStrategy
from dq.lake.shape import Shape
from dq.lake.tables.staging import flat
from dq.lake.tables.table import Branching, DataFile, Files, branch_name
from dq.pipeline.erasure.scrubbing import traces_in
from dq.pipeline.evaluate import EvaluatedDate
from dq.pipeline.rows.split import Splitter


def stage(lake: Lake, found: EvaluatedDate, outcome: str) -> None:
    """Every incoming row goes to the staging branch.

    The audit branch of a published attempt is made by the commit that fast-forwards main to it.
    """
    if not (
        isinstance(lake.curated.table.stored, Branching) and found.source and found.source.schema
    ):
        return
    partition, number, passed = found.record.partition, found.record.number, found.split.passed
    shape, incoming = incoming_rows(found, found.source)
    branches = {branch_name("staging", partition, number): incoming}
    if outcome == "blocked" and passed and shape is found.splitter.shape:
        branches[branch_name("audit", partition, number)] = passed
    lake.put_on_branches(branches, shape.table_types(), outcome)


def incoming_rows(found: EvaluatedDate, source: Source) -> tuple[Shape, Files]:
    """In curated's shape if they were admitted to it, and otherwise as they were read."""
    split, splitter = found.split, found.splitter
    if split.passed and (shape := splitter.shape):
        if not (split.failed or split.superseded or split.deletes):
            return shape, split.passed
        with suppress(DataFault):  # A row that failed may not fit.
            return shape, read_again(splitter, source, shape)
    return (shape := Shape(source.schema, MergeStrategy())), read_again(splitter, source, shape)


def read_again(splitter: Splitter, source: Source, shape: Shape) -> list[DataFile]:
    write = partial(staged, splitter, shape)
    staging = splitter.staging
    return staging.combine(flat(list(staging.executor.map(write, source.shards))))


def staged(splitter: Splitter, shape: Shape, shard: Shard) -> list[DataFile]:
    """Without the records of which an erasure lets the lake keep only a part."""
    files = []
    for batch in shard.read():
        erased, rows = splitter.erased, batch.rows
        rows = rows.filter(~traces_in(erased, batch).scrubbed) if erased else rows
        files += splitter.staging.write(shape.conform(rows), splitter.partition)
    return files
