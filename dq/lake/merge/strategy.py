"""What differs between `mode: merge` and `mode: snapshot`. A `Shape` has one of the two."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

import polars as pl

from dq.core.executor import Executor
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.tables.table import DataFile, Files

if TYPE_CHECKING:
    from dq.lake.curated import Curated
    from dq.lake.merge.planner import Merge, Planner, Update
    from dq.lake.merge.removal import Removal
    from dq.lake.shape import Shape

Spans = Callable[[pl.LazyFrame], pl.DataFrame]  # From ranks, as in `spans.py`.


class Strategy(Protocol):
    @property
    def deletes_absent_keys(self) -> bool:
        """If so, the keys of failed records must be known, or their rows would be deleted."""

    def ranked_by(self, shape: "Shape") -> Sequence[str]:
        """The columns that choose between partitions' versions of a key."""

    def columns_compared(self, shape: "Shape") -> Collection[str]:
        """All that its planner reads of a version."""

    def compared(
        self, values: Mapping[str, pl.Expr], kind: pl.Expr, shape: "Shape"
    ) -> list[pl.Expr]:
        """What else its planner needs to know of a version."""

    def plan(self, curated: "Curated", planner: "Planner", update: "Update | None") -> "Merge":
        """With no update, the planner's partition is taken out."""

    def without(self, removal: "Removal", failed_keys: Iterable[pl.DataFrame]) -> "Merge":
        """As if the chosen rows had never come, nor the failed records of these keys."""

    def deletes_lost(
        self, curated: "Curated", own: Partition, new: Files, shape: "Shape", on: Executor
    ) -> tuple[int, int]:
        """How many of a partition's deletes win, and how many of those new versions take back."""

    def markers(self, record: Attempt) -> Mapping[str, int]:
        """Its own, to commit with an attempt."""

    def lasting(self, curated: "Curated", shape: "Shape") -> Iterable[tuple[str, pl.DataFrame]]:
        """The stored rows that a later partition may leave in curated, or let return to it."""

    def converting(self, kind: pl.Expr) -> pl.Expr:
        """The versions that a new type must be able to hold."""

    def past(
        self, curated: "Curated", published: Sequence[Partition], shape: "Shape"
    ) -> tuple[list[DataFile], Mapping[str, int], Spans]:
        """Curated's files that are no copies, the attempts that count, and when each row stood."""

    def stored_by(self, update: "Update") -> int:
        """How many versions `counted` will find of it."""

    def counted(
        self, curated: "Curated", published: Iterable[Partition], shape: "Shape"
    ) -> Callable[[Partition], int | None]:
        """How many versions the tables have of a partition. None if they do not store it whole."""
