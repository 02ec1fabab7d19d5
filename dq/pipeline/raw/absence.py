"""What it means that a date has no files."""

from datetime import UTC, datetime

from dq.core.errors import Missing, NotReady
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.ledger.attempts import last_done
from dq.lake.ledger.counted import DECIDED, first_date


class NoFiles(NotReady):
    """The date has no files and awaits none, so it stays as it was."""


def no_files(lake: Lake, claim: Attempt) -> Exception:
    """Only a deadline makes a date missing, and never one that is decided or before the first."""
    dataset, day, ledger = lake.dataset, claim.partition, lake.ledger.last_seen()
    message = f"no file matches {dataset.raw} for {day}"
    is_early = day < (first_date(dataset, ledger) or day)
    if is_early or last_done(ledger.get(day, []), *DECIDED):
        return NoFiles(message)
    if (due := dataset.deadline_of(day)) and due < datetime.now(UTC):
        return Missing(f"{message}; it was due at {due:%Y-%m-%d %H:%M} UTC")
    return NotReady(f"{message} yet") if claim.trigger == "run" else NoFiles(message)
