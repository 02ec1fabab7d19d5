"""The one way in: files, folders, tables and frames as a `Source`."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from dq import storage
from dq.core.batching import gathered
from dq.core.errors import DataFault, NotFound
from dq.core.executor import Executor, in_threads
from dq.core.source import Source, settled
from dq.ingest import limits
from dq.ingest.assembly import assemble
from dq.ingest.files import side_files
from dq.ingest.files.folder_columns import Partitions, with_folder_columns
from dq.ingest.files.spool import Buffering, Spool
from dq.ingest.files.suffixes import is_hidden, named_format
from dq.ingest.formats import open_file
from dq.ingest.options import Corrections, ReadOptions
from dq.ingest.raw import LateColumn, RawTable
from dq.storage import FileInfo, iceberg

if TYPE_CHECKING:
    from dq.storage.iceberg.catalog import Catalog

T = TypeVar("T")
SMALL_BYTES = 1 << 16
STAGED_BYTES = limits.MIB  # A smaller file does not repay a thread for each stage of reading.


def open_files(
    files: Sequence[FileInfo],
    options: ReadOptions,
    corrections: Corrections | None = None,
    executor: Executor | None = None,
) -> Source:
    """The files as one table, their columns matched by name."""
    executor = executor or Executor()
    opened = partial(_tables, options=options, executor=executor)
    tables = _in_folders(side_files.without_manifests(files, options), options, opened)
    return executor.call(partial(assemble, tables, options, files, corrections))


def column_names(file: FileInfo, options: ReadOptions) -> list[str]:
    """As the file and its folders spell them. No value is typed, so none can be ambiguous."""
    if side_files.is_manifest(file):
        raise DataFault(f"{file.url}: it is an export's manifest")
    tables = _in_folders([file], options, lambda _: open_file(file, options, Buffering()))
    return [name for table in tables for name in table.schema]


def _in_folders(
    files: Sequence[FileInfo],
    options: ReadOptions,
    opened: Callable[[Sequence[FileInfo]], list[RawTable]],
) -> list[RawTable]:
    if not options.folders:
        return opened(files)
    return with_folder_columns(options.folders.root, files, {}, options, opened)[1]


def read_once(data: Any, options: ReadOptions | None, work: Callable[[Source], T]) -> T:
    """Do `work` on `open_data`'s source, if one pass will do: large text is then not spooled."""
    try:
        return settled(open_data(data, options, once=True), work)
    except LateColumn:
        return settled(open_data(data, options), work)


def open_data(
    data: Any,
    options: ReadOptions | None = None,
    partitions: Partitions | None = None,
    catalog: "Callable[[], Catalog] | None" = None,
    once: bool = False,
) -> Source:
    """A path, URL, glob, folder, Delta or Iceberg table, or frame.

    `partitions` keeps only the files of a table or a folder whose partition values pass.
    `catalog` gives the catalog in which to look for an Iceberg table. `once` is for `read_once`.
    """
    if isinstance(data, Source):
        return data
    options = options or ReadOptions()
    if not isinstance(data, str | os.PathLike):
        from dq.ingest.formats.frames import open_frame

        return assemble([open_frame(data)], options)
    url = os.fspath(data)
    store = storage.at(url)
    if not partitions and not url.endswith(iceberg.METADATA_FILE) and (file := store.stat(url)):
        return assemble(_tables([file], options, Executor(), once), options, [file])
    if store.children(storage.join(url, "_delta_log")):
        from dq.ingest.formats.delta import open_delta

        return assemble([open_delta(url, partitions or {})], options)
    if iceberg.is_iceberg(url):
        iceberg.require_extra(url)
        from dq.ingest.formats.iceberg import open_iceberg

        return assemble(open_iceberg(url, partitions or {}, catalog), options)
    root, files = _found(url)
    files = side_files.without_manifests(files, options)
    files, tables = with_folder_columns(
        root, files, partitions or {}, options, lambda f: _tables(f, options, Executor(), once)
    )
    return assemble(tables, options, files)


def _tables(
    files: Sequence[FileInfo], options: ReadOptions, executor: Executor, once: bool = False
) -> list[RawTable]:
    formats = {options.format or named_format(file.url) for file in files}
    zipped = any(file.url.lower().endswith(".zip") for file in files)
    is_plain = formats == {"parquet"} and not (zipped or options.changes)
    if executor.buffer_bytes and len(files) > 1 and is_plain:
        from dq.ingest.parquet import small_files

        return small_files.open_tables(files)
    memory, total = executor.buffer_bytes, sum(file.size for file in files) or 1
    spool = Spool() if memory else None
    share = max(total // pl.thread_pool_size() // 2, STAGED_BYTES)

    joined: dict[str, RawTable] = {}
    for group in _small_delimited(files, options) if memory else ():
        from dq.ingest.csv.small_files import open_tables

        own = memory * sum(file.size for file in group) // total
        joined |= open_tables(group, options, Buffering(own, spool))

    def opened(file: FileInfo) -> list[RawTable]:
        buffering = Buffering(memory * file.size // total, spool, once, staged=file.size > share)
        return open_file(file, options, buffering)

    alone = iter(list(executor.map(opened, [file for file in files if file.url not in joined])))
    tables = [t for f in files for t in ([joined[f.url]] if f.url in joined else next(alone))]
    side_files.require_records(tables, options)
    return tables


def _small_delimited(files: Sequence[FileInfo], options: ReadOptions) -> Iterable[list[FileInfo]]:
    """In groups that make about a block. To sniff them is Python's work, which threads slow."""
    small = [
        file
        for file in files
        if file.size < SMALL_BYTES and not file.url.lower().endswith(".zip")
        if (options.format or named_format(file.url)) in ("csv", "tsv")
    ]
    if len(small) < 2 or options.changes:
        return []
    if storage.is_remote(small[0].url):
        in_threads(lambda file: storage.at(file.url).local_copy(file), small)
    return gathered(small, lambda file: max(file.size, SMALL_BYTES // 8), 4 * limits.MIB)


def _found(url: str) -> tuple[str, list[FileInfo]]:
    """The visible files in a folder or matching a glob, and the folder that they are under."""
    store = storage.at(url)
    if file := store.stat(url):
        return url.rpartition("/")[0], [file]
    root, files = url, _matches(url, ["**"])
    if not files and (wildcard := re.search(r"[^/]*[*?\[]", url)):
        root = url[: wildcard.start()] or "."
        files = _matches(root, url[wildcard.start() :].rstrip("/").split("/"))
    if not files:
        raise NotFound(f"{url}: no such file, and no folder with data files in it")
    return root, sorted(set(files), key=lambda file: file.url)


def _matches(folder: str, patterns: Sequence[str]) -> list[FileInfo]:
    store = storage.at(folder)
    if not patterns and (file := store.stat(folder)):
        return [file]
    if not patterns or list(patterns) == ["**"]:
        return [
            file
            for file in store.walk(folder)
            if not any(map(is_hidden, file.url[len(folder) :].split("/")))
        ]
    first, *rest = patterns
    files = _matches(folder, rest) if first == "**" else []
    for name in store.children(folder):
        if not is_hidden(name) and fnmatchcase(name, first):
            files += _matches(storage.join(folder, name), patterns if first == "**" else rest)
    return files
