"""The entries of `notify:`: people through Apprise, and JSON webhooks."""

import os
from dataclasses import dataclass
from functools import cache
from ssl import SSLContext
from typing import Any

from dq.config.notify import Route
from dq.core.records import Attempt
from dq.notify.changes import signs_for
from dq.notify.channels.base import TIMEOUT_SECONDS, Channel, Notification, Undelivered


@dataclass
class AppriseChannel(Channel):
    name: str
    route: Route

    def wants_event(self, attempt: Attempt) -> bool:
        return False

    def transmit(self, notification: Notification) -> None:
        from apprise import Apprise, NotifyFormat, NotifyType

        assert notification.message
        service: Any = Apprise.instantiate(self.route.address)
        if not service:
            raise Undelivered("Apprise does not understand the URL")
        endpoint = os.environ.get("AWS_ENDPOINT_URL_SNS") or os.environ.get("AWS_ENDPOINT_URL")
        if self.route.kind == "sns" and endpoint:
            service.notify_url = endpoint  # As every other AWS client would.
        result = Apprise(service).notify(
            title=notification.message.title,
            body=notification.message.body,
            notify_type=NotifyType.SUCCESS
            if notification.message.good_news
            else NotifyType.FAILURE,
            body_format=NotifyFormat.TEXT,  # Apprise then escapes it for HTML and Markdown.
            timeout=3 * TIMEOUT_SECONDS,
        )
        if not result:
            raise Undelivered("the service refused it or did not answer")


@dataclass
class WebhookChannel(Channel):
    name: str
    route: Route

    def wants_event(self, attempt: Attempt) -> bool:
        filtered = self.route.outcomes or self.route.labels
        return not filtered or bool(signs_for(self.route, attempt))

    def transmit(self, notification: Notification) -> None:
        import httpx

        response = httpx.post(
            self.route.address,
            json=notification.event,
            headers={name: value.get_secret_value() for name, value in self.route.headers.items()},
            timeout=TIMEOUT_SECONDS,
            verify=_certificates(),
        )
        if not response.is_success:
            raise Undelivered(f"HTTP {response.status_code}")


@cache
def _certificates() -> SSLContext:
    """Loading them takes longer than a request, and a backfill posts hundreds."""
    import httpx

    return httpx.create_ssl_context()
