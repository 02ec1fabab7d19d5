"""A dataset's metrics by date: one point a series from each date's last published attempt."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import date
from operator import attrgetter
from typing import Any

from dq.config.subject import Subject
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.core.series import Point
from dq.lake.ledger import exclusions


class Timeline:
    """Series that grow a date at a time, oldest first."""

    def __init__(self, excluded: exclusions.Exclusions) -> None:
        self.excluded = excluded
        self.attempts: list[tuple[Partition, int]] = []
        self.every: dict[str, list[Point]] = defaultdict(list)
        self._kept: dict[str, list[Point]] = defaultdict(list)

    def add(self, attempt: Attempt) -> None:
        self.attempts.append((at := attempt.partition, attempt.number))
        for name, value in attempt.metrics.items():
            point = Point(at.date, value, self.excluded.get((name, at)))
            self.every[name].append(point)
            if not point.excluded:
                self._kept[name].append(point)

    def before(self, day: date) -> dict[str, list[Point]]:
        return {
            name: points[:count]
            for name, points in self._kept.items()
            if (count := bisect_left(points, day, key=attrgetter("day")))
        }


class History:
    """A subject's published dates, as later ones are judged against them."""

    def __init__(
        self, subject: Subject, published: Callable[[], Mapping[Partition, Attempt]]
    ) -> None:
        self._subject, self._published = subject, published
        self._timeline = Timeline({})

    def before(self, partition: Partition) -> dict[str, list[Point]]:
        """Without the excluded points."""
        return self._up_to(partition).before(partition.date)

    def distributions_before(self, partition: Partition) -> dict[str, Any]:
        published = self._published()
        earlier = [at for at in published if at < partition and published[at].distributions]
        return published[max(earlier)].distributions if earlier else {}

    def series(self) -> dict[str, list[Point]]:
        """Every point, oldest first, with the excluded ones marked."""
        return dict(self._up_to(Partition.of(date.max)).every)

    def _up_to(self, end: Partition) -> Timeline:
        """A backfill asks once a date, so the last answer is extended where it still holds."""
        published = self._published()
        excluded = exclusions.in_force(self._subject) if published else {}
        wanted = [(at, published[at].number) for at in sorted(published) if at < end]
        known = self._timeline.attempts
        if self._timeline.excluded != excluded or known != wanted[: len(known)]:
            self._timeline = Timeline(excluded)
        for at, _ in wanted[len(self._timeline.attempts) :]:
            self._timeline.add(published[at])
        return self._timeline
