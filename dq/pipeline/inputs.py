"""What a date is judged with: its rules and references, read again only when they change."""

import functools
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dq import ingest, storage
from dq.errors import ConfigError, DataFault, DqError, NotFound, UnreadableFile
from dq.ingest.options import ReadOptions
from dq.lake import iceberg
from dq.records import FileRecord
from dq.storage import FileInfo

if TYPE_CHECKING:
    from dq.config import Dataset, Project
    from dq.dqdl import Ruleset
    from dq.source import Source


def record_of(dataset: "Dataset", file: FileInfo, sha256: str | None = None) -> FileRecord:
    name = dataset.project.relative(file.url)
    if (printable := os.fsencode(name).decode(errors="backslashreplace")) != name:
        raise UnreadableFile(f"{printable}: its name is not UTF-8; rename the file")
    checksum = storage.checksum(file) if sha256 is None else sha256
    return FileRecord(name=name, size=file.size, stamp=file.stamp, sha256=checksum)


def ruleset_of(dataset: "Dataset") -> "Ruleset":
    texts = []
    for index, path in enumerate(dataset.rules):
        url = dataset.project.locate(path)
        try:
            texts.append((path, storage.at(url).read(url).decode("utf-8-sig")))
        except NotFound:
            place = dataset.place_of("rules", index)
            raise ConfigError(f"{place}: no rules file {url}; create it or fix the path") from None
        except UnicodeDecodeError:
            raise ConfigError(f"{url}: not UTF-8 text; save it as UTF-8") from None
    return _parsed(tuple(texts), tuple(dataset.references))


@functools.lru_cache(maxsize=16)
def _parsed(texts: tuple[tuple[str, str], ...], aliases: tuple[str, ...]) -> "Ruleset":
    from dq import dqdl
    from dq.engine.diagnosis import require_runnable

    parsed = [dqdl.parse(text, source=path) for path, text in texts]
    return require_runnable(dqdl.combine(parsed), aliases)


@dataclass(frozen=True)
class _Opened:
    files: list[FileInfo]
    options: ReadOptions
    source: "Source"


_opened: dict[str, _Opened] = {}


def references_of(dataset: "Dataset") -> dict[str, "Source"]:
    """A reference's fault is never the date's, so each is a ConfigError."""
    sources = {}
    for alias, reference in dataset.references.items():
        options = ReadOptions(reference.csv, reference.columns, dataset.timezone, reference.sheet)
        try:
            sources[alias] = _reference(dataset.project, reference.path, options)
        except DqError as error:
            place = dataset.place_of("references", alias)
            raise ConfigError(f'{place}: reference "{alias}": {error}') from None
    return sources


def located(project: "Project", table: str) -> str:
    return table if table.startswith(iceberg.SCHEME) else project.locate(table)


def _reference(project: "Project", path: str, options: ReadOptions) -> "Source":
    from dq.source import settled

    store = storage.at(url := located(project, path))
    file = store.stat(url)
    if not file and iceberg.is_iceberg(url):  # Its catalog can change while its files do not.
        return ingest.open_data(url, options, project=project)
    files = [file] if file else store.walk(url)
    known = _opened.get(url)
    if not (known and files and (known.files, known.options) == (files, options)):
        source = settled(ingest.open_data(url, options), _whole)
        known = _opened[url] = _Opened(files, options, source)
    return known.source


def _whole(source: "Source") -> "Source":
    """Text is read through once, since a record lost from it would fail good rows."""
    if all(file.url.endswith(".parquet") for file in source.files):
        return source
    for batch in (batch for shard in source.shards for batch in shard.read()):
        if batch.rejects is not None and batch.rejects.height:
            raise DataFault(f"{batch.file}: record {batch.rejects['position'][0]} cannot be parsed")
    return source
