"""The ledger and quarantine of a branch that `dq wap` audits."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl
from pyiceberg import manifest
from pyiceberg import table as iceberg

from dq.config.branch import PARTITION, Branch
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.commits import Commits
from dq.lake.ledger.attempts import Ledger
from dq.lake.quarantine import ATTEMPT, FILE, Quarantine
from dq.lake.tables.deferring import Deferring
from dq.lake.tables.delta.delta_table import Delta
from dq.lake.tables.iceberg.branch import BranchChanges
from dq.lake.tables.table import Change, DataFile, Files


class BranchLake(Commits):
    def __init__(self, branch: Branch) -> None:
        ledger, self.main = Ledger(branch), Main(branch)
        super().__init__(branch, ledger, self.main, BranchQuarantine(branch, ledger))

    def publish(
        self,
        attempt: Attempt,
        changes: BranchChanges,
        passing: list[manifest.DataFile],
        require_current: Callable[[], None],
    ) -> Attempt:
        def swap() -> list[Attempt]:
            require_current()
            [record], marker = self._prepare(attempt), self.main.marker(attempt.partition)
            changes.publish(self.main.table, passing, {marker: attempt.number})
            return [record]

        return self.decide([attempt], swap)[0]


class Main:
    """The other writer's table, whose properties tell which attempts have landed."""

    version = None  # dq does not number its commits.

    def __init__(self, branch: Branch) -> None:
        self._branch, self._catalog = branch, branch.project.catalog()
        self.refresh()

    def refresh(self) -> None:
        self.table: iceberg.Table = self._catalog.load(self._branch.table)

    def published_attempt(self, partition: Partition) -> int:
        return int(self.table.properties.get(self.marker(partition), 0))

    def marker(self, partition: Partition) -> str:
        return self._branch.own(f"dq:published:{partition}")


class SharedDelta(Delta):
    """A table's branches share one quarantine, and each numbers its own attempts."""

    def __init__(self, branch: Branch) -> None:
        super().__init__(branch.quarantine_url, PARTITION)
        self._own = branch.own

    def marker(self, name: str) -> int:
        return super().marker(self._own(name))

    def commit(self, change: Change) -> int:
        markers = {self._own(name): number for name, number in change.markers.items()}
        return super().commit(replace(change, markers=markers))


class BranchQuarantine(Quarantine):
    def __init__(self, branch: Branch, ledger: Ledger) -> None:
        super().__init__(Deferring(SharedDelta(branch), branch))
        self._mine, self._ledger = pl.col(FILE).str.starts_with(branch.own("")), ledger

    def holding(self, condition: pl.Expr, files: Files) -> list[DataFile]:
        """Only blocked rows are judged again and so replaced: each publish brings other rows."""
        partitions = {Partition(file.partition) for file in files}
        attempts = [attempt for at in partitions for attempt in self._ledger.attempts(at)]
        blocked = [attempt.number for attempt in attempts if attempt.outcome == "blocked"]
        return super().holding(condition & self._mine & pl.col(ATTEMPT).is_in(blocked), files)
