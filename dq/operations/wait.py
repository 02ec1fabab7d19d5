"""`dq wait`: whether a date is safe to read, asked until there is an answer."""

import time
from datetime import date, timedelta

from dq.config import Dataset
from dq.core.records import Attempt
from dq.lake.ledger import Ledger, last_done

FIRST_PAUSE, LONGEST_PAUSE = 0.2, 10.0


def wait(dataset: Dataset, day: date, timeout: timedelta) -> Attempt | None:
    """The attempt that has decided the date, or None when the time is up."""
    ledger, end, pause = Ledger(dataset), time.monotonic() + timeout.total_seconds(), FIRST_PAUSE
    while not (decided := _decided(dataset, ledger, day)) and (left := end - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, LONGEST_PAUSE)
    return decided


def _decided(dataset: Dataset, ledger: Ledger, day: date) -> Attempt | None:
    """In a weekly or monthly calendar, another date of its period may stand in for it."""
    if (own := _last_word(ledger.attempts(day))) or dataset.calendar.every in ("day", "weekday"):
        return own
    known = ledger.dates()
    period_of = dataset.timetable(known or [day]).period_of
    others = sorted(other for other in known if period_of(other) == period_of(day))
    return next(filter(None, (_last_word(ledger.attempts(other)) for other in others)), None)


def _last_word(attempts: list[Attempt]) -> Attempt | None:
    """An attempt that is under way may be about to change the answer."""
    if attempts and attempts[-1].state in ("claimed", "prepared"):
        return None
    return last_done(attempts, "published", "blocked", "retracted")
