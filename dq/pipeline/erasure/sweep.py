"""Removes erased records from every file of a dataset's lake. Any part of it may be repeated."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import partial

import polars as pl

from dq.lake import Lake, versions
from dq.lake.ledger import erasures
from dq.lake.ledger.contents import Contents
from dq.lake.maintenance import clear_staging
from dq.lake.merge.removal import Removal
from dq.lake.quarantine import ATTEMPT, CURRENT, FILE, ROW
from dq.lake.tables.retries import until_committed
from dq.lake.tables.staging import Staging, flat
from dq.lake.tables.table import Change, DataFile
from dq.pipeline.erasure import in_ledger, in_repairs
from dq.pipeline.erasure.in_quarantine import Touched, in_quarantine
from dq.pipeline.erasure.in_repairs import Record, file_of
from dq.pipeline.erasure.matcher import Erased
from dq.pipeline.rows.quarantined import keys_of

PLACES = ("curated", "versions", "quarantine", "repairs")
FELL_BACK, SCRUBBED = "fell back", "scrubbed"
Place = tuple[date, str, int]  # A date, a file's name, and a record's number.


@dataclass
class Swept:
    records: Counter[str] = field(default_factory=Counter)  # By where they were.
    blanked: set[Place] = field(default_factory=set)


def finish(lake: Lake, rewrite: Collection[str] = ()) -> Swept:
    """Carries out the recorded erasures. Curated's files of these URLs are written anew."""
    erased, found = Erased.in_force(lake), Swept()
    # From here on no attempt can commit what it read before them.
    clear_staging(lake, datetime.now(UTC), spare_workspaces=False)
    staging = lake.workspace("erase")
    try:
        # A run that was just displacing a row to versions is caught by the next round.
        while (more := Sweep(lake, erased, staging, rewrite).everywhere()).records:
            found = Swept(found.records + more.records, found.blanked | more.blanked)
    finally:
        staging.clear()
    in_ledger.forget_matched(lake, erased)
    for table in lake.tables:
        until_committed(table, table.purge)
    lake.ledger.by_date()
    lake.ledger.save_index()
    erasures.mark_finished(lake.dataset, len(erased.erasures))
    return found


def rehearse(lake: Lake, erased: Erased) -> Swept:
    with tempfile.TemporaryDirectory(prefix="dq-") as folder:
        return Sweep(lake, erased, Staging(folder), writes=False).everywhere()


@dataclass(frozen=True)
class Sweep:
    lake: Lake
    erased: Erased
    staging: Staging
    rewrite: Collection[str] = ()
    writes: bool = True

    def everywhere(self) -> Swept:
        """Repairs come last, since they tell which other quarantined rows are the same records."""
        lake = self.lake
        lake.quarantine.table.refresh()
        repaired = in_repairs.erased_records(lake, self.erased)
        places = {str(day): self._places(day, records) for day, records in repaired.items()}
        touched = in_quarantine(lake, self.erased, places)
        found = until_committed(lake.curated.table, partial(self._stored, touched))
        blanked = {
            (date.fromisoformat(file.partition), name, row)
            for file, each in touched.items()
            for name, row in file.read().filter(each.blanked, CURRENT).select(FILE, ROW).rows()
        }
        found["quarantine"] = sum(int(each.erased.sum()) for each in touched.values())
        found[SCRUBBED] = sum(len(each.positions) for each in touched.values())
        if self.writes and touched:
            until_committed(lake.quarantine.table, partial(self._clear_quarantine, touched))
        found["repairs"] = sum(map(len, repaired.values()))
        found[SCRUBBED] += in_repairs.scrub(lake, self.erased, repaired, self.writes)
        return Swept(+found, blanked)

    def _stored(self, touched: Mapping[DataFile, Touched]) -> Counter[str]:
        """Versions first, so that nothing erased can fall back into curated."""
        lake = self.lake
        lake.versions.table.refresh()
        removal = Removal.of(lake, self.erased.wanted(), self._among, self.staging.folder)
        failed = touched.items() if removal.shape.snapshot else ()
        keys = [
            keys_of(lake, file.read().filter(each.erased), file.partition, removal.shape)
            for file, each in failed
        ]
        of_versions, of_curated = removal.of_versions(keys), removal.of_curated(self.rewrite)
        if self.writes:
            for chosen, scan in (
                (removal.in_curated, DataFile.scan),
                (removal.in_versions, removal.reader.scan),
            ):
                for file, positions in chosen.items():
                    in_ledger.forget(lake, file.partition, _rows_at(scan(file), positions))
            if of_versions.remove:
                change = lake.versions.change(of_versions.add, of_versions.remove, removal.shape)
                lake.versions.table.commit(change)
            if of_versions.remove or of_curated.remove:
                lake.curated.amend(of_curated, removal.shape)
        places = {"curated": removal.in_curated, "versions": removal.in_versions}
        counts = {name: sum(map(len, chosen.values())) for name, chosen in places.items()}
        return Counter(counts | {FELL_BACK: of_curated.added})

    def _among(self, rows: pl.DataFrame) -> pl.Series:
        """A delete goes only if its key is what was matched."""
        found, is_row = self.erased.among(rows), rows[versions.KIND] == versions.ROW
        return found & (is_row | self.erased.among_keys(rows)) if (found & ~is_row).any() else found

    def _clear_quarantine(self, touched: Mapping[DataFile, Touched]) -> None:
        table, add = self.lake.quarantine.table, []
        remove = [file for file in table.files() if file in touched]  # The next round has the rest.
        for file in remove:
            rows, each = file.read(), touched[file]
            in_ledger.forget(self.lake, file.partition, rows.filter(each.erased | each.blanked))
            add.append(self.staging.write(each.applied_to(rows), file.partition))
        table.commit(Change(flat(add), remove))

    def _places(self, day: date, records: set[Record]) -> pl.Expr:
        """Of the rows that quarantine has of these records, from any attempt."""
        contents, by_file = Contents(self.lake.dataset), defaultdict(list)
        for of_file, row in records:
            by_file[of_file].append(row)
        at = (
            (pl.col(ATTEMPT) == attempt.number)
            & (pl.col(FILE) == file.name)
            & pl.col(ROW).is_in(rows)
            for attempt in self.lake.ledger.attempts(day)
            for file in attempt.files
            if (rows := by_file[file_of(contents, file.name, file.sha256)])
        )
        return pl.any_horizontal(pl.col(ROW).is_null(), *at)


def _rows_at(rows: pl.LazyFrame, positions: pl.Series) -> pl.DataFrame:
    chosen = rows.with_row_index(ROW).filter(pl.col(ROW).is_in(positions.implode()))
    return chosen.drop(ROW).collect(engine="streaming")
