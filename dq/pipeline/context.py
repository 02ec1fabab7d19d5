"""What the attempts of one run share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dq import dqdl, ingest, storage
from dq.config import Dataset
from dq.config.subject import Checked, ReferenceSettings
from dq.core.errors import ConfigError, DataFault, DqError, NotFound
from dq.core.records import Trigger
from dq.core.source import Source, settled
from dq.dqdl import Ruleset
from dq.engine import Reference, ScanExecutor
from dq.engine.diagnosis import require_runnable
from dq.rules import rulesets
from dq.storage import FileInfo, iceberg


@dataclass(frozen=True)
class Request:
    trigger: Trigger = "run"
    run_url: str | None = None
    drop_missing: bool = False  # Whether the rows of expired files may leave curated.


@dataclass
class RunContext:
    """It serves one subject, and reads rules and references again only when they change."""

    request: Request = Request()
    executor: ScanExecutor = field(default_factory=ScanExecutor)
    _rulesets: dict[tuple[str, ...], Ruleset] = field(default_factory=dict)
    _references: dict[str, tuple[list[FileInfo], Reference]] = field(default_factory=dict)

    def ruleset(self, subject: Checked) -> Ruleset:
        texts = tuple(_rules_text(subject, index) for index in range(len(subject.rules)))
        if texts not in self._rulesets:
            parsed = dqdl.combine(map(rulesets.parse, texts, subject.rules))
            self._rulesets[texts] = require_runnable(parsed, tuple(subject.references))
        return self._rulesets[texts]

    def references(self, subject: Checked) -> dict[str, Reference]:
        """A reference's fault is never the date's, so each is a ConfigError."""
        found = {}
        for alias, settings in subject.references.items():
            try:
                found[alias] = self._reference(subject, alias, settings)
            except DqError as error:
                place = subject.place_of("references", alias)
                raise ConfigError(f'{place}: reference "{alias}": {error}') from None
        return found

    def _reference(self, subject: Checked, alias: str, settings: ReferenceSettings) -> Reference:
        options = settings.read_options(subject.timezone)
        store = storage.at(url := subject.project.locate_table(settings.path))
        file = store.stat(url)
        if not file and iceberg.is_iceberg(url):  # Its catalog can change while its files do not.
            return Reference(ingest.open_data(url, options, catalog=subject.project.catalog), alias)
        files = [file] if file else store.walk(url)
        if not files or self._references.get(alias, [None])[0] != files:
            source = settled(ingest.open_data(url, options), _whole)
            self._references[alias] = files, Reference(source, alias)
        return self._references[alias][1]


@contextmanager
def executor_of(dataset: Dataset, scheduler: str | None = None) -> Iterator[ScanExecutor]:
    """This machine, or the cluster that `dask:` names. Its package registers how to connect."""
    if not (address := scheduler or dataset.project.scheduler_of(dataset)):
        yield ScanExecutor()
        return
    from importlib.metadata import entry_points

    connected = entry_points(group="dq.executors")["dask"].load()
    place = dataset.place_of("dask") if dataset.dask else dataset.project.place_of("dask")
    with connected(address, place) as executor:
        yield executor


def _rules_text(subject: Checked, index: int) -> str:
    try:
        return rulesets.read_text(url := subject.project.locate(subject.rules[index]))
    except NotFound:
        place = subject.place_of("rules", index)
        raise ConfigError(f"{place}: no rules file {url}; create it or fix the path") from None


def _whole(source: Source) -> Source:
    """Text is read through once, since a record lost from it would fail good rows."""
    if all(file.url.endswith(".parquet") for file in source.files):
        return source
    for batch in (batch for shard in source.shards for batch in shard.read()):
        if batch.rejects is not None and batch.rejects.height:
            raise DataFault(f"{batch.file}: record {batch.rejects['position'][0]} cannot be parsed")
    return source
