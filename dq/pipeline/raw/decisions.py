"""The waivers and repairs that apply to a date's files."""

from collections.abc import Sequence

from dq.config import Dataset
from dq.core.records import Attempt, FileRecord
from dq.lake.ledger import lasting, repairs, waivers
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.repairs import Correction, Corrections, Repair
from dq.pipeline.raw.discovery import files_of


def with_waivers(
    dataset: Dataset, record: Attempt, files: Sequence[FileRecord], earlier: list[Attempt]
) -> Attempt:
    given = waivers.journal(dataset).entries(record.partition)
    contents = _contents(dataset, record, bool(given))
    covering, lapsed = waivers.in_force(given, files, earlier, contents)
    notes = [f"waiver set aside, since the files have changed: {w.target}" for w in lapsed]
    return record.but(waivers=covering, waivers_seen=len(given)).noting(*notes)


def with_repairs(
    dataset: Dataset, record: Attempt, files: Sequence[FileRecord], proposed: Corrections
) -> tuple[Attempt, list[Correction], Corrections]:
    """With the partition's own corrections, and those that look for an identical record."""
    partition, is_snapshot = record.partition, dataset.mode == "snapshot"
    made = lasting.entries_before(dataset, partition) if is_snapshot else {}
    earlier = sum(map(len, made.values()))
    made[partition] = repairs.journal(dataset).entries(partition)
    record = record.but(repairs=len(made[partition]), earlier_repairs=earlier)
    for at in (at for at in proposed if at <= partition):
        made.setdefault(at, []).append(Repair(by="", at=record.started, corrections=proposed[at]))
    contents = _contents(dataset, record, bool(made[partition]))
    applying, outdated = repairs.in_force(made[partition], files, contents)
    if lapsed := [each for each in outdated if each.original is None or not is_snapshot]:
        names = ", ".join(sorted({correction.file for correction in lapsed}))
        record = record.noting(f"{len(lapsed):,} repair(s) set aside: {names} changed since")
    if not is_snapshot:
        return record, applying, {}
    carried = {at: list(lasting.net(entries, contents)) for at, entries in made.items()}
    of_other_files = {each.sha256 for each in outdated}
    carried[partition] = [each for each in carried[partition] if each.sha256 in of_other_files]
    return record, applying, carried


def _contents(dataset: Dataset, record: Attempt, needed: bool) -> Contents:
    """A file may have been compressed since any run saw it."""
    contents = Contents(dataset)
    for file in files_of(dataset, record.partition) if needed else ():
        contents.checksum(file)
    return contents
