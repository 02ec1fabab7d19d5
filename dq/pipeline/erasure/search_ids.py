"""The part of an erasure's last search that looks at files' ids, which hold their names."""

import gzip
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq

from dq import storage
from dq.config import Dataset
from dq.core.errors import NotFound
from dq.core.executor import in_threads
from dq.pipeline.erasure.search import AREAS, Finding, Search
from dq.storage import FileInfo

ID = "a file's id"
AN_ID = re.compile(r"(?:dq:\w+:)?(\d{4}-\d\d-\d\d/.+)", re.DOTALL)


def through(dataset: Dataset, search: Search) -> list[Finding]:
    store = storage.at(dataset.lake)
    if not store.children(storage.join(dataset.audit_url, "partitions")):
        return []
    folders = [dataset.url_in(area) for area in (*AREAS, "markers")]
    for name in ("dates", "rules"):
        folders.append(storage.join(dataset.lake, "quality", name, f"dataset={dataset.name}"))
    files = [f for folder in folders for f in store.walk(folder) if "/_delta_log/" not in f.url]
    return sorted(each for found in in_threads(partial(_in_file, search), files) for each in found)


def _in_file(search: Search, file: FileInfo) -> set[Finding]:
    store, texts = storage.at(file.url), set[str]()
    with suppress(NotFound, FileNotFoundError):  # A run has just cleared it away.
        if file.url.endswith(".parquet"):
            with pq.ParquetFile(store.local_copy(file)) as rows:
                own = "partition" if "/dataset=" in file.url else "_dq_partition"
                if own in rows.schema_arrow.names:
                    texts = set(pc.unique(rows.read([own])[own]).drop_null().to_pylist())
        elif file.url.endswith((".json", ".listed")):
            texts = set(_texts_in(json.loads(store.read(file.url))))
        elif file.url.endswith(".json.gz"):
            texts = set(_texts_in(json.loads(gzip.decompress(store.read(file.url)))))
    store.release_copies([file])
    ids = (found[1] for text in texts if (found := AN_ID.fullmatch(text)))
    return {Finding(file.url, ID, each) for each in ids if search.in_path(each)}


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts_in(each)
