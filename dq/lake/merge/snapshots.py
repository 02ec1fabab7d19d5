"""Plans the MERGE of a snapshot: a date that has a version of every key, if only a delete.

The last snapshot therefore wins every key, and curated holds its rows. Of each earlier one,
versions holds only where it differs from the next. So a key's version on a date is the first
that is stored from that date on, or else a delete. What is stored is true of its own attempt
whatever the other dates do, so it can be written before the commit and is never taken back.

A key whose record failed has the version KEPT. While that is its last, curated holds a copy of
its newest other version, if that is a row.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from dq.lake import versions
from dq.lake.merge.planner import Merge, Planner, Update, version_rows
from dq.lake.merge.ranks import Side, best_of, compared, key_names, newest, rows_by_file
from dq.lake.shape import Shape
from dq.lake.tables.staging import Staging, flat
from dq.lake.tables.table import DataFile, Files, rows_in
from dq.lake.versions import DELETE, KEPT, ROW, VersionReader

KEYS_A_BUCKET = 8
KIND, PARTITION, FILE = pl.col("kind"), pl.col("partition"), pl.col("file")


@dataclass(frozen=True)
class Neighbours:
    """The published snapshots around a date. It may itself be the last."""

    previous: str | None
    following: str | None
    last: str | None


@dataclass(frozen=True)
class Differences:
    """Every version of the keys on which the new snapshot and the stored ones do not all agree."""

    keys: pl.DataFrame
    new: pl.DataFrame
    last: pl.DataFrame  # The last snapshot's rows, in curated.
    copies: pl.DataFrame  # Curated's other rows.
    history: pl.DataFrame  # From versions, since the previous snapshot.

    def new_versions(self) -> pl.DataFrame:
        return self._one_each(self.new.sort("kind"))

    def versions_on(self, partition: str | None) -> pl.DataFrame:
        is_since = pl.lit(partition, pl.String) <= PARTITION
        since = pl.concat([self.history, self.last]).filter(is_since)
        return self._one_each(since.sort("partition", maintain_order=True))

    def _one_each(self, found: pl.DataFrame) -> pl.DataFrame:
        """Each key's first version or else a delete, in the order of `keys`."""
        firsts = found.unique(self.keys.columns, keep="first")
        each = self.keys.join(firsts, self.keys.columns, "left", maintain_order="left")
        return each.with_columns(pl.col("kind", "digest").fill_null(DELETE))


