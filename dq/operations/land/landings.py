"""How far a topic has been landed, and the commit that lands each batch exactly once.

A batch's files are staged in the lake. Its entry is then created by compare-and-swap, which decides
between rivals. Last, the files are created in raw, by whoever next finds the entry.
"""

import io
from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from dq import storage
from dq.config import Dataset
from dq.core.errors import NotFound, StorageError
from dq.core.records import FrozenRecord
from dq.operations.land.destinations import RawPaths

KEPT_ENTRIES = 20
FOOTER_KEY = b"dq.landed"


class Progress(FrozenRecord):
    """Of one partition."""

    next: int
    last: tuple[int, int] | None = None  # The offset and the fingerprint of the last record.


class Landing(FrozenRecord):
    number: int = 0
    topic: str = ""
    partitions: dict[int, Progress] = {}
    files: list[str] = []  # In raw. Until it is there, each is staged under its own name.

    def offsets(self) -> dict[int, int]:
        return {number: done.next for number, done in self.partitions.items()}


class Landings:
    def __init__(self, dataset: Dataset, paths: RawPaths) -> None:
        self._folder, self._project = dataset.url_in("landing"), dataset.project
        self._store, self._paths = storage.at(self._folder), paths

    def recovered(self) -> Landing:
        """As `settled`, even if the lake is older than raw, or the dataset has a new name."""
        newest = self._paths.newest()  # First, since an entry comes before its files.
        last = self.settled()
        if newest and newest[0] > last.number:
            url = newest[1].url
            try:
                footer = pq.read_metadata(io.BytesIO(storage.at(url).read(url))).metadata
                self._create(Landing.model_validate_json(footer[FOOTER_KEY]))
            except (pa.ArrowException, LookupError, TypeError, ValidationError):
                raise StorageError(f"{url}: it is not as `dq land` wrote it; restore it") from None
            return self.settled()
        return last

    def commit(self, landing: Landing, tables: Sequence[pa.Table]) -> bool:
        """False if a rival got there first. Either way, `settled` must follow."""
        footer = {FOOTER_KEY: landing.but(files=[]).model_dump_json()}
        try:
            for file, table in zip(landing.files, tables, strict=True):
                content = io.BytesIO()
                table = table.replace_schema_metadata((table.schema.metadata or {}) | footer)
                pq.write_table(table, content, compression="zstd")
                self._store.write(self._staged(landing, file), content.getvalue())
        except StorageError:
            if self.settled().number < landing.number:
                raise
            return False  # The rival cleared the folder.
        return self._create(landing)

    def settled(self) -> Landing:
        """The last landing, with all of its files in raw."""
        names = [name for name in self._store.children(self._folder) if name.endswith(".json")]
        if not names:
            return Landing()
        url = storage.join(self._folder, names[-1])
        try:
            last = Landing.model_validate_json(self._store.read(url))
        except ValidationError:
            raise StorageError(f"{url}: damaged; restore it from a backup") from None
        for file in last.files:
            try:
                content = self._store.read(self._staged(last, file))
            except NotFound:
                continue
            raw = storage.at(place := self._project.locate(file))
            raw.create(place, content)
            raw.flush(place)  # Its name too, before the staged copy goes.
        staged = storage.join(self._folder, "staged")
        for name in self._store.children(staged):
            if name.isdigit() and int(name) <= last.number:
                with suppress(StorageError):  # A rival is still writing there, and clears it next.
                    self._store.delete_folder(storage.join(staged, name))
        # A stalled rival may create one of these again. It is not the last, so it has no effect.
        for name in names[:-KEPT_ENTRIES]:
            self._store.delete(storage.join(self._folder, name))
        return last

    def _create(self, landing: Landing) -> bool:
        url = storage.join(self._folder, f"{landing.number:012d}.json")
        return self._store.create(url, landing.model_dump_json().encode())

    def _staged(self, landing: Landing, file: str) -> str:
        name = file.rpartition("/")[2]
        return storage.join(self._folder, "staged", str(landing.number), name)
