"""Brings one destination up to date, and writes down in its log what went through."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from dq.config import Project, serving
from dq.core.records import Attempt
from dq.notify import events, wording
from dq.notify.changes import News, changes, told_after, worth_telling
from dq.notify.channels.channel import Channel, Notification, Undelivered
from dq.notify.log import SILENCE, WHOLE_DATASET, Delivery, DeliveryLog, after, end_of


@dataclass
class Sender:
    project: Project
    channel: Channel
    log: DeliveryLog
    made: list[Delivery] = field(default_factory=list)

    def catch_up(self, history: Sequence[Attempt], unsaved: Sequence[Attempt]) -> bool:
        """Whether all went through.

        It stops at the first failure, so that order holds and a dead server costs one timeout.
        """
        batch = [*after(self.log.judged, history), *unsaved]
        news = changes(self.channel.route, batch, self.log.told) if self.channel.route else []
        news, alike = worth_telling(news, self.log.told)
        owed = self._alerts(wording.worst_first(news), batch)
        try:
            self._announce_running_again(batch)
            for attempt in after(self.log.posted, history):
                if owed and owed[0][0].attempt is attempt:  # The alert is this attempt's event.
                    self._tell(*owed.pop(0))
                elif self.channel.wants_event(attempt):
                    self._send(Notification(events.evaluation(attempt), None, attempt), [attempt])
                self.log.posted[attempt.partition.id] = attempt.number
            while owed:
                self._tell(*owed.pop(0))
            self._note(alike)
            self.log.judged |= end_of(history)
        except Undelivered as failure:
            for alert, about in owed:  # They wait behind it.
                self._record(alert, [change.attempt for change in about], str(failure))
            return False
        return True

    def _alerts(
        self, news: Sequence[News], batch: Sequence[Attempt]
    ) -> list[tuple[Notification, Sequence[News]]]:
        """However many dates changed, people get one message, unless each is an incident."""
        if len(news) > 1 and not self.channel.keeps_incidents:
            message = wording.about_many(news, batch, self._report_url(news[0].attempt))
            return [(Notification(events.summary(news, batch, message), message), news)]
        by_date = defaultdict(list)
        for change in news:
            by_date[change.attempt.partition.date].append(change)
        return [(self._about_one(some[0], batch), some) for some in by_date.values()]

    def _about_one(self, change: News, batch: Sequence[Attempt]) -> Notification:
        message = wording.about_one(change, batch, self._report_url(change.attempt))
        return Notification(events.evaluation(change.attempt, message), message, change.attempt)

    def _report_url(self, attempt: Attempt) -> str | None:
        return serving.report_url(self.project.path, attempt.dataset, attempt.partition)

    def announce_failure(self, dataset: str, cause: str, run_url: str | None) -> None:
        route, sign = self.channel.route, hashlib.sha256(cause.encode()).hexdigest()[:16]
        wanted = route and not route.labels and "error" in (route.outcomes or ["error"])
        if not wanted or sign in self.log.told.get(WHOLE_DATASET, []):
            return
        report_url = serving.report_url(self.project.path, dataset)
        message = wording.about_failure(dataset, cause, run_url, report_url)
        if self.offer(Notification(events.notice(dataset, message, run_url), message)):
            self.log.told.setdefault(WHOLE_DATASET, []).append(sign)

    def announce_silence(self, dataset: str, since: datetime | None) -> None:
        """Once when files stop coming, and once when they come again."""
        route, told = self.channel.route, self.log.told
        wanted = route and not route.labels and "missing" in (route.outcomes or ["missing"])
        if not wanted or bool(since) == (SILENCE in told):
            return
        message = wording.about_silence(
            dataset, since, serving.report_url(self.project.path, dataset)
        )
        if self.offer(Notification(events.notice(dataset, message, outcome="missing"), message)):
            self.log.told = (
                {**told, SILENCE: ["missing:"]}
                if since
                else {n: s for n, s in told.items() if n != SILENCE}
            )

    def offer(self, notification: Notification) -> bool:
        """Send something that is about no date, and say whether it went through."""
        try:
            self._send(notification, [None])
        except Undelivered:
            return False
        return True

    def _announce_running_again(self, batch: Sequence[Attempt]) -> None:
        ran = next((a for a in batch if a.outcome in ("published", "blocked")), None)
        if ran and WHOLE_DATASET in self.log.told:
            message = wording.about_running_again(ran.dataset, ran.run_url)
            event = events.notice(ran.dataset, message, ran.run_url)
            self._send(Notification(event, message), [None])
            del self.log.told[WHOLE_DATASET]

    def _tell(self, alert: Notification, news: Sequence[News]) -> None:
        self._send(alert, [change.attempt for change in news])
        self._note(news)

    def _note(self, news: Sequence[News]) -> None:
        self.log.told = told_after(news, self.log.told)

    def _send(self, notification: Notification, about: Sequence[Attempt | None]) -> None:
        try:
            self.channel.send(notification)
        except Undelivered as failure:
            self._record(notification, about, str(failure))
            raise
        self._record(notification, about)

    def _record(
        self, notification: Notification, about: Sequence[Attempt | None], error: str = ""
    ) -> None:
        for attempt in about:
            delivery = Delivery(
                route=self.channel.name,
                kind=notification.message.kind if notification.message else "event",
                partition=attempt.partition if attempt else None,
                attempt=attempt.number if attempt else 0,
                at=datetime.now(UTC),
                delivered=not error,
                error=error,
            )
            self.log.record(delivery)
        self.made.append(delivery)
