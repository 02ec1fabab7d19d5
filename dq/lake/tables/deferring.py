"""A table whose commits can be kept in memory for a while, and then made as one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from dq.core.partition import splits_a_date
from dq.lake.tables.by_partition import ByPartition
from dq.lake.tables.table import PARTITION_ID, Change, DataFile, Files, Types


@dataclass
class Deferred:
    """The net effect of some commits. Their staged files must last until it is committed."""

    add: dict[DataFile, None] = field(default_factory=dict)
    remove: dict[DataFile, None] = field(default_factory=dict)
    markers: dict[str, int] = field(default_factory=dict)
    types: Types | None = None
    commits: int = 0

    def take(self, change: Change) -> None:
        for file in change.remove:
            if file in self.add:
                del self.add[file]
            else:
                self.remove[file] = None
        self.add |= dict.fromkeys(map(_with_its_id, change.add))
        self.markers |= change.markers
        self.types, self.commits = change.types or self.types, self.commits + 1

    def change(self) -> Change:
        return Change(list(self.add), list(self.remove), self.types, self.markers)


class Deferring(ByPartition):
    """While it defers, it answers as if the commits had landed, and keeps its version."""

    _deferred: Deferred | None = None

    def defer(self) -> None:
        assert self._deferred is None
        self._deferred = Deferred()

    def resume(self) -> Deferred:
        """It answers as it did before again."""
        deferred, self._deferred = self._deferred, None
        assert deferred
        return deferred

    @contextmanager
    def in_one_commit(self) -> Iterator[None]:
        self.defer()
        try:
            yield
        finally:
            deferred = self.resume()
        if deferred.commits:
            self.commit(deferred.change())

    def refresh(self) -> None:
        if not self._deferred:
            super().refresh()

    def types(self) -> Types:
        return (self._deferred and self._deferred.types) or super().types()

    def marker(self, name: str) -> int:
        if self._deferred and name in self._deferred.markers:
            return self._deferred.markers[name]
        return super().marker(name)

    def whole_files(self, bounded: Sequence[str] = ()) -> list[DataFile]:
        stored = super().whole_files(bounded)
        if not (deferred := self._deferred):
            return stored
        touched = {file.url for file in deferred.remove}
        parts = self.parts([file for file in stored if file.url in touched])
        kept = [file for file in stored if file.url not in touched]
        return [*kept, *(file for file in parts if file not in deferred.remove), *deferred.add]

    def parts(self, files: Files) -> list[DataFile]:
        if not self._deferred:
            return super().parts(files)
        known = {file for file in files if file.is_shared or file in self._deferred.add}
        return [
            *super().parts([f for f in files if f not in known]),
            *filter(known.__contains__, files),
        ]

    def altered_by_others(self) -> set[str]:
        return set() if self._deferred and self._deferred.commits else super().altered_by_others()

    def commit(self, change: Change) -> int:
        if not self._deferred:
            return super().commit(replace(change, add=list(map(_with_its_id, change.add))))
        self._deferred.take(change)
        return self.version or 0


def _with_its_id(file: DataFile) -> DataFile:
    """In its statistics, so that nobody has to open it to learn whose rows it has."""
    if PARTITION_ID in file.bounds or file.is_shared or not splits_a_date(file.partition):
        return file
    return replace(file, bounds={**file.bounds, PARTITION_ID: (file.partition, file.partition)})
