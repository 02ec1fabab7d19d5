"""Compares the ledger with each destination's log, and sends what is owed."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from dq.config.subject import Subject
from dq.core.errors import DqError
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger.attempts import Ledger
from dq.notify.channels import Channel, channels_of
from dq.notify.log import Cursor, Delivery, DeliveryLog, DeliveryLogs, after, end_of
from dq.notify.sender import Sender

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


def pending(dataset: Subject) -> bool:
    """Whether anything is owed: it failed before, or a killed run never got to it."""
    logs = DeliveryLogs(dataset.audit_url)
    kept = [log for c in channels_of(dataset) if (log := logs.read(c.name))]
    history = history_of(dataset) if kept else []
    return any(after(log.judged, history) for log in kept)


def deliver(
    dataset: Subject, attempts: Sequence[Attempt] = (), ledger: Ledger | None = None
) -> list[Delivery]:
    """Send all that is owed, as one message a route. Failures are returned, not raised.

    `attempts` are those just made. They are reported even if the ledger could not keep them.
    """

    def plan() -> tuple[Cursor, Work]:
        history = history_of(dataset, ledger)
        saved = {(a.partition, a.number, a.outcome) for a in history}
        unsaved = [a for a in attempts if (a.partition, a.number, a.outcome) not in saved]
        start = end_of(history) | {a.partition: a.number - 1 for a in reversed(attempts)}
        return start, lambda sender: sender.catch_up(history, unsaved)

    return visit(dataset, channels_of(dataset), plan, lambda s: s.catch_up(attempts, []))


def watch(
    dataset: Subject, overdue: Sequence[Attempt], now: datetime, ledger: Ledger | None = None
) -> list[Delivery]:
    """Report dates that no run will (missing, stuck or crashed), and retry failed deliveries."""

    def plan() -> tuple[Cursor, Work]:
        by_date = (ledger or Ledger(dataset)).by_partition()  # A run may have ended since.
        history = _decided(by_date)
        ended = {a.partition: a.finished or a.started for a in history}
        still = [
            _in_its_state(attempt, by_date.get(attempt.partition, []))
            for attempt in overdue
            if ended.get(attempt.partition, attempt.started) <= attempt.started
        ]
        live = bool(ended) and now - max(ended.values()) < RUN_MAY_BE_LIVE
        settled = [] if live else history
        return end_of(history), lambda sender: sender.catch_up(settled, still)

    return visit(dataset, channels_of(dataset), plan)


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
    plan: Callable[[], tuple[Cursor, Work]],
    without_log: Work | None = None,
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
                log = (stored or DeliveryLog(judged=start, posted=start)).model_copy(deep=True)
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
