"""What a run, a retraction, a rebuild or an erasure hands to `Lake.commit`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dq.core.records import Attempt
from dq.lake.contract import Contract
from dq.lake.merge.planner import Merge
from dq.lake.shape import Shape


@dataclass(frozen=True)
class Changeset:
    """The changes to one version of curated, and the records that they would leave."""

    version: int | None
    records: Sequence[Attempt]
    merge: Merge
    shape: Shape
    contract: Contract


@dataclass(frozen=True)
class Plan:
    """Both functions see the lake's present snapshots. They raise Stale to give up."""

    make: Callable[[], Changeset]
    require_current: Callable[[], None] = lambda: None
    made: Changeset | None = None  # It spares making one, unless curated has moved on.
