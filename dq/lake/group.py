"""Attempts that are decided one after another in memory, and then committed as one."""

from collections.abc import Callable, Sequence

from dq.core.errors import Stale
from dq.core.partition import Partition
from dq.lake.changeset import Changeset, Plan
from dq.lake.lake import Lake
from dq.lake.merge.planner import Merge


class Group:
    """Until it is closed, the lake answers as if its attempts were published.

    They all have the contract that curated has.
    """

    def __init__(self, lake: Lake, coming: Sequence[Partition]) -> None:
        self._lake, self._made, self._is_whole = lake, list[Changeset](), True
        lake.catch_up(*coming)
        lake.versions.table.refresh()
        lake.curated.keep_ledger_up()
        for table in lake.tables:
            table.defer()

    def add(self, changes: Changeset) -> None:
        lake, self._is_whole = self._lake, False
        lake.build(changes)
        for record in changes.records:
            lake.ledger.foresee(record.done())
            if lake.dataset.changes:  # A placeholder looks back at the failed rows too.
                lake.open_rows(record)
        self._made.append(changes)
        self._is_whole = True

    def close(self, require_current: Callable[[], None]) -> Plan | None:
        """The lake answers as before again. The plan holds only while curated has not moved."""
        curated, versions, _ = (table.resume() for table in self._lake.tables)
        self._lake.ledger.foresee_nothing()
        if not self._made:
            return None
        last, records = self._made[-1], [each for made in self._made for each in made.records]
        merge = Merge(list(curated.add), list(curated.remove), list(versions.add))
        changes = Changeset(last.version, records, merge, last.shape, last.contract)
        return Plan(_give_up, require_current, changes if self._is_whole else None)


def _give_up() -> Changeset:
    raise Stale
