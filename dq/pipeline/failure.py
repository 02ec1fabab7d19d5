"""How an attempt ends when it reaches no verdict."""

import os
from contextlib import suppress
from datetime import UTC, datetime

from polars.exceptions import PanicException

from dq.errors import DqError, StorageError, unexpected
from dq.ingest.readiness import NotReady
from dq.pipeline import checksums
from dq.pipeline.work import Missing, Stale, Work
from dq.records import Attempt, Cause, Outcome, Rows

FAILURES = (Exception, PanicException)  # A Polars panic is no Exception.


def given_up(work: Work, error: BaseException) -> Attempt | None:
    """Record why an attempt ended undecided. None means that it is to start again."""
    attempt, ledger = work.attempt, work.lake.ledger
    in_doubt = attempt.state != "claimed" and not isinstance(error, Stale | NotReady)
    if in_doubt:
        # Its commit may have landed, or may yet: its record and rows wait for the next run.
        attempt = after_doubt(work)
    else:
        error, attempt.curated_changed = true_cause(work, error), False
        with suppress(DqError):
            work.staging.clear()
    if isinstance(error, Stale):
        attempt.state, attempt.outcome = "abandoned", None
    else:
        undecided(attempt, error)
    if attempt.number:
        with suppress(DqError):
            ledger.save(attempt)
    return None if isinstance(error, Stale) else attempt


def true_cause(work: Work, error: BaseException) -> BaseException:
    """A read may have failed only because its file was being replaced, or tidied away."""
    if isinstance(error, Stale | NotReady | Missing):
        return error
    try:
        unread = isinstance(error, OSError | StorageError)
        if work.lake.ledger.is_fenced(work.attempt) or (unread and has_moved(work)):
            return Stale()
        if work.attempt.files or work.checksums:
            checksums.require_untouched(work)
    except NotReady as changed:
        return changed
    except DqError:
        pass
    return error


def has_moved(work: Work) -> bool:
    """Whether curated has, so that the files of the attempt's snapshot may be vacuumed."""
    table = work.lake.curated.table
    seen = table.version
    table.refresh()
    return table.version != seen


def after_doubt(work: Work) -> Attempt:
    """A new record for the error, saying whether the rows reached curated."""
    doubtful = work.attempt
    attempt = doubtful.model_copy(update={"number": 0, "notes": [], "curated_changed": False})
    with suppress(DqError):
        work.lake.curated.table.refresh()
        if work.lake.curated.published_attempt(work.day) == doubtful.number:
            attempt.curated_changed, attempt.still_published = (
                doubtful.curated_changed,
                doubtful.number,
            )
            attempt.notes.append(f"attempt {doubtful.number} was published; run again to finish it")
        else:
            attempt.still_published = work.basis.published or None
        attempt.number = work.lake.ledger.claim(work.day, doubtful.trigger).number
    return attempt


def undecided(attempt: Attempt, error: BaseException) -> Attempt:
    outcome: Outcome = "error"
    if isinstance(error, NotReady | Missing):
        outcome = "not_ready" if isinstance(error, NotReady) else "missing"
    attempt.state, attempt.outcome, attempt.finished = "done", outcome, datetime.now(UTC)
    attempt.causes = [Cause(kind=outcome, message=safe_message(error))]
    attempt.rows, attempt.curated_version = Rows(), None
    attempt.added = attempt.replaced = attempt.withdrawn = 0
    return attempt


def safe_message(error: BaseException) -> str:
    if isinstance(error, DqError | Missing):
        return str(error)
    if os.environ.get("DQ_DEBUG"):
        raise error
    return unexpected(error)
