"""A table whose log is in memory and whose files stay where they were staged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from dq import storage
from dq.lake.tables.table import Change, DataFile, Files, Types


@dataclass
class ScratchTable:
    url: str
    version: int | None = None
    _files: dict[DataFile, None] = field(default_factory=dict)
    _markers: dict[str, int] = field(default_factory=dict)
    _types: Types = field(default_factory=dict)

    def refresh(self) -> None:
        """It has no other writer."""

    def stamp(self) -> str:
        return str(self.version)

    def types(self) -> Types:
        return self._types

    def files(self, bounded: Sequence[str] = ()) -> list[DataFile]:
        return list(self._files)

    def marker(self, name: str) -> int:
        return self._markers.get(name, 0)

    def altered_by_others(self) -> set[str]:
        return set()

    def require_constraints(self, files: Files, types: Types, renames: Mapping[str, str]) -> None:
        """It has none."""

    def commit(self, change: Change) -> int:
        for file in change.remove:
            del self._files[file]
        for url in {file.url for file in change.remove} - {file.url for file in change.add}:
            storage.at(url).delete(url)
        self._files |= dict.fromkeys(change.add)
        self._markers |= change.markers
        self._types, self.version = change.types or self._types, (self.version or 0) + 1
        return self.version

    def vacuum(self, older_than: timedelta) -> int:
        return 0

    def purge(self) -> None:
        """It keeps no past."""
