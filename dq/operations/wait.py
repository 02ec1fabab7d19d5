"""`dq wait`: whether a date is safe to read, asked until there is an answer."""

import time
from datetime import timedelta

from dq.config import Dataset
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger.attempts import Ledger, last_done

FIRST_PAUSE, LONGEST_PAUSE = 0.2, 10.0


def wait(dataset: Dataset, partition: Partition, timeout: timedelta) -> Attempt | None:
    """The attempt that has decided the date, or None when the time is up."""
    ledger, end, pause = Ledger(dataset), time.monotonic() + timeout.total_seconds(), FIRST_PAUSE
    while not (decided := _decided(dataset, ledger, partition)):
        if (left := end - time.monotonic()) <= 0:
            break
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, LONGEST_PAUSE)
    return decided


def _decided(dataset: Dataset, ledger: Ledger, partition: Partition) -> Attempt | None:
    """A week or a month that has one delivery is published if any of its dates is."""
    period_of, partitions = dataset.timetable([partition]).period_of, [partition]
    if dataset.is_monthly or dataset.calendar.every in ("week", "month"):
        others = sorted(ledger.partitions() - {partition})
        partitions += [at for at in others if period_of(at.date) == period_of(partition.date)]
    dated = [ledger.attempts(each) for each in partitions]
    words = list(filter(None, map(_last_word, dated)))
    if published := next((word for word in words if word.outcome == "published"), None):
        return published
    return None if any(map(_is_under_way, dated)) else next(iter(words), None)


def _is_under_way(attempts: list[Attempt]) -> bool:
    return bool(attempts) and attempts[-1].state in ("claimed", "prepared")


def _last_word(attempts: list[Attempt]) -> Attempt | None:
    """An attempt that is under way may be about to change the answer."""
    if _is_under_way(attempts):
        return None
    return last_done(attempts, "published", "blocked", "retracted")
