"""`mode: merge`: a partition changes only the keys that it has."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from dq.core.executor import Executor
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.merge import spans, withdrawals
from dq.lake.merge.planner import Merge, Planner, Update
from dq.lake.merge.ranks import Side, key_names, order_names, ranks
from dq.lake.merge.removal import Removal
from dq.lake.merge.strategy import Spans
from dq.lake.merge.upserts import MergePlanner
from dq.lake.shape import Shape
from dq.lake.tables.table import DataFile, Files, rows_in
from dq.lake.versions import ROW, has_only_rows

if TYPE_CHECKING:
    from dq.lake.curated import Curated


@dataclass(frozen=True)
class MergeStrategy:
    deletes_absent_keys = False

    def ranked_by(self, shape: Shape) -> Sequence[str]:
        return shape.order_by

    def columns_compared(self, shape: Shape) -> Collection[str]:
        return {*shape.key, *shape.order_by}

    def compared(self, values: Mapping[str, pl.Expr], kind: pl.Expr, shape: Shape) -> list[pl.Expr]:
        return []

    def plan(self, curated: "Curated", planner: Planner, update: Update | None) -> Merge:
        shape, has_deletes, kept = planner.shape, curated.contract().has_deletes, list[DataFile]()
        own, executor = Partition(planner.partition), planner.staging.executor
        update = update or curated.update(own, (), (), (), shape, executor)
        if shape.key and (update.own or has_deletes):
            curated.versions.table.refresh()
            kept = curated.versions.whole_files(shape)
            planner = replace(planner, reader=curated.versions.reader(shape))
        merging = MergePlanner(
            **vars(planner),
            index=curated.key_index,
            has_deletes=has_deletes,
            uses_vectors=curated.dataset.deletion_vectors,
            parts=curated.table.parts,
            parts_kept=curated.versions.table.parts,
        )
        return merging.plan(update, curated.table.whole_files(shape.key), kept)

    def without(self, removal: Removal, failed_keys: Iterable[pl.DataFrame]) -> Merge:
        return removal.plan(returning=removal.fallbacks())

    def deletes_lost(
        self, curated: "Curated", own: Partition, new: Files, shape: Shape, on: Executor
    ) -> tuple[int, int]:
        if not (curated.contract().has_deletes and curated.is_published(own)):
            return 0, 0
        files, reader = curated.versions.fresh(shape)
        kept = [file for file in files if not has_only_rows(file)]
        deletes = Side(kept, reader.scan, curated.live_in(kept) & (pl.col("kind") != ROW))
        stored = curated.table.whole_files(shape.key)
        return withdrawals.undeleted(own.id, deletes, stored, new, shape, on)

    def markers(self, record: Attempt) -> Mapping[str, int]:
        """A rebuild may have made a dataset of snapshots one of merges."""
        return {f"dq:snapshot:{record.partition}": 0} if record.undoes else {}

    def lasting(self, curated: "Curated", shape: Shape) -> Iterator[tuple[str, pl.DataFrame]]:
        for file in curated.table.files():
            yield from ((file.partition, shape.conform(rows)) for _, rows in file.slices())
        yield from curated.live_versions(shape, lambda kind: kind == ROW)

    def converting(self, kind: pl.Expr) -> pl.Expr:
        return pl.lit(True)

    def past(
        self, curated: "Curated", published: Sequence[Partition], shape: Shape
    ) -> tuple[list[DataFile], Mapping[str, int], Spans]:
        attempts = {each.id: curated.published_attempt(each) for each in published}
        standing = partial(spans.in_a_merge, key_names(shape), order_names(shape), list(attempts))
        return curated.table.files(), attempts, standing

    def stored_by(self, update: Update) -> int:
        return rows_in([*update.passed, *update.deletes])

    def counted(
        self, curated: "Curated", published: Iterable[Partition], shape: Shape
    ) -> Callable[[Partition], int | None]:
        """A row that has fallen back is in both tables, and counts once."""
        files, keys, found = curated.table.files(), key_names(shape), Counter[str]()
        for file in files:
            found[file.partition] += file.rows
        kept, reader = curated.versions.table.files(), curated.versions.reader(shape)
        for at in {file.partition for file in kept if shape.key}:
            own, others = ([f for f in each if f.partition == at] for each in (files, kept))
            live = ranks(others, shape, reader.scan).filter(curated.live_in(others))
            absent = live.select(keys).unique().join(ranks(own, shape), keys, "anti")
            found[at] += absent.select(pl.len()).collect().item()
        return lambda partition: found[partition.id]
