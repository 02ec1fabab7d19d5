"""The two ways in which an attempt is decided: a commit to curated, or one to quarantine."""

from collections.abc import Callable
from contextlib import suppress

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from dq.errors import DataFault, StorageError
from dq.ingest.discovery import files_of
from dq.ingest.readiness import NotReady
from dq.lake.merge import Merge
from dq.lake.retries import tries
from dq.lake.table import Conflict, rows_in
from dq.pipeline import branches
from dq.pipeline.delivery import same_files
from dq.pipeline.ingest import basis_of
from dq.pipeline.quarantine import failed_files, held_files
from dq.pipeline.work import Stale, Work
from dq.records import Attempt


def publish(work: Work) -> None:
    """MERGE the passed rows. If stored rows cannot take the new shape, the date is blocked."""
    attempt, lake = work.attempt, work.lake

    def commit() -> None:
        planned = plan(work)
        attempt.curated_version = (lake.curated.table.version or 0) + 1
        lake.versions.add(planned.displaced, work.shape)
        prepare(work)
        lake.curated.publish(work.day, attempt.number, planned, work.shape, work.registry)

    try:
        branches.stage(work)
        decide(work, commit)
    except DataFault as fault:
        work.block("schema", str(fault))


def plan(work: Work) -> Merge:
    assert work.split
    attempt, split = work.attempt, work.split
    planned = work.lake.curated.plan(
        work.day, attempt.number, split.passed, work.shape, work.staging
    )
    attempt.rows.published = rows_in(split.passed) - planned.superseded
    attempt.rows.superseded = split.superseded + planned.superseded
    attempt.curated_changed = bool(planned.add or planned.remove)
    attempt.still_published = None
    had = rows_in(work.lake.curated.files_of(work.day))
    kept = had - attempt.withdrawn - planned.overtaken + planned.unseated
    attempt.added = attempt.rows.published - kept
    attempt.replaced = kept if attempt.curated_changed else 0
    return planned


def hold(work: Work) -> None:
    """Send every row to quarantine, and leave curated alone."""
    attempt, lake = work.attempt, work.lake
    failed, held = failed_files(work), held_files(work)
    as_blocked(work, rows_in(held))
    work.quarantined = failed + held
    branches.stage(work)

    def commit() -> None:
        attempt.curated_version = lake.curated.table.version
        prepare(work)
        lake.quarantine.open(attempt, work.quarantined, work.staging)

    decide(work, commit)


def as_blocked(work: Work, held: int) -> None:
    attempt = work.attempt
    attempt.outcome, attempt.still_published = "blocked", work.basis.published or None
    attempt.rows.held, attempt.rows.published, attempt.rows.superseded = held, 0, 0
    attempt.added = attempt.replaced = attempt.withdrawn = 0
    attempt.curated_changed = False


@retry(
    retry=retry_if_exception_type((StorageError, OSError)),
    stop=stop_after_attempt(3),
    wait=wait_random_exponential(0.1),
    reraise=True,
)
def decide(work: Work, commit: Callable[[], None]) -> None:
    """Commit on the very snapshots that were checked, and do it all again after a lost swap."""
    for _ in tries(work.lake.curated.table.url):
        work.lake.catch_up(work.day)
        if decided := finished_record(work):  # The commit landed, though its reply was lost.
            work.attempt = decided
            return None
        require_current(work)
        with suppress(Conflict):
            commit()
            return work.lake.finish(work.attempt)
    return None


def finished_record(work: Work) -> Attempt | None:
    if work.attempt.state == "claimed":
        return None
    record = work.lake.ledger.get(work.day, work.attempt.number)
    return record if record and record.state == "done" else None


def require_current(work: Work) -> None:
    lake, attempt = work.lake, work.attempt
    overtaken = lake.quarantine.decided(work.day, "blocked") > attempt.number
    if overtaken or work.basis.published > attempt.number or lake.ledger.is_fenced(attempt):
        raise Stale
    if basis_of(work) != work.basis:
        raise Stale
    require_same_files(work)


def require_same_files(work: Work) -> None:
    if not same_files(work.dataset, files_of(work.dataset, work.day), work.attempt.files):
        raise NotReady("its files changed during the run")


def prepare(work: Work) -> None:
    """Record the verdict first, so that it is known whenever its commit lands."""
    rows = work.attempt.rows
    if not rows.accounted_for or rows_in(work.quarantined) != rows.quarantined + rows.held:
        raise AssertionError(f"the records do not add up: {rows}")
    work.attempt.state = "prepared"
    work.lake.ledger.save(work.attempt)
