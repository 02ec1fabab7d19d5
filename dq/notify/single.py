"""Alerts about work that is not a dataset's date: an audit, or an Iceberg branch."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from dq.core.errors import DqError
from dq.core.records import Attempt
from dq.notify import events
from dq.notify.changes import change_in
from dq.notify.channels import route_channels
from dq.notify.channels.base import Notification
from dq.notify.dispatch import visit
from dq.notify.log import Delivery, DeliveryLog, DeliveryLogs
from dq.notify.sender import Sender
from dq.notify.wording import Message

if TYPE_CHECKING:
    from dq.config.subject import Subject


def announce(
    about: "Subject",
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

    def notification(alert: Message | None) -> Notification:
        event = events.evaluation(attempt, alert)
        event["detail"] |= detail
        return Notification(event, alert, attempt)

    def tell(sender: Sender) -> None:
        route, told = sender.channel.route, sender.log.told
        change = change_in(route, attempt, set(told.get(subject, []))) if route else None
        if change and sender.offer(notification(message(attempt, change.recovered))):
            told[subject] = change.signs
        elif not change and sender.channel.wants_event(attempt):
            sender.offer(notification(None))

    try:
        if channels:
            with DeliveryLogs(about.audit_url).locked():
                visit(about, channels, {}, made, tell)
    except DqError:  # The lake is out of reach, which is when people most need to hear.
        for channel in channels[len(made) :]:
            tell(Sender(channel, DeliveryLog(), made))
    return made
