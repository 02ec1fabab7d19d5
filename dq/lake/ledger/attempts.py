"""The record of every attempt: one JSON file each, numbered within its date by compare-and-swap."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from dq import storage
from dq.config.subject import Subject
from dq.core.errors import NotFound, StorageError
from dq.core.partition import Partition
from dq.core.records import Attempt, Trigger
from dq.lake.ledger.cache import LedgerCache
from dq.lake.ledger.journal import create_next

FORMAT = 2  # Format 1 is read as it is, and the first attempt raises it.
Dated = dict[Partition, list[Attempt]]


class Ledger:
    def __init__(self, dataset: Subject) -> None:
        self._dataset = dataset.name
        self._folder = storage.join(dataset.audit_url, "attempts")
        self._format_url = storage.join(dataset.lake, "audit", "format.json")
        self._store = storage.at(self._folder)
        self._done: dict[str, Attempt] = {}  # A finished record never changes.
        self._cache_url = storage.join(dataset.audit_url, "index.json.gz")
        self._cache_changed = False
        self._seen: Dated | None = None
        self._format = self._read_format()

    def attempts(self, partition: Partition) -> list[Attempt]:
        """A date's attempts, oldest first."""
        found: list[Attempt] = []
        while attempt := self.get(partition, len(found) + 1):
            found.append(attempt)
        return found

    def get(self, partition: Partition, number: int) -> Attempt | None:
        try:
            return self._read(name_of(partition, number))
        except NotFound:
            return None

    def partitions(self) -> set[Partition]:
        found = (Partition.from_numbered(n, ".json") for n in self._store.children(self._folder))
        return {each[0] for each in found if each}

    def by_partition(self) -> Dated:
        dated = defaultdict(list)
        for attempt in self._every():
            dated[attempt.partition].append(attempt)
        self._seen = dict(dated)
        return self._seen

    def last_seen(self) -> Dated:
        """The last `by_partition`, with what this object has written since."""
        return self.by_partition() if self._seen is None else self._seen

    def digest(self, of: Dated | None = None) -> str:
        """Differs once any attempt has begun or ended."""
        dates = sorted((self.last_seen() if of is None else of).items())
        every = (attempt for _, dated in dates for attempt in dated)
        facts = [f"{a.partition} {a.number} {a.state} {a.outcome} {a.finished}" for a in every]
        return hashlib.sha256("\n".join(facts).encode()).hexdigest()

    @contextmanager
    def finding(self, name: str, basis: str) -> Iterator[bool]:
        """Yields whether an earlier command found it on this basis. If not, the block must."""
        findings = self._cache.findings
        yield (known := findings.get(name) == basis)
        findings[name] = basis
        self._cache_changed |= not known

    def save_cache(self) -> None:
        if self._cache_changed:
            self._cache.write(self._cache_url)
            self._cache_changed = False

    @cached_property
    def _cache(self) -> LedgerCache:
        return LedgerCache.read(self._cache_url)

    def _every(self) -> list[Attempt]:
        files = ((f.url.rpartition("/")[2], f) for f in self._store.walk(self._folder))
        listed = {n: f"{f.size} {f.stamp}" for n, f in files if Partition.from_numbered(n, ".json")}
        known = self._cache.records
        changed = [name for name, stamp in listed.items() if known.get(name, [None])[0] != stamp]
        with ThreadPoolExecutor(10) as pool:
            contents = pool.map(self._store.read, (storage.join(self._folder, n) for n in changed))
            for name, content in zip(changed, contents, strict=True):
                self._done.pop(name, None)
                known[name] = listed[name], content.decode(errors="replace")
        self._cache.records = {name: known[name] for name in listed}
        self._cache_changed |= bool(changed) or len(known) > len(listed)
        return [self._read(name, known[name][1]) for name in listed]

    def published(self) -> dict[Partition, Attempt]:
        """Each date's last published attempt, oldest date first."""
        return published_in(self.by_partition())

    def committed(self) -> dict[Partition, Attempt]:
        """Each date's last attempt that curated took: it published the date, or retracted it."""
        dated = self.last_seen().items()
        return {at: a for at, found in dated if (a := last_done(found, "published", "retracted"))}

    def claim(
        self, partition: Partition, trigger: Trigger, run_url: str | None = None, **fields: Any
    ) -> Attempt:
        self.take_format()
        fields |= {"trigger": trigger, "run_url": run_url}
        attempt = Attempt.starting(self._dataset, partition, **fields)
        known = self.attempts(partition) if self._seen is None else self._seen.get(partition, ())
        number = create_next(
            self._folder, partition, len(known) + 1, lambda n: attempt.but(number=n)
        )
        if self._seen is not None and len(self._seen.get(partition, ())) + 1 != number:
            self._seen = None  # It lacks a rival's attempts.
        return self._noted(attempt.but(number=number))

    def take_format(self) -> None:
        """Before the first write, so that an older dq refuses what it would misread."""
        if self._format != FORMAT and self._read_format() != FORMAT:
            self._store.write(self._format_url, json.dumps({"format": FORMAT}).encode())
        self._format = FORMAT

    def skip_to(self, partition: Partition, number: int) -> None:
        """Stand in for records that were lost, so that no number is used twice."""
        for lost in range(len(self.attempts(partition)) + 1, number + 1):
            record = Attempt.starting(self._dataset, partition, lost, state="abandoned")
            record = record.noting("the record of this attempt was lost")
            self._store.create(self._url(record), record.model_dump_json().encode())
            self._seen = None

    def save(self, attempt: Attempt) -> None:
        self._done.pop(name_of(attempt.partition, attempt.number), None)
        self._store.write(self._url(attempt), attempt.model_dump_json().encode())
        self._noted(attempt)

    def fence(self, attempt: Attempt) -> None:
        """Forbid an attempt to commit. It binds once both tables have moved on a version."""
        self._store.write(self._url(attempt) + ".fenced", b"")

    def is_fenced(self, attempt: Attempt) -> bool:
        return self._store.stat(self._url(attempt) + ".fenced") is not None

    def _noted(self, attempt: Attempt) -> Attempt:
        if self._seen is not None:
            known = {each.number: each for each in self._seen.get(attempt.partition, ())}
            known[attempt.number] = attempt
            self._seen = self._seen | {attempt.partition: [known[n] for n in sorted(known)]}
        return attempt

    def _url(self, attempt: Attempt) -> str:
        return storage.join(self._folder, name_of(attempt.partition, attempt.number))

    def _read(self, name: str, text: str | None = None) -> Attempt:
        if name in self._done:
            return self._done[name]
        url = storage.join(self._folder, name)
        try:
            attempt = Attempt.model_validate_json(text or self._store.read(url))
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


def published_in(dated: Dated) -> dict[Partition, Attempt]:
    return {at: last for at in sorted(dated) if (last := last_done(dated[at], "published"))}


def name_of(partition: Partition, number: int) -> str:
    return f"{partition.numbered(number)}.json"


def last_done(attempts: list[Attempt], *outcomes: str) -> Attempt | None:
    """The newest finished attempt with one of these outcomes, unless it was retracted since."""
    ends = (*outcomes, "retracted")
    found = next((a for a in reversed(attempts) if a.state == "done" and a.outcome in ends), None)
    return found if found and found.outcome in outcomes else None
