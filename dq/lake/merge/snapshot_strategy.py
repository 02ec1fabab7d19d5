"""`mode: snapshot`: a partition is the whole table."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from dq.core.errors import StorageError
from dq.core.executor import Executor
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.merge import spans
from dq.lake.merge.planner import Merge, Planner, Update
from dq.lake.merge.ranks import digest, key_names
from dq.lake.merge.removal import Removal
from dq.lake.merge.snapshots import SnapshotPlanner
from dq.lake.merge.strategy import Spans
from dq.lake.shape import Shape
from dq.lake.tables.table import DataFile, Files, rows_in
from dq.lake.versions import ROW

if TYPE_CHECKING:
    from dq.lake.curated import Curated


@dataclass(frozen=True)
class SnapshotStrategy:
    deletes_absent_keys = True

    def ranked_by(self, shape: Shape) -> Sequence[str]:
        """Between snapshots, the partition alone decides."""
        return ()

    def columns_compared(self, shape: Shape) -> Collection[str]:
        return shape.types.keys()

    def compared(self, values: Mapping[str, pl.Expr], kind: pl.Expr, shape: Shape) -> list[pl.Expr]:
        return [digest(values, kind, shape)]

    def plan(self, curated: "Curated", planner: Planner, update: Update | None) -> Merge:
        kept, reader = curated.versions.fresh(planner.shape)
        around = curated.snapshots_around(planner.partition)
        is_damaged = bool(around.last and curated.table.altered_by_others())
        if is_damaged and not (update and planner.partition == around.last):
            raise StorageError(
                f"{curated.table.url}: another writer has changed it; first run "
                f"`dq reprocess {curated.dataset.name} {around.last}`"
            )
        planner = replace(planner, published_attempt=curated.snapshot_attempt, reader=reader)
        chain = SnapshotPlanner(**vars(planner), around=around, is_damaged=is_damaged)
        stored = curated.table.files(planner.shape.key)
        return chain.plan(update, stored, kept) if update else chain.without(stored, kept)

    def without(self, removal: Removal, failed_keys: Iterable[pl.DataFrame]) -> Merge:
        deletes, needless = removal.deletes_in_place(list(failed_keys))
        return removal.plan(deletes=deletes, needless=needless)

    def deletes_lost(
        self, curated: "Curated", own: Partition, new: Files, shape: Shape, on: Executor
    ) -> tuple[int, int]:
        return 0, 0

    def markers(self, record: Attempt) -> Mapping[str, int]:
        return {f"dq:snapshot:{record.partition}": record.number * (record.outcome != "retracted")}

    def lasting(self, curated: "Curated", shape: Shape) -> Iterable[tuple[str, pl.DataFrame]]:
        return ()

    def converting(self, kind: pl.Expr) -> pl.Expr:
        """A snapshot that never landed may have noted, of the one before, a key of a wider type."""
        return kind == ROW

    def past(
        self, curated: "Curated", published: Sequence[Partition], shape: Shape
    ) -> tuple[list[DataFile], Mapping[str, int], Spans]:
        attempts = {each.id: curated.snapshot_attempt(each) for each in published}
        standing = partial(spans.in_snapshots, key_names(shape), list(attempts))
        return curated.files_of(published[-1]), attempts, standing

    def stored_by(self, update: Update) -> int:
        return rows_in(update.passed)

    def counted(
        self, curated: "Curated", published: Iterable[Partition], shape: Shape
    ) -> Callable[[Partition], int | None]:
        """Of an earlier snapshot, only its differences from the next are stored."""
        last = max(published, default=None)
        return lambda each: rows_in(curated.files_of(each)) if last in (None, each) else None
