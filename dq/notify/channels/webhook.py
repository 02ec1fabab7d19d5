"""Events as JSON, posted to a route's address."""

from dataclasses import dataclass
from functools import cache
from ssl import SSLContext

from dq.config.notify import Route
from dq.core.records import Attempt
from dq.notify.changes import signs_for
from dq.notify.channels.channel import TIMEOUT_SECONDS, Channel, Notification, Undelivered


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
