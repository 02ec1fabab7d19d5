"""The markers of a date's hours or files. The log has one for them all, which names a file."""

import json
import re
import secrets
import zlib
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from dq import storage
from dq.core.errors import NotFound, StorageError
from dq.core.partition import date_of, splits_a_date
from dq.lake.tables.table import Change, Table

GZIP = 31
NAME = re.compile(r"(\d{4}-\d\d-\d\d)\.(\d+)\.json\.gz")


class DateMarkers:
    """`folder` lies outside the table, where other engines' vacuums do not reach."""

    def __init__(self, table: Table, folder: str) -> None:
        self._table, self._folder = table, folder
        self._known: dict[str, tuple[int, dict[str, int]]] = {}  # By date. A file never changes.

    def get(self, name: str) -> int:
        if self._folder and (day := _date_in(name)):
            return self._of(day).get(name, 0)
        return self._table.marker(name)

    def partitions_on(self, day: str) -> set[str]:
        return set(map(_partition_in, self._of(day)))

    def of_partition(self, partition: str) -> dict[str, int]:
        """By what stands before the id in their names."""
        own = (n for n in self._of(date_of(partition)) if _partition_in(n) == partition)
        return {name.removesuffix(partition): self.get(name) for name in own}

    def folded(self, markers: Mapping[str, int]) -> dict[str, int]:
        """Those to commit in place of these."""
        by_date = defaultdict[str | None, dict[str, int]](dict)
        for name, number in markers.items():
            by_date[_date_in(name) if self._folder else None][name] = number
        dated = {f"dq:markers:{d}": self._add(d, new) for d, new in by_date.items() if d}
        return by_date[None] | dated

    def vacuum(self, older_than: timedelta | None) -> int:
        """With None, whatever the store's clock says."""
        store, now = storage.at(self._folder), datetime.now(UTC)
        unused = [
            file.url
            for file in store.walk(self._folder)
            if (found := NAME.fullmatch(file.url.rpartition("/")[2]))
            if older_than is None or file.modified <= now - older_than
            if self._table.marker(f"dq:markers:{found[1]}") != int(found[2])
        ]
        if unused and self._table.version is not None:
            self._table.commit(Change())  # Whoever has just written one now loses the swap.
            for url in unused:
                store.delete(url)
        return len(unused)

    def _of(self, day: str) -> dict[str, int]:
        if not (number := self._table.marker(f"dq:markers:{day}")):
            return {}
        if self._known.get(day, [0])[0] != number:
            url = self._url(day, number)
            try:
                content = zlib.decompress(storage.at(url).read(url), GZIP)
            except (NotFound, zlib.error):
                raise StorageError(f"{url}: missing or damaged; restore it from a backup") from None
            self._known[day] = number, json.loads(content)
        return self._known[day][1]

    def _add(self, day: str, new: Mapping[str, int]) -> int:
        markers = {name: value for name, value in {**self._of(day), **new}.items() if value}
        number = secrets.randbits(62) + 1
        url = self._url(day, number)
        storage.at(url).write(url, zlib.compress(json.dumps(markers).encode(), 1, GZIP))
        self._known[day] = number, markers
        return number

    def _url(self, day: str, number: int) -> str:
        return storage.join(self._folder, f"{day}.{number}.json.gz")


def _partition_in(name: str) -> str:
    return name.split(":", 2)[-1]


def _date_in(name: str) -> str | None:
    """If the marker is an hour's or a file's."""
    return date_of(found) if splits_a_date(found := _partition_in(name)) else None
