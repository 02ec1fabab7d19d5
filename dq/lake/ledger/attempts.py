"""The record of every attempt: a JSON file each, numbered in its partition by compare-and-swap.

The records of a date's hours or files have a folder of their own. Each of their claims touches one
file beside the whole dates' records, so one short listing tells which dates have changed.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from dq import storage
from dq.config.subject import Subject
from dq.core.errors import NotFound, StorageError
from dq.core.executor import in_threads
from dq.core.partition import DATE_LENGTH, Partition, from_numbered
from dq.core.records import Attempt, Trigger
from dq.lake.ledger.cache import LedgerCache
from dq.lake.ledger.journal import create_next
from dq.lake.ledger.lake_format import PLAIN, SPLIT_DATES, LakeFormat
from dq.lake.ledger.summary import Dated, Summary, digest_of, last_done
from dq.storage import FileInfo

CACHE, TOUCHED = "index.json.gz", ".split"
Stamps = dict[str, str]  # By a file's name.


class Ledger:
    """Apart from `get` and `attempts`, it answers as of `refresh`, with its own writes since."""

    def __init__(self, dataset: Subject) -> None:
        self._dataset, self._audit = dataset.name, dataset.audit_url
        self._folder = storage.join(self._audit, "attempts")
        self._store, self._format = storage.at(self._folder), LakeFormat(dataset.lake)
        self._done: dict[str, Attempt] = {}  # A finished record never changes.
        self._listed: dict[date, Stamps] | None = None
        self._loaded: dict[date, Dated] = {}
        self._summaries: dict[date, Summary] = {}
        self._caches: dict[date, LedgerCache] = {}  # Of the dates that have a folder.
        self._foreseen: dict[str, Attempt] = {}
        self._unsaved: dict[str, LedgerCache] = {}  # By URL.
        self.assigned: dict[Partition, FileInfo] = {}  # The raw files that it was seen to own.
        self.rehearsed: Dated = {}  # What a dry run would have made of single files.

    def attempts(self, partition: Partition) -> list[Attempt]:
        """A partition's attempts, oldest first."""
        found: list[Attempt] = []
        while attempt := self.get(partition, len(found) + 1):
            found.append(attempt)
        return found

    def get(self, partition: Partition, number: int) -> Attempt | None:
        return self.named(partition.numbered(number))

    def named(self, numbered: str) -> Attempt | None:
        try:
            return self._read(f"{numbered}.json")
        except NotFound:
            return None

    def refresh(self) -> None:
        found = _stamps(self._store.walk(self._folder))
        records = {name: stamp for name, stamp in found.items() if from_numbered(name, ".json")}
        self._renew(self._cache, self._folder, records, storage.join(self._audit, CACHE))
        before, listed = self._listed or {}, defaultdict[date, Stamps](dict)
        for name, stamp in found.items():
            if name in records or name[DATE_LENGTH:] == TOUCHED:
                listed[date.fromisoformat(name[:DATE_LENGTH])][name] = stamp
        for day in {*self._loaded, *self._summaries}:
            summary = self._summaries.get(day)
            if not summary or summary.is_unfinished or listed.get(day) != before.get(day):
                self._loaded.pop(day, None)
                self._summaries.pop(day, None)
        self._listed, self.assigned = dict(listed), {}

    def dates(self) -> list[date]:
        return sorted({*self._listing(), *(day for day, dated in self._loaded.items() if dated)})

    def on(self, *days: date) -> Dated:
        """The partitions of these dates, with their attempts."""
        listed = self._listing()
        unread = [day for day in dict.fromkeys(days) if day not in self._loaded]
        split = [day for day in unread if f"{day}{TOUCHED}" in listed.get(day, ())]
        with ThreadPoolExecutor(10) as pool:
            texts = dict(zip(split, pool.map(self._texts_in_folder, split), strict=True))
        for day in unread:
            whole = {n: self._cache.records[n][1] for n in listed.get(day, ()) if TOUCHED not in n}
            dated = defaultdict(list)
            for name, text in (whole | texts.get(day, {})).items():
                attempt = self._foreseen.get(name) or self._read(name, text)
                dated[attempt.partition].append(attempt)
            self._loaded[day] = {at: dated[at] for at in sorted(dated)}
            self._summaries.pop(day, None)
        return {at: found for day in days for at, found in self._loaded[day].items()}

    def backwards(self, since: date = date.max) -> Iterator[tuple[Partition, list[Attempt]]]:
        """Newest first, from this date on. A date is read only when it is reached."""
        for day in reversed(self.dates()):
            yield from reversed(self.on(day).items()) if day <= since else ()

    def summaries(self) -> dict[date, Summary]:
        """Oldest first. Only a date that has changed, or has an unfinished attempt, is read."""
        listed, kept = self._listing(), self._cache.summaries
        unknown = [day for day in self.dates() if day not in self._summaries]
        stamps = {day: digest_of(map(str, listed.get(day, {}).items())) for day in unknown}
        for day, stamp in stamps.items():
            known = None if day in self._loaded else kept.get(day)
            if known and known.stamp == stamp and not known.is_unfinished:
                self._summaries[day] = known
        self.on(*(unread := [day for day in unknown if day not in self._summaries]))
        self._summaries |= {day: Summary.of(self._loaded[day], stamps[day]) for day in unread}
        return dict(sorted(self._summaries.items()))

    def partitions(self) -> set[Partition]:
        return set(self.by_partition())

    def by_partition(self) -> Dated:
        self.refresh()
        return self.last_seen()

    def last_seen(self) -> Dated:
        return self.on(*self.dates())

    def published(self) -> dict[Partition, Attempt]:
        """Each partition's last published attempt, oldest first."""
        return published_in(self.by_partition())

    def digest(self) -> str:
        """Differs once any attempt has begun or ended."""
        return digest_of(summary.digest for summary in self.summaries().values())

    def total(self) -> int:
        """The sum of each partition's last attempt that curated took."""
        return sum(summary.total for summary in self.summaries().values())

    @contextmanager
    def finding(self, name: str, basis: str) -> Iterator[bool]:
        """Yields whether an earlier command found it on this basis. If not, the block must."""
        yield (known := self._cache.findings.get(name) == basis)
        if not known:
            self._changing().findings[name] = basis

    def recall(self, name: str) -> Mapping[date, str]:
        """By date, the basis on which an earlier command found it."""
        return self._cache.by_date.get(name, {})

    def remember(self, name: str, bases: Mapping[date, str]) -> None:
        if bases != self.recall(name):
            self._changing().by_date[name] = dict(bases)

    def save_cache(self) -> None:
        if (summaries := self.summaries()) != self._cache.summaries:
            self._changing().summaries = summaries
        while self._unsaved:
            url, cache = self._unsaved.popitem()
            cache.write(url)

    def claim(
        self, partition: Partition, trigger: Trigger, run_url: str | None = None, **fields: Any
    ) -> Attempt:
        self.take_format(partition)
        fields |= {"trigger": trigger, "run_url": run_url}
        attempt = Attempt.starting(self._dataset, partition, **fields)
        seen = None if self._listed is None else self.on(partition.date)
        known = len(self.attempts(partition) if seen is None else seen.get(partition, ()))
        folder = self._folder_of(partition.key)
        if trigger != "run":  # If it is killed now, nothing else would have its date read again.
            self._touch(partition)
        number = create_next(
            folder, partition, known + 1, lambda n: attempt.but(number=n).model_dump_json()
        )
        self._touch(partition)
        if seen is None or number != known + 1:  # It lacks a rival's attempts.
            self._forget(partition.date)
        return self._noted(attempt.but(number=number))

    def take_format(self, partition: Partition | None = None) -> None:
        self._format.take(SPLIT_DATES if partition and partition.unit != "day" else PLAIN)

    def skip_to(self, partition: Partition, number: int) -> None:
        """Stand in for records that were lost, so that no number is used twice."""
        for lost in range(len(self.attempts(partition)) + 1, number + 1):
            record = Attempt.starting(self._dataset, partition, lost, state="abandoned")
            record = record.noting("the record of this attempt was lost")
            self._store.create(self._url(_name_of(record)), record.model_dump_json().encode())
            self._forget(partition.date)

    def save(self, *attempts: Attempt) -> None:
        def write(attempt: Attempt) -> None:
            self._done.pop(name := _name_of(attempt), None)
            self._store.write(self._url(name), attempt.model_dump_json().encode())

        in_threads(write, attempts)
        for attempt in attempts:
            self._noted(attempt)

    def foresee(self, attempt: Attempt) -> None:
        """Until `foresee_nothing`, this object answers as if the record were saved."""
        self._foreseen[_name_of(attempt)] = self._noted(attempt)

    def foresee_nothing(self) -> None:
        while self._foreseen:
            self._noted(self._read(self._foreseen.popitem()[0]))

    def amend(self, attempt: Attempt) -> None:
        """Only an erasure changes a finished record."""
        self.save(attempt)
        self._touch(attempt.partition)

    def remove(self, partition: Partition) -> None:
        """Only an erasure does this, once a file's attempts stand under another id."""
        for file in sorted(self._store.children(folder := self._folder_of(partition.key))):
            if file.startswith(f"{partition.key}."):
                self._store.delete(storage.join(folder, file))
        self._touch(partition)
        self._forget(partition.date)

    def fence(self, attempt: Attempt) -> None:
        """Forbid an attempt to commit. It binds once both tables have moved on a version."""
        self._store.write(self._url(_name_of(attempt)) + ".fenced", b"")

    def is_fenced(self, attempt: Attempt) -> bool:
        return self._store.stat(self._url(_name_of(attempt)) + ".fenced") is not None

    @cached_property
    def _cache(self) -> LedgerCache:
        return LedgerCache.read(storage.join(self._audit, CACHE))

    def _changing(self) -> LedgerCache:
        return self._unsaved.setdefault(storage.join(self._audit, CACHE), self._cache)

    def _listing(self) -> dict[date, Stamps]:
        if self._listed is None:
            self.refresh()
        return self._listed or {}

    def _texts_in_folder(self, day: date) -> dict[str, str]:
        folder = storage.join(self._audit, "partitions", str(day))
        found, url = _stamps(self._store.walk(folder)), storage.join(folder, CACHE)
        if day not in self._caches:
            self._caches[day] = LedgerCache.read(url) if CACHE in found else LedgerCache()
        records = {name: stamp for name, stamp in found.items() if from_numbered(name, ".json")}
        self._renew(cache := self._caches[day], folder, records, url)
        return {name: text for name, (_, text) in cache.records.items()}

    def _renew(self, cache: LedgerCache, folder: str, listed: Stamps, url: str) -> None:
        for name in cache.renew(folder, listed):
            self._done.pop(name, None)
            self._unsaved[url] = cache

    def _touch(self, partition: Partition) -> None:
        """Until the attempt has ended, its date is read anew in any case."""
        if partition.unit != "day":
            url = storage.join(self._folder, f"{partition.date}{TOUCHED}")
            self._store.write(url, uuid.uuid4().hex.encode())

    def _forget(self, day: date) -> None:
        self._listed = None
        self._loaded.pop(day, None)
        self._summaries.pop(day, None)

    def _noted(self, attempt: Attempt) -> Attempt:
        at = attempt.partition
        if (dated := self._loaded.get(at.date)) is None:
            self._forget(at.date)
            return attempt
        known = {each.number: each for each in dated.get(at, ())} | {attempt.number: attempt}
        is_in_order = at in dated or at > next(reversed(dated), Partition(""))
        dated[at] = [known[number] for number in sorted(known)]
        self._loaded[at.date] = dated if is_in_order else dict(sorted(dated.items()))
        self._summaries.pop(at.date, None)
        return attempt

    def _folder_of(self, key: str) -> str:
        if len(key) == DATE_LENGTH:
            return self._folder
        return storage.join(self._audit, "partitions", key[:DATE_LENGTH])

    def _url(self, name: str) -> str:
        return storage.join(self._folder_of(name.partition(".")[0]), name)

    def _read(self, name: str, text: str | None = None) -> Attempt:
        if name in self._done:
            return self._done[name]
        try:
            attempt = Attempt.model_validate_json(text or self._store.read(self._url(name)))
        except ValidationError:
            damage = "a damaged ledger record; restore it from a backup"
            raise StorageError(f"{self._url(name)}: {damage}") from None
        if attempt.state == "done":
            self._done[name] = attempt
        return attempt


def published_in(dated: Dated) -> dict[Partition, Attempt]:
    return {at: last for at in sorted(dated) if (last := last_done(dated[at], "published"))}


def _name_of(attempt: Attempt) -> str:
    return f"{attempt.partition.numbered(attempt.number)}.json"


def _stamps(files: Iterable[FileInfo]) -> Stamps:
    return {file.url.rpartition("/")[2]: f"{file.size} {file.stamp}" for file in files}
