"""What people decide about a date, kept as numbered entries that are only ever added."""

from collections.abc import Callable
from datetime import date
from typing import Generic, TypeVar

from pydantic import BaseModel

from dq import storage
from dq.core.errors import StorageError

Entry = TypeVar("Entry", bound=BaseModel)
MOST_RIVALS = 1000


def create_next(first: int, url: Callable[[int], str], entry: Callable[[int], BaseModel]) -> int:
    """Take the first free number by compare-and-swap."""
    for number in range(first, first + MOST_RIVALS):
        if storage.at(url(number)).create(url(number), entry(number).model_dump_json().encode()):
            return number
    raise StorageError(f"{url(first)}: it cannot be created; check the store's conditional writes")


class Journal(Generic[Entry]):
    def __init__(self, folder: str, model: type[Entry]) -> None:
        self._folder, self._model, self._store = folder, model, storage.at(folder)

    def dates(self) -> set[date]:
        return {date.fromisoformat(name[:10]) for name in self.names()}

    def count(self, day: date) -> int:
        return len(self.names(day))

    def entries(self, day: date) -> list[Entry]:
        urls = [storage.join(self._folder, name) for name in self.names(day)]
        return [self._model.model_validate_json(self._store.read(url)) for url in urls]

    def add(self, day: date, entry: Entry) -> None:
        create_next(
            self.count(day) + 1,
            lambda number: storage.join(self._folder, f"{day}.{number:06d}.json"),
            lambda _: entry,
        )

    def replace(self, day: date, number: int, entry: Entry) -> None:
        """Only an erasure changes an entry."""
        url = storage.join(self._folder, self.names(day)[number])
        self._store.write(url, entry.model_dump_json().encode())

    def names(self, day: date | None = None) -> list[str]:
        names = self._store.children(self._folder)
        return [
            name for name in names if name.endswith(".json") and name.startswith(str(day or ""))
        ]