@dataclass(frozen=True)
class SnapshotPlanner(Planner):
    around: Neighbours
    is_damaged: bool  # Another writer has changed curated, so the new rows stand in for it.

    def plan(self, update: Update, stored: Files, kept: Files) -> Merge:
        """`stored` are curated's files and `kept` are the versions table's."""
        previous, following = self.around.previous, self.around.following
        passed, new = list(update.passed), [*update.passed, *update.deletes, *update.failed_keys]
        if not (self.around.last or update.failed_keys):
            rows, deletes = rows_in(passed), rows_in(update.deletes)
            return Merge(passed, list(stored), published=rows, deletes=deletes, added=rows)

        last, copies, history = self._involved(stored, kept)
        sides = [new, passed, [], history] if self.is_damaged else [new, last, copies, history]
        differences, writer, earlier = self._opened(sides, kept)

        mine, before = differences.new_versions(), differences.versions_on(previous)
        after = differences.versions_on(following)
        # Curated will hold the rows of a snapshot that nothing follows.
        own = mine.filter(mine["digest"] != after["digest"], (KIND != ROW) | bool(following))
        displaced = writer.to_versions(own, self.partition, self.attempt)
        displaced += self._of_previous(before.filter(before["digest"] != mine["digest"]), writer)

        final = differences.versions_on(self.around.last) if following else mine
        copied = self._kept_rows(final.filter(KIND == KEPT), differences, mine, before, earlier)
        published = (
            len(copied.filter(self.partition == PARTITION)) if following else rows_in(passed)
        )
        return Merge(
            add=writer.to_curated(copied) + ([] if following else passed),
            remove=copies if following else list(stored),
            displaced=displaced,
            published=published,
            deletes=0 if following else rows_in(update.deletes),
            **self._counts(differences, mine, pl.concat([final.filter(KIND == ROW), copied])),
        )

    def without(self, stored: Files, kept: Files) -> Merge:
        """As if the date had never come. If it was the last, the one before fills curated."""
        previous, following = self.around.previous, self.around.following
        if not self.published_attempt(self.partition):
            return Merge([], [])
        if not (previous or following):
            return Merge([], list(stored))
        last, copies, history = self._involved(stored, kept)
        differences, writer, earlier = self._opened([last, last, copies, history], kept)
        before, after = differences.versions_on(previous), differences.versions_on(following)
        differing = before.filter(
            before["digest"] != after["digest"], (KIND != ROW) | bool(following)
        )
        final = differences.versions_on(self.around.last) if following else before
        unchanged = final.filter(KIND == KEPT)
        rows = self._kept_rows(unchanged, differences, before.clear(), before, earlier)
        add = writer.to_curated(rows)
        if previous and not following:
            returning = before.filter(KIND == ROW).with_columns(partition=pl.lit(previous))
            add += writer.to_curated(returning)
            add += writer.redated(last, rows_by_file(writer.files, differences.last), previous)
        return Merge(
            add, copies if following else list(stored), self._of_previous(differing, writer)
        )

    def _involved(
        self, stored: Files, kept: Files
    ) -> tuple[list[DataFile], list[DataFile], list[DataFile]]:
        """The files of `Differences.last`, `copies` and `history`."""
        since = self.around.previous or self.around.following or self.partition
        last = [file for file in stored if file.partition == self.around.last]
        copies = [file for file in stored if file.partition != self.around.last]
        return last, copies, [file for file in kept if file.partition >= since]

    def _opened(
        self, sides: list[list[DataFile]], kept: Files
    ) -> tuple[Differences, "Writer", Side]:
        """With the versions from before the previous snapshot, which are read only on need."""
        older = [file for file in kept if file.partition < (self.around.previous or "")]
        files = flat([*sides, older])
        first_older = len(files) - len(older)
        writer = Writer(self.shape, self.staging, self.reader, files, first_older - len(sides[-1]))
        return self._differences(*sides), writer, self.live(older, KIND != KEPT, first=first_older)

    def _of_previous(self, differing: pl.DataFrame, writer: "Writer") -> list[DataFile]:
        """Those of the previous snapshot's versions that are not yet stored under its date."""
        if not (previous := self.around.previous):
            return []
        recorded = ((previous == PARTITION) & (writer.first_version <= FILE)).fill_null(False)
        return writer.to_versions(differing.filter(~recorded), previous, self.attempt_of(previous))

    def _differences(self, *files: Files) -> Differences:
        starts = [sum(map(len, files[:side])) for side in range(len(files) + 1)]
        sides = [Side(each, first=start) for each, start in zip(files[:-1], starts, strict=False)]
        sides.append(self.live(files[-1], first=starts[-2]))
        keys = key_names(self.shape)
        differing = partial(differing_versions, keys)
        found = compared(differing, sides, self.shape, self.staging.executor)
        by_side = (
            found.filter(a <= FILE, b > FILE) for a, b in zip(starts, starts[1:], strict=False)
        )
        return Differences(found.select(keys).unique(), *by_side)

    def _kept_rows(
        self,
        kept: pl.DataFrame,
        differences: Differences,
        mine: pl.DataFrame,
        before: pl.DataFrame,
        earlier: Side,
    ) -> pl.DataFrame:
        """The rows that these keys keep, each under the last date that had it."""
        keys, previous = key_names(self.shape), self.around.previous
        known = [
            differences.history.filter(self.partition < PARTITION),
            mine.with_columns(partition=pl.lit(self.partition)),
        ]
        known += [before.with_columns(partition=pl.lit(previous))] if previous else []
        if previous == self.around.last:  # Curated has the answer from the earlier dates.
            known, earlier = [*known, differences.copies], Side()
        found = pl.concat(known).filter(KIND != KEPT).join(kept, keys, "semi")
        unknown = kept.select(keys).join(found, keys, "anti")
        found = pl.concat([found, newest(unknown, earlier, self.shape, self.staging.executor)])
        return best_of(found, self.shape).filter(KIND == ROW)

    def _counts(
        self, differences: Differences, mine: pl.DataFrame, after: pl.DataFrame
    ) -> dict[str, Any]:
        keys = key_names(self.shape)
        successors = mine.filter(KIND != KEPT, FILE.is_not_null()).select(*keys, succeeded=True)
        both = (
            pl.concat([differences.last, differences.copies])
            .join(after.select(*keys, now="digest"), keys, "full", coalesce=True)
            .join(successors, keys, "left")
        )
        was, now = pl.col("digest"), pl.col("now")
        withdrawn = (self.partition == PARTITION) & pl.col("succeeded").is_null()
        return both.select(
            added=was.is_null().sum(),
            replaced=((was != now) & ~withdrawn).sum(),
            deleted=(now.is_null() & ~withdrawn).sum(),
            vanished=(now.is_null() & withdrawn).sum(),
        ).row(0, named=True)


