"""`dq wait`: whether a date, an hour or a file is safe to read, asked until there is an answer."""

import time
from datetime import UTC, datetime, timedelta

from dq.config import Dataset
from dq.core.errors import BadRequest
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.counted import counting, first_partition
from dq.lake.ledger.summary import DECIDED, has_come, last_done
from dq.operations.naming import named
from dq.pipeline.raw.delivery import difference
from dq.pipeline.raw.discovery import partitions_near

FIRST_PAUSE, LONGEST_PAUSE = 0.2, 10.0


def wait(
    dataset: Dataset, partition: Partition, timeout: timedelta, file: str | None = None
) -> Attempt | None:
    """The attempt that has decided it, or None when the time is up."""
    ledger, end, pause = Ledger(dataset), time.monotonic() + timeout.total_seconds(), FIRST_PAUSE
    while not (decided := _decided(dataset, ledger, partition, file)):
        if (left := end - time.monotonic()) <= 0:
            break
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, LONGEST_PAUSE)
    return decided


def _decided(
    dataset: Dataset, ledger: Ledger, given: Partition, file: str | None
) -> Attempt | None:
    ledger.refresh()
    dated = ledger.on(given.date)
    units = {at.unit for at, attempts in dated.items() if has_come(attempts)} or {dataset.unit}
    if units == {"day"} and not (given.unit == "day" and dataset.unit == "file"):
        return _of_period(dataset, ledger, given.whole)  # It stands for its hours too.
    if given.unit == "day" and not file:
        return _of_all(dataset, ledger, given, "hour" in units)
    try:
        [partition] = named(dataset, given, file, ledger)
    except BadRequest:
        if given.unit == "hour":
            raise
        return None  # The file may yet come.
    hours = [*dated, *Partition.hours_of(partition.date, dataset.timezone)]
    if partition.unit == "hour" and partition not in hours:
        raise BadRequest(f"the clocks skip {partition} in {dataset.timezone}; give another hour")
    return _last_word(dated.get(partition, []))


def _of_period(dataset: Dataset, ledger: Ledger, partition: Partition) -> Attempt | None:
    """A week or a month that has one delivery is published if any of its dates is."""
    period_of = dataset.timetable([partition]).period_of
    others = (day for day in ledger.dates() if period_of(day) == period_of(partition.date))
    dated = ledger.on(partition.date, *others).values()
    words = list(filter(None, map(_last_word, dated)))
    if published := next((word for word in words if word.outcome == "published"), None):
        return published
    return None if any(map(_is_under_way, dated)) else next(iter(words), None)


def _of_all(dataset: Dataset, ledger: Ledger, whole: Partition, by_hour: bool) -> Attempt | None:
    """A date must have ended, with each expected hour, or each file that has come, decided."""
    dated, first = counting(dataset, ledger, whole.date), first_partition(dataset, ledger)
    words = {at: _last_word(attempts) for at, attempts in dated.items() if has_come(attempts)}
    ends_it = ("blocked", "retracted") if by_hour else ("blocked",)
    if failed := next((word for word in words.values() if word and word.outcome in ends_it), None):
        return failed
    if datetime.now(UTC) < dataset.end_of(whole) or not all(words.values()):
        return None
    hours = Partition.hours_of(whole.date, dataset.timezone) if by_hour else []
    if any(at not in words and at >= (first or at) for at in hours):
        return None
    for at, files in partitions_near(dataset, whole, ledger).items():
        if not (word := words.get(at)) or difference(dataset, files, word.files).new:
            return None
    found = sorted(filter(None, words.values()), key=lambda word: word.outcome == "published")
    if not (found or dataset.pattern.is_dated):  # Nothing came, and nothing was expected.
        return Attempt.starting(dataset.name, whole, outcome="skipped").done()
    return found[-1] if found else None


def _is_under_way(attempts: list[Attempt]) -> bool:
    return bool(attempts) and attempts[-1].state in ("claimed", "prepared")


def _last_word(attempts: list[Attempt]) -> Attempt | None:
    """An attempt that is under way may be about to change the answer."""
    return None if _is_under_way(attempts) else last_done(attempts, *DECIDED)
