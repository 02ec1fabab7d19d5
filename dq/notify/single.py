"""Alerts about work that is not a dataset's date: an audit, or an Iceberg branch."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dq.core.errors import DqError
from dq.core.records import Attempt
from dq.notify import events, wording
from dq.notify.changes import change_in
from dq.notify.channels import route_channels
from dq.notify.channels.channel import Notification
from dq.notify.dispatch import visit
from dq.notify.log import Delivery, DeliveryLog, DeliveryLogs
from dq.notify.sender import Sender
from dq.notify.wording import Message

if TYPE_CHECKING:
    from dq.config.subject import Subject


def message(attempt: Attempt, recovered: bool, title: str, lines: list[str], step: str) -> Message:
    if recovered:
        title += " and has recovered"
        return wording.message("recovery", title, lines, good_news=True, run_url=attempt.run_url)
    return wording.message("alert", title, lines, [step], run_url=attempt.run_url)


def announce(
    about: "Subject",
    subject: str,
    attempt: Attempt,
    words: Callable[[Attempt, bool], Message],
    detail: Mapping[str, Any],
    news_only: bool = False,
) -> list[Delivery]:
    """A subject's lasting failure is told once. One that could not be told is tried next time.

    `words` is also given whether the subject has recovered. `detail` amends the event's.
    With `news_only`, no event goes out unless it is an alert.
    """
    channels = route_channels(about.project, about.name)
    made: list[Delivery] = []
    incident = "/".join([*about.audit_url.split("/")[-2:], subject])

    def notification(alert: Message | None) -> Notification:
        event = events.evaluation(attempt, alert)
        event["detail"] |= detail
        return Notification(event, alert, attempt)

    def tell(sender: Sender) -> None:
        route, told = sender.channel.route, sender.log.told
        change = change_in(route, attempt, set(told.get(subject, []))) if route else None
        if change:
            alert = replace(words(attempt, change.recovered), subject=incident)
            if sender.offer(notification(alert)):
                told[subject] = change.signs
        elif not news_only and sender.channel.wants_event(attempt):
            sender.offer(notification(None))

    try:
        if channels:
            with DeliveryLogs(about.audit_url).locked():
                visit(about, channels, {}, made, tell)
    except DqError:  # The lake is out of reach, which is when people most need to hear.
        for channel in channels[len(made) :]:
            tell(Sender(about.project, channel, DeliveryLog(), made))
    return made
