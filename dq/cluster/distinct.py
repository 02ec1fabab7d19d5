"""Counts distinct values that are too many to merge on the driver, by a shuffle."""

from collections.abc import Mapping
from functools import partial

from dq.cluster.exchange import Keyed, Stacks, by_key, piles_for
from dq.engine.scan import Cell, Scan
from dq.engine.steps import Steps
from dq.parallel import Cluster
from dq.rules.aggregates import DistinctCount
from dq.source import Shard, Source


def count_distinct(
    cells: Mapping[str, Cell], source: Source, steps: Steps, cluster: Cluster
) -> dict[str, DistinctCount]:
    read = partial(_values, Scan(source, steps, cells))
    piles = by_key(cluster, read, source.shards, piles_for(len(source.shards) * len(cells)), _count)
    return {
        name: sum((pile[name] for pile in piles if name in pile), DistinctCount(0, 0))
        for name in cells
    }


def _values(scan: Scan, shard: Shard) -> Keyed:
    for batch in shard.read(scan.reading.columns):
        frame = scan.derived(batch)
        for name, cell in scan.cells.items():
            values = frame.select(cell.reduced).item().to_frame("value")
            yield name, values, values.hash_rows()


def _count(stacks: Stacks) -> dict[str, DistinctCount]:
    return {name: DistinctCount.of(values["value"].unique()) for name, values in stacks.items()}
