"""Waivers: one rule or gate limit, set aside for one date."""

from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

from dq import storage
from dq.lake.journal import Journal
from dq.records import Waiver

if TYPE_CHECKING:
    from dq.config import Dataset

LIMITS = ("min_score", "max_quarantined", "max_withdrawn", "column_score")


def journal(dataset: "Dataset") -> Journal[Waiver]:
    return Journal(storage.join(dataset.audit_url, "waivers"), Waiver)


def grant(
    dataset: "Dataset", day: date, target: str, by: str, reason: str, publish_rows: bool = False
) -> Waiver:
    """`target` is a rule's normalised text or one of LIMITS."""
    now = datetime.now(UTC)
    waiver = Waiver(target=target, by=by, reason=reason, at=now, publish_rows=publish_rows)
    journal(dataset).add(day, waiver)
    return waiver
