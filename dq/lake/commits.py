"""The order of the commits that keep a table, its quarantine and the ledger in step."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from typing import Protocol

from pydantic import TypeAdapter

from dq import storage
from dq.config.subject import Subject
from dq.core.errors import Conflict, NotFound, Stale, StorageError
from dq.core.records import Attempt
from dq.lake.ledger.attempts import Ledger
from dq.lake.quarantine import Quarantine
from dq.lake.tables.retries import tries
from dq.lake.tables.staging import Staging
from dq.lake.tables.table import DataFile, rows_in

PAUSES_AFTER_FAILURES = (0.1, 0.2)  # Seconds, at most.
PENDING = TypeAdapter(list[tuple[str, int, int]])


class Destination(Protocol):
    """A snapshot of the table that passed rows go to."""

    @property
    def version(self) -> int | None: ...

    def refresh(self) -> None: ...

    def published_attempt(self, day: date) -> int: ...


class Commits:
    def __init__(
        self, subject: Subject, ledger: Ledger, destination: Destination, quarantine: Quarantine
    ) -> None:
        self.subject, self.ledger = subject, ledger
        self.destination, self.quarantine = destination, quarantine

    def decide(self, claim: Attempt, commit: Callable[[], Attempt]) -> Attempt:
        """Call `commit` on fresh snapshots until it wins its swap, then finish the attempt."""
        for pause in PAUSES_AFTER_FAILURES:
            with suppress(StorageError, OSError):
                return self._decide(claim, commit)
            time.sleep(random.uniform(0, pause))
        return self._decide(claim, commit)

    def _decide(self, claim: Attempt, commit: Callable[[], Attempt]) -> Attempt:
        day, number = claim.partition, claim.number
        for _ in tries(self.subject.url_in("curated")):
            self.catch_up(day)
            stored = self.ledger.get(day, number)
            if stored and stored.state == "done":  # The commit landed, though its reply was lost.
                return stored
            decided = (
                self.quarantine.decided(day, "blocked"),
                self.destination.published_attempt(day),
            )
            if max(decided) > number or self.ledger.is_fenced(claim):
                raise Stale
            with suppress(Conflict):
                return self.finish(commit())
        raise AssertionError("`tries` raises at its end")

    def prepare(self, attempt: Attempt, quarantined: Sequence[DataFile]) -> Attempt:
        """Record the verdict before its commit, so that it is known whenever that lands."""
        rows = attempt.rows
        if not rows.accounted_for or rows_in(quarantined) != rows.quarantined + rows.held:
            raise AssertionError(f"the records do not add up: {rows}")
        self.ledger.save(attempt := attempt.but(state="prepared"))
        return attempt

    def block(self, attempt: Attempt, quarantined: Sequence[DataFile]) -> Attempt:
        """The commit that decides a blocked attempt."""
        attempt = self.prepare(attempt.but(curated_version=self.destination.version), quarantined)
        number = self.quarantine.decided(attempt.partition, "blocked")
        before = self.ledger.get(attempt.partition, number) if number else None
        sums = [[file.sha256 for file in each.files] for each in (attempt, before) if each]
        repeats = bool(
            before and sums[0] and sums[0] == sums[1] and before.rows.read == attempt.rows.read
        )
        self.quarantine.open(attempt, quarantined, self.staging(attempt), repeats)
        return attempt

    def staging(self, attempt: Attempt) -> Staging:
        name = f"{attempt.partition}.{attempt.number:06d}"
        return Staging(storage.join(self.subject.url_in("staging"), name))

    def set_aside(self, attempt: Attempt, files: Sequence[DataFile]) -> None:
        """Make an attempt's quarantine rows durable, so that anyone can finish it."""
        store = storage.at(self._pending_url(attempt))
        for file in files:
            store.flush(file.url)
        names = [(file.url.rpartition("/")[2], file.rows, file.size) for file in files]
        store.write(self._pending_url(attempt), PENDING.dump_json(names))

    def has_set_aside(self, attempt: Attempt) -> bool:
        return storage.at(url := self._pending_url(attempt)).stat(url) is not None

    def catch_up(self, day: date) -> None:
        """Take fresh snapshots, and finish the date's attempts whose commit is in them.

        Whoever commits for a date calls this first, since a marker names only the last attempt.
        """
        self.quarantine.table.refresh()
        self.destination.refresh()
        self._finish_number(day, self.destination.published_attempt(day))  # May refresh quarantine.
        self._finish_number(day, self.quarantine.decided(day, "blocked"))

    def _finish_number(self, day: date, number: int) -> None:
        attempt = self.ledger.get(day, number) if number else None
        if attempt and attempt.state == "prepared":
            self.finish(attempt)

    def finish(self, attempt: Attempt) -> Attempt:
        """Do what follows a landed commit. It may be repeated, and raced."""
        if attempt.outcome != "blocked":
            self._open_quarantine(attempt)
        self.ledger.save(attempt := attempt.done())
        self.staging(attempt).clear()
        return attempt

    def _open_quarantine(self, attempt: Attempt) -> None:
        quarantine, day = self.quarantine, attempt.partition
        for _ in tries(quarantine.table.url):
            quarantine.table.refresh()
            if quarantine.decided(day, "published") >= attempt.number:
                return None
            seen = quarantine.table.version
            try:
                return quarantine.open(attempt, self._pending(attempt), self.staging(attempt))
            except Conflict:
                continue
            except Exception:
                quarantine.table.refresh()
                if quarantine.table.version == seen:  # Nobody else finished it and done up.
                    raise
        return None

    def _pending(self, attempt: Attempt) -> list[DataFile]:
        url, folder = self._pending_url(attempt), self.staging(attempt).folder
        try:
            listed = PENDING.validate_json(storage.at(url).read(url))
        except NotFound:  # Deleted by hand. The date's next attempt writes them again.
            return []
        day = str(attempt.partition)
        return [
            DataFile(storage.join(folder, name), day, rows, size) for name, rows, size in listed
        ]

    def _pending_url(self, attempt: Attempt) -> str:
        return storage.join(self.staging(attempt).folder, "quarantine.json")
