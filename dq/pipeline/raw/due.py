"""Which dates need the gate, from a listing of raw and each date's last attempts."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from dq import storage
from dq.config import Dataset
from dq.core.partition import Partition
from dq.core.records import Attempt, Cause, Outcome
from dq.lake.ledger import erasures, repairs, waivers
from dq.lake.ledger.attempts import Dated, Ledger, last_done
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.counted import DECIDED, counting, has_come
from dq.lake.ledger.erasures import Erasure
from dq.lake.ledger.file_names import Namesakes, is_packed
from dq.pipeline.raw.delivery import Difference, difference, lost_files
from dq.pipeline.raw.discovery import files_by_partition
from dq.pipeline.raw.learning import learn_rest
from dq.pipeline.references import References
from dq.storage import FileInfo

MOST_MISSING = 1000


@dataclass
class Survey:
    due: list[Partition] = field(default_factory=list)
    still_blocked: list[Attempt] = field(default_factory=list)  # Missing ones too.
    known: int = 0  # Dates that have files or attempts.
    kept_out: list[Partition] = field(default_factory=list)  # Retracted, with changed files.
    resumed: list[str] = field(default_factory=list)  # What a crash had cut short.


def survey(
    dataset: Dataset,
    first: date | None = None,
    last: date | None = None,
    expected: date | None = None,
    ledger: Ledger | None = None,
    learns: bool = False,
) -> Survey:
    """`expected` is a date that a schedule waits for, whether or not it has files.

    With `learns`, the lake remembers the files that had to be read, so that no later run must.
    """
    raw, contents = files_by_partition(dataset), Contents(dataset)
    dated = counting(dataset, (ledger or Ledger(dataset)).last_seen())
    known, now = {*raw, *dated}, datetime.now(UTC)
    begin = Partition.of(first) if first else min(known, default=None)
    asked = {*known, *past_deadline(dataset, begin, now, last)}
    asked |= {Partition.of(expected)} if expected else set()
    decided = waivers.journal(dataset).partitions() | repairs.journal(dataset).partitions()
    references = References()
    found, settled = Survey(known=len(known)), {}
    for partition in filter(awaiting(dataset, raw, dated), sorted(asked)):
        if not partition.is_within(first, last):
            continue
        attempts, files = dated.get(partition, []), raw.get(partition, [])
        if is_due(dataset, files, attempts, contents) or (
            files
            and attempts[-1].outcome != "retracted"
            and (
                (partition in decided and has_new_decisions(dataset, attempts[-1]))
                or references.make_due(dataset, attempts)
            )
            and not lost_files(dataset, files, last_done(attempts, "published"), contents)
        ):
            found.due.append(partition)
            continue
        if attempts[-1].outcome in ("blocked", "missing"):
            found.still_blocked.append(attempts[-1])
        elif attempts[-1].outcome == "retracted":
            decided.add(partition)
            if difference(dataset, files, attempts[-1].files, contents).new:
                found.kept_out.append(partition)
        if files:
            settled[partition] = files
            storage.release_copies(files)
    if learns:
        learn_rest(contents, settled, decided)
    return found


def awaiting(
    dataset: Dataset, raw: Collection[Partition], ledger: Dated
) -> Callable[[Partition], bool]:
    """Whether a date has come, or else is expected and has no stand-in in its week or month."""
    come = {*raw, *(partition for partition, attempts in ledger.items() if has_come(attempts))}
    timetable = dataset.timetable(come or ledger)
    first = timetable.first if come or dataset.ready.since else date.min
    served = {timetable.period_of(partition.date) for partition in come}

    def is_expected(day: date) -> bool:
        return day >= first and timetable.expects(day) and timetable.period_of(day) not in served

    return lambda partition: partition in come or is_expected(partition.date)


def is_due(
    dataset: Dataset, files: list[FileInfo], attempts: list[Attempt], contents: Contents
) -> bool:
    if not attempts or (latest := attempts[-1]).state != "done":
        return True
    if latest.outcome in ("error", "not_ready"):
        return True
    if not files:  # Raw files that have all expired are no news.
        return False
    found = difference(dataset, files, latest.files, contents)
    causes = {cause.kind for cause in latest.causes}
    if found.is_none:  # Unpacking is the cure for some files that cannot be read.
        return found.repacked and "bad_file" in causes
    if dataset.files == "newest" and is_older(dataset, files, attempts, contents):
        return False
    if latest.outcome == "retracted":
        return is_delivered_anew(dataset, latest.partition, found, contents)
    # Nor are some. But a file that is taken from a date which it blocked is.
    if causes and "missing_files" not in causes:
        return True
    published = last_done(attempts, "published")
    return not (found.is_expiry and lost_files(dataset, files, published, contents))


def is_delivered_anew(
    dataset: Dataset, partition: Partition, found: Difference, contents: Contents
) -> bool:
    """A retracted date stays out where a change may be only a scrubbing or an unpacking."""
    if any(name not in found.replacing for name in found.new):
        return True
    if not found.new or any(listed_unknown(e, partition) for e in erasures.in_force(dataset)):
        return False
    listed = Namesakes(name for when, name in erasures.listed_files(dataset) if when == partition)
    return any(
        not listed.of(old.name) and (contents.was_unpacked(old.sha256) or not is_packed(old.name))
        for old in found.replacing.values()
    )


def listed_unknown(erasure: Erasure, partition: Partition) -> bool:
    """One that kept no zones kept no list either. It can have named any file that had come."""
    return not erasure.zones and partition.date <= erasure.at.date() + timedelta(days=1)


def is_older(
    dataset: Dataset, files: list[FileInfo], attempts: list[Attempt], contents: Contents
) -> bool:
    """Whether the newest file is one that was replaced, and is new only for being compressed."""
    earlier = (difference(dataset, files, attempt.files, contents) for attempt in attempts[:-1])
    return any(found.is_none and found.repacked for found in earlier)


def has_new_decisions(dataset: Dataset, latest: Attempt) -> bool:
    partition, seen = latest.partition, latest.waivers_seen or len(latest.waivers)
    counts = waivers.journal(dataset).count(partition), repairs.journal(dataset).count(partition)
    return counts != (seen, latest.repairs)


def past_deadline(
    dataset: Dataset, first: Partition | None, now: datetime, last: date | None = None
) -> list[Partition]:
    """The dates whose deadline has passed. `ready.since` says when the dataset began."""
    since = dataset.ready.since and dataset.timetable(()).first
    if not (begin := since or (first and first.date)):
        return []
    newest = min(now.date() + timedelta(days=1), last or date.max)
    days = (newest - timedelta(days=back) for back in range(MOST_MISSING))
    begun = (Partition.of(day) for day in days if day >= begin)
    return sorted(each for each in begun if (dataset.deadline_of(each) or now) < now)


def overdue(
    dataset: Dataset,
    now: datetime,
    by_partition: Dated | None = None,
    raw: Collection[Partition] | None = None,
) -> list[Attempt]:
    """Unsaved records of the dates that are missing or stuck, for a watchdog to report."""
    raw = files_by_partition(dataset) if raw is None else raw
    ledger = counting(dataset, by_partition or Ledger(dataset).by_partition())

    def reported(partition: Partition, outcome: Outcome, message: str) -> Attempt:
        attempts = ledger.get(partition, [])
        published = last_done(attempts, "published")
        return Attempt(
            dataset=dataset.name,
            partition=partition,
            number=attempts[-1].number if attempts else 0,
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
    for partition in filter(awaiting(dataset, raw, ledger), late):
        attempts = ledger.get(partition, [])
        if partition not in raw and not last_done(attempts, *DECIDED):
            absent = f"no file matches {dataset.raw} for {partition}"
            found.append(reported(partition, "missing", absent))
        elif attempts and attempts[-1].outcome == "not_ready":
            waiting = attempts[-1].causes[0].message
            found.append(reported(partition, "missing", f"not ready at its deadline: {waiting}"))
    for partition, (*_, latest) in ledger.items():
        if latest.state != "done" and latest.started + dataset.stuck_after < now:
            began = f"attempt {latest.number} began at {latest.started:%Y-%m-%d %H:%M} UTC"
            found.append(reported(partition, "error", f"{began} and never finished"))
    return found
