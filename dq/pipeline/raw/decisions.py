"""The waivers and repairs that apply to a date's files."""

from collections.abc import Sequence

from dq.config import Dataset
from dq.core.records import Attempt, FileRecord
from dq.lake.ledger import repairs, waivers
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.repairs import Correction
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
    dataset: Dataset, record: Attempt, files: Sequence[FileRecord]
) -> tuple[Attempt, list[Correction]]:
    submitted = repairs.journal(dataset).entries(record.partition)
    applying, outdated = repairs.in_force(
        submitted, files, _contents(dataset, record, bool(submitted))
    )
    if outdated:
        names = ", ".join(sorted({correction.file for correction in outdated}))
        record = record.noting(f"{len(outdated):,} repair(s) set aside: {names} changed since")
    return record.but(repairs=len(submitted)), applying


def _contents(dataset: Dataset, record: Attempt, needed: bool) -> Contents:
    """A file may have been compressed since any run saw it."""
    contents = Contents(dataset)
    for file in files_of(dataset, record.partition) if needed else ():
        contents.checksum(file)
    return contents
