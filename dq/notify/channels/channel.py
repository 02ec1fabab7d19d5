"""What every channel has in common."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dq.config.notify import Route
from dq.core.errors import DqError
from dq.core.records import Attempt
from dq.notify.events import Event
from dq.notify.wording import Message

TIMEOUT_SECONDS = 10
LOGGERS_OF_URLS = ["apprise", "httpx", "httpcore", "urllib3", "openlineage"]


class Undelivered(DqError):
    """Says why, without the address: that is a secret."""


@dataclass(frozen=True)
class Notification:
    event: Event
    message: Message | None = None  # Set when people should be told.
    attempt: Attempt | None = None  # Set when it is about one date.


class Channel:
    name: str
    route: Route | None = None  # Chooses the alerts. A channel without one gets none.

    @property
    def keeps_incidents(self) -> bool:
        """Whether each date needs a message of its own, so that it can be resolved alone."""
        return False

    def wants_event(self, attempt: Attempt) -> bool:
        """Whether it takes this attempt even when nobody need be told."""
        return True

    def transmit(self, notification: Notification) -> None:
        raise NotImplementedError

    def send(self, notification: Notification) -> None:
        try:
            with _muted_clients():
                self.transmit(notification)
        except Undelivered:
            raise
        except Exception as error:  # A client's own words can quote the URL.
            raise Undelivered(type(error).__name__) from None


@contextmanager
def _muted_clients() -> Iterator[None]:
    levels = {logger: logger.level for logger in map(logging.getLogger, LOGGERS_OF_URLS)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
