"""A dataset that is referred to: which of its dates a judged date sees, and waits for."""

from bisect import bisect_right
from datetime import timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

from dq.config.subject import Checked
from dq.core.errors import NotReady
from dq.core.executor import Executor
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.core.source import Source
from dq.lake import Lake
from dq.lake.timeline import Timeline
from dq.pipeline.raw.discovery import files_by_partition

GRACE = timedelta(days=7)  # How late a key may come for ReferentialIntegrity.


def _with_grace(ended: Partition) -> Partition:
    return Partition.of(ended.date + GRACE)


class Upstream:
    """At one version of its curated table."""

    def __init__(self, lake: Lake) -> None:
        self.lake, self.version = lake, lake.curated.version
        self._timeline: Timeline | None = None

    def last_ended(self, subject: Checked, partition: Partition) -> Partition:
        """Its last date that ends no later than the subject's. A month counts from its start."""
        dataset = self.lake.dataset
        end = subject.end_of(partition).astimezone(ZoneInfo(dataset.timezone))
        within = end - (timedelta.resolution if dataset.is_monthly else timedelta(days=1))
        return Partition.of(within.date())

    def seen_by(self, subject: Checked, partition: Partition) -> tuple[Partition, Partition] | None:
        """The last published date that is read, without and with grace. None if all of them are."""
        ended, is_published = self.last_ended(subject, partition), self.lake.curated.is_published
        if not any(is_published(each) for each in self._known if each > ended):
            return None
        partitions = self._published
        last, with_grace = (
            partitions[max(bisect_right(partitions, d) - 1, 0)] for d in (ended, _with_grace(ended))
        )
        return None if last == partitions[-1] else (last, with_grace)

    def rows_on(self, partition: Partition, horizon: Partition, executor: Executor) -> Source:
        self._timeline = self._timeline or Timeline(self.lake, self._published, executor)
        return self._timeline.on(partition.date, horizon.date)

    def require_published(self, subject: Checked, partition: Partition) -> None:
        """The last date that is expected of it by then, unless that was retracted."""
        dataset, decided = self.lake.dataset, self.lake.curated.published_attempt
        if self.lake.curated.is_published(ended := self.last_ended(subject, partition)):
            return
        known, since = self.lake.ledger.partitions(), dataset.ready.since
        timetable = dataset.timetable(known or [ended])
        expected = Partition.of(timetable.last_expected(ended.date))
        period = timetable.period_of(expected.date)
        if any(decided(each) for each in known if timetable.period_of(each.date) == period):
            return
        is_awaited = bool(since and timetable.first <= expected.date)
        if not is_awaited and (first := self._first()):
            if expected < first:
                expected = first
            elif since:
                return
            if decided(expected):
                return
        name = dataset.name
        raise NotReady(f"it waits for {name} to publish {expected}; see `dq status {name}`")

    def changed_for(
        self, subject: Checked, partition: Partition, version: int, grace: bool
    ) -> bool:
        """Whether a date that this one sees has been published or retracted since that version."""
        if (self.version or 0) <= version:
            return False
        ended = self.last_ended(subject, partition)
        last = max(_with_grace(ended) if grace else ended, self._first_published or ended)
        return any(
            a.partition <= last and (a.curated_version or 0) > version for a in self._changes
        )

    def _first(self) -> Partition | None:
        """Its first date that has had files and is not retracted."""
        curated, ledger = self.lake.curated, self.lake.ledger.by_partition()
        come = {at for at, attempts in ledger.items() if any(each.files for each in attempts)}
        partitions = sorted({*come, *files_by_partition(self.lake.dataset)})
        standing = (
            d for d in partitions if curated.is_published(d) or not curated.published_attempt(d)
        )
        return next(standing, None)

    @cached_property
    def _known(self) -> list[Partition]:
        return sorted(self.lake.ledger.partitions())

    @cached_property
    def _published(self) -> list[Partition]:
        return list(filter(self.lake.curated.is_published, self._known))

    @cached_property
    def _first_published(self) -> Partition | None:
        return next(filter(self.lake.curated.is_published, self._known), None)

    @cached_property
    def _changes(self) -> list[Attempt]:
        """An earlier date may change what it held without changing curated."""
        dated = self.lake.ledger.by_partition()
        return [
            attempt
            for partition, attempts in dated.items()
            for attempt in attempts
            if attempt.state == "done" and attempt.outcome in ("published", "retracted")
            if attempt.curated_changed or (self.lake.dataset.key and partition < self._known[-1])
        ]
