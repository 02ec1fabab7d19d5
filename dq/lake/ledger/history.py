"""A dataset's metrics: one point a series from each partition's last published attempt."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dq.config.subject import Subject
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.core.series import Point
from dq.lake.ledger import exclusions
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.summary import last_done

# How far back a partition looks, beyond what `last` asks for: twice what a forecast needs of
# files, and nine weeks of hours. A date sees them all.
DEPTH = {"hour": 9 * 7 * 24, "file": 2 * 9 * 7}


class Timeline:
    """Series that grow a partition at a time, oldest first."""

    def __init__(self, excluded: exclusions.Exclusions) -> None:
        self.excluded = excluded
        self.attempts: list[tuple[str, int]] = []
        self.every: dict[str, list[Point]] = defaultdict(list)
        self.kept: dict[str, list[Point]] = defaultdict(list)

    def add(self, attempt: Attempt) -> None:
        self.attempts.append(((at := attempt.partition).id, attempt.number))
        day, part = at.date, None if at.unit == "day" else at
        for name, value in attempt.metrics.items():
            point = Point(day, value, self.excluded.get((name, at)), part)
            self.every[name].append(point)
            if not point.excluded:
                self.kept[name].append(point)


class History:
    """A subject's published partitions, as later ones are judged against them."""

    def __init__(self, subject: Subject, published: Ledger | Mapping[Partition, Attempt]) -> None:
        self._subject, self._published = subject, published
        self._timeline = Timeline({})

    def before(self, partition: Partition, at_least: int = 1) -> dict[str, list[Point]]:
        """Of its own unit, without the excluded points."""
        depth, wanted, older = DEPTH.get(partition.unit), list[Attempt](), 0
        for attempt in self._backwards(partition):
            # By whole dates, so that the answer for the next partition extends this one.
            day = attempt.partition.whole
            if depth and older >= depth + at_least and day != wanted[-1].partition.whole:
                break
            wanted.append(attempt)
            older += day != partition.whole
        return {name: list(points) for name, points in self._of(wanted[::-1]).kept.items()}

    def distributions_before(self, partition: Partition) -> dict[str, Any]:
        return next((a.distributions for a in self._backwards(partition) if a.distributions), {})

    def series(self) -> dict[str, list[Point]]:
        """Every point, oldest first, with the excluded ones marked."""
        published = self._published
        published = published.published() if isinstance(published, Ledger) else published
        return dict(self._of([published[at] for at in sorted(published)]).every)

    def _backwards(self, end: Partition) -> Iterator[Attempt]:
        if isinstance(source := self._published, Ledger):
            found = (last_done(attempts, "published") for _, attempts in source.backwards(end.date))
        else:
            found = (source[at] for at in sorted(source, key=str, reverse=True))
        return (a for a in found if a and a.partition.id < end.id and a.partition.unit == end.unit)

    def _of(self, attempts: Sequence[Attempt]) -> Timeline:
        """A backfill asks once a partition, so the last answer is extended where it still holds."""
        excluded = exclusions.in_force(self._subject) if attempts else {}
        known = self._timeline.attempts
        wanted = [(attempt.partition.id, attempt.number) for attempt in attempts[: len(known)]]
        if self._timeline.excluded != excluded or known != wanted:
            self._timeline = Timeline(excluded)
        for attempt in attempts[len(self._timeline.attempts) :]:
            self._timeline.add(attempt)
        return self._timeline
