"""What a batch cannot know by itself: which keys repeat, and which are in a reference."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from dq.core.executor import Executor
from dq.core.source import Shard, Source
from dq.engine.keyset import KeySet
from dq.engine.repeats import RepeatedKeys, find_repeats
from dq.engine.scan import Cell, Scan, State
from dq.engine.steps import Steps
from dq.engine.tables import SourceTable
from dq.rules.aggregates import Aggregate


class Lookups:
    """One plan's, in this machine's memory. A cluster has its own, which shuffles."""

    def __init__(self, executor: Executor) -> None:
        self.executor = executor

    def keys_of(self, table: SourceTable, values: Sequence[pl.Expr]) -> KeySet:
        return table.keys(values)

    def distinct(self, aggregate: Aggregate) -> Aggregate:
        """The aggregate that is to count distinct values during the scan."""
        return aggregate

    def settle(self, repeats: Sequence[RepeatedKeys], source: Source, steps: Steps) -> None:
        """The pass before the scan."""
        find_repeats(repeats, source, steps, self.executor)

    def map(
        self, scan: Callable[..., State], shards: Sequence[tuple[int, Shard]]
    ) -> Iterator[State]:
        return self.executor.map(scan, shards)

    def for_shard(self, scan: Scan, number: int) -> Scan:
        return scan

    def completed(
        self, results: dict[str, Any], cells: Mapping[str, Cell], source: Source, steps: Steps
    ) -> dict[str, Any]:
        """The scan's results, with any that it could not reach."""
        return results


class ScanExecutor(Executor):
    """An executor, with what the engine asks of one."""

    def lookups(self) -> Lookups:
        return Lookups(self)

    def suited_to(self, size: int, shards: int = 0) -> "ScanExecutor":
        """The executor for data of so many bytes, since a cluster does not pay for a few."""
        return self
