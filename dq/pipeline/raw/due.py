"""Which dates need the gate, from a listing of raw and the ledger alone."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from dq.config import Dataset
from dq.core.records import Attempt, Cause, Outcome
from dq.lake import repairs, waivers
from dq.lake.ledger import Ledger, last_done
from dq.pipeline.raw.delivery import difference, lost_files
from dq.pipeline.raw.discovery import files_by_date
from dq.storage import FileInfo

MOST_MISSING = 1000


@dataclass
class Survey:
    due: list[date] = field(default_factory=list)
    still_blocked: list[Attempt] = field(default_factory=list)  # Missing ones too.
    known: int = 0  # Dates that have files or attempts.


def survey(
    dataset: Dataset,
    first: date | None = None,
    last: date | None = None,
    expected: date | None = None,
) -> Survey:
    """`expected` is a date that a schedule waits for, whether or not it has files."""
    raw, ledger = files_by_date(dataset), Ledger(dataset).by_date()
    known = {*raw, *ledger}
    awaited = set(
        past_deadline(dataset, first or min(known, default=None), datetime.now(UTC), last)
    )
    decided = waivers.journal(dataset).dates() | repairs.journal(dataset).dates()
    found = Survey(known=len(known))
    for day in sorted(known | awaited | ({expected} if expected else set())):
        if not (first or day) <= day <= (last or day):
            continue
        attempts = ledger.get(day, [])
        files = raw.get(day, [])
        if is_due(dataset, files, attempts) or (
            day in decided and has_new_decisions(dataset, files, attempts)
        ):
            found.due.append(day)
        elif attempts[-1].outcome in ("blocked", "missing"):
            found.still_blocked.append(attempts[-1])
    return found


def is_due(dataset: Dataset, files: list[FileInfo], attempts: list[Attempt]) -> bool:
    if not attempts or attempts[-1].state != "done":
        return True
    if attempts[-1].outcome in ("error", "not_ready"):
        return True
    found = difference(dataset, files, attempts[-1].files)
    if not files or found.is_none:  # Raw files that have all expired are no news.
        return False
    # Nor are some. But a file that is taken from a date which it blocked is.
    if attempts[-1].causes and all(cause.kind != "missing_files" for cause in attempts[-1].causes):
        return True
    return not (found.is_expiry and lost_files(dataset, files, last_done(attempts, "published")))


def has_new_decisions(dataset: Dataset, files: list[FileInfo], attempts: list[Attempt]) -> bool:
    latest = attempts[-1]
    day, seen = latest.partition, latest.waivers_seen or len(latest.waivers)
    counts = waivers.journal(dataset).count(day), repairs.journal(dataset).count(day)
    if not files or counts == (seen, latest.repairs):
        return False
    return not lost_files(dataset, files, last_done(attempts, "published"))


def past_deadline(
    dataset: Dataset, first: date | None, now: datetime, last: date | None = None
) -> list[date]:
    """The dates that should have arrived by now. `ready.since` says when the dataset began."""
    since = dataset.ready.since
    if dataset.deadline is None or not (first or since):
        return []
    newest = min(now.date() + timedelta(days=1), last or date.max)
    days = (newest - timedelta(days=back) for back in range(MOST_MISSING))
    begin = since or first or date.max
    return sorted(d for d in days if d >= begin and dataset.end_of(d) + dataset.deadline < now)


def overdue(dataset: Dataset, now: datetime) -> list[Attempt]:
    """Unsaved records of the dates that are missing or stuck, for a watchdog to report."""
    raw, ledger = files_by_date(dataset), Ledger(dataset).by_date()

    def reported(day: date, outcome: Outcome, message: str) -> Attempt:
        attempts = ledger.get(day, [])
        published = last_done(attempts, "published")
        return Attempt(
            dataset=dataset.name,
            partition=day,
            number=len(attempts),
            state="done",
            outcome=outcome,
            started=now,
            finished=now,
            run_url=attempts[-1].run_url if attempts else None,
            causes=[Cause(kind=outcome, message=message)],
            still_published=published.number if published else None,
        )

    found = []
    for day in past_deadline(dataset, min({*raw, *ledger}, default=None), now):
        attempts = ledger.get(day, [])
        if day not in raw and not last_done(attempts, "published", "blocked"):
            found.append(reported(day, "missing", f"no file matches {dataset.raw} for {day}"))
        elif attempts and attempts[-1].outcome == "not_ready":
            waiting = attempts[-1].causes[0].message
            found.append(reported(day, "missing", f"not ready at its deadline: {waiting}"))
    for day, (*_, latest) in ledger.items():
        if latest.state != "done" and latest.started + dataset.stuck_after < now:
            began = f"attempt {latest.number} began at {latest.started:%Y-%m-%d %H:%M} UTC"
            found.append(reported(day, "error", f"{began} and never finished"))
    return found
