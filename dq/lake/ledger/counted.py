"""Which of the ledger's attempts say where their date stands."""

from collections.abc import Iterable, Mapping
from datetime import date

from dq.config import Dataset
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.summary import DECIDED, Dated, has_come, last_done

NO_FILES = "no_files"  # The cause of an attempt at a date that has no files, and awaits none.


def counting(dataset: Dataset, ledger: Ledger, *days: date) -> Dated:
    """Of these dates, or of all.

    A partition is left as it was by a retraction or a rebuild that came to nothing, and by an
    attempt that found no files, unless a deadline made it missing.
    """
    dated, kept = ledger.on(*days or ledger.dates()), {}
    first, units = first_partition(dataset, ledger), units_of(dated)
    for partition, attempts in dated.items():
        found: list[Attempt] = []
        for attempt in attempts:
            if _found_nothing(attempt) and not _is_missing(dataset, attempt, found, first):
                # Attempts that reached no verdict need not be repeated, since they cannot be.
                while found and not (last_done(found[-1:], *DECIDED) or found[-1].undoes):
                    found.pop()
            elif not (attempt.undoes and attempt.state == "abandoned"):
                found.append(attempt)
        # What was awaited under one unit may have come under another.
        if found and (
            has_come(found) or partition.unit in units.get(partition.date, [partition.unit])
        ):
            kept[partition] = found
    return kept


def units_of(dated: Mapping[Partition, list[Attempt]]) -> dict[date, set[str]]:
    """By date, those of the partitions that have had files."""
    units: dict[date, set[str]] = {}
    for partition in (at for at, attempts in dated.items() if has_come(attempts)):
        units.setdefault(partition.date, set()).add(partition.unit)
    return units


def first_partition(
    dataset: Dataset, ledger: Ledger, raw: Iterable[Partition] = ()
) -> Partition | None:
    """`ready.since`, or the first date or hour that had files; until then, the first awaited."""
    if dataset.ready.since:
        return Partition.of(dataset.timetable(()).first)
    summaries = ledger.summaries().values()
    come = [*filter(None, (each.come for each in summaries)), *(at.id for at in raw)]
    if not (first := min(come or filter(None, (each.awaited for each in summaries)), default="")):
        return None
    return found.whole if (found := Partition(first)).unit == "file" else found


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
