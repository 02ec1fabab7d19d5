"""The one way in: files, folders, tables and frames as a `Source`."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from dq import storage
from dq.errors import NotFound
from dq.ingest.assembly import assemble
from dq.ingest.formats import frames, open_file, parquet_runs
from dq.ingest.formats.partitions import Partitions, with_folder_columns
from dq.ingest.limits import MIB
from dq.ingest.names import format_of, is_hidden
from dq.ingest.options import Corrections, ReadOptions
from dq.ingest.raw import Table
from dq.lake import iceberg
from dq.parallel import in_threads
from dq.source import Source
from dq.storage import FileInfo

if TYPE_CHECKING:
    from dq.config import Project

HELD_BYTES = 32 * MIB  # Small files are parsed once and kept, up to this much in all.


def open_files(
    files: Sequence[FileInfo], options: ReadOptions, corrections: Corrections | None = None
) -> Source:
    """The files as one table, their columns matched by name."""
    return assemble(_tables(files, options), options, files, corrections)


def open_data(
    data: Any,
    options: ReadOptions | None = None,
    partitions: Partitions | None = None,
    project: "Project | None" = None,
) -> Source:
    """A path, URL, glob, folder, Delta or Iceberg table, or frame.

    `partitions` keeps only the files of a table or a folder whose partition values pass.
    `project` has the catalog in which to look for an Iceberg table.
    """
    if isinstance(data, Source):
        return data
    options = options or ReadOptions()
    if not isinstance(data, str | os.PathLike):
        return assemble([frames.open_frame(data)], options)
    url = os.fspath(data)
    store = storage.at(url)
    if not partitions and not url.endswith(iceberg.METADATA_FILE) and (file := store.stat(url)):
        return open_files([file], options)
    if store.children(storage.join(url, "_delta_log")):
        from dq.ingest.formats.delta import open_delta

        return assemble([open_delta(url, partitions or {})], options)
    if iceberg.is_iceberg(url):
        iceberg.require_extra(url)
        from dq.ingest.formats.iceberg import open_iceberg

        return assemble(open_iceberg(url, partitions or {}, project), options)
    root, files = _found(url)
    files, tables = with_folder_columns(
        root, files, partitions or {}, lambda f: _tables(f, options)
    )
    return assemble(tables, options, files)


def _tables(files: Sequence[FileInfo], options: ReadOptions) -> list[Table]:
    if len(files) > 1 and {options.format or format_of(f.url) for f in files} == {"parquet"}:
        return parquet_runs.open_tables(files)
    total = sum(file.size for file in files) or 1
    return in_threads(lambda f: open_file(f, options, HELD_BYTES * f.size // total), files)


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
