"""Counts distinct values that are too many to merge on the driver, by a shuffle."""

from collections.abc import Mapping
from functools import partial

from dq.cluster.exchange import Labelled, Shuffler, Stacks, buckets_for, exchanged
from dq.core.source import Shard, Source
from dq.engine.scan import Cell, Scan
from dq.engine.steps import Steps
from dq.rules.aggregates import DistinctCount


def count_distinct(
    cells: Mapping[str, Cell], source: Source, steps: Steps, cluster: Shuffler
) -> dict[str, DistinctCount]:
    read = partial(_values, Scan(source, steps, cells))
    buckets = exchanged(
        cluster, read, source.shards, buckets_for(len(source.shards) * len(cells)), _count
    )
    return {
        name: sum((bucket[name] for bucket in buckets if name in bucket), DistinctCount(0, 0))
        for name in cells
    }


def _values(scan: Scan, shard: Shard) -> Labelled:
    for batch in shard.read(scan.reading.columns):
        frame = scan.derived(batch)
        for name, cell in scan.cells.items():
            values = frame.select(cell.reduced).item().to_frame("value")
            yield name, values, values.hash_rows()


def _count(stacks: Stacks) -> dict[str, DistinctCount]:
    return {name: DistinctCount.of(values["value"].unique()) for name, values in stacks.items()}
