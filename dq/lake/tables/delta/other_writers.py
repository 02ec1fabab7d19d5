"""Which dates other writers' commits have changed in a Delta table."""

from collections.abc import Callable, Iterable

from dq import storage
from dq.core.executor import in_threads
from dq.ingest.parquet import foreign
from dq.lake.tables.delta import delta_log
from dq.lake.tables.delta.delta_log import Action
from dq.lake.tables.table import Types
from dq.storage.delta_uri import located


def changed_partitions(
    url: str, versions: range, column: str, types: Types, earlier: Callable[[], dict[str, str]]
) -> set[str]:
    """`earlier` gives each file's partition before these versions, since a removal need not."""
    actions = [each for commit in delta_log.commits(url, reversed(versions)) for each in commit]
    added, removed = ([a[kind] for a in actions if a.get(kind)] for kind in ("add", "remove"))

    def place(file: Action) -> str:
        return located(url, file["path"])

    partitions = {
        place(file): values.get(column)
        for file in (*removed, *added)
        if (values := file.get("partitionValues"))
    }
    if any(place(file) not in partitions for file in removed):
        partitions = earlier() | partitions

    def where(test: Callable[[str], bool], files: Iterable[Action], among: set[str]) -> set[str]:
        urls = [place(file) for file in files if partitions.get(place(file)) in among]
        found = in_threads(lambda url: bool(storage.at(url).stat(url)) and test(url), urls)
        return {partitions[url] for url, holds in zip(urls, found, strict=True) if holds}

    changed = {partitions.get(place(f)) or "" for f in (*added, *removed) if f.get("dataChange")}
    if foreign.has_times(types, "us"):
        # Trino's compaction claims to change no rows, but rounds their times.
        coarse = where(_is_in_milliseconds, added, set(partitions.values()) - changed)
        changed |= where(
            lambda url: foreign.has_microseconds(foreign.scan(url, types)), removed, coarse
        )
    return changed - {""}


def _is_in_milliseconds(url: str) -> bool:
    return foreign.has_times(storage.scan_parquet(url).collect_schema(), "ms")
