"""What people decide about a partition, kept as numbered entries that are only ever added."""

import json
from collections.abc import Callable
from typing import Generic, TypeVar

from dq import storage
from dq.core.errors import StorageError
from dq.core.partition import Partition, from_numbered
from dq.core.records import Record

Entry = TypeVar("Entry", bound=Record)
MOST_RIVALS = 1000
PARTITION = "partition"  # In the entries of a file, whose key does not tell its id.


def create_next(folder: str, at: Partition, first: int, entry: Callable[[int], str]) -> int:
    """Take the first free number by compare-and-swap."""
    for number in range(first, first + MOST_RIVALS):
        url = storage.join(folder, f"{at.numbered(number)}.json")
        if storage.at(url).create(url, entry(number).encode()):
            return number
    raise StorageError(f"{url}: it cannot be created; check the store's conditional writes")


class Journal(Generic[Entry]):
    def __init__(self, folder: str, model: type[Entry]) -> None:
        self._folder, self._model, self._store = folder, model, storage.at(folder)

    def partitions(self) -> set[Partition]:
        names = {key: name for name, key in self._keys().items()}
        return {self._partition(key, name) for key, name in names.items()}

    def _partition(self, key: str, name: str) -> Partition:
        if "F" not in key:
            return Partition(key)
        return Partition(json.loads(self._store.read(storage.join(self._folder, name)))[PARTITION])

    def count(self, partition: Partition) -> int:
        return len(self.names(partition))

    def entries(self, partition: Partition) -> list[Entry]:
        urls = [storage.join(self._folder, name) for name in self.names(partition)]
        return [self._model.model_validate_json(self._store.read(url)) for url in urls]

    def add(self, partition: Partition, entry: Entry) -> None:
        create_next(
            self._folder, partition, self.count(partition) + 1, lambda _: _text(partition, entry)
        )

    def replace(self, partition: Partition, number: int, entry: Entry) -> None:
        """Only an erasure changes an entry."""
        url = storage.join(self._folder, self.names(partition)[number])
        self._store.write(url, _text(partition, entry).encode())

    def names(self, partition: Partition | None = None) -> list[str]:
        wanted = partition and partition.key
        return [name for name, key in self._keys().items() if wanted in (None, key)]

    def _keys(self) -> dict[str, str]:
        found = {name: from_numbered(name, ".json") for name in self._store.children(self._folder)}
        return {name: each[0] for name, each in found.items() if each}


def _text(partition: Partition, entry: Record) -> str:
    text = entry.model_dump_json()
    if partition.unit != "file":
        return text
    return f'{{"{PARTITION}":{json.dumps(partition.id)},{text.removeprefix("{")}'
