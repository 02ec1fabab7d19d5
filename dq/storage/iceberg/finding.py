"""From what a user calls an Iceberg table, to the table."""

import logging
import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from pyiceberg.table import StaticTable, Table
from pyiceberg.table.snapshots import Snapshot

from dq import storage
from dq.core.errors import ConfigError, did_you_mean
from dq.storage.iceberg import METADATA_FILE, SCHEME
from dq.storage.iceberg.catalog import FILE_IO, Catalog, explained

NUMBERED = re.compile(r"v?(\d+)[-.]")
BY_NAME = f"name it as {SCHEME}NAMESPACE.TABLE, or give the path of its metadata file"


def find(given: str, catalog: Callable[[], Catalog] | None) -> tuple[Table, str | None]:
    """`iceberg:NAMESPACE.TABLE[@BRANCH]`, a metadata file or a folder: the table and the branch."""
    if given.startswith(SCHEME):
        name, _, branch = given.removeprefix(SCHEME).partition("@")
        return (catalog or Catalog)().load(name), branch or None
    url = given.rstrip("/") if storage.is_remote(given) else os.path.abspath(given)
    if not url.endswith(METADATA_FILE):
        url = in_a_catalog_nearby(url) or hinted(url) or newest(url)
    with explained(url):
        return StaticTable.from_metadata(url, FILE_IO), None


def head_of(table: Table, branch: str, label: str) -> Snapshot:
    if snapshot := table.snapshot_by_name(branch):
        return snapshot
    refs = sorted(table.refs())
    hint = did_you_mean(branch, refs) or f"it has {', '.join(refs[:10]) or 'none'}"
    raise ConfigError(f'{label}: no branch "{branch}"; {hint}')


def in_a_catalog_nearby(folder: str) -> str | None:
    """A SQLite catalog usually lies at the root of its warehouse."""
    parents = [] if storage.is_remote(folder) else Path(folder).parents[:3]
    for file in (file for parent in parents for file in sorted(parent.glob("*catalog*.db"))):
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", timeout=60, uri=True)) as catalog,
        ):
            for (url,) in catalog.execute("select metadata_location from iceberg_tables"):
                if url and Path(url.removeprefix("file://")).parent == Path(folder, "metadata"):
                    return url
    return None


def hinted(folder: str) -> str | None:
    store = storage.at(folder)
    return folder if store.stat(storage.join(folder, "metadata", "version-hint.text")) else None


def newest(folder: str) -> str:
    by_number = defaultdict(list)
    for name in storage.at(folder).children(storage.join(folder, "metadata")):
        if name.endswith(METADATA_FILE) and (number := NUMBERED.match(name)):
            by_number[int(number[1])].append(name)
    names = by_number[max(by_number, default=0)]
    if len(names) != 1:
        raise ConfigError(f"{folder}: only its catalog knows which metadata is current; {BY_NAME}")
    logging.getLogger(__name__).warning(
        "%s: reading its newest metadata file, which a failed commit may have left; to be sure, %s",
        folder,
        BY_NAME,
    )
    return storage.join(folder, "metadata", names[0])
