"""Puts an attempt's rows on branches of an Iceberg curated table, where people can query them."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from dq.errors import DataFault
from dq.lake.retries import until_committed
from dq.lake.shape import Shape
from dq.lake.staging import Staging, flat
from dq.lake.table import Branching, DataFile, branch_name
from dq.pipeline.work import Work
from dq.source import Shard


def stage(work: Work) -> None:
    """Every incoming row goes to the staging branch.

    The audit branch of a published attempt is made by the commit that fast-forwards main to it.
    """
    table, attempt = work.lake.curated.table, work.attempt
    if not (isinstance(table, Branching) and work.split and work.source and work.source.schema):
        return None
    shape, incoming = incoming_rows(work)
    branches = {branch_name("staging", work.day, attempt.number): incoming}
    if attempt.causes and work.split.passed and shape is work.shape:
        branches[branch_name("audit", work.day, attempt.number)] = work.split.passed
    outcome = "blocked" if attempt.causes else "published"
    put = partial(table.put_on_branches, branches, shape.table_types(), outcome)
    return until_committed(work.lake.curated.table, put)


def incoming_rows(work: Work) -> tuple[Shape, list[DataFile]]:
    """In curated's shape if they were admitted to it, and otherwise as they were read."""
    assert work.split and work.source
    if work.split.passed:
        if not work.split.failed and not work.split.superseded:
            return work.shape, work.split.passed
        with suppress(DataFault):  # A row that failed may not fit.
            return work.shape, read_again(work, work.shape)
    shape = Shape(work.source.schema)
    return shape, read_again(work, shape)


def read_again(work: Work, shape: Shape) -> list[DataFile]:
    assert work.source
    write = partial(staged, work.staging, shape, str(work.day))
    files = flat(list(work.executor.map(write, work.source.shards)))
    return replace(work.staging, executor=work.executor).combine(files)


def staged(staging: Staging, shape: Shape, day: str, shard: Shard) -> list[DataFile]:
    return flat([staging.write(shape.conform(batch.rows), day) for batch in shard.read()])
