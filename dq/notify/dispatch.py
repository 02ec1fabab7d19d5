"""Compares the ledger with each destination's log, and sends what is owed."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from dq.config.subject import Subject
from dq.core.errors import DqError
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger.attempts import Ledger
from dq.notify.channels import Channel, channels_of
from dq.notify.log import Cursor, Delivery, DeliveryLog, DeliveryLogs, after, end_of
from dq.notify.sender import Sender

Start = Callable[[], Cursor]
Work = Callable[[Sender], None]
# The watchdog leaves newer attempts to their own run, which sends one summary at its end.
RUN_MAY_BE_LIVE = timedelta(minutes=10)


def enrol(dataset: Subject) -> None:
    """Open a log for each new destination: it is owed what follows, and none of the past."""
    logs = DeliveryLogs(dataset.audit_url)
    with suppress(DqError):  # The gate meets the same fault, and reports it.
        names = {channel.name for channel in channels_of(dataset)}
        if names and names - set(logs.names()):
            with logs.locked():
                end = end_of(history_of(dataset))
                for name in names - set(logs.names()):
                    logs.write(name, DeliveryLog(judged=end, posted=end))


def pending(dataset: Subject, ledger: Ledger | None = None) -> bool:
    """Whether anything is owed: it failed before, or a killed run never got to it."""
    logs = DeliveryLogs(dataset.audit_url)
    kept = [log for c in channels_of(dataset) if (log := logs.read(c.name))]
    return any(after(log.judged, _changed(ledger or Ledger(dataset), log)) for log in kept)


def deliver(
    dataset: Subject, attempts: Sequence[Attempt] = (), ledger: Ledger | None = None
) -> list[Delivery]:
    """Send all that is owed, as one message a route. Failures are returned, not raised.

    `attempts` are those just made. They are reported even if the ledger could not keep them.
    """

    def plan() -> tuple[Start, Work]:
        (own := ledger or Ledger(dataset)).refresh()
        near = _decided(own.on(*{attempt.partition.date for attempt in attempts}))
        saved = {(a.partition, a.number, a.outcome) for a in near}
        unsaved = [a for a in attempts if (a.partition, a.number, a.outcome) not in saved]
        before = {a.partition.id: a.number - 1 for a in reversed(attempts)}
        return lambda: end_of(_decided(own.last_seen())) | before, partial(_catch_up, own, unsaved)

    return visit(dataset, channels_of(dataset), plan, lambda s: s.catch_up(attempts, []))


def watch(
    dataset: Subject,
    overdue: Sequence[Attempt],
    now: datetime,
    ledger: Ledger | None = None,
    silent_since: datetime | None = None,
) -> list[Delivery]:
    """Report what no run will (missing, stuck, crashed or silent), and retry failed deliveries."""

    def plan() -> tuple[Start, Work]:
        (own := ledger or Ledger(dataset)).refresh()  # A run may have ended since.
        dated = own.on(*{attempt.partition.date for attempt in overdue})
        ended = {a.partition: a.finished or a.started for a in _decided(dated)}
        still = [
            _in_its_state(attempt, dated.get(attempt.partition, []))
            for attempt in overdue
            if ended.get(attempt.partition, attempt.started) <= attempt.started
        ]
        ends = (each.finished for each in own.summaries().values() if each.finished)
        is_live = any(now - end < RUN_MAY_BE_LIVE for end in ends)

        def work(sender: Sender) -> None:
            sender.announce_silence(dataset.name, silent_since)
            if is_live:
                sender.catch_up([], still)
            else:
                _catch_up(own, still, sender)

        return lambda: end_of(_decided(own.last_seen())), work

    return visit(dataset, channels_of(dataset), plan)


def _catch_up(ledger: Ledger, unsaved: Sequence[Attempt], sender: Sender) -> None:
    if sender.catch_up(_changed(ledger, sender.log), unsaved):
        sender.log.caught_up = {day: each.digest for day, each in ledger.summaries().items()}


def _changed(ledger: Ledger, log: DeliveryLog) -> list[Attempt]:
    """The decided attempts of the dates of which something may be owed."""
    summaries = ledger.summaries().items()
    return _decided(ledger.on(*(d for d, s in summaries if log.caught_up.get(d) != s.digest)))


def _in_its_state(overdue: Attempt, attempts: Sequence[Attempt]) -> Attempt:
    """An attempt that stuck while committing may have changed curated, and the alert says so."""
    record = next((each for each in attempts if each.number == overdue.number), None)
    return overdue.but(state=record.state) if record else overdue


def deliveries(dataset: Subject, partition: Partition) -> list[Delivery]:
    """What people were sent about a date, and what failed, oldest first."""
    logs = DeliveryLogs(dataset.audit_url)
    kept = filter(None, map(logs.read, logs.names()))
    found = [entry for log in kept for entry in log.log if entry.partition == partition]
    return sorted(found, key=lambda entry: entry.at)


def visit(
    subject: Subject,
    channels: Sequence[Channel],
    plan: Callable[[], tuple[Start, Work]],
    without_log: Callable[[Sender], object] | None = None,
) -> list[Delivery]:
    """Under the lock, `plan` gives where a new log starts, and the work to do for each channel.

    People most need to hear when the lake is out of reach. Then `without_log` is done instead.
    """
    logs, made = DeliveryLogs(subject.audit_url), list[Delivery]()
    if not channels:
        return made
    try:
        with logs.locked():
            start, work = plan()
            for channel in channels:
                stored = logs.read(channel.name)
                log = (
                    stored.model_copy(deep=True)
                    if stored
                    else DeliveryLog(judged=(end := start()), posted=end)
                )
                work(Sender(subject.project, channel, log, made))
                if log != stored:
                    logs.write(channel.name, log)
    except DqError:
        if not without_log:
            raise
        reached = {delivery.route for delivery in made}
        for channel in (each for each in channels if each.name not in reached):
            without_log(Sender(subject.project, channel, DeliveryLog(), made))
    return made


def history_of(dataset: Subject, ledger: Ledger | None = None) -> list[Attempt]:
    """Every decided attempt, by date and then number."""
    return _decided((ledger or Ledger(dataset)).by_partition())


def _decided(by_date: Mapping[Partition, Sequence[Attempt]]) -> list[Attempt]:
    return [a for at in sorted(by_date) for a in by_date[at] if a.state == "done" and a.outcome]
