"""What people decide about a date, kept as numbered entries that are only ever added."""

from collections.abc import Callable
from typing import Generic, TypeVar

from dq import storage
from dq.core.errors import StorageError
from dq.core.partition import Partition
from dq.core.records import Record

Entry = TypeVar("Entry", bound=Record)
MOST_RIVALS = 1000


def create_next(folder: str, at: Partition, first: int, entry: Callable[[int], Record]) -> int:
    """Take the first free number by compare-and-swap."""
    for number in range(first, first + MOST_RIVALS):
        url = storage.join(folder, f"{at.numbered(number)}.json")
        if storage.at(url).create(url, entry(number).model_dump_json().encode()):
            return number
    raise StorageError(f"{url}: it cannot be created; check the store's conditional writes")


class Journal(Generic[Entry]):
    def __init__(self, folder: str, model: type[Entry]) -> None:
        self._folder, self._model, self._store = folder, model, storage.at(folder)

    def partitions(self) -> set[Partition]:
        return {at for at, _ in self._numbered().values()}

    def count(self, partition: Partition) -> int:
        return len(self.names(partition))

    def entries(self, partition: Partition) -> list[Entry]:
        urls = [storage.join(self._folder, name) for name in self.names(partition)]
        return [self._model.model_validate_json(self._store.read(url)) for url in urls]

    def add(self, partition: Partition, entry: Entry) -> None:
        create_next(self._folder, partition, self.count(partition) + 1, lambda _: entry)

    def replace(self, partition: Partition, number: int, entry: Entry) -> None:
        """Only an erasure changes an entry."""
        url = storage.join(self._folder, self.names(partition)[number])
        self._store.write(url, entry.model_dump_json().encode())

    def names(self, partition: Partition | None = None) -> list[str]:
        return [name for name, (at, _) in self._numbered().items() if partition in (None, at)]

    def _numbered(self) -> dict[str, tuple[Partition, int]]:
        found = {n: Partition.from_numbered(n, ".json") for n in self._store.children(self._folder)}
        return {name: each for name, each in found.items() if each}
