"""Compares the ledger with each destination's book, and sends what is owed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING

from dq.errors import DqError
from dq.notify.book import Book, Delivery, Shelf, after, end_of
from dq.notify.channels import Channel, channels_of
from dq.notify.courier import Courier
from dq.records import Attempt

if TYPE_CHECKING:
    from dq.config import Dataset, Project

# The watchdog leaves newer attempts to their own run, which sends one summary at its end.
RUN_MAY_BE_LIVE = timedelta(minutes=10)


def enrol(project: "Project", dataset: "Dataset") -> None:
    """Open a book for each new destination: it is owed what follows, and none of the past."""
    shelf = Shelf(dataset.audit_url)
    with suppress(DqError):  # The gate meets the same fault, and reports it.
        names = {channel.name for channel in channels_of(project, dataset)}
        if names and names - set(shelf.names()):
            with shelf.locked():
                end = end_of(history_of(dataset))
                for name in names - set(shelf.names()):
                    shelf.write(name, Book(judged=end, posted=end))


def pending(project: "Project", dataset: "Dataset") -> bool:
    """Whether `retry` has anything to do."""
    shelf = Shelf(dataset.audit_url)
    books = [book for c in channels_of(project, dataset) if (book := shelf.read(c.name))]
    history = history_of(dataset) if books else []
    return any(after(book.judged, history) for book in books)


def retry(project: "Project", dataset: "Dataset") -> list[Delivery]:
    """Send what failed before, or what a killed run never got to."""
    return deliver(project, dataset)


def deliver(
    project: "Project", dataset: "Dataset", attempts: Sequence[Attempt] = ()
) -> list[Delivery]:
    """Send all that is owed, as one message a route. Failures are returned, not raised.

    `attempts` are those just made. They are reported even if the ledger could not keep them.
    """
    channels = channels_of(project, dataset)
    if not channels:
        return []
    made: list[Delivery] = []
    try:
        with Shelf(dataset.audit_url).locked():
            history = history_of(dataset)
            saved = {(a.partition, a.number, a.outcome) for a in history}
            unsaved = [a for a in attempts if (a.partition, a.number, a.outcome) not in saved]
            start = end_of(history) | {a.partition: a.number - 1 for a in reversed(attempts)}
            visit(dataset, channels, start, made, lambda c: c.catch_up(history, unsaved))
    except DqError:
        # The lake is out of reach, which is when people most need to hear.
        reached = {delivery.route for delivery in made}
        for courier in (Courier(c, Book(), made) for c in channels if c.name not in reached):
            courier.catch_up(attempts, [])
    return made


def watch(
    project: "Project", dataset: "Dataset", overdue: Sequence[Attempt], now: datetime
) -> list[Delivery]:
    """Report dates that no run will (missing, stuck or crashed), and retry failed deliveries."""
    channels = channels_of(project, dataset)
    made: list[Delivery] = []
    if not channels:
        return made
    with Shelf(dataset.audit_url).locked():
        history = history_of(dataset)
        ended = {a.partition: a.finished or a.started for a in history}
        still = [
            _in_its_state(dataset, attempt)
            for attempt in overdue
            if ended.get(attempt.partition, attempt.started) <= attempt.started
        ]
        live = bool(ended) and now - max(ended.values()) < RUN_MAY_BE_LIVE
        settled = [] if live else history
        visit(dataset, channels, end_of(history), made, lambda c: c.catch_up(settled, still))
    return made


def _in_its_state(dataset: "Dataset", overdue: Attempt) -> Attempt:
    """An attempt that stuck while committing may have changed curated, and the alert says so."""
    from dq.lake.ledger import Ledger

    record = Ledger(dataset).get(overdue.partition, overdue.number)
    return overdue.model_copy(update={"state": record.state}) if record else overdue


def deliveries(dataset: "Dataset", day: date) -> list[Delivery]:
    """What people were sent about a date, and what failed, oldest first."""
    shelf = Shelf(dataset.audit_url)
    books = filter(None, map(shelf.read, shelf.names()))
    found = [entry for book in books for entry in book.log if entry.partition == day]
    return sorted(found, key=lambda entry: entry.at)


def visit(
    dataset: "Dataset",
    channels: Sequence[Channel],
    start: dict[date, int],
    made: list[Delivery],
    errand: Callable[[Courier], None],
) -> None:
    shelf = Shelf(dataset.audit_url)
    for channel in channels:
        stored = shelf.read(channel.name)
        book = stored.model_copy(deep=True) if stored else Book(judged=start, posted=start)
        errand(Courier(channel, book, made))
        if book != stored:
            shelf.write(channel.name, book)


def history_of(dataset: "Dataset") -> list[Attempt]:
    """Every decided attempt, by date and then number."""
    from dq.lake.ledger import Ledger

    by_date = Ledger(dataset).by_date()
    return [a for day in sorted(by_date) for a in by_date[day] if a.state == "done" and a.outcome]
