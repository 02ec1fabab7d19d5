"""Sets a source's deletes apart before any rule sees them: a tool's, and `delete_when`'s."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import polars as pl

from dq import sql
from dq.config import Dataset
from dq.core.columns import column
from dq.core.errors import ConfigError, SettingError
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.core.source import Batch, Shard, Source
from dq.ingest.changes import OP
from dq.ingest.options import folded
from dq.lake.ledger.attempts import last_done
from dq.lake.shape import Shape
from dq.pipeline.changes.row_columns import row_of
from dq.pipeline.raw.delivery import lost_files
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.raw.reader import DateReader
from dq.pipeline.rows.derived import subset, with_misfits_in
from dq.pipeline.rows.selected import clock_of, read_through, selected
from dq.schema.renames import former_names
from dq.storage import FileInfo


@dataclass(frozen=True)
class Tally:
    keys: pl.DataFrame  # Of the deletes.
    files_with_rows: set[str]


@dataclass(frozen=True)
class DeleteWhen:
    reader: DateReader
    predicate: sql.Predicate

    @classmethod
    def on(cls, reader: DateReader, source: Source) -> "DeleteWhen | None":
        if not ((dataset := reader.lake.dataset).delete_condition and source.schema):
            return None
        stored = reader.contract.registry.stored_types()
        return cls(reader, _predicate(dataset, source, stored, clock_of(dataset, reader.partition)))

    def set_apart(self, source: Source, needed: Sequence[str]) -> Source:
        """Its rows are the other records. Only the `needed` values of a delete have to fit."""
        return _without(self.predicate, source, needed)

    def tally(self, source: Source, key: Sequence[str]) -> Tally:
        """Reads only the key and what the condition needs."""
        names = [name for name in source.schema if name in (*key, *self.predicate.columns)]
        work = partial(_tallies, self.predicate, names or source.schema.names()[:1], key)
        found = [each for some in self.reader.executor.map(work, source.shards) for each in some]
        keys = pl.concat(each.keys for each in found) if found else pl.DataFrame()
        return Tally(keys, {file for each in found for file in each.files_with_rows})

    def excused(self, source: Source, files: Sequence[FileInfo]) -> Source:
        """For the schema to judge: a column is not missing just because deletes lack it."""
        reader, registry = self.reader, self.reader.contract.registry
        known = [field.name for version in registry.history()[-1:] for field in version.fields]
        shape = reader.lake.shape(registry)
        renamed = former_names(known, source.schema, reader.lake.dataset.columns)
        absent = [
            n for n in known if n not in (*source.schema, *renamed, *shape.key, *shape.order_by)
        ]
        if not (absent or source.partial):
            return source
        if not (with_rows := self.tally(source, ()).files_with_rows):
            schema = pl.Schema({**source.schema, **dict.fromkeys(absent, pl.Null())})
            return replace(source, schema=schema, partial=frozenset())
        if len(with_rows) == len(files):
            return source
        raw = reader.open([file for file in files if file.url in with_rows])
        rows = reader.columns(raw, reader.select(raw))
        return replace(source, partial=source.partial - (set(rows.schema) - rows.partial))

    def checked_on_stored(self, shape: Shape, record: Attempt) -> tuple[Attempt, str | None]:
        """Under a new condition, some stored rows may be deletes. It is returned once checked."""
        reader, dataset = self.reader, self.reader.lake.dataset
        if dataset.delete_when in (None, reader.contract.delete_when):
            return record, dataset.delete_when
        if record.trigger == "reprocess":  # That is the cure.
            return record, None
        columns = Source(pl.Schema(shape.table_types()), [])
        predicate = _predicate(dataset, columns, (), clock_of(dataset, reader.partition))
        stored = shape.strategy.lasting(reader.lake.curated, shape)
        found = {at for at, rows in stored if mask_of(predicate, rows).any()}
        found.discard(reader.partition.id)
        expired = sorted(at for at in found if self._has_expired(Partition(at)))
        if partitions := sorted(found.difference(expired)):
            span = f"{partitions[0]} --to {partitions[-1]}" if partitions[1:] else partitions[0]
            raise ConfigError(
                f"{dataset.place_of('delete_when')}: {len(partitions):,} date(s) have published "
                f"rows that this delete_when calls deletes; run `dq reprocess {dataset.name} "
                f"{span}`, or narrow the condition so that it leaves them out"
            )
        if expired:
            span = f"{expired[0]} to {expired[-1]}" if expired[1:] else expired[0]
            record = record.noting(
                f"{len(expired):,} date(s) ({span}) have published rows that this delete_when "
                "calls deletes. Their raw files have expired, so the rows stay; to delete them, "
                "put the files back and use `dq reprocess`, or deliver the deletes again"
            )
        return record, dataset.delete_when

    def _has_expired(self, partition: Partition) -> bool:
        lake = self.reader.lake
        files = files_of(lake.dataset, partition)
        published = last_done(lake.ledger.attempts(partition), "published")
        return not files or bool(lost_files(lake.dataset, files, published))


def as_rules_see(dataset: Dataset, raw: Source) -> Source:
    """Any files of a dataset, after select and without deletes. For commands that gate nothing."""
    now = clock_of(dataset, None)
    source = selected(dataset, raw, None, {}).source
    if not (dataset.delete_condition and source.schema):
        return source
    return row_of(dataset, _without(_predicate(dataset, source, (), now), source, ()))


def _without(predicate: sql.Predicate, source: Source, needed: Sequence[str]) -> Source:
    tested = [name for name in predicate.columns if name in source.schema]
    shards = [_Parted(each, predicate, [*needed, *tested]) for each in source.shards]
    return replace(source, shards=shards)


def _predicate(
    dataset: Dataset, source: Source, stored: Iterable[str], now: datetime
) -> sql.Predicate:
    """A column that is stored or declared, but absent as from a full load, is NULL."""
    present, text = set(map(folded, source.schema)), dataset.delete_condition or ""
    known = *stored, *dataset.columns, *[OP] * bool(dataset.changes)
    absent = {name: pl.Null() for name in known if folded(name) not in present}
    try:
        return sql.predicate(text, pl.Schema({**source.schema, **absent}), now, source.from_text)
    except sql.SqlError as error:
        read_through(source)
        problem = str(error)
        if not present.union(map(folded, absent)).issuperset(map(folded, sql.columns_of(text))):
            fix = "if only some dates have it, declare it under columns"
            problem += f" ({'it sees what select gives' if dataset.select else fix})"
        raise SettingError(dataset.place_of("delete_when"), "delete_when", problem) from None


def mask_of(
    predicate: sql.Predicate, rows: pl.DataFrame, text: Mapping[str, pl.Series] | None = None
) -> pl.Series:
    absent = (pl.lit(None).alias(name) for name in predicate.columns if name not in rows.columns)
    return predicate.mask(rows.with_columns(absent), text).cast(pl.Boolean).fill_null(False)


def _tallies(
    predicate: sql.Predicate, names: list[str], key: Sequence[str], shard: Shard
) -> list[Tally]:
    found = []
    for batch in shard.read(names):
        mask = mask_of(predicate, batch.rows, batch.text)
        files = pl.repeat(batch.file, len(mask), eager=True) if batch.files is None else batch.files
        keys = batch.rows.filter(mask).select(map(column, key))
        found.append(Tally(keys, set(files.filter(~mask).unique())))
    return found


@dataclass(frozen=True)
class _Parted:
    shard: Shard
    predicate: sql.Predicate
    needed: list[str]

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        for batch in self.shard.read(None if columns is None else {*columns, *self.needed}):
            if (mask := mask_of(self.predicate, batch.rows, batch.text)).any():
                deletes = with_misfits_in(subset(batch, mask), self.needed)
                batch = replace(subset(batch, ~mask), rejects=batch.rejects, deletes=deletes)
            yield batch
