"""Removes erased records from every file of a dataset's lake. Any part of it may be repeated."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

import polars as pl

from dq.core.partition import Partition
from dq.lake import Lake, versions
from dq.lake.changeset import Changeset, Plan
from dq.lake.ledger import erasures
from dq.lake.ledger.contents import Contents
from dq.lake.maintenance import clear_staging
from dq.lake.merge.removal import Removal, Sieve
from dq.lake.quarantine import ATTEMPT, CURRENT, FILE, ROW
from dq.lake.tables.staging import Staging
from dq.lake.tables.table import DataFile
from dq.pipeline.erasure import in_ledger, in_names, in_repairs
from dq.pipeline.erasure.in_quarantine import Touched, in_quarantine
from dq.pipeline.erasure.in_repairs import Record, file_of
from dq.pipeline.erasure.matcher import Erased
from dq.pipeline.rows.quarantined import keys_of

PLACES = ("curated", "versions", "quarantine", "repairs")
FELL_BACK, SCRUBBED = "fell back", "scrubbed"
Place = tuple[Partition, str, int]  # A date, a file's name, and a record's number.


@dataclass
class Swept:
    records: Counter[str] = field(default_factory=Counter)  # By where they were.
    blanked: set[Place] = field(default_factory=set)
    thinned: set[Partition] = field(default_factory=set)  # Those that lost a row or a version.


def finish(lake: Lake, rewrite: Collection[str] = ()) -> Swept:
    """Carries out the recorded erasures. Curated's files of these URLs are written anew."""
    erased, found = Erased.in_force(lake), Swept()
    # From here on no attempt can commit what it read before them.
    clear_staging(lake, datetime.now(UTC), spare_workspaces=False)
    in_names.finish(lake)
    with lake.workspace("erase") as staging:
        # A run that was just displacing a row to versions is caught by the next round.
        sweep = Sweep(lake, erased, staging, rewrite)
        while (more := sweep.everywhere()).records:
            found = Swept(found.records + more.records, found.blanked | more.blanked, sweep.thinned)
    in_ledger.forget_matched(lake, erased)
    lake.purge()
    lake.ledger.by_partition()
    lake.ledger.save_cache()
    erasures.mark_finished(lake.dataset, len(erased.erasures))
    return found


def rehearse(lake: Lake, erased: Erased) -> Swept:
    with lake.workspace("erase", is_local=True) as staging:
        return Sweep(lake, erased, staging, writes=False).everywhere()


@dataclass(frozen=True)
class Sweep:
    lake: Lake
    erased: Erased
    staging: Staging
    rewrite: Collection[str] = ()
    writes: bool = True
    clean: set[DataFile] = field(default_factory=set)
    thinned: set[Partition] = field(default_factory=set)

    def everywhere(self) -> Swept:
        """Repairs come last, since they tell which other quarantined rows are the same records."""
        lake = self.lake
        lake.quarantine.table.refresh()
        repaired = in_repairs.erased_records(lake, self.erased)
        places = {at.id: self._places(at, records) for at, records in repaired.items()}
        touched = in_quarantine(lake, self.erased, places)
        found = Counter[str]()
        plan = Plan(partial(self._planned, touched, found))
        if self.writes:
            lake.commit([], plan)
        else:
            plan.make()
        blanked = {
            (Partition(file.partition), name, row)
            for file, each in touched.items()
            for name, row in file.read().filter(each.blanked, CURRENT).select(FILE, ROW).rows()
        }
        found["quarantine"] = sum(int(each.erased.sum()) for each in touched.values())
        found[SCRUBBED] = sum(len(each.positions) for each in touched.values())
        if self.writes and touched:
            # The next round has the files that have changed since.
            lake.quarantine.rewrite(
                lambda: [file for file in lake.quarantine.table.files() if file in touched],
                lambda file: self._cleared(file, touched[file]),
                self.staging,
            )
        found["repairs"] = sum(map(len, repaired.values()))
        found[SCRUBBED] += in_repairs.scrub(lake, self.erased, repaired, self.writes)
        return Swept(+found, blanked)

    def _planned(self, touched: Mapping[DataFile, Touched], counts: Counter[str]) -> Changeset:
        """Adds what it finds to `counts`: a later try no longer finds what has landed."""
        lake, shape = self.lake, self.lake.built_shape()
        sieve = Sieve(self.erased.wanted(), self._among, self.clean)
        removal = Removal.of(lake.curated, shape, sieve, self.staging.folder)
        failed_keys = (
            keys_of(lake, file.read().filter(each.erased), file.partition, shape)
            for file, each in touched.items()
        )
        merge = shape.strategy.without(replace(removal, rewrite=self.rewrite), failed_keys)
        for place, chosen, scan in (
            ("curated", removal.in_curated, DataFile.scan),
            ("versions", removal.in_versions, removal.reader.scan),
        ):
            counts |= Counter({place: sum(map(len, chosen.values())), FELL_BACK: merge.added})
            self.thinned.update(Partition(file.partition) for file in chosen)
            for file, positions in chosen.items() if self.writes else ():
                in_ledger.forget(lake, file.partition, _rows_at(scan(file), positions))
        return Changeset(lake.curated.version, [], merge, shape, lake.curated.contract())

    def _among(self, rows: pl.DataFrame) -> pl.Series:
        """A delete goes only if its key is what was matched."""
        found, is_row = self.erased.among(rows), rows[versions.KIND] == versions.ROW
        return found & (is_row | self.erased.among_keys(rows)) if (found & ~is_row).any() else found

    def _cleared(self, file: DataFile, touched: Touched) -> pl.DataFrame:
        rows = file.read()
        in_ledger.forget(self.lake, file.partition, rows.filter(touched.erased | touched.blanked))
        return touched.applied_to(rows)

    def _places(self, partition: Partition, records: set[Record]) -> pl.Expr:
        """Of the rows that quarantine has of these records, from any attempt."""
        contents, by_file = Contents(self.lake.dataset), defaultdict(list)
        for of_file, row in records:
            by_file[of_file].append(row)
        at = (
            (pl.col(ATTEMPT) == attempt.number)
            & (pl.col(FILE) == file.name)
            & pl.col(ROW).is_in(rows)
            for attempt in self.lake.ledger.attempts(partition)
            for file in attempt.files
            if (rows := by_file[file_of(contents, file.name, file.sha256)])
        )
        return pl.any_horizontal(pl.col(ROW).is_null(), *at)


def _rows_at(rows: pl.LazyFrame, positions: pl.Series) -> pl.DataFrame:
    chosen = rows.with_row_index(ROW).filter(pl.col(ROW).is_in(positions.implode()))
    return chosen.drop(ROW).collect(engine="streaming")
