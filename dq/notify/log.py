"""What one destination has been sent. Losing a write can repeat an alert, never lose one."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from typing import Literal

from pydantic import ValidationError

from dq import storage
from dq.core.errors import NotFound, StorageError
from dq.core.partition import Partition
from dq.core.records import Attempt, Record
from dq.storage.local import explained

Kind = Literal["alert", "recovery", "retraction", "summary", "test", "event"]
Cursor = dict[str, int]  # The number of each partition's last attempt that has been dealt with.
WHOLE_DATASET = "dataset"  # Stands in for a date when a run fails before it reaches one.
SILENCE = "silence"  # And this, while no file comes.


class Delivery(Record):
    """A message to people, or an event that failed. Events that went through leave none."""

    route: str
    kind: Kind
    partition: Partition | None
    attempt: int
    at: datetime
    delivered: bool
    error: str = ""
    tries: int = 1

    @property
    def subject(self) -> tuple[Partition | None, int, bool]:
        """What stays the same across retries: an alert can become part of a summary."""
        return self.partition, self.attempt, self.kind == "event"

    def __str__(self) -> str:
        result = "delivered" if self.delivered else f"not delivered ({self.error})"
        return f"{self.kind} to {self.route}: {result}"


class DeliveryLog(Record):
    judged: Cursor = {}  # Considered for an alert.
    posted: Cursor = {}  # Sent as an event.
    caught_up: dict[date, str] = {}  # The ledger's digests of the dates of which nothing is owed.
    told: dict[str, list[str]] = {}  # By partition: the signs of trouble that people know of.
    log: list[Delivery] = []

    def record(self, delivery: Delivery) -> None:
        """Add to the log. A retry replaces the failure that it follows."""
        failures = (entry for entry in self.log if not entry.delivered)
        earlier = next((entry for entry in failures if entry.subject == delivery.subject), None)
        if earlier:
            delivery.tries = earlier.tries + 1
            self.log.remove(earlier)
        if earlier or delivery.kind != "event" or not delivery.delivered:
            self.log.append(delivery)


def after(cursor: Cursor, history: Iterable[Attempt]) -> list[Attempt]:
    return [attempt for attempt in history if attempt.number > cursor.get(attempt.partition.id, -1)]


def end_of(history: Iterable[Attempt]) -> Cursor:
    return {attempt.partition.id: attempt.number for attempt in history}


class DeliveryLogs:
    """A dataset's logs, one file for each destination."""

    def __init__(self, audit_url: str) -> None:
        self.url = storage.join(audit_url, "alerts")
        self._store = storage.at(self.url)

    def names(self) -> list[str]:
        files = self._store.children(self.url)
        return [file.removesuffix(".json") for file in files if file.endswith(".json")]

    def read(self, name: str) -> DeliveryLog | None:
        url = storage.join(self.url, f"{name}.json")
        try:
            return DeliveryLog.model_validate_json(self._store.read(url))
        except NotFound:
            return None
        except ValidationError:
            raise StorageError(f"{url}: damaged; delete it to start this route afresh") from None

    def write(self, name: str, sent: DeliveryLog) -> None:
        self._store.write(storage.join(self.url, f"{name}.json"), sent.model_dump_json().encode())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from sending the same alert. A killed holder lets go at once."""
        from filelock import FileLock

        path = os.path.join(self.url, ".lock")
        if storage.is_remote(self.url):
            digest = hashlib.sha256(self.url.encode()).hexdigest()[:16]
            path = os.path.join(tempfile.gettempdir(), f"dq-alerts-{digest}.lock")
        with explained(path), FileLock(path):
            yield
