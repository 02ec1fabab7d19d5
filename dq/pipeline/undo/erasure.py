"""Removes erased records from every file of a dataset's lake. Any part of it may be repeated."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime
from functools import partial

import polars as pl

from dq.core.columns import column
from dq.lake import Lake, erasures, quarantine, repairs
from dq.lake.maintenance import clear_staging
from dq.lake.quarantine import ATTEMPT, FILE, RECORD, ROW, STATUS
from dq.lake.removal import Removal
from dq.lake.repairs import Correction
from dq.lake.retries import until_committed
from dq.lake.staging import Staging
from dq.lake.table import Change, DataFile
from dq.pipeline.rows.erased import Erased
from dq.pipeline.rows.quarantined import erased_among, keys_of
from dq.pipeline.undo import statistics

FELL_BACK = "fell back"
Masks = Mapping[DataFile, pl.Series]
Place = tuple[date, str, int]  # A date, a file's checksum, and a record's number.


def finish(lake: Lake) -> Counter[str]:
    """Carries out the erasures that are recorded. Counts the records by where they were."""
    erased, found = Erased.in_force(lake), Counter[str]()
    # From here on no attempt can commit what it read before them.
    clear_staging(lake, datetime.now(UTC), spare_workspaces=False)
    staging = lake.workspace("erase")
    try:
        # A run that was just displacing a row to versions is caught by the next round.
        while +(more := Sweep(lake, erased, staging, writes=True).everywhere()):
            found += more
    finally:
        staging.clear()
    for table in lake.tables:
        until_committed(table, table.purge)
    lake.ledger.by_date()
    lake.ledger.save_index()
    erasures.mark_finished(lake.dataset, len(erased.erasures))
    return found


def rehearse(lake: Lake, erased: Erased) -> Counter[str]:
    with tempfile.TemporaryDirectory(prefix="dq-") as folder:
        return +Sweep(lake, erased, Staging(folder), writes=False).everywhere()


class Sweep:
    def __init__(self, lake: Lake, erased: Erased, staging: Staging, writes: bool) -> None:
        self._lake, self._erased, self._staging, self._writes = lake, erased, staging, writes

    def everywhere(self) -> Counter[str]:
        """Repairs come last, since they tell which other quarantined rows are the same records."""
        lake, corrected = self._lake, set(self._corrected())
        lake.quarantine.table.refresh()
        in_quarantine = self._in_quarantine(corrected)
        found = until_committed(lake.curated.table, partial(self._stored, in_quarantine))
        found["quarantine"] = sum(int(mask.sum()) for mask in in_quarantine.values())
        if self._writes and in_quarantine:
            until_committed(lake.quarantine.table, partial(self._clear_quarantine, in_quarantine))
        found["repairs"] = self._repairs(corrected)
        return found

    def _stored(self, in_quarantine: Masks) -> Counter[str]:
        """Versions first, so that nothing erased can fall back into curated."""
        lake = self._lake
        lake.versions.table.refresh()
        removal = Removal.of(lake, self._among, self._staging.folder)
        failed = in_quarantine.items() if removal.shape.key else ()
        keys = [
            keys_of(lake, f.read().filter(mask), f.partition, removal.shape) for f, mask in failed
        ]
        of_versions, of_curated = removal.of_versions(keys), removal.of_curated()
        if self._writes:
            for chosen, scan in (
                (removal.in_curated, DataFile.scan),
                (removal.in_versions, removal.reader.scan),
            ):
                for file, positions in chosen.items():
                    statistics.forget(lake, file.partition, _rows_at(scan(file), positions))
            if of_versions.remove:
                change = lake.versions.change(of_versions.add, of_versions.remove, removal.shape)
                lake.versions.table.commit(change)
            if of_versions.remove or of_curated.remove:
                lake.curated.amend(of_curated, removal.shape)
        places = {"curated": removal.in_curated, "versions": removal.in_versions}
        counts = {name: sum(map(len, chosen.values())) for name, chosen in places.items()}
        return Counter(counts | {FELL_BACK: of_curated.added})

    def _among(self, rows: pl.LazyFrame) -> pl.Series:
        names = rows.collect_schema().names()
        telling = self._erased.columns(names) or names[:1]
        return self._erased.among(rows.select(map(column, telling)).collect())

    def _in_quarantine(self, corrected: set[Place]) -> Masks:
        found = {}
        for file in self._lake.quarantine.table.files():
            rows, day = file.read(), file.partition
            mask = erased_among(self._lake, self._erased, rows, day) | self._at(
                corrected, rows, day
            )
            if (mask := mask & (rows[STATUS] != "erased")).any():
                found[file] = mask
        return found

    def _clear_quarantine(self, masks: Masks) -> None:
        table, add = self._lake.quarantine.table, []
        remove = [file for file in table.files() if file in masks]  # The next round has the rest.
        for file in remove:
            rows, mask = file.read(), masks[file]
            statistics.forget(self._lake, file.partition, rows.filter(mask))
            add += self._staging.write(quarantine.erased(rows, mask), file.partition)
        table.commit(Change(add, remove))

    def _at(self, places: set[Place], rows: pl.DataFrame, partition: str) -> pl.Series:
        day, found = date.fromisoformat(partition), pl.lit(False)
        if own := [place for place in places if place[0] == day]:
            for attempt in self._lake.ledger.attempts(day):
                for file in attempt.files:
                    if numbers := [row for _, sha256, row in own if sha256 == file.sha256]:
                        in_file = (pl.col(ATTEMPT) == attempt.number) & (pl.col(FILE) == file.name)
                        found |= in_file & pl.col(ROW).is_in(numbers)
        return rows.with_columns(found.alias("_dq_found"))["_dq_found"]

    def _corrected(self) -> Iterator[Place]:
        """The records that a repair has given erased values."""
        journal = repairs.journal(self._lake.dataset)
        for day in journal.dates():
            given = [c for repair in journal.entries(day) for c in repair.corrections]
            mask = erased_corrections(self._lake, self._erased, given, day)
            yield from ((day, c.sha256, c.row) for c, hit in zip(given, mask, strict=True) if hit)

    def _repairs(self, corrected: set[Place]) -> int:
        """The newest goes last: until then it still tells which record this is."""
        journal = repairs.journal(self._lake.dataset)
        for day in journal.dates() if self._writes else ():
            for number, repair in enumerate(journal.entries(day)):
                given = repair.corrections
                quoting = self._erased.in_text(
                    pl.Series([c.record for c in given], dtype=pl.String)
                )
                left = [
                    _blank(c)
                    if (day, c.sha256, c.row) in corrected
                    else c.model_copy(update={"record": None})
                    if quotes
                    else c
                    for c, quotes in zip(given, quoting, strict=True)
                ]
                if left != given:
                    journal.replace(day, number, repair.model_copy(update={"corrections": left}))
        return len(corrected)


def erased_corrections(
    lake: Lake, erased: Erased, corrections: list[Correction], day: date
) -> pl.Series:
    """Once a record has been given columns, they say whose it is."""
    values = [c.values | {RECORD: c.record if c.discard else None} for c in corrections]
    names = dict.fromkeys((name for each in values for name in each), pl.String)
    rows = pl.DataFrame(values, names | {RECORD: pl.String})
    return erased_among(lake, erased, rows, str(day), any_trace=False)


def _rows_at(rows: pl.LazyFrame, positions: pl.Series) -> pl.DataFrame:
    chosen = rows.with_row_index(ROW).filter(pl.col(ROW).is_in(positions.implode()))
    return chosen.drop(ROW).collect(engine="streaming")


def _blank(correction: Correction) -> Correction:
    place = correction.model_dump(include={"file", "sha256", "row"})
    return Correction(**place, values={}, erased=True)
