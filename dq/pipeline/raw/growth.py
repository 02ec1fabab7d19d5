"""Whether a file is an earlier one with more at its end, as when that was read half written."""

import hashlib
from collections.abc import Iterator

import polars as pl

from dq import storage
from dq.config import Dataset
from dq.core.errors import ConfigError, DataFault, UnreadableFile
from dq.core.records import Attempt, FileRecord
from dq.core.source import Source, settled
from dq.ingest.limits import MIB
from dq.lake import Lake, versions
from dq.lake.ledger.attempts import Ledger
from dq.lake.merge.withdrawals import digests
from dq.pipeline.raw.reader import DateReader
from dq.storage import FileInfo


def has_same_start(file: FileInfo, old: FileRecord) -> bool:
    digest, left = hashlib.sha256(), old.size
    with open(storage.at(file.url).local_copy(file), "rb") as content:
        while block := content.read(min(left, MIB)):
            digest.update(block)
            left -= len(block)
    return digest.hexdigest() == old.sha256


def begins_with_rows(dataset: Dataset, ledger: Ledger, file: FileInfo, published: Attempt) -> bool:
    """It may have been written anew, or scrubbed. So the rows that the lake has are looked for."""
    lake = Lake(dataset, ledger)
    reader, shape = DateReader.of(lake, published.partition), lake.built_shape()

    def first_rows(raw: Source) -> pl.DataFrame:
        found, left = [], published.rows.read
        for batch in (b for shard in reader.select(raw).source.shards for b in shard.read()):
            found.append(digests(shape.conform(batch.rows.head(left)).lazy(), shape).collect())
            if (left := left - batch.rows.height) <= 0:
                break
        return pl.concat([stored.clear(), *found])

    kept = [digests(rows, shape).collect() for rows in _stored(lake, published)]
    if not kept or (stored := pl.concat(kept)).is_empty():
        return False
    try:
        new = settled(reader.open([file]), first_rows)
    except (DataFault, UnreadableFile, ConfigError):
        return False
    return stored.join(new, "digest", "anti").is_empty()


def _stored(lake: Lake, published: Attempt) -> Iterator[pl.LazyFrame]:
    yield from (file.scan() for file in lake.curated.files_of(published.partition))
    reader = lake.versions.reader(lake.built_shape())
    for file in lake.versions.table.files_of(published.partition):
        own = {versions.ATTEMPT: published.number, versions.KIND: versions.ROW}
        yield reader.scan(file).filter(**own)
