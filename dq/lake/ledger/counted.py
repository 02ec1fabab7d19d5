"""Which of the ledger's attempts say where their date stands."""

from dq.config import Dataset
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger.attempts import Dated, last_done

NO_FILES = "no_files"  # The cause of an attempt at a date that has no files, and awaits none.
DECIDED = ("published", "blocked", "retracted")


def counting(dataset: Dataset, ledger: Dated) -> Dated:
    """A date is left as it was by a retraction or a rebuild that came to nothing, and by an
    attempt that found no files, unless a deadline made the date missing."""
    first, kept = first_partition(dataset, ledger), {}
    for partition, attempts in ledger.items():
        found: list[Attempt] = []
        for attempt in attempts:
            if _found_nothing(attempt) and not _is_missing(dataset, attempt, found, first):
                # Attempts that reached no verdict need not be repeated, since they cannot be.
                while found and found[-1].outcome not in DECIDED and not found[-1].undoes:
                    found.pop()
            elif not (attempt.undoes and attempt.state == "abandoned"):
                found.append(attempt)
        if found:
            kept[partition] = found
    return kept


def has_come(attempts: list[Attempt]) -> bool:
    return any(attempt.files or attempt.outcome == "retracted" for attempt in attempts)


def first_partition(dataset: Dataset, ledger: Dated) -> Partition | None:
    """`ready.since`, or the first date that had files; until one has, the first a run awaited."""
    if dataset.ready.since:
        return Partition.of(dataset.timetable(()).first)
    come = [partition for partition, attempts in ledger.items() if has_come(attempts)]
    awaited = (partition for partition, attempts in ledger.items() if attempts[0].trigger == "run")
    return min(come or awaited, default=None)


def _found_nothing(attempt: Attempt) -> bool:
    return any(cause.kind in ("missing", NO_FILES) for cause in attempt.causes)


def _is_missing(
    dataset: Dataset, attempt: Attempt, earlier: list[Attempt], first: Partition | None
) -> bool:
    partition = attempt.partition
    is_awaited = first and partition >= first and not last_done(earlier, *DECIDED)
    if attempt.outcome != "missing" or not is_awaited:
        return False
    deadline = dataset.deadline_of(partition)
    return bool(deadline and deadline < (attempt.finished or attempt.started))