def differing_versions(keys: list[str], *sides: pl.LazyFrame) -> pl.DataFrame:
    """The sides' versions, less the keys that have only one row, new and in the last snapshot."""
    found = [side.drop_nulls(keys).collect(engine="streaming") for side in sides]
    new, last = _suspects(keys, *found[:2])
    both = new.join(last, keys, "full", coalesce=True)
    differing = both.filter(pl.col("digest").ne_missing(pl.col("digest_right")))
    wanted = pl.concat(rows.select(keys) for rows in (differing, *(s.lazy() for s in found[2:])))
    every = pl.concat(side.lazy() for side in found)
    return every.join(wanted.collect(engine="streaming").lazy(), keys, "semi").collect()


def _suspects(keys: list[str], *sides: pl.DataFrame) -> list[pl.LazyFrame]:
    """Keys fall into small buckets. Where a bucket's digests cancel out, none needs a join."""
    import numpy as np

    totals = np.zeros(max(map(len, sides)) // KEYS_A_BUCKET + 1, np.uint64)
    buckets = [(side.select(keys).hash_rows(1) % len(totals)).to_numpy() for side in sides]
    for side, own, apply in zip(sides, buckets, (np.add.at, np.subtract.at), strict=True):
        apply(totals, own.view(np.int64), side["digest"].to_numpy())
    differs = totals != 0
    for side, own in zip(sides, buckets, strict=True):  # Only a row's digest tells its key.
        differs[own[(side["kind"] != ROW).to_numpy()]] = True
    return [
        side.filter(differs[own]).lazy().select(*keys, "digest")
        for side, own in zip(sides, buckets, strict=True)
    ]


@dataclass(frozen=True)
class Writer:
    """Stages chosen versions, which it reads from where they are."""

    shape: Shape
    staging: Staging
    reader: VersionReader
    files: Files
    first_version: int  # The files from this one on are the versions table's.

    def to_curated(self, chosen: pl.DataFrame) -> list[DataFile]:
        dated = sorted(chosen.partition_by("partition", as_dict=True).items())
        parts = [(at, *r) for (at,), some in dated for r in rows_by_file(self.files, some).items()]
        written = self.staging.executor.map(
            lambda part: self.staging.write(self._read(*part[1:]), part[0]), parts
        )
        return self.staging.combine(flat(list(written)))

    def redated(
        self, files: Files, less: Mapping[DataFile, pl.Series], partition: str
    ) -> list[DataFile]:
        """These files of curated under another date, less some of their rows."""

        def write(file: DataFile) -> list[DataFile]:
            parts = file.parted(less.get(file, pl.Series(dtype=pl.UInt32)))
            left = (self.shape.conform(rows.filter(~leaving)) for rows, leaving in parts)
            return flat([self.staging.like(file).write(rows, partition) for rows in left])

        return flat(list(self.staging.executor.map(write, files)))

    def to_versions(self, chosen: pl.DataFrame, partition: str, attempt: int) -> list[DataFile]:
        write = partial(
            versions.write,
            partition=partition,
            shape=self.shape,
            staging=self.staging,
            attempt=attempt,
        )
        parts = list(rows_by_file(self.files, chosen.filter(KIND == ROW)).items())
        rows = flat(list(self.staging.executor.map(lambda part: write(self._read(*part)), parts)))
        names = dict(
            zip([*key_names(self.shape), "kind"], [*self.shape.key, versions.KIND], strict=True)
        )
        others = chosen.filter(KIND != ROW).select(pl.col(a).alias(b) for a, b in names.items())
        return versions.bounding_keys(self.staging, self.shape).combine(rows) + write(others)

    def _read(self, file: DataFile, positions: pl.Series) -> pl.DataFrame:
        if self.files.index(file) >= self.first_version:
            return version_rows(self.reader, file, positions)
        return self.shape.conform(pl.concat(r.filter(mask) for r, mask in file.parted(positions)))
