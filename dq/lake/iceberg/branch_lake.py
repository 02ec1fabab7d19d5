"""The ledger and quarantine of a branch that `dq wap` audits."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, cast

import polars as pl
from pyiceberg import table as iceberg

from dq.lake.curated import Curated
from dq.lake.delta import Delta
from dq.lake.iceberg.catalog import Catalog
from dq.lake.lake import Lake
from dq.lake.ledger import Ledger
from dq.lake.quarantine import ATTEMPT, FILE, Quarantine
from dq.lake.table import Change, DataFile, Table
from dq.lake.versions import Versions

if TYPE_CHECKING:
    from dq.config.branch import Branch


class BranchLake(Lake):
    """The other writer's table stands where a dataset has curated."""

    def __init__(self, branch: "Branch") -> None:
        self.dataset, self.ledger, self.target = branch, Ledger(branch), Target(branch)
        self.versions = Versions(
            Delta(branch.url_in("versions"), branch.partition_column), self.ledger
        )
        self.curated = Curated(branch, cast(Table, self.target), self.versions, self.ledger)
        self.quarantine = BranchQuarantine(branch, self.ledger)


class Target:
    """The part of a `Table` that tells which attempts have landed."""

    def __init__(self, branch: "Branch") -> None:
        self._branch, self._catalog = branch, Catalog(branch.project)
        self.refresh()

    def refresh(self) -> None:
        self.table: iceberg.Table = self._catalog.load(self._branch.table)

    def marker(self, name: str) -> int:
        return int(self.table.properties.get(self._branch.own(name), 0))

    def published(self, day: date, attempt: int) -> dict[str, int]:
        return {self._branch.own(f"dq:published:{day}"): attempt}


class SharedDelta(Delta):
    """A table's branches share one quarantine, and each numbers its own attempts."""

    def __init__(self, branch: "Branch") -> None:
        super().__init__(branch.quarantine_url, branch.partition_column)
        self._own = branch.own

    def marker(self, name: str) -> int:
        return super().marker(self._own(name))

    def commit(self, change: Change) -> int:
        markers = {self._own(name): number for name, number in change.markers.items()}
        return super().commit(replace(change, markers=markers))


class BranchQuarantine(Quarantine):
    def __init__(self, branch: "Branch", ledger: Ledger) -> None:
        super().__init__(SharedDelta(branch))
        self._mine, self._ledger = pl.col(FILE).str.starts_with(branch.own("")), ledger

    def holding(self, condition: pl.Expr, files: Sequence[DataFile]) -> list[DataFile]:
        """Only blocked rows are judged again and so replaced: each publish brings other rows."""
        days = {date.fromisoformat(file.partition) for file in files}
        attempts = [attempt for day in days for attempt in self._ledger.attempts(day)]
        blocked = [attempt.number for attempt in attempts if attempt.outcome == "blocked"]
        return super().holding(condition & self._mine & pl.col(ATTEMPT).is_in(blocked), files)
