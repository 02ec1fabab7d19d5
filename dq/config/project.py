"""The whole of dq.yaml."""

import os
from typing import Any

from pydantic import PrivateAttr
from yaml import Mark

from dq import storage
from dq.config.dataset import Dataset
from dq.config.document import Document
from dq.config.fields import Name, Settings
from dq.config.iceberg import IcebergSettings
from dq.errors import ConfigError, did_you_mean
from dq.history.settings import AuditSettings
from dq.notify.settings import Route, Sinks


class Project(Settings):
    lake: str = "lake"
    notify: list[Route] = []
    sinks: Sinks = Sinks()
    iceberg: IcebergSettings = IcebergSettings()
    dask: str | None = None  # For the datasets that name none.
    datasets: dict[Name, Dataset] = {}
    audits: dict[Name, AuditSettings] = {}

    _document: Document = PrivateAttr()
    _path: str = PrivateAttr()

    def attach(self, document: Document) -> None:
        self._document = document
        self._path = os.path.abspath(document.path)
        self.lake = self.locate(self.lake)
        for name, dataset in self.datasets.items():
            dataset._name, dataset._project = name, self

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
                f"{self.place_of()}: {scheme}:// is not supported; use s3:// or a path"
            )
        return os.path.normpath(os.path.join(self.folder, os.path.expanduser(path)))

    def relative(self, url: str) -> str:
        """The inverse of `locate`, for what lies inside the project."""
        return url.removeprefix(self.folder + os.sep)

    def place_of(self, *setting: Any) -> str:
        return self._document.locate(setting)

    def dataset(self, name: str) -> Dataset:
        if name not in self.datasets:
            hint = did_you_mean(name, self.datasets) or f"it has: {', '.join(self.datasets)}"
            raise ConfigError(f'{self.place_of("datasets")}: no dataset "{name}"; {hint}')
        return self.datasets[name]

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

    def reduced_to(self, dataset: Dataset) -> "Project":
        """A copy for another machine, without the alerts' secrets or the file's text."""
        only = {dataset.name: dataset.model_copy()}
        copy = Project(lake=self.lake, iceberg=self.iceberg, datasets=only)
        marks = {
            place: Mark(mark.name, mark.index, mark.line, mark.column, None, 0)
            for place, mark in self._document.marks.items()
        }
        copy.attach(Document(self._document.path, marks=marks))
        copy._path = self._path
        return copy

    def chosen(self, name: str | None) -> list[Dataset]:
        """The named dataset, or all of them."""
        return [self.dataset(name)] if name else list(self.datasets.values())
