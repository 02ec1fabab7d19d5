"""Turns an edited export into stored corrections."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any

import polars as pl

from dq.core.errors import ConfigError
from dq.core.partition import Partition
from dq.lake import Lake
from dq.lake.ledger import lasting, repairs
from dq.lake.ledger.attempts import last_done
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.repairs import Correction, Repair
from dq.lake.quarantine import DATE, FILE, REASONS, RECORD, ROW, STATUS
from dq.operations import backlog
from dq.operations.backlog import CHECKSUM, CONTEXT, DISCARD, ID
from dq.operations.dates import require_whole
from dq.operations.edits import MOST_EDITS, Change, respelled
from dq.operations.respelling import Habits
from dq.pipeline.erasure.in_repairs import cleaned
from dq.pipeline.erasure.matcher import Erased
from dq.pipeline.erasure.scrubbing import NOTE
from dq.pipeline.raw.delivery import lost_files
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.rows.quarantined import under_present_names

ID_FORM = re.compile(r"(?s)q(.+)_[0-9a-f]{10}_\d+")
Outdated = Mapping[str, list[dict[str, str]]]  # By id.


@dataclass(frozen=True)
class Edited:
    row_id: str
    partition: Partition
    correction: Correction
    before: Mapping[str, str]

    def changes(self) -> list[tuple[str, str | None, str | None]]:
        """Each changed column, with its value before and after."""
        after = self.before if self.correction.revokes else self.correction.values
        pairs = (
            (name, self.before.get(name), after.get(name)) for name in {**self.before, **after}
        )
        return [(name, old, new) for name, old, new in pairs if old != new]


@dataclass
class Submission:
    corrections: dict[Partition, list[Correction]] = field(
        default_factory=lambda: defaultdict(list)
    )
    edited: list[Edited] = field(default_factory=list)
    unchanged: int = 0
    closed: int = 0  # No longer open, as when a file is submitted twice.

    def add(self, edited: Edited) -> None:
        self.edited.append(edited)
        self.corrections[edited.partition].append(edited.correction)

    def __str__(self) -> str:
        stored = [each for corrections in self.corrections.values() for each in corrections]
        if any(each.revokes for each in stored):
            return f"{len(stored):,} revoked"
        discarded = sum(bool(each.discard) for each in stored)
        return (
            f"{len(stored) - discarded:,} corrected, {discarded:,} discarded, "
            f"{self.unchanged:,} unchanged, {self.closed:,} no longer open"
        )


def compare(lake: Lake, edits: pl.DataFrame, habits: Habits | None = None) -> Submission:
    """What the edits change. Any mistake refuses them all."""
    partitions = _partitions_of(edits[ID])
    submission = Submission()
    if not partitions:
        return submission
    wanted = pl.col(ID).is_in(edits[ID].implode())
    span = min(partitions).date, max(partitions).date
    repaired = backlog.repaired_rows(lake, *span).filter(wanted).collect()
    still_open = backlog.open_rows(lake, *span, outdated=True).filter(wanted).collect()
    found = pl.concat([repaired, still_open], how="diagonal")
    names = backlog.data_columns(found.lazy())
    originals = {row[ID]: row for row in found.iter_rows(named=True)}
    outdated = _as_exported_before(lake, span, repaired, names)
    gone = [row_id for row_id in edits[ID] if row_id not in originals]
    _require_known(lake, gone)
    submission.closed = len(gone)
    # An export may be older than a rename, so its names are read as quarantine's are.
    partition_id = pl.col(ID).str.extract(ID_FORM.pattern).alias(DATE)
    dated = edits.drop(CONTEXT, strict=False).with_columns(partition_id)
    renamed = under_present_names(dated.lazy(), lake, [partition.id for partition in partitions])
    rows = {row.pop(ID): row for row in renamed.drop(DATE).collect().iter_rows(named=True)}
    if sheet := habits and habits.sheet:
        rows = {i: sheet.meant(i, rows[i], [originals[i], *outdated.get(i, ())]) for i in originals}
    changes = list(_changes(rows, originals, outdated))
    for change, text in zip(changes, respelled(lake, changes, habits or Habits()), strict=True):
        rows[change.row_id][change.name] = text
    for row_id, edit in rows.items():
        if original := originals.get(row_id):
            before = {name: original[name] for name in names if original[name] is not None}
            # What an erasure has left of a record does not identify it.
            lasts = lake.dataset.mode == "snapshot" and NOTE not in (original[REASONS] or ())
            correction = _correction(original, before, edit, lasts)
            if original[STATUS] in ("repaired", "discarded") and (
                not correction or _is_no_news(correction, original, outdated)
            ):
                submission.closed += 1
            elif correction:
                submission.add(Edited(row_id, Partition(original[DATE]), correction, before))
            else:
                submission.unchanged += 1
    _keep_erased_out(lake, submission)
    return submission


def _changes(
    rows: Mapping[str, Mapping[str, str | None]],
    originals: Mapping[str, Mapping[str, Any]],
    outdated: Outdated,
) -> Iterator[Change]:
    """A cell that is as it was exported is still in its raw file's spelling."""
    for row_id, edit in rows.items():
        if (original := originals.get(row_id)) and not (edit.get(DISCARD) or "").strip():
            partition, exported = Partition(original[DATE]), outdated.get(row_id, [])
            for name, text in edit.items():
                if text and all(text != each.get(name) for each in [original, *exported]):
                    yield Change(row_id, partition, original[FILE], name, text)


