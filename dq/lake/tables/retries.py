"""Compare-and-swap loops, which always end."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from dq.core.errors import Conflict, StorageError
from dq.lake.tables.table import Table

T = TypeVar("T")
MOST_TRIES = 40
PAUSE_SECONDS = 0.01  # More with each try, and at random, so that rivals fall out of step.
PAUSES_AFTER_FAILURES = (0.1, 0.2)  # Seconds, at most.


def tries(place: str) -> Iterator[int]:
    """Leave the loop once the swap is won. Raises if it never is."""
    for number in range(MOST_TRIES):
        time.sleep(random.uniform(0, number * PAUSE_SECONDS))
        yield number
    raise StorageError(
        f"{place}: another writer got there first {MOST_TRIES} times in a row; "
        "find what else writes to it, then run again"
    )


def until_committed(table: Table, work: Callable[[], T]) -> T:
    """Do `work` on a fresh snapshot, and again after each Conflict."""
    for _ in tries(table.url):
        table.refresh()
        with suppress(Conflict):
            return work()
    raise AssertionError("`tries` raises at its end")


def despite_failures(work: Callable[[], T]) -> T:
    """Do `work`, and again after a failure of the store, which is often brief."""
    for pause in PAUSES_AFTER_FAILURES:
        with suppress(StorageError, OSError):
            return work()
        time.sleep(random.uniform(0, pause))
    return work()
