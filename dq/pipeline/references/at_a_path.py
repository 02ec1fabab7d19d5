"""A reference that is read whole, as it is now."""

import re
from typing import NamedTuple

from dq import storage
from dq.config import Project
from dq.core.errors import DataFault
from dq.core.source import Source
from dq.storage import FileInfo, iceberg

DELTA_COMMIT = re.compile(r"(\d{20})\.json")


class State(NamedTuple):
    url: str
    version: int | None  # Of a table.
    files: list[FileInfo]  # Otherwise, those at its path. A glob has none.


def state_of(project: Project, url: str) -> State:
    store = storage.at(url)
    if not iceberg.is_iceberg(url) and (file := store.stat(url)):
        return State(url, None, [file])
    version = _table_version(project, url)
    return State(url, version, store.walk(url) if version is None else [])


def _table_version(project: Project, url: str) -> int | None:
    """A Delta table's version or an Iceberg table's snapshot. None for anything else."""
    if iceberg.is_iceberg(url):
        iceberg.require_extra(url)
        from dq.storage.iceberg.finding import find, head_of

        table, branch = find(url, project.catalog)
        snapshot = head_of(table, branch, url) if branch else table.current_snapshot()
        return snapshot.snapshot_id if snapshot else 0
    commits = map(DELTA_COMMIT.fullmatch, storage.at(url).children(storage.join(url, "_delta_log")))
    return max((int(commit[1]) for commit in commits if commit), default=None)


def whole(source: Source) -> Source:
    """Text is read through once, since a record lost from it would fail good rows."""
    if all(file.url.endswith(".parquet") for file in source.files):
        return source
    for batch in (batch for shard in source.shards for batch in shard.read()):
        if batch.rejects is not None and batch.rejects.height:
            raise DataFault(f"{batch.file}: record {batch.rejects['position'][0]} cannot be parsed")
    return source
