"""Which partitions are expected, and which of those are overdue."""

from collections.abc import Callable, Collection
from datetime import date, datetime, timedelta
from itertools import islice, takewhile

from dq.config import Dataset
from dq.core.partition import DAY, Partition
from dq.core.records import Attempt, Cause, Outcome
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.counted import counting, first_partition, units_of
from dq.lake.ledger.summary import DECIDED, has_come, last_done
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.raw.unsettled import Unsettled

MOST_MISSING = 1000
SKEW = timedelta(minutes=5)
UNITS = ("day", "hour", "file")


def awaiting(
    dataset: Dataset, raw: Collection[Partition], ledger: Ledger
) -> Callable[[Partition], bool]:
    """Whether a partition has come, or else is expected and has no stand-in."""
    days = {*(at.date for at in raw), *(d for d, each in ledger.summaries().items() if each.come)}
    first = first_partition(dataset, ledger, raw)
    timetable = dataset.timetable([first] if first else [])
    served, in_raw = set(map(timetable.period_of, days)), {(at.date, at.unit) for at in raw}
    begins = first if first and (days or dataset.ready.since) else Partition("")

    def is_awaited(partition: Partition) -> bool:
        day = partition.date
        if partition in raw or partition.unit == "file":
            return True
        if has_come((dated := ledger.on(day)).get(partition, [])):
            return True
        if not (dataset.pattern.is_dated and timetable.expects(day)):
            return False
        if partition.unit == "day":
            is_early = begins.id and day < timetable.first
            return not (dataset.unit == "hour" or is_early or timetable.period_of(day) in served)
        units = units_of(dated).get(day, set()) | {u for u in UNITS if (day, u) in in_raw}
        return partition >= begins and ("hour" in units if units else dataset.unit == "hour")

    return is_awaited


def has_deadlines(dataset: Dataset) -> bool:
    return dataset.pattern.is_dated and bool(dataset.schedule or dataset.ready.deadline is not None)


def past_deadline(
    dataset: Dataset,
    first: date | None,
    now: datetime,
    last: date | None = None,
    settled: Collection[date] = (),
) -> list[Partition]:
    """The partitions whose deadline has passed. `ready.since` says when the dataset began."""
    begin = dataset.timetable(()).first if dataset.ready.since else first
    if not (begin and has_deadlines(dataset)):
        return []
    newest = min(now.date() + DAY, last or date.max)
    most = MOST_MISSING // 24 + 1 if dataset.unit == "hour" else MOST_MISSING
    days = takewhile(begin.__le__, (newest - back * DAY for back in range(most)))
    expected = (at for day in days if day not in settled for at in dataset.expected_on(day))
    return sorted(at for at in expected if (dataset.deadline_of(at) or now) < now)


def overdue(
    dataset: Dataset, now: datetime, ledger: Ledger | None = None, found: Unsettled | None = None
) -> list[Attempt]:
    """Unsaved records of the partitions that are missing or stuck, for a watchdog to report."""
    ledger = ledger or Ledger(dataset)
    found = found or Unsettled(dataset, ledger)
    dated = counting(dataset, ledger, *found.dates) if found.dates else {}

    def reported(partition: Partition, outcome: Outcome, message: str) -> Attempt:
        attempts = dated.get(partition, [])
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

    first, records = (
        min([*(at.date for at in dated), *found.settled, *found.inventory.by_date], default=None),
        [],
    )
    late = past_deadline(dataset, first, now, settled=found.settled)
    files = [at for at in dated if at.unit == "file" and (dataset.deadline_of(at) or now) < now]
    for partition in filter(awaiting(dataset, found.raw, ledger), [*late, *files]):
        attempts = dated.get(partition, [])
        if partition not in found.raw and not last_done(attempts, *DECIDED):
            absent = f"no file matches {dataset.raw} for {partition}"
            records += [reported(partition, "missing", absent)] * (partition.unit != "file")
        elif attempts and attempts[-1].outcome == "not_ready":
            waiting = attempts[-1].causes[0].message
            records.append(reported(partition, "missing", f"not ready at its deadline: {waiting}"))
    for partition, (*_, latest) in dated.items():
        if latest.state != "done" and latest.started + dataset.stuck_after < now:
            began = f"attempt {latest.number} began at {latest.started:%Y-%m-%d %H:%M} UTC"
            records.append(reported(partition, "error", f"{began} and never finished"))
    return records


def silent_since(
    dataset: Dataset, now: datetime, ledger: Ledger, found: Unsettled
) -> datetime | None:
    """When the last file came, if that is longer ago than `ready.every` allows."""
    if not dataset.ready.every:
        return None
    times = [file.modified for files in found.inventory.by_date.values() for file in files]
    come = ((at, each) for at, each in ledger.backwards() if has_come(each))
    for at, attempts in islice(come, 1):  # Its file may have been taken away since.
        seen = next(attempt.started for attempt in attempts if has_come([attempt]))
        if not (files := files_of(dataset, at, ledger)) or files[0].modified > now + SKEW:
            times.append(min(at.arrival or seen, seen))
    times = [time for time in times if time <= now + SKEW]  # A sender's clock may be wrong.
    if not times and dataset.ready.since:
        times = [Partition.of(dataset.ready.since).start(dataset.timezone)]
    return max(times) if times and now - max(times) > dataset.ready.every else None
