"""Plans the removal of chosen rows from curated and versions, as if they had never come."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from dq.core.batching import gathered
from dq.core.columns import column
from dq.core.executor import in_threads
from dq.ingest.options import folded
from dq.lake import versions
from dq.lake.merge.planner import Merge
from dq.lake.merge.ranks import Side, key_names, newest, ranks, rows_by_file
from dq.lake.merge.upserts import restore
from dq.lake.shape import Shape
from dq.lake.tables.staging import Staging, flat
from dq.lake.tables.table import DataFile, Files, Table, overlapping, rows_in, scan_all
from dq.lake.versions import DELETE, ROW, VersionReader

if TYPE_CHECKING:
    from dq.lake.curated import Curated

Chosen = Mapping[DataFile, pl.Series]  # Positions.
PARTITION, PLACE = "_dq_date", "_dq_place"
Test = Callable[[pl.DataFrame], pl.Series]
ROWS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Sieve:
    """`test` sees KIND, and those columns whose present name is, folded, one of `columns`."""

    columns: Collection[str]
    test: Test
    clean: set[DataFile] = field(default_factory=set)  # A file never changes.

    def chosen(self, files: Files, table: Table, reader: VersionReader | None = None) -> Chosen:
        def is_alike(last: DataFile, file: DataFile) -> bool:  # Then one scan reads both.
            return last.is_plain and file.is_plain and not (reader and reader.schemas)

        chosen, files = dict[DataFile, pl.Series](), [f for f in files if f not in self.clean]
        for some in gathered(files, lambda file: file.rows, ROWS_AT_ONCE, is_alike):
            scan = scan_all(some, table.types(), PARTITION)
            scan = reader.present(scan, some[0].partition) if reader else scan
            kind = versions.kind_in(found := scan.collect_schema()).fill_null(ROW)
            wanted = (column(name) for name in found if folded(name) in self.columns)
            rows = scan.with_row_index(PLACE).select(PLACE, kind, *wanted).collect()
            starts = pl.Series([0, *(file.rows for file in some)], dtype=pl.UInt32).cum_sum()
            at = starts.search_sorted(hits := self.test(rows).arg_true(), "right") - 1
            chosen |= rows_by_file(some, pl.DataFrame({"file": at, "row": hits - starts[at]}))
        self.clean.update(files - chosen.keys())
        return chosen


@dataclass(frozen=True)
class Removal:
    curated: "Curated"
    shape: Shape
    reader: VersionReader
    staging: Staging
    kept: Files  # All of versions.
    in_curated: Chosen
    in_versions: Chosen
    rewrite: Collection[str] = ()  # URLs of curated's files to write anew, if they lose no row.

    @classmethod
    def of(cls, curated: "Curated", shape: Shape, sieve: Sieve, folder: str) -> "Removal":
        (kept, reader), staging = curated.versions.fresh(shape), Staging(folder, shape.key)
        in_curated = sieve.chosen(curated.table.files(shape.key), curated.table)
        in_versions = sieve.chosen(kept, curated.versions.table, reader)
        return cls(curated, shape, reader, staging, kept, in_curated, in_versions)

    def plan(
        self, returning: Files = (), deletes: Files = (), needless: Chosen | None = None
    ) -> Merge:
        """With the rows that return to curated, and what else versions gains and loses."""
        files, dropped = self.curated.table.files(), dict(self.in_versions)
        leaving = {file: pl.Series(dtype=pl.UInt32) for file in files if file.url in self.rewrite}
        leaving |= self.in_curated
        for file, positions in (needless or {}).items():
            dropped[file] = pl.concat([positions, dropped.get(file, positions)]).unique().sort()
        rest = _rest(dropped, versions.bounding_keys(self.staging, self.shape))
        add = [*_rest(leaving, self.staging), *returning]
        return Merge(add, list(leaving), [*rest, *deletes], list(dropped), added=rows_in(returning))

    def fallbacks(self) -> list[DataFile]:
        """The best other version of each key whose row leaves, if that is a row."""
        if not (self.shape.key and self.in_curated):
            return []
        keys, first = self._keys(), self.shape.key[0]
        leaving = keys.to_series().implode()
        sieve = Sieve({folded(first)}, lambda rows: rows[first].alias("key").is_in(leaving))
        near = overlapping(self.kept, list(self.in_curated), self.shape.key)
        kept = list(sieve.chosen(near, self.curated.versions.table, self.reader))
        others = self.curated.live_in(kept) & ~_at(kept, self.in_versions)
        live = Side(kept, self.reader.scan, others)
        best = newest(keys, live, self.shape, self.staging.executor)
        returning = rows_by_file(kept, best.filter(kind=ROW)).items()
        return flat(in_threads(partial(restore, self.reader, self.staging), list(returning)))

    def _keys(self) -> pl.DataFrame:
        """Of the rows that leave curated."""
        files = list(self.in_curated)
        found = ranks(files, self.shape).filter(_at(files, self.in_curated))
        return found.select(key_names(self.shape)).collect()

    def deletes_in_place(
        self, failed_keys: Sequence[pl.DataFrame]
    ) -> tuple[list[DataFile], Chosen]:
        """The deletes to add, and the versions that are all that is left of a key.

        A snapshot that loses a record has a delete in its place, if another date has that key.
        """
        if not (self.in_versions or self.in_curated or failed_keys):
            return [], {}
        shape, keys, kept = self.shape, key_names(self.shape), self.kept
        stored, chosen = self.curated.table.files(), _at(kept, self.in_versions)
        every = ranks(kept, shape, self.reader.scan)
        gone = every.filter(chosen).collect()
        failed = (each.rename(dict(zip(shape.key, keys, strict=True))) for each in failed_keys)
        touched = pl.concat([gone.select(keys), self._keys(), *failed]).unique().lazy()
        others = every.filter(~chosen).join(touched, keys, "semi").collect()
        rows = ranks(stored, shape).filter(~_at(stored, self.in_curated))
        lasting = (
            others.filter(self.curated.live_in(kept), kind=ROW),
            rows.join(touched, keys, "semi").collect(),
        )
        alive = pl.concat(each.select(keys) for each in lasting)
        needless = rows_by_file(
            kept, others.filter(pl.col("kind") != ROW).join(alive, keys, "anti")
        )
        names = dict(zip([*keys, "attempt"], [*shape.key, versions.ATTEMPT], strict=True))
        deletes = (
            gone.join(alive, keys, "semi")
            .select(pl.col("partition").alias(PARTITION), *names)
            .rename(names)
        )
        deletes = deletes.with_columns(pl.lit(DELETE, pl.Int8).alias(versions.KIND))
        written = [
            versions.write(dated.drop(PARTITION), str(partition), shape, self.staging)
            for (partition,), dated in deletes.partition_by(PARTITION, as_dict=True).items()
        ]
        return flat(written), needless


def _at(files: Files, chosen: Chosen) -> pl.Expr:
    """Whether a row of these files' ranks is chosen."""
    place = pl.col("file").cast(pl.UInt64) * 2**32 + pl.col("row")
    each = [chosen[f].cast(pl.UInt64) + n * 2**32 for n, f in enumerate(files) if f in chosen]
    return place.is_in(pl.concat([pl.Series(dtype=pl.UInt64), *each]).implode())


def _rest(chosen: Chosen, staging: Staging) -> list[DataFile]:
    def write(file: DataFile) -> list[DataFile]:
        parts, alike = file.parted(chosen[file]), staging.like(file)
        return flat([alike.write(rows.filter(~mask), file.partition) for rows, mask in parts])

    return flat(in_threads(write, list(chosen)))
