"""Alerts about work that is not a dataset's date: an audit, or an Iceberg branch."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from dq.config.subject import Subject
from dq.core.records import Attempt
from dq.notify import events, wording
from dq.notify.changes import change_in
from dq.notify.channels import route_channels
from dq.notify.channels.channel import Notification
from dq.notify.dispatch import visit
from dq.notify.log import Delivery
from dq.notify.sender import Sender
from dq.notify.wording import Message


def message(attempt: Attempt, recovered: bool, title: str, lines: list[str], step: str) -> Message:
    lines = [*wording.first_few([f"Cause: {cause}" for cause in wording.causes(attempt)]), *lines]
    if recovered:
        title += " and has recovered"
        return wording.message("recovery", title, lines, good_news=True, run_url=attempt.run_url)
    return wording.message("alert", title, lines, [step], run_url=attempt.run_url)


def announce(
    about: Subject,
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

    return visit(about, route_channels(about.project, about.name), lambda: (dict, tell), tell)
