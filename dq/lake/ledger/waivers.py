"""Waivers: one rule or gate limit, set aside for one date."""

from collections.abc import Sequence

from dq import storage
from dq.config import Dataset
from dq.core.records import Attempt, FileRecord, Waiver
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.journal import Journal

LIMITS = ("min_score", "max_quarantined", "max_withdrawn", "max_deleted", "column_score")


def journal(dataset: Dataset) -> Journal[Waiver]:
    return Journal(storage.join(dataset.audit_url, "waivers"), Waiver)


def in_force(
    given: Sequence[Waiver],
    files: Sequence[FileRecord],
    earlier: Sequence[Attempt],
    contents: Contents,
) -> tuple[list[Waiver], list[Waiver]]:
    """The waivers that cover these files, and those that were for another delivery."""
    present = sorted(file.sha256 for file in files)
    covering, lapsed = [], {}
    for waiver in standing(given):
        delivery = _delivery_of(waiver, earlier)
        if delivery in ([], present) or contents.of(*delivery) == contents.of(*present):
            covering.append(waiver)
        else:
            lapsed[waiver.target] = waiver
    covered = {waiver.target for waiver in covering}
    return covering, [waiver for target, waiver in lapsed.items() if target not in covered]


def standing(given: Sequence[Waiver]) -> list[Waiver]:
    found: list[Waiver] = []
    for entry in given:
        found = [w for w in found if w.target != entry.target] if entry.revokes else [*found, entry]
    return found


def _delivery_of(waiver: Waiver, attempts: Sequence[Attempt]) -> list[str]:
    """One that was given before any files came belongs to those that it was first used on."""
    if waiver.files:
        return waiver.files
    decided = [a for a in attempts if a.state == "done" and a.outcome in ("published", "blocked")]
    used = [attempt for attempt in decided if waiver in attempt.waivers]
    if waiver.files is None:
        used = used or [attempt for attempt in decided if attempt.started < waiver.at]
    return sorted(file.sha256 for file in used[-1].files) if used else []
