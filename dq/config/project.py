"""The whole of dq.yaml."""

import os
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any

from pydantic import PrivateAttr

from dq import storage
from dq.config.audit import Audit
from dq.config.dataset import Dataset
from dq.config.document import Document
from dq.config.iceberg import IcebergSettings
from dq.config.kinds import Name, OneOrMore, Settings
from dq.config.notify import Route, Sinks
from dq.core.errors import BadRequest, ConfigError, did_you_mean
from dq.storage.iceberg import SCHEME

if TYPE_CHECKING:
    from dq.storage.iceberg.catalog import Catalog


class Project(Settings):
    lake: str = "lake"
    notify: list[Route] = []
    sinks: Sinks = Sinks()
    iceberg: IcebergSettings = IcebergSettings()
    dask: str | None = None  # For the datasets that name none.
    plugins: OneOrMore = []
    defaults: dict[str, Any] = {}  # Checked where they are copied to.
    datasets: dict[Name, Dataset] = {}
    audits: dict[Name, Audit] = {}

    _document: Document = PrivateAttr()
    _path: str = PrivateAttr()

    @classmethod
    def none(cls) -> "Project":
        """For a command that is given all it needs. Paths start from the working folder."""
        project = cls()
        project.attach(Document(""))
        return project

    def attach(self, document: Document) -> None:
        self._document = document
        self._path = os.path.abspath(document.path or "dq.yaml")
        self.lake = self.locate(self.lake)
        for name, subject in (*self.datasets.items(), *self.audits.items()):
            subject.within(self, name)
        for subject in (*self.datasets.values(), *self.audits.values()):
            for alias, other in subject.upstream.items():
                self.dataset(other, subject.place_of("references", alias, "dataset"))
        self.in_order()

    @property
    def path(self) -> str:
        return self._path

    @property
    def folder(self) -> str:
        return os.path.dirname(self._path)

    def locate(self, path: str) -> str:
        """A path of the configuration as an absolute path or URL."""
        if storage.is_remote(path):
            return path
        if "://" in path:
            scheme = path.partition("://")[0]
            raise ConfigError(
                f"{self.place_of()}: {scheme}:// is not supported; use a path, s3://, gs:// or abfss://"
            )
        return os.path.normpath(os.path.join(self.folder, os.path.expanduser(path)))

    def relative(self, url: str) -> str:
        """The inverse of `locate`, for what lies inside the project."""
        return url.removeprefix(self.folder + os.sep)

    def place_of(self, *setting: Any) -> str:
        return self._document.locate(setting)

    def dataset(self, name: str, place: str = "") -> Dataset:
        if name not in self.datasets:
            hint = did_you_mean(name, self.datasets) or f"it has: {', '.join(self.datasets)}"
            raise ConfigError(f'{place or self.place_of("datasets")}: no dataset "{name}"; {hint}')
        return self.datasets[name]

    def in_order(self) -> list[Dataset]:
        """Each dataset after those that it refers to."""
        needs = {name: list(dataset.upstream.values()) for name, dataset in self.datasets.items()}
        try:
            return [self.datasets[name] for name in TopologicalSorter(needs).static_order()]
        except CycleError as error:
            cycle = error.args[1][::-1]
            first = self.datasets[cycle[0]]
            alias = next(alias for alias, name in first.upstream.items() if name == cycle[1])
            raise ConfigError(
                f"{first.place_of('references', alias)}: these references form a cycle, so no "
                f"date could be ready: {' -> '.join(cycle)}; remove one of them"
            ) from None

    def to_run(self, name: str | None) -> list[Dataset]:
        if not (name or self.datasets):
            raise BadRequest(f"{self.place_of()}: there is nothing under datasets; add one")
        return self.chosen(name) if name else self.in_order()

    def audit(self, name: str) -> Audit:
        if name not in self.audits:
            hint = did_you_mean(name, self.audits) or "add it under `audits:`"
            raise ConfigError(f'{self.place_of("audits")}: no audit "{name}"; {hint}')
        return self.audits[name]

    def locate_table(self, table: str) -> str:
        """As `locate`, but an Iceberg table goes by its name if the project knows that."""
        if table.startswith(SCHEME):
            return table
        url = self.locate(table).rstrip("/")
        ours = (d for d in self.datasets.values() if d.format == "iceberg" and d.curated_url == url)
        return next((SCHEME + dataset.iceberg_name for dataset in ours), url)

    def catalog(self) -> "Catalog":
        from dq.storage.iceberg.catalog import NAME, Catalog, with_defaults

        if not self._document.path:
            return Catalog()
        place, settings = self.place_of("iceberg"), self.iceberg
        given = {name: value.get_secret_value() for name, value in settings.catalog.items()}
        properties = with_defaults(given, bool(settings.name), self.lake, self.locate, place)
        return Catalog(settings.name or NAME, properties, f"{place}: the catalog")

    def can_send(self, *setting: str | int) -> bool:
        """Whether a route or sink has all its variables."""
        return setting not in self._document.unset

    def require_routes(self, dataset: str | None = None) -> None:
        """Work that would alert must not begin if it could tell nobody."""
        for (block, entry), message in self._document.unset.items():
            only = self.notify[int(entry)].datasets if block == "notify" else []
            if dataset is None or not only or dataset in only:
                raise ConfigError(message)

    def scheduler_of(self, dataset: Dataset) -> str | None:
        """A Dask scheduler's address or `local`; None to stay in this process."""
        address = dataset.dask or self.dask
        return None if address == "off" else address

    def chosen(self, name: str | None) -> list[Dataset]:
        """The named dataset, or all of them."""
        return [self.dataset(name)] if name else list(self.datasets.values())
