"""Which dates need the gate, from a listing of raw and each date's last attempts."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from dq.config import Dataset
from dq.core.records import Attempt, Cause, Outcome
from dq.lake import repairs, waivers
from dq.lake.ledger import Ledger, last_done
from dq.pipeline.raw.delivery import difference, lost_files
from dq.pipeline.raw.discovery import files_by_date
from dq.pipeline.references import References
from dq.storage import FileInfo

MOST_MISSING = 1000


@dataclass
class Survey:
    due: list[date] = field(default_factory=list)
    still_blocked: list[Attempt] = field(default_factory=list)  # Missing ones too.
    known: int = 0  # Dates that have files or attempts.
    resumed: list[str] = field(default_factory=list)  # What a crash had cut short.


def survey(
    dataset: Dataset,
    first: date | None = None,
    last: date | None = None,
    expected: date | None = None,
    ledger: Ledger | None = None,
) -> Survey:
    """`expected` is a date that a schedule waits for, whether or not it has files."""
    raw, dated = files_by_date(dataset), counting((ledger or Ledger(dataset)).last_seen())
    known, now = {*raw, *dated}, datetime.now(UTC)
    begin = first or min(known, default=None)
    asked = {*known, *past_deadline(dataset, begin, now, last), *filter(None, [expected])}
    decided = waivers.journal(dataset).dates() | repairs.journal(dataset).dates()
    newest, references = min(max(raw, default=date.max), now.date()), References()
    found = Survey(known=len(known))
    for day in filter(awaiting(dataset, raw, dated), sorted(asked)):
        if not (first or day) <= day <= (last or day):
            continue
        attempts, files = dated.get(day, []), raw.get(day, [])
        if is_due(dataset, files, attempts) or (
            files
            and attempts[-1].outcome != "retracted"
            and (
                (day in decided and has_new_decisions(dataset, attempts[-1]))
                or references.make_due(dataset, attempts, newest)
            )
            and not lost_files(dataset, files, last_done(attempts, "published"))
        ):
            found.due.append(day)
        elif attempts[-1].outcome in ("blocked", "missing"):
            found.still_blocked.append(attempts[-1])
    return found


def counting(ledger: Mapping[date, list[Attempt]]) -> dict[date, list[Attempt]]:
    """A retraction or a rebuild that came to nothing leaves its dates as they were."""
    kept = {
        day: [a for a in attempts if not (a.undoes and a.state == "abandoned")]
        for day, attempts in ledger.items()
    }
    return {day: attempts for day, attempts in kept.items() if attempts}


def has_come(attempts: list[Attempt]) -> bool:
    return any(attempt.files or attempt.outcome == "retracted" for attempt in attempts)


def awaiting(
    dataset: Dataset, raw: Collection[date], ledger: Mapping[date, list[Attempt]]
) -> Callable[[date], bool]:
    """Whether a date has come, or else is expected and has no stand-in in its week or month."""
    come = {*raw, *(day for day, attempts in ledger.items() if has_come(attempts))}
    timetable = dataset.timetable(come or ledger)
    served = {timetable.period_of(day) for day in come}
    return lambda day: (
        day in come or timetable.expects(day) and timetable.period_of(day) not in served
    )


def is_due(dataset: Dataset, files: list[FileInfo], attempts: list[Attempt]) -> bool:
    if not attempts or attempts[-1].state != "done":
        return True
    if attempts[-1].outcome in ("error", "not_ready"):
        return True
    found = difference(dataset, files, attempts[-1].files)
    if not files or found.is_none:  # Raw files that have all expired are no news.
        return False
    if attempts[-1].outcome == "retracted":
        return bool(found.new)
    # Nor are some. But a file that is taken from a date which it blocked is.
    if attempts[-1].causes and all(cause.kind != "missing_files" for cause in attempts[-1].causes):
        return True
    return not (found.is_expiry and lost_files(dataset, files, last_done(attempts, "published")))


def has_new_decisions(dataset: Dataset, latest: Attempt) -> bool:
    day, seen = latest.partition, latest.waivers_seen or len(latest.waivers)
    counts = waivers.journal(dataset).count(day), repairs.journal(dataset).count(day)
    return counts != (seen, latest.repairs)


def past_deadline(
    dataset: Dataset, first: date | None, now: datetime, last: date | None = None
) -> list[date]:
    """The dates whose deadline has passed. `ready.since` says when the dataset began."""
    since = dataset.ready.since and dataset.timetable(()).first
    if not (first or since):
        return []
    newest = min(now.date() + timedelta(days=1), last or date.max)
    days = (newest - timedelta(days=back) for back in range(MOST_MISSING))
    begin = since or first or date.max
    return sorted(d for d in days if d >= begin and (dataset.deadline_of(d) or now) < now)


def overdue(
    dataset: Dataset,
    now: datetime,
    by_date: Mapping[date, list[Attempt]] | None = None,
    raw: Collection[date] | None = None,
) -> list[Attempt]:
    """Unsaved records of the dates that are missing or stuck, for a watchdog to report."""
    raw = files_by_date(dataset) if raw is None else raw
    ledger = counting(Ledger(dataset).by_date() if by_date is None else by_date)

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
    late = past_deadline(dataset, min({*raw, *ledger}, default=None), now)
    for day in filter(awaiting(dataset, raw, ledger), late):
        attempts = ledger.get(day, [])
        if day not in raw and not last_done(attempts, "published", "blocked", "retracted"):
            found.append(reported(day, "missing", f"no file matches {dataset.raw} for {day}"))
        elif attempts and attempts[-1].outcome == "not_ready":
            waiting = attempts[-1].causes[0].message
            found.append(reported(day, "missing", f"not ready at its deadline: {waiting}"))
    for day, (*_, latest) in ledger.items():
        if latest.state != "done" and latest.started + dataset.stuck_after < now:
            began = f"attempt {latest.number} began at {latest.started:%Y-%m-%d %H:%M} UTC"
            found.append(reported(day, "error", f"{began} and never finished"))
    return found
