"""The record of every attempt: one JSON file each, numbered within its date by compare-and-swap."""

import json
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import TYPE_CHECKING

from pydantic import ValidationError

from dq import storage
from dq.core.errors import NotFound, StorageError
from dq.core.records import Attempt, Trigger
from dq.lake.journal import create_next

if TYPE_CHECKING:
    from dq.config.subject import Subject

FORMAT = 2  # Format 1 is read as it is, and the first attempt raises it.
RECORD = re.compile(r"(\d{4}-\d\d-\d\d)\.(\d+)\.json")


class Ledger:
    def __init__(self, dataset: "Subject") -> None:
        self._dataset = dataset.name
        self._folder = storage.join(dataset.audit_url, "attempts")
        self._format_url = storage.join(dataset.lake, "audit", "format.json")
        self._store = storage.at(self._folder)
        self._done: dict[str, Attempt] = {}  # A finished record never changes.
        self._format = self._read_format()

    def attempts(self, day: date) -> list[Attempt]:
        """A date's attempts, oldest first."""
        found: list[Attempt] = []
        while attempt := self.get(day, len(found) + 1):
            found.append(attempt)
        return found

    def get(self, day: date, number: int) -> Attempt | None:
        try:
            return self._read(name_of(day, number))
        except NotFound:
            return None

    def dates(self) -> set[date]:
        found = map(RECORD.fullmatch, self._store.children(self._folder))
        return {date.fromisoformat(name[1]) for name in found if name}

    def by_date(self) -> dict[date, list[Attempt]]:
        names = [name for name in self._store.children(self._folder) if RECORD.fullmatch(name)]
        if storage.is_remote(self._folder):
            with ThreadPoolExecutor(10) as pool:
                attempts = list(pool.map(self._read, names))
        else:
            attempts = [self._read(name) for name in names]
        dated = defaultdict(list)
        for attempt in attempts:
            dated[attempt.partition].append(attempt)
        return dict(dated)

    def published(self, before: date | None = None) -> dict[date, Attempt]:
        """Each date's last published attempt, oldest date first."""
        return {
            day: attempt
            for day, attempts in self.by_date().items()
            if (before is None or day < before) and (attempt := last_done(attempts, "published"))
        }

    def claim(self, day: date, trigger: Trigger, run_url: str | None = None) -> Attempt:
        self.take_format()
        attempt = Attempt.starting(self._dataset, day, trigger=trigger, run_url=run_url)
        number = create_next(
            len(self.attempts(day)) + 1,
            lambda number: storage.join(self._folder, name_of(day, number)),
            lambda number: attempt.but(number=number),
        )
        return attempt.but(number=number)

    def take_format(self) -> None:
        """Before the first write, so that an older dq refuses what it would misread."""
        if self._format != FORMAT and self._read_format() != FORMAT:
            self._store.write(self._format_url, json.dumps({"format": FORMAT}).encode())
        self._format = FORMAT

    def skip_to(self, day: date, number: int) -> None:
        """Stand in for records that were lost, so that no number is used twice."""
        for lost in range(len(self.attempts(day)) + 1, number + 1):
            record = Attempt.starting(self._dataset, day, lost, state="abandoned")
            record = record.noting("the record of this attempt was lost")
            self._store.create(self._url(record), record.model_dump_json().encode())

    def save(self, attempt: Attempt) -> None:
        self._store.write(self._url(attempt), attempt.model_dump_json().encode())

    def fence(self, attempt: Attempt) -> None:
        """Forbid an attempt to commit. It binds once both tables have moved on a version."""
        self._store.write(self._url(attempt) + ".fenced", b"")

    def is_fenced(self, attempt: Attempt) -> bool:
        return self._store.stat(self._url(attempt) + ".fenced") is not None

    def _url(self, attempt: Attempt) -> str:
        return storage.join(self._folder, name_of(attempt.partition, attempt.number))

    def _read(self, name: str) -> Attempt:
        if name in self._done:
            return self._done[name]
        url = storage.join(self._folder, name)
        try:
            attempt = Attempt.model_validate_json(self._store.read(url))
        except ValidationError:
            raise StorageError(
                f"{url}: a damaged ledger record; restore it from a backup"
            ) from None
        if attempt.state == "done":
            self._done[name] = attempt
        return attempt

    def _read_format(self) -> int | None:
        try:
            found = json.loads(self._store.read(self._format_url))["format"]
        except NotFound:
            return None
        except (ValueError, KeyError, TypeError):
            raise StorageError(f"{self._format_url}: damaged; restore it from a backup") from None
        if found not in range(1, FORMAT + 1):
            raise StorageError(
                f"{self._format_url}: the lake has format {found} and this dq reads format "
                f"{FORMAT}; upgrade dq-gate"
            )
        return found


def name_of(day: date, number: int) -> str:
    return f"{day}.{number:06d}.json"


def last_done(attempts: list[Attempt], *outcomes: str) -> Attempt | None:
    """The newest finished attempt with one of these outcomes."""
    return next(
        (a for a in reversed(attempts) if a.state == "done" and a.outcome in outcomes), None
    )
