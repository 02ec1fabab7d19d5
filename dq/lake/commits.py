"""Keeps a table, its quarantine and the ledger in step, through races and crashes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Protocol

from pydantic import TypeAdapter

from dq import storage
from dq.config.subject import Subject
from dq.core.errors import Conflict, NotFound, Stale
from dq.core.executor import in_threads
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger.attempts import Ledger
from dq.lake.quarantine import Quarantine
from dq.lake.tables.retries import despite_failures, tries
from dq.lake.tables.staging import Staging
from dq.lake.tables.table import DataFile, Files, rows_in

PENDING = TypeAdapter(list[tuple[str, int, int]])


class Destination(Protocol):
    """A snapshot of the table that passed rows go to."""

    @property
    def version(self) -> int | None: ...

    def refresh(self) -> None: ...

    def published_attempt(self, partition: Partition) -> int: ...


class Commits:
    def __init__(
        self, subject: Subject, ledger: Ledger, destination: Destination, quarantine: Quarantine
    ) -> None:
        self.subject, self.ledger = subject, ledger
        self.destination, self.quarantine = destination, quarantine

    def decide(self, claims: Sequence[Attempt], swap: Callable[[], list[Attempt]]) -> list[Attempt]:
        """Call `swap` on fresh snapshots until it lands, then finish the attempts."""

        def until_landed() -> list[Attempt]:
            for _ in tries(self.subject.url_in("curated")):
                self.catch_up(*(claim.partition for claim in claims))
                stored = [self.ledger.get(claim.partition, claim.number) for claim in claims]
                if done := [each for each in stored if each and each.state == "done"]:
                    return done  # The swap landed, though its reply was lost.
                if any(map(self._is_overtaken, claims)):
                    raise Stale
                with suppress(Conflict):
                    return self.finish(*swap())
            raise AssertionError("`tries` raises at its end")

        return despite_failures(until_landed)

    def _is_overtaken(self, claim: Attempt) -> bool:
        at = claim.partition
        decided = self.quarantine.decided(at, "blocked"), self.destination.published_attempt(at)
        return max(decided) > claim.number or self.ledger.is_fenced(claim)

    def _prepare(self, *attempts: Attempt) -> list[Attempt]:
        """Record the verdicts before their swap, so that they are known whenever that lands."""
        if wrong := next((each.rows for each in attempts if not each.rows.accounted_for), None):
            raise AssertionError(f"the records do not add up: {wrong}")
        self.ledger.save(*(prepared := [each.but(state="prepared") for each in attempts]))
        return prepared

    def hold(self, attempt: Attempt, files: Files, require_current: Callable[[], None]) -> Attempt:
        """A blocked attempt is decided by quarantine's swap, in place of curated's."""
        _require_all(attempt, files)

        def swap() -> list[Attempt]:
            require_current()
            [record] = self._prepare(attempt.but(curated_version=self.destination.version))
            self.quarantine.open(record, files, self.staging(record), self._repeats(record))
            return [record]

        return self.decide([attempt], swap)[0]

    def _repeats(self, attempt: Attempt) -> bool:
        """Whether its partition last had this outcome on the very same files."""
        outcome = "blocked" if attempt.holds else "published"
        number = self.quarantine.decided(attempt.partition, outcome)
        before = self.ledger.get(attempt.partition, number) if number else None
        sums = [[file.sha256 for file in each.files] for each in (attempt, before) if each]
        return bool(
            before and sums[0] and sums[0] == sums[1] and before.rows.read == attempt.rows.read
        )

    def abandon(self, claim: Attempt) -> None:
        self.ledger.save(claim.but(state="abandoned"))
        self.staging(claim).clear()

    def staging(self, attempt: Attempt) -> Staging:
        name = attempt.partition.numbered(attempt.number)
        return Staging(storage.join(self.subject.url_in("staging"), name))

    def set_aside(self, attempt: Attempt, files: Files) -> None:
        """Make an attempt's quarantine rows durable, so that anyone can finish it."""
        _require_all(attempt, files)
        store = storage.at(self._pending_url(attempt))
        for file in files:
            store.flush(file.url)
        names = [(file.url.rpartition("/")[2], file.rows, file.size) for file in files]
        store.write(self._pending_url(attempt), PENDING.dump_json(names))

    def has_set_aside(self, attempt: Attempt) -> bool:
        return storage.at(url := self._pending_url(attempt)).stat(url) is not None

    def catch_up(self, *partitions: Partition) -> None:
        """Take fresh snapshots, and finish these partitions' attempts whose commit is in them.

        Whoever commits for one calls this first, since a marker names only the last attempt.
        """
        self.quarantine.table.refresh()
        self.destination.refresh()
        self.finish(*self._unfinished(partitions, self.destination.published_attempt))
        # Only now, since that may have refreshed quarantine.
        self.finish(
            *self._unfinished(partitions, partial(self.quarantine.decided, outcome="blocked"))
        )

    def _unfinished(
        self, partitions: Sequence[Partition], landed: Callable[[Partition], int]
    ) -> list[Attempt]:
        found = (self.ledger.get(at, number) for at in partitions if (number := landed(at)))
        return [attempt for attempt in found if attempt and attempt.state == "prepared"]

    def finish(self, *attempts: Attempt) -> list[Attempt]:
        """Do what follows a landed commit. It may be repeated, and raced."""
        if published := [attempt for attempt in attempts if not attempt.holds]:
            self._open_quarantine(published)
        done = [attempt.done() for attempt in attempts]
        self.ledger.save(*done)
        in_threads(Staging.clear, list(map(self.staging, done)))
        return done

    def _open_quarantine(self, attempts: Sequence[Attempt]) -> None:
        """For all of them in one commit."""
        table = self.quarantine.table
        for _ in tries(table.url):
            table.refresh()
            seen = table.version
            try:
                with table.in_one_commit():
                    for attempt in attempts:
                        self.open_rows(attempt)
                return
            except Conflict:
                continue
            except Exception:
                table.refresh()
                if table.version == seen:  # Nobody else finished it and cleared its files.
                    raise

    def open_rows(self, attempt: Attempt) -> None:
        """The failed ones of a published attempt, unless that is done."""
        if self.quarantine.decided(attempt.partition, "published") < attempt.number:
            files, staging = self._pending(attempt), self.staging(attempt)
            self.quarantine.open(attempt, files, staging, bool(files) and self._repeats(attempt))

    def _pending(self, attempt: Attempt) -> list[DataFile]:
        url, folder = self._pending_url(attempt), self.staging(attempt).folder
        try:
            listed = PENDING.validate_json(storage.at(url).read(url))
        except NotFound:  # Deleted by hand. The date's next attempt writes them again.
            return []
        partition = attempt.partition.id
        return [
            DataFile(storage.join(folder, n), partition, rows, size) for n, rows, size in listed
        ]

    def _pending_url(self, attempt: Attempt) -> str:
        return storage.join(self.staging(attempt).folder, "quarantine.json")


def _require_all(attempt: Attempt, files: Files) -> None:
    if rows_in(files) != attempt.rows.quarantined + attempt.rows.held:
        raise AssertionError(f"quarantine's records do not add up: {attempt.rows}")
