"""Plans the removal of chosen rows from curated and versions, as if they had never come."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from dq.core.batching import gathered
from dq.core.columns import column
from dq.core.executor import in_threads
from dq.ingest.options import folded
from dq.lake import versions
from dq.lake.lake import Lake
from dq.lake.merge.planner import Merge
from dq.lake.merge.ranks import Scan, Side, key_names, newest, ranks, rows_by_file, under
from dq.lake.merge.upserts import restore
from dq.lake.shape import Shape
from dq.lake.tables.staging import Staging, flat
from dq.lake.tables.table import DataFile, overlapping, rows_in
from dq.lake.versions import DELETE, ROW, VersionReader

Chosen = Mapping[DataFile, pl.Series]  # Positions.
DAY, PLACE = "_dq_date", "_dq_place"
Test = Callable[[pl.DataFrame], pl.Series]
ROWS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Removal:
    lake: Lake
    shape: Shape
    reader: VersionReader
    staging: Staging
    in_curated: Chosen
    in_versions: Chosen

    @classmethod
    def of(cls, lake: Lake, columns: Collection[str], test: Test, folder: str) -> "Removal":
        """`test` sees KIND, and those columns whose present name is, folded, one of these."""
        shape = lake.built_shape()
        reader, staging = lake.versions.reader(shape), Staging(folder, shape.key)
        in_curated = _chosen(lake.curated.table.files(shape.key), DataFile.scan, columns, test)
        in_versions = _chosen(lake.versions.files(shape), reader.scan, columns, test)
        return cls(lake, shape, reader, staging, in_curated, in_versions)

    def of_versions(self, failed_keys: Sequence[pl.DataFrame]) -> Merge:
        """`failed_keys` are those of quarantined records that go too."""
        leaving, deletes = dict(self.in_versions), list[DataFile]()
        if self.shape.snapshot and (self.in_versions or self.in_curated or failed_keys):
            deletes, needless = self._deletes(failed_keys)
            for file, positions in needless.items():
                leaving[file] = pl.concat([positions, leaving.get(file, positions)]).unique().sort()
        staging = versions.bounding_keys(self.staging, self.shape)
        return Merge(_rest(leaving, staging) + deletes, list(leaving))

    def of_curated(self, rewrite: Collection[str] = ()) -> Merge:
        """A key whose row leaves falls back to its best other version, except in a snapshot.

        The files of the URLs in `rewrite` are written anew even if they lose no row.
        """
        shape, back, files = self.shape, [], self.lake.curated.table.files()
        leaving = {file: pl.Series(dtype=pl.UInt32) for file in files if file.url in rewrite}
        leaving |= self.in_curated
        if shape.key and not shape.snapshot and self.in_curated:
            kept = overlapping(self.lake.versions.files(shape), list(self.in_curated), shape.key)
            live = Side(kept, self.reader.scan, self._live(kept) & ~_at(kept, self.in_versions))
            best = newest(self._keys(), live, shape, self.staging.executor)
            returning = rows_by_file(kept, best.filter(kind=ROW)).items()
            back = flat(in_threads(partial(restore, self.reader, self.staging), list(returning)))
        return Merge(_rest(leaving, self.staging) + back, list(leaving), added=rows_in(back))

    def _keys(self) -> pl.DataFrame:
        """Of the rows that leave curated."""
        files = list(self.in_curated)
        found = ranks(files, self.shape).filter(_at(files, self.in_curated))
        return found.select(key_names(self.shape)).collect()

    def _deletes(self, failed_keys: Sequence[pl.DataFrame]) -> tuple[list[DataFile], Chosen]:
        """The deletes to add, and the versions that are all that is left of a key.

        A snapshot that loses a record has a delete in its place, if another date has that key.
        """
        shape, keys, kept = self.shape, key_names(self.shape), self.lake.versions.files(self.shape)
        stored, chosen = self.lake.curated.table.files(), _at(kept, self.in_versions)
        every = ranks(kept, shape, self.reader.scan)
        gone = every.filter(chosen).collect()
        failed = (each.rename(dict(zip(shape.key, keys, strict=True))) for each in failed_keys)
        touched = pl.concat([gone.select(keys), self._keys(), *failed]).unique().lazy()
        others = every.filter(~chosen).join(touched, keys, "semi").collect()
        rows = ranks(stored, shape).filter(~_at(stored, self.in_curated))
        lasting = (
            others.filter(self._live(kept), kind=ROW),
            rows.join(touched, keys, "semi").collect(),
        )
        alive = pl.concat(each.select(keys) for each in lasting)
        needless = rows_by_file(
            kept, others.filter(pl.col("kind") != ROW).join(alive, keys, "anti")
        )
        names = dict(zip([*keys, "attempt"], [*shape.key, versions.ATTEMPT], strict=True))
        deletes = (
            gone.join(alive, keys, "semi").select(pl.col("day").alias(DAY), *names).rename(names)
        )
        deletes = deletes.with_columns(pl.lit(DELETE, pl.Int8).alias(versions.KIND))
        written = [
            versions.write(dated.drop(DAY), str(day), shape, self.staging)
            for (day,), dated in deletes.partition_by(DAY, as_dict=True).items()
        ]
        return flat(written), needless

    def _live(self, kept: Sequence[DataFile]) -> pl.Expr:
        days = {file.partition for file in kept}
        return under({day: self.lake.curated.published_attempt(day) for day in days})


def _chosen(files: Sequence[DataFile], scan: Scan, columns: Collection[str], test: Test) -> Chosen:
    """Small files are tested together."""

    def read(file: DataFile) -> pl.DataFrame:
        found = (rows := scan(file)).collect_schema()
        wanted = (column(name) for name in found if folded(name) in columns)
        return rows.with_row_index(PLACE).select(PLACE, versions.kind_in(found), *wanted).collect()

    chosen: dict[DataFile, pl.Series] = {}
    for some in gathered(files, lambda file: file.rows, ROWS_AT_ONCE):
        rows = pl.concat(in_threads(read, some), how="diagonal_relaxed", rechunk=True)
        hits, ends = test(rows).arg_true(), pl.Series([file.rows for file in some]).cum_sum()
        places = pl.DataFrame({"file": ends.search_sorted(hits, "right"), "row": rows[PLACE][hits]})
        chosen |= rows_by_file(some, places)
    return chosen


def _at(files: Sequence[DataFile], chosen: Chosen) -> pl.Expr:
    """Whether a row of these files' ranks is chosen."""
    place = pl.col("file").cast(pl.UInt64) * 2**32 + pl.col("row")
    each = [chosen[f].cast(pl.UInt64) + n * 2**32 for n, f in enumerate(files) if f in chosen]
    return place.is_in(pl.concat([pl.Series(dtype=pl.UInt64), *each]).implode())


def _rest(chosen: Chosen, staging: Staging) -> list[DataFile]:
    def write(file: DataFile) -> list[DataFile]:
        parts = file.parted(chosen[file])
        return flat([staging.write(rows.filter(~mask), file.partition) for rows, mask in parts])

    return flat(in_threads(write, list(chosen)))
