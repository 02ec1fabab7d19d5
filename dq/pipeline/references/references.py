"""One subject's references, as a date is to see them."""

import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from dq import ingest
from dq.config import Dataset, Project
from dq.config.subject import Checked
from dq.core.errors import ConfigError, DqError, NotFound, NotReady
from dq.core.executor import Executor
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.core.source import settled
from dq.engine import Reference
from dq.lake import Lake
from dq.lake.ledger.summary import digest_of
from dq.lake.tables.retries import tries
from dq.pipeline.raw.delivery import same_files
from dq.pipeline.references import declined
from dq.pipeline.references.at_a_path import State, state_of, whole
from dq.pipeline.references.upstream import Upstream

LOCAL = Executor()


@dataclass(frozen=True)
class Opened:
    reference: Reference
    state: State
    dates: tuple[Partition, Partition] | None = None  # As from `Upstream.seen_by`.


@dataclass
class References:
    """Each is read again only when it has changed."""

    _opened: dict[str, Opened] = field(default_factory=dict)
    _upstream: dict[str, Upstream] = field(default_factory=dict)
    _states: dict[tuple[str, str], str] = field(default_factory=dict)

    def on(
        self, subject: Checked, partition: Partition, executor: Executor = LOCAL
    ) -> dict[str, Opened]:
        """All but those to the subject itself. Raises NotReady for one that is still to come."""
        aliases = (alias for alias in subject.references if alias not in subject.own_aliases)
        return {alias: self._open(subject, alias, partition, executor) for alias in aliases}

    def available(self, subject: Checked) -> dict[str, Reference]:
        """Those that need no date and are there, as they are now."""
        found = {}
        for alias in (alias for alias, each in subject.references.items() if not each.is_dated):
            with suppress(NotReady):
                found[alias] = self._open(subject, alias, None).reference
        return found

    def require_published(self, dataset: Dataset, partition: Partition) -> None:
        for name in dataset.upstream.values():
            self._fresh(dataset.project, name).require_published(dataset, partition)

    def stamp(self, dataset: Dataset, day: date) -> str:
        """Differs once any that this date's partitions read has changed, or cannot be read."""
        project, hours = dataset.project, range(24) if dataset.unit == "hour" else [None]
        states = []
        for each in dataset.references.values():
            paths = {each.path_on(Partition.of(day, hour)) for hour in hours}
            for path in sorted(paths):
                if (each.dataset, path) not in self._states:
                    self._states[each.dataset, path] = self._stamp(project, each.dataset, path)
                states.append(self._states[each.dataset, path])
        return digest_of(states)

    def _stamp(self, project: Project, name: str, path: str) -> str:
        with suppress(DqError):
            if name:
                return str(self._fresh(project, name).version)
            if (state := state_of(project, project.locate_table(path))).files or state.version:
                return str(state)
        return uuid.uuid4().hex

    def make_due(self, dataset: Dataset, attempts: list[Attempt]) -> bool:
        """Whether one has changed that may release the date, or some of its rows."""
        latest = attempts[-1]
        if not self.may_release(dataset, latest):
            return False
        tried = declined.after(dataset, latest)
        return tried is None or self.may_release(dataset, tried)

    def may_release(self, dataset: Dataset, attempt: Attempt) -> bool:
        """Whether a reference that it failed on has changed since it was read."""
        return any(
            self._has_changed(dataset, alias, attempt, rules)
            for alias in dataset.references.keys() & attempt.references.keys()
            if (rules := failed_on(attempt, alias))
        )

    def _has_changed(
        self, dataset: Dataset, alias: str, attempt: Attempt, rules: Iterable[str]
    ) -> bool:
        """One that cannot be read now is no reason to try again."""
        version, settings = attempt.reference_versions.get(alias), dataset.references[alias]
        if name := settings.dataset:
            other = self._upstream.get(name) or self._fresh(dataset.project, name)
            if alias in dataset.own_aliases:  # Its own commit is no news to it.
                known = max(attempt.curated_version or 0, version or 0)
                return other.lake.curated.changed_since(known)
            if settings.as_of == "now":
                return other.lake.curated.changed_since(version or 0)
            grace = any("ReferentialIntegrity" in rule for rule in rules)
            return other.changed_for(dataset, attempt.partition, version or 0, grace)
        try:
            now = self._open(dataset, alias, attempt.partition)
        except DqError:
            return False
        files, seen = now.reference.source.files, attempt.references[alias]
        return version not in (None, now.state.version) or not same_files(dataset, files, seen)

    def _open(
        self, subject: Checked, alias: str, partition: Partition | None, executor: Executor = LOCAL
    ) -> Opened:
        """A reference's fault is never the date's, so each is a ConfigError."""
        settings = subject.references[alias]
        try:
            self._opened[alias] = self._latest(subject, alias, partition, executor)
        except NotReady:
            raise
        except DqError as error:
            if isinstance(error, NotFound) and partition and settings.is_dated:
                path = settings.path_on(partition)
                raise NotReady(f'reference "{alias}", {path}, has not arrived') from None
            place = subject.place_of("references", alias)
            raise ConfigError(f'{place}: reference "{alias}": {error}') from None
        return self._opened[alias]

    def _latest(
        self, subject: Checked, alias: str, partition: Partition | None, executor: Executor
    ) -> Opened:
        project, settings = subject.project, subject.references[alias]
        name, known = settings.dataset, self._opened.get(alias)
        day = partition or Partition.of(date.min)
        path = project.dataset(name).curated_url if name else settings.path_on(day)
        url, dates = project.locate_table(path), None
        state = self._state(project, name, url)
        for _ in tries(url):  # The version in the ledger must be the one that is read.
            if name and partition and settings.as_of != "now" and subject.follows_the_date:
                dates = self._upstream[name].seen_by(subject, partition)
            is_versioned = state.files or state.version is not None
            if known and is_versioned and (known.state, known.dates) == (state, dates):
                return known
            if dates:
                return Opened(_as_of(self._upstream[name], alias, *dates, executor), state, dates)
            options = settings.read_options(subject.timezone)
            source = ingest.open_data(url, options, catalog=project.catalog)
            before, state = state, self._state(project, name, url)
            if state == before:
                break
        return Opened(Reference(settled(source, whole), alias), state)

    def _state(self, project: Project, name: str, url: str) -> State:
        if not name:
            return state_of(project, url)
        curated = self._fresh(project, name).lake.curated
        if curated.contract().key is None:
            raise NotReady(f"it waits for {name}, which has published nothing")
        return State(url, curated.version, [])

    def _fresh(self, project: Project, name: str) -> Upstream:
        known = self._upstream.get(name)
        lake = known.lake if known else Lake(project.dataset(name))
        lake.curated.refresh()
        if not known or known.version != lake.curated.version:
            lake.curated.keep_ledger_up()
            self._upstream[name] = Upstream(lake)
        return self._upstream[name]


def _as_of(
    other: Upstream, alias: str, partition: Partition, horizon: Partition, executor: Executor
) -> Reference:
    has_grace = horizon > partition
    late = Reference(other.rows_on(partition, horizon, executor), alias) if has_grace else None
    return Reference(other.rows_on(partition, partition, executor), alias, late)


def failed_on(attempt: Attempt, alias: str) -> list[str]:
    """The rules that read this reference, and have failed rows or may have blocked the date."""
    rules = list(attempt.reasons)
    if attempt.outcome == "blocked":
        rules += [rule.rule for rule in attempt.rules if rule.result != "PASS" or rule.failed]
    named = re.compile(rf"(?<!\w){re.escape(alias)}(?!\w)", re.IGNORECASE)
    return [rule for rule in rules if named.search(rule)]
