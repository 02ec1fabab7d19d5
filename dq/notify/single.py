"""Alerts about work that is not a dataset's date: an audit, or an Iceberg branch."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from dq.errors import DqError
from dq.notify import events
from dq.notify.book import Book, Delivery, Shelf
from dq.notify.changes import change_in
from dq.notify.channels import route_channels
from dq.notify.channels.base import Parcel
from dq.notify.courier import Courier
from dq.notify.dispatch import visit
from dq.notify.wording import Message
from dq.records import Attempt

if TYPE_CHECKING:
    from dq.config import Dataset


def announce(
    about: "Dataset",
    subject: str,
    attempt: Attempt,
    message: Callable[[Attempt, bool], Message],
    detail: Mapping[str, Any],
) -> list[Delivery]:
    """A subject's lasting failure is told once. One that could not be told is tried next time.

    `message` is also given whether the subject has recovered. `detail` amends the event's.
    """
    channels = route_channels(about.project, about.name)
    made: list[Delivery] = []

    def parcel(alert: Message | None) -> Parcel:
        event = events.evaluation(attempt, alert)
        event["detail"] |= detail
        return Parcel(event, alert, attempt)

    def tell(courier: Courier) -> None:
        route, told = courier.channel.route, courier.book.told
        change = change_in(route, attempt, set(told.get(subject, []))) if route else None
        if change and courier.offer(parcel(message(attempt, change.recovered))):
            told[subject] = change.signs
        elif not change and courier.channel.wants_event(attempt):
            courier.offer(parcel(None))

    try:
        if channels:
            with Shelf(about.audit_url).locked():
                visit(about, channels, {}, made, tell)
    except DqError:  # The lake is out of reach, which is when people most need to hear.
        for channel in channels[len(made) :]:
            tell(Courier(channel, Book(), made))
    return made
