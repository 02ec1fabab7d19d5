"""A dataset that is referred to: which of its dates a judged date sees, and waits for."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

from dq.config.subject import Checked
from dq.core.errors import NotReady
from dq.core.executor import Executor
from dq.core.partition import DAY, Partition
from dq.core.source import Source
from dq.lake import Lake
from dq.lake.ledger.summary import last_done
from dq.lake.timeline import Timeline
from dq.pipeline.raw.discovery import files_by_partition, partitions_near

VERDICTS = ("published", "retracted", "skipped")  # After which nothing waits for a file.
GRACE = timedelta(days=7)  # How late a key may come for ReferentialIntegrity.


class Upstream:
    """At one version of its curated table."""

    def __init__(self, lake: Lake) -> None:
        self.lake, self.version = lake, lake.curated.version
        self._zone = ZoneInfo(lake.dataset.timezone)
        self._timeline: Timeline | None = None

    def seen_by(self, subject: Checked, partition: Partition) -> tuple[Partition, Partition] | None:
        """The last published partition that is read, without and with grace. None if all are."""
        newest, end = next(self._published_by(None), None), subject.end_of(partition)
        if not newest or self._has_ended(newest, end) or not (first := self._first_published):
            return None
        last, with_grace = (next(self._published_by(at), first) for at in (end, self._later(end)))
        return None if last == newest else (last, with_grace)

    def rows_on(self, partition: Partition, horizon: Partition, executor: Executor) -> Source:
        if not self._timeline:
            self._timeline = Timeline(self.lake, list(self._published_by(None))[::-1], executor)
        return self._timeline.on(partition, horizon)

    def require_published(self, subject: Checked, partition: Partition) -> None:
        """The last that is expected of it by then, unless that was retracted."""
        dataset, ledger = self.lake.dataset, self.lake.ledger
        ended = self._last_ended(subject.end_of(partition))
        if not dataset.pattern.is_dated or self.lake.curated.is_published(ended):
            return
        ledger.refresh()
        since, begun = dataset.ready.since, ledger.dates()[:1]
        timetable = dataset.timetable([*map(Partition.of, begun)] or [ended])
        day = timetable.last_expected(ended.date)
        expected = ended if day == ended.date else dataset.expected_on(day)[-1]
        period = timetable.period_of(day)
        others = (Partition.of(d) for d in ledger.dates() if timetable.period_of(d) == period)
        if any(map(self._is_decided, [expected] if expected.unit == "hour" else others)):
            return
        is_awaited = bool(since and timetable.first <= day)
        if not is_awaited and (first := self._first()):
            if expected < first:
                expected = first
            elif since:
                return
            if self._is_decided(expected):
                return
        name = dataset.name
        raise NotReady(f"it waits for {name} to publish {expected}; see `dq status {name}`")

    def changed_for(
        self, subject: Checked, partition: Partition, version: int, grace: bool
    ) -> bool:
        """Whether one that it sees has been published or retracted since that version.

        An earlier one may change what it held without changing curated.
        """
        if (self.version or 0) <= version:
            return False
        ledger, end = self.lake.ledger, subject.end_of(partition)
        end, newest = self._later(end) if grace else end, next(ledger.backwards(), [None])[0]
        days = (day for day, each in ledger.summaries().items() if each.version > version)
        return any(
            attempt.curated_changed or (self.lake.dataset.key and at != newest)
            for at, attempts in ledger.on(*days).items()
            if self._has_ended(at, end) or at <= (self._first_published or Partition(""))
            for attempt in attempts
            if attempt.state == "done" and attempt.outcome in ("published", "retracted")
            if (attempt.curated_version or 0) > version
        )

    def _is_decided(self, expected: Partition) -> bool:
        """A date may have been published whole or by file, and then stands in for its hours."""
        lake, taken = self.lake, self.lake.curated.published_attempt
        dated = lake.ledger.on(expected.date)
        if not any(at.unit == "file" for at in dated):
            hours = [at for at in dated if at.unit == "hour"] if expected.unit == "day" else []
            return any(map(taken, [expected, expected.whole, *hours[-1:]]))
        come = partitions_near(lake.dataset, expected.whole, lake.ledger)
        verdicts = (last_done(dated.get(at, []), *VERDICTS) for at in come)
        return all(verdicts) and any(map(taken, dated))

    def _last_ended(self, end: datetime) -> Partition:
        """Its last date or hour that ends no later. A month counts from its start."""
        dataset = self.lake.dataset
        if dataset.unit == "hour":
            running = Partition.hour_at(end, dataset.timezone).start(dataset.timezone)
            return Partition.hour_at(running - timedelta.resolution, dataset.timezone)
        before = timedelta.resolution if dataset.is_monthly else DAY
        return Partition.of((end.astimezone(self._zone) - before).date())

    def _has_ended(self, partition: Partition, end: datetime) -> bool:
        dataset = self.lake.dataset
        if dataset.is_monthly:
            return partition.start(dataset.timezone) < end
        return dataset.end_of(partition) <= end

    def _later(self, end: datetime) -> datetime:
        return end.astimezone(self._zone) + GRACE

    def _published_by(self, end: datetime | None) -> Iterator[Partition]:
        """Newest first."""
        known = self.lake.ledger.backwards(*[end.astimezone(self._zone).date()] if end else [])
        ended = (at for at, _ in known if not end or self._has_ended(at, end))
        return filter(self.lake.curated.is_published, ended)

    def _first(self) -> Partition | None:
        """Its first partition that has had files and is not retracted."""
        curated, ledger = self.lake.curated, self.lake.ledger
        raw = files_by_partition(self.lake.dataset, ledger=ledger)
        come = {at for at, each in ledger.last_seen().items() if any(a.files for a in each)}
        standing = (
            at
            for at in sorted({*come, *raw})
            if curated.is_published(at) or not curated.published_attempt(at)
        )
        first = next(standing, None)
        return first.whole if first and first.unit == "file" else first

    @cached_property
    def _first_published(self) -> Partition | None:
        ledger = self.lake.ledger
        known = (at for day in ledger.dates() for at in ledger.on(day))
        return next(filter(self.lake.curated.is_published, known), None)
