"""Messages for people, through Apprise, fitted to what each service takes."""

import hashlib
import os
import re
from dataclasses import dataclass
from typing import Any

from dq.config.notify import Route
from dq.core.records import Attempt
from dq.notify.channels.channel import TIMEOUT_SECONDS, Channel, Notification, Undelivered
from dq.notify.wording import Message

# Slack takes more in some modes, but folds or splits it.
LIMITS = {"Slack": 3000}
LONGEST_KEY = 255
MENTION = re.compile(r"@(?=(?:everyone|here|channel|all|room)\b)", re.IGNORECASE)
DISCORD_MARKUP = re.compile(r"[\\*~`|\[<]|(?<![^\W_])_|_(?![^\W_])")
NO_MENTION = "@\N{ZERO WIDTH SPACE}"


@dataclass
class AppriseChannel(Channel):
    name: str
    route: Route

    @property
    def keeps_incidents(self) -> bool:
        return self.route.kind == "pagerduty"

    def wants_event(self, attempt: Attempt) -> bool:
        return False

    def transmit(self, notification: Notification) -> None:
        from apprise import Apprise, NotifyFormat, NotifyType

        message = notification.message
        assert message
        service: Any = Apprise.instantiate(self.route.address)
        if not service:
            raise Undelivered(
                "Apprise does not understand the URL; for your own server, use json://"
            )
        endpoint = os.environ.get("AWS_ENDPOINT_URL_SNS") or os.environ.get("AWS_ENDPOINT_URL")
        if self.route.kind == "sns" and endpoint:
            service.notify_url = endpoint  # As every other AWS client would.
        if self.keeps_incidents:
            _name_incident(service, message)
        title, body = _fitted(service, message)
        result = Apprise(service).notify(
            title=title,
            body=body,
            notify_type=NotifyType.SUCCESS if message.good_news else NotifyType.FAILURE,
            body_format=NotifyFormat.TEXT,  # Apprise then escapes it for HTML and Markdown.
            timeout=3 * TIMEOUT_SECONDS,
        )
        if not result:
            raise Undelivered("the service refused it or did not answer")


def _name_incident(service: Any, message: Message) -> None:
    """Good news resolves the incident that bad news of the same subject opened."""
    key = f"{service.dedup or 'dq'}/{message.subject}"
    short = len(key.encode()) <= LONGEST_KEY
    service.dedup = key if short else hashlib.sha256(key.encode()).hexdigest()
    service.action = "trigger" if message.kind == "test" else "map"
    service.details = {"message": message.body, **service.details}
    service.click = service.click or next(iter(message.links), None)


def _fitted(service: Any, message: Message) -> tuple[str, str]:
    """The title and the body. Apprise would cut the end, where the links and next steps are."""
    from apprise import NotifyFormat, OverflowMode
    from apprise.conversion import convert_between

    form, is_discord = service.resolve_format(NotifyFormat.TEXT), service.service_name == "Discord"

    def inert(text: str) -> str:
        if not is_discord:
            return MENTION.sub(NO_MENTION, text)
        if form == NotifyFormat.TEXT:  # Discord reads even that as Markdown.
            text = "\n".join(
                line if line.endswith(message.links) else DISCORD_MARKUP.sub(r"\\\g<0>", line)
                for line in text.split("\n")
            )
        return text.replace("@", NO_MENTION)

    def size(text: str) -> int:
        sent = service.dialect_convert(convert_between(NotifyFormat.TEXT, form, inert(text)), form)
        return len(sent.encode("utf-16-le")) // 2  # An emoji may count as two.

    # The body starts with the title, which Apprise would repeat where it has no place of its own.
    has_title = service.title_maxlen > 0 and not (is_discord and form == NotifyFormat.TEXT)
    title = inert(message.title)[: service.title_maxlen] if has_title else ""
    if service.overflow_mode == OverflowMode.SPLIT and service.service_name != "Pager Duty":
        return title, inert(message.body)
    service.overflow_mode = OverflowMode.UPSTREAM
    room = min(service.body_maxlen, LIMITS.get(service.service_name, service.body_maxlen))
    if service.overflow_amalgamate_title:
        room -= len(title) + 2
    if is_discord:  # Those whom the URL asks to ping follow the text.
        room -= sum(len(name) + 8 for name in service.ping)
    return title, inert(message.within(lambda text: size(text) <= room))
