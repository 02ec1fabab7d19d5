"""A branch of an Iceberg table, in the form that the ledger and the gate expect of a dataset."""

import os
from collections.abc import Mapping, Sequence
from urllib.parse import quote, unquote

from pydantic import PrivateAttr, ValidationError

from dq import storage
from dq.config.dataset import Dataset
from dq.config.project import Project
from dq.errors import ConfigError
from dq.lake.iceberg import SCHEME

MAIN = "main"  # The alias under which rules can refer to the table's main.
PARTITION = "_dq_dt"  # Of quarantine. The table may well have a `dt` of its own.
FOLDER = "@branches"


class Branch(Dataset):
    _table: str = PrivateAttr()
    _branch: str = PrivateAttr()

    @classmethod
    def of(
        cls,
        project: Project,
        table: str,
        branch: str,
        rules: Sequence[str],
        references: Mapping[str, str] | None = None,
        limits: Mapping[str, float] | None = None,
    ) -> "Branch":
        table = table.removeprefix(SCHEME)
        if table in project.datasets:
            raise ConfigError(f'"{table}" is a dataset, built from raw files; use `dq run {table}`')
        if MAIN in (references or {}):
            raise ConfigError(f'the alias "{MAIN}" stands for the table\'s main; choose another')
        settings = {"rules": list(rules), "gate": limits or {}}
        settings["references"] = {**(references or {}), MAIN: SCHEME + table}
        try:
            found = cls.model_validate({"raw": "{date}", **settings})
        except ValidationError as invalid:
            error = invalid.errors()[0]
            raise ConfigError(f"{error['loc'][-1]}: {error['msg']}") from None
        found.partition_column = PARTITION
        found._name, found._project = f"{table}@{branch}", project
        found._table, found._branch = table, branch
        return found

    @property
    def table(self) -> str:
        return self._table

    @property
    def branch(self) -> str:
        return self._branch

    @property
    def quarantine_url(self) -> str:
        return storage.join(self.lake, "quarantine", quote(self._table, safe=""))

    def url_in(self, area: str) -> str:
        return storage.join(self.lake, area, FOLDER, quote(self.name, safe="@"))

    def place_of(self, *setting: str | int) -> str:
        return self.name

    def own(self, name: str) -> str:
        """The name of a marker or a file, told apart from other branches'."""
        return f"{quote(self._branch, safe='/')}:{name}"


def quarantines_of(project: Project) -> dict[str, str]:
    """By table, for every table of which a branch has been audited."""
    ledgers = storage.at(project.lake).children(storage.join(project.lake, "audit", FOLDER))
    names = [name.partition("@")[0] for name in ledgers]
    return {unquote(name): storage.join(project.lake, "quarantine", name) for name in names}


def from_here(path: str) -> str:
    """A path of the command line, which is not relative to dq.yaml."""
    return path if storage.is_remote(path) or path.startswith(SCHEME) else os.path.abspath(path)
