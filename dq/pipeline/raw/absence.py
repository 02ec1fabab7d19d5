"""What it means that a date has no files."""

from datetime import UTC, datetime

from dq.core.errors import Missing, NotReady
from dq.core.records import Attempt
from dq.lake import Lake


def no_files(lake: Lake, claim: Attempt) -> Exception:
    dataset, day = lake.dataset, claim.partition
    message = f"no file matches {dataset.raw} for {day}"
    if (due := dataset.deadline_of(day)) and due < datetime.now(UTC):
        return Missing(f"{message}; it was due at {due:%Y-%m-%d %H:%M} UTC")
    asked_for = claim.trigger != "run" or lake.curated.is_published(day)
    return Missing(message) if asked_for else NotReady(f"{message} yet")
