"""The other data that rules read: opened, waited for, and watched for changes."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from dq import ingest, storage
from dq.config import Dataset, Project
from dq.config.subject import Checked, ReferenceSettings
from dq.core.errors import ConfigError, DataFault, DqError, NotFound, NotReady
from dq.core.records import Attempt
from dq.core.source import Source, settled
from dq.engine import Reference
from dq.lake import Lake
from dq.lake.retries import tries
from dq.pipeline.raw.delivery import same_files
from dq.storage import FileInfo, iceberg

READS_REFERENCES = re.compile(r"\b(ReferentialIntegrity|DatasetMatch|CustomSql)\b")
DELTA_COMMIT = re.compile(r"(\d{20})\.json")


class State(NamedTuple):
    url: str
    version: int | None  # Of a table.
    files: list[FileInfo]  # Otherwise, those at its path. A glob has none.


@dataclass(frozen=True)
class Opened:
    reference: Reference
    state: State


@dataclass
class References:
    """One subject's. Each is read again only when it has changed."""

    _opened: dict[str, Opened] = field(default_factory=dict)
    _lakes: dict[str, Lake] = field(default_factory=dict)

    def on(self, subject: Checked, day: date) -> dict[str, Opened]:
        """Raises NotReady for one that is still to come."""
        return {alias: self._open(subject, alias, day) for alias in subject.references}

    def available(self, subject: Checked) -> dict[str, Reference]:
        """Those that need no date, and are there."""
        found = {}
        for alias in (alias for alias, each in subject.references.items() if not each.is_dated):
            with suppress(NotReady):
                found[alias] = self._open(subject, alias, date.min).reference
        return found

    def require_published(self, dataset: Dataset, day: date) -> None:
        """Each dataset that it refers to must have published this date, or its own last one."""
        for name in dataset.upstream.values():
            lake = self._lake(dataset.project, name)
            if lake.curated.is_published(day):
                continue
            known, since = lake.ledger.dates(), lake.dataset.ready.since
            timetable = lake.dataset.timetable(known or [day])
            expected = timetable.last_expected(day)
            period = timetable.period_of(expected)
            serving = (each for each in known if timetable.period_of(each) == period)
            if not (since and expected < since or any(map(lake.curated.is_published, serving))):
                raise NotReady(f"it waits for {name} to publish {expected}; see `dq status {name}`")

    def make_due(self, dataset: Dataset, attempts: list[Attempt], newest: date) -> bool:
        """Whether one has changed that may release the date, or some of its rows."""
        latest = attempts[-1]
        is_recent = (newest - latest.partition).days < 7
        return any(
            self.has_changed(dataset, alias, latest)
            for alias in dataset.references.keys() & latest.references.keys()
            if latest.outcome == "blocked" or (is_recent and failed_on(latest, alias))
        )

    def has_changed(self, dataset: Dataset, alias: str, attempt: Attempt) -> bool:
        """Since this attempt read it. One that cannot be read now is no reason to try again."""
        version = attempt.reference_versions.get(alias)
        if name := dataset.upstream.get(alias):
            return self._lake(dataset.project, name).curated.changed_since(version or 0)
        try:
            now = self._open(dataset, alias, attempt.partition)
        except DqError:
            return False
        files, seen = now.reference.source.files, attempt.references[alias]
        return version not in (None, now.state.version) or not same_files(dataset, files, seen)

    def _open(self, subject: Checked, alias: str, day: date) -> Opened:
        """A reference's fault is never the date's, so each is a ConfigError."""
        try:
            self._opened[alias] = self._latest(subject, alias, day)
        except NotReady:
            raise
        except DqError as error:
            if isinstance(error, NotFound) and (settings := subject.references[alias]).is_dated:
                raise NotReady(
                    f'reference "{alias}", {settings.path_on(day)}, has not arrived'
                ) from None
            place = subject.place_of("references", alias)
            raise ConfigError(f'{place}: reference "{alias}": {error}') from None
        return self._opened[alias]

    def _latest(self, subject: Checked, alias: str, day: date) -> Opened:
        project, settings = subject.project, subject.references[alias]
        path = (
            project.dataset(settings.dataset).curated_url
            if settings.dataset
            else settings.path_on(day)
        )
        url = project.locate_table(path)
        options = settings.read_options(subject.timezone)
        state = self._state(project, settings, url)
        known = self._opened.get(alias)
        if known and known.state == state and (state.files or state.version is not None):
            return known
        for _ in tries(url):  # The version in the ledger must be the one that is read.
            source = ingest.open_data(url, options, catalog=project.catalog)
            before, state = state, self._state(project, settings, url)
            if state == before:
                break
        return Opened(Reference(settled(source, _whole), alias), state)

    def _state(self, project: Project, settings: ReferenceSettings, url: str) -> State:
        if not settings.dataset:
            store = storage.at(url)
            if not iceberg.is_iceberg(url) and (file := store.stat(url)):
                return State(url, None, [file])
            version = _table_version(project, url)
            return State(url, version, store.walk(url) if version is None else [])
        curated = self._lake(project, settings.dataset).curated
        if curated.contract().key is None:
            raise NotReady(f"it waits for {settings.dataset}, which has published nothing")
        return State(url, curated.version, [])

    def _lake(self, project: Project, name: str) -> Lake:
        if name not in self._lakes:
            self._lakes[name] = Lake(project.dataset(name))
        self._lakes[name].curated.refresh()
        return self._lakes[name]


def failed_on(attempt: Attempt, alias: str) -> bool:
    """Whether it quarantined rows for a rule that reads this reference."""
    named = re.compile(rf"(?<!\w){re.escape(alias)}(?!\w)", re.IGNORECASE)
    return any(READS_REFERENCES.search(rule) and named.search(rule) for rule in attempt.reasons)


def _table_version(project: Project, url: str) -> int | None:
    """A Delta table's version or an Iceberg table's snapshot. None for anything else."""
    if iceberg.is_iceberg(url):
        iceberg.require_extra(url)
        from dq.storage.iceberg.finding import find, head_of

        table, branch = find(url, project.catalog)
        snapshot = head_of(table, branch, url) if branch else table.current_snapshot()
        return snapshot.snapshot_id if snapshot else 0
    commits = map(DELTA_COMMIT.fullmatch, storage.at(url).children(storage.join(url, "_delta_log")))
    return max((int(commit[1]) for commit in commits if commit), default=None)


def _whole(source: Source) -> Source:
    """Text is read through once, since a record lost from it would fail good rows."""
    if all(file.url.endswith(".parquet") for file in source.files):
        return source
    for batch in (batch for shard in source.shards for batch in shard.read()):
        if batch.rejects is not None and batch.rejects.height:
            raise DataFault(f"{batch.file}: record {batch.rejects['position'][0]} cannot be parsed")
    return source