def revoking(lake: Lake, ids: Sequence[str]) -> Submission:
    """These records are read as raw has them again."""
    partitions, submission = _partitions_of(pl.Series(ids)), Submission()
    rows = backlog.repaired_rows(lake, min(partitions).date, max(partitions).date)
    found = rows.filter(pl.col(ID).is_in(list(ids))).select(ID, DATE, FILE, CHECKSUM, ROW).collect()
    if unknown := sorted(set(ids) - set(found[ID])):
        listing = f"dq quarantine {lake.dataset.name} --status repaired --show"
        raise ConfigError(f"{unknown[0]} has no repair in force; see `{listing}`")
    for row_id, partition_id, file, sha256, row in found.iter_rows():
        undoing = Correction(file=file, sha256=sha256, row=row, values={}, revokes=True)
        submission.add(Edited(row_id, Partition(partition_id), undoing, {}))
    return submission


def _as_exported_before(
    lake: Lake, span: tuple[date, date], repaired: pl.DataFrame, names: list[str]
) -> Outdated:
    """The values that repaired records had while they were open."""
    places, found = [DATE, FILE, ROW], defaultdict(list)
    if repaired.height:
        rows = lake.quarantine.scan(*span).join(repaired.lazy().select(*places, ID), places)
        rows = under_present_names(
            rows.filter(pl.col(STATUS) == "closed"), lake, list(set(repaired[DATE]))
        )
        for row in rows.collect().iter_rows(named=True):
            found[row[ID]].append({n: row[n] for n in names if row.get(n) is not None})
    return found


def _is_no_news(correction: Correction, original: Mapping[str, Any], outdated: Outdated) -> bool:
    """An old export that is handed in again must not undo a repair that was made since."""
    if correction.discard:
        return original[STATUS] == "discarded"
    return correction.values in outdated.get(original[ID], ())


def _keep_erased_out(lake: Lake, submission: Submission) -> None:
    """An export may be older than an erasure."""
    erased = Erased.in_force(lake)
    for partition, corrections in submission.corrections.items() if erased.erasures else ():
        traces, submission.corrections[partition] = cleaned(lake, erased, corrections, partition)
        if traces.erased.any():
            each = corrections[traces.erased.arg_true()[0]]
            raise ConfigError(
                f"{each.file}, record {each.row}: its new values have been erased from "
                f"{lake.dataset.name}; discard the row as it was, or take it out of the file"
            )


def to_gate(lake: Lake, submission: Submission) -> list[Partition]:
    """A snapshot's repairs reach the latest one too, and need no raw files of their own."""
    dataset, ledger, own = lake.dataset, lake.ledger, sorted(submission.corrections)
    if dataset.mode != "snapshot" or not own:
        require_whole(dataset, own, ledger)
        return own
    later = (each.partition for each in lasting.standing(ledger) if each.partition > own[0])

    def can_be_gated(at: Partition) -> bool:
        attempts, files = ledger.attempts(at), files_of(dataset, at, ledger)
        is_out = attempts[-1].outcome == "retracted"
        return bool(files) and not (
            is_out or lost_files(dataset, files, last_done(attempts, "published"))
        )

    return list(filter(can_be_gated, sorted({*own, *later})))


def store(lake: Lake, submission: Submission, by: str) -> None:
    for partition, corrections in submission.corrections.items():
        repair = Repair(by=by, at=datetime.now(UTC), corrections=corrections)
        repairs.journal(lake.dataset).add(partition, repair)


def _correction(
    original: Mapping[str, Any], before: dict[str, str], edit: dict[str, str | None], lasts: bool
) -> Correction | None:
    discard = (edit.pop(DISCARD, None) or "").strip() or None
    after = {name: value for name, value in (before | edit).items() if value is not None}
    if after == before and not discard:
        return None
    return Correction(
        file=original[FILE],
        sha256=original[CHECKSUM],
        row=original[ROW],
        values={**(before if discard else after)},
        record=original[RECORD],
        discard=discard,
        original=before if lasts else None,
    )


def _partitions_of(ids: pl.Series) -> set[Partition]:
    if len(ids) > MOST_EDITS:
        raise ConfigError(f"over {MOST_EDITS:,} rows; correct the raw files and reprocess instead")
    partitions = {_partition_of(row_id, number) for number, row_id in enumerate(ids, 1)}
    if ids.is_duplicated().any():
        raise ConfigError(f"{ID} {ids.filter(ids.is_duplicated())[0]} appears twice; keep one")
    return partitions


def _partition_of(row_id: str | None, number: int = 0) -> Partition:
    with suppress(ValueError):
        found = ID_FORM.fullmatch(row_id or "")
        if found and (partition := Partition.parse(found[1])).id == found[1]:
            return partition
    fix = "keep each id as `dq quarantine` gave it; a repair cannot add rows"
    raise ConfigError(f"row {number}: what it has is not a {ID}; {fix}")


def _require_known(lake: Lake, ids: list[str]) -> None:
    """A row that is not open must at least be of a file that the date still has."""
    contents = Contents(lake.dataset)
    for prefix, example in {i.rpartition("_")[0] + "_": i for i in ids}.items():
        partition = _partition_of(example)
        latest = last_done(lake.ledger.attempts(partition), "published", "blocked", "retracted")
        if not latest or prefix not in backlog.id_prefixes(lake, latest, contents).values():
            raise ConfigError(
                f"{example} is of no current file of {lake.dataset.name} {partition}: its source "
                "file has changed since the export; export again"
            )
