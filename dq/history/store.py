"""A dataset's metrics by date: one point a series from each date's last published attempt."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from operator import attrgetter
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from dq.history import exclusions
from dq.history.series import Point

if TYPE_CHECKING:
    from dq.config import Dataset
    from dq.lake.ledger import Ledger
    from dq.records import Attempt


class Timeline:
    """Series that grow a date at a time, oldest first."""

    def __init__(self, excluded: exclusions.Exclusions) -> None:
        self.excluded = excluded
        self.attempts: list[tuple[date, int]] = []
        self.every: dict[str, list[Point]] = defaultdict(list)
        self._kept: dict[str, list[Point]] = defaultdict(list)

    def add(self, attempt: "Attempt") -> None:
        day = attempt.partition
        self.attempts.append((day, attempt.number))
        for name, value in attempt.metrics.items():
            point = Point(day, value, self.excluded.get((name, day)))
            self.every[name].append(point)
            if not point.excluded:
                self._kept[name].append(point)

    def before(self, day: date) -> dict[str, list[Point]]:
        return {
            name: points[:count]
            for name, points in self._kept.items()
            if (count := bisect_left(points, day, key=attrgetter("day")))
        }


# A backfill asks once a date. Extending the last answer spares it building every point again.
_timelines: "WeakKeyDictionary[Ledger, Timeline]" = WeakKeyDictionary()


def before(dataset: "Dataset", ledger: "Ledger", day: date) -> dict[str, list[Point]]:
    """What `day` is judged against: the earlier published dates, less the excluded points."""
    timeline = _caught_up(_timelines.pop(ledger, None), dataset, ledger.published(before=day))
    earlier = timeline.before(day)
    _timelines[ledger] = timeline  # Only now may another thread take it.
    return earlier


def series(dataset: "Dataset", ledger: "Ledger") -> dict[str, list[Point]]:
    """Every published date's points, oldest first, with the excluded ones marked."""
    return dict(_caught_up(None, dataset, ledger.published()).every)


def _caught_up(
    timeline: Timeline | None, dataset: "Dataset", published: Mapping[date, "Attempt"]
) -> Timeline:
    excluded = exclusions.in_force(dataset)
    wanted = [(day, published[day].number) for day in sorted(published)]
    if (
        timeline is None
        or timeline.excluded != excluded
        or timeline.attempts != wanted[: len(timeline.attempts)]
    ):
        timeline = Timeline(excluded)
    for day, _ in wanted[len(timeline.attempts) :]:
        timeline.add(published[day])
    return timeline
