"""How an attempt ends when it reaches no verdict."""

import os
from contextlib import suppress

from polars.exceptions import PanicException

from dq.core.errors import DqError, Missing, NotReady, Stale, StorageError, unexpected
from dq.core.records import Attempt
from dq.lake.commits import Commits
from dq.lake.ledger.counted import NO_FILES
from dq.pipeline.raw.absence import NoFiles

FAILURES = (Exception, PanicException)  # A Polars panic is no Exception.
OUTCOMES = ((NotReady, "not_ready"), (Missing, "missing"))


def undecided(claim: Attempt, error: BaseException) -> Attempt:
    if not isinstance(error, DqError) and os.environ.get("DQ_DEBUG"):
        raise error
    outcome = next((name for kind, name in OUTCOMES if isinstance(error, kind)), "error")
    if isinstance(error, FileNotFoundError):  # From Polars, which names the file.
        error = StorageError(f"a file is missing ({error}); `dq verify` names the cure")
    message = str(error) if isinstance(error, DqError) else unexpected(error)
    cause = NO_FILES if isinstance(error, NoFiles) else outcome
    return claim.blocked_by(cause, message).but(outcome=outcome).done()


def give_up(lake: Commits, claim: Attempt, error: BaseException) -> Attempt:
    if not isinstance(error, Stale | NotReady) and (prepared := _in_doubt(lake, claim)):
        # Its commit may have landed, or may yet: its record and rows wait for the next run.
        ended = undecided(_after_doubt(lake, prepared), error)
    else:
        overtaken = _was_overtaken(lake, claim, error)
        with suppress(DqError):
            lake.staging(claim).clear()
        ended = claim.but(state="abandoned") if overtaken else undecided(claim, error)
    with suppress(DqError):
        number = lake.destination.published_attempt(claim.partition)
        standing = lake.ledger.get(claim.partition, number) if number else None
        retracted = standing and standing.outcome == "retracted"
        ended = ended.but(still_published=None if retracted else number or None)
    if ended.number:
        with suppress(DqError):
            lake.ledger.save(ended)
    return ended


def _in_doubt(lake: Commits, claim: Attempt) -> Attempt | None:
    try:
        stored = lake.ledger.get(claim.partition, claim.number)
    except DqError:
        return claim
    return stored if stored and stored.state != "claimed" else None


def _was_overtaken(lake: Commits, claim: Attempt, error: BaseException) -> bool:
    """A read may have failed only because maintenance took its file away."""
    if isinstance(error, Stale | NotReady | Missing):
        return isinstance(error, Stale)
    with suppress(DqError):
        if lake.ledger.is_fenced(claim):
            return True
        if isinstance(error, OSError | StorageError):
            seen = lake.destination.version
            lake.destination.refresh()
            return lake.destination.version != seen
    return False


def _after_doubt(lake: Commits, prepared: Attempt) -> Attempt:
    """A new record for the error, saying whether the rows reached curated."""
    partition = prepared.partition
    record = Attempt.starting(
        prepared.dataset, partition, trigger=prepared.trigger, run_url=prepared.run_url
    )
    with suppress(DqError):
        lake.destination.refresh()
        if lake.destination.published_attempt(partition) == prepared.number:
            note = f"attempt {prepared.number} was published; run again to finish it"
            record = record.but(curated_changed=prepared.curated_changed).noting(note)
        record = record.but(number=lake.ledger.claim(partition, prepared.trigger).number)
    return record
