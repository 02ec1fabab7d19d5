"""A branch of an Iceberg table, and the rules that `dq wap` holds it to."""

import os
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

from pydantic import ValidationError

from dq import storage
from dq.config.dataset import Limits
from dq.config.project import Project
from dq.config.subject import Checked
from dq.core.errors import ConfigError
from dq.core.partition import Partition
from dq.storage.iceberg import SCHEME

MAIN = "main"  # The alias under which rules can refer to the table's main.
PARTITION = "_dq_dt"  # Of quarantine. The table may well have a `dt` of its own.
FOLDER = "@branches"


class Branch(Checked):
    table: str
    branch: str
    gate: Limits = Limits()

    @classmethod
    def of(cls, project: Project, table: str, branch: str, **settings: Any) -> "Branch":
        table = table.removeprefix(SCHEME)
        if table in project.datasets:
            raise ConfigError(f'"{table}" is a dataset, built from raw files; use `dq run {table}`')
        if MAIN in (references := settings.pop("references", {})):
            raise ConfigError(f'the alias "{MAIN}" stands for the table\'s main; choose another')
        settings |= {
            "table": table,
            "branch": branch,
            "references": {**references, MAIN: SCHEME + table},
        }
        try:
            found = cls.model_validate(settings)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            raise ConfigError(f"{error['loc'][-1]}: {error['msg']}") from None
        return found.within(project, f"{table}@{branch}")

    def clock_for(self, partition: Partition) -> datetime:
        return datetime.now(UTC)

    @property
    def quarantine_url(self) -> str:
        return storage.join(self.lake, "quarantine", quote(self.table, safe=""))

    def url_in(self, area: str) -> str:
        return storage.join(self.lake, area, FOLDER, quote(self.name, safe="@"))

    def place_of(self, *setting: str | int) -> str:
        return self.name

    def own(self, name: str) -> str:
        """The name of a marker or a file, told apart from other branches'."""
        return f"{quote(self.branch, safe='/')}:{name}"


def quarantines_of(project: Project) -> dict[str, str]:
    """By table, for every table of which a branch has been audited."""
    ledgers = storage.at(project.lake).children(storage.join(project.lake, "audit", FOLDER))
    names = [name.partition("@")[0] for name in ledgers]
    return {unquote(name): storage.join(project.lake, "quarantine", name) for name in names}


def from_here(path: str) -> str:
    """A path of the command line, which is not relative to dq.yaml."""
    return path if storage.is_remote(path) or path.startswith(SCHEME) else os.path.abspath(path)
