"""Which partitions took or lacked a value among changes that are no longer as they were."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import accumulate

from dq.config import Dataset
from dq.core.change_log import ChangeLog
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger import erasures
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.erasures import Erasure
from dq.lake.ledger.stretch import DIGEST_BYTES, Stretch, as_a_lender, number_of
from dq.lake.ledger.summary import Dated, last_done, standing

UP_TO_DATE = "borrowers"  # The ledger's name for the dates that were found so.


class Lenders:
    """Each partition's stretch of the log, with a digest of what the lake has of it.

    Digests add up, so a date's attempts are read only if a stretch begins or ends within it.
    `unsaved` attempts stand in for their partitions'.
    """

    def __init__(self, dataset: Dataset, ledger: Ledger, unsaved: Dated | None = None) -> None:
        self._ledger, self._unsaved = ledger, dict[date, Dated]()
        for partition, attempts in (unsaved or {}).items():
            self._unsaved.setdefault(partition.date, {})[partition] = attempts
        found = {day: each.stretch for day, each in ledger.summaries().items()}
        found |= {day: Stretch.of(self._standing(day)) for day in self._unsaved}
        self.stretches = {day: each for day, each in found.items() if each}
        # An erasure makes no attempt, but it lists the partitions whose records it has taken.
        self._erasures = sum(may_part_a_key(dataset, each) for each in erasures.in_force(dataset))
        self._listed = {at for at, _ in erasures.listed_files(dataset)} if self._erasures else set()

    def on(self, day: date) -> Dated:
        return self._ledger.on(day) | self._unsaved.get(day, {})

    def published(self, partition: Partition) -> Attempt | None:
        return last_done(self.on(partition.date).get(partition, []), "published")

    def may_have(self, partition: Partition, since: str, until: str) -> bool:
        """Changes between these positions. A blocked delivery counts beside the published one."""
        if (whole := self.stretches.get(partition.date)) and not _meets(whole, since, until):
            return False
        own = Stretch.of(standing(self.on(partition.date).get(partition, [])))
        return not own or _meets(own, since, until)

    def with_erased(self) -> list[Partition]:
        """Those that may have lost some changes of a key, and not the others."""
        days = [day for day, each in self.stretches.items() if each.has_erased and self._erasures]
        counted = (
            each.partition for day in days for each in self._standing(day) if each.rows.erased
        )
        return sorted({*self._listed, *counted})

    def digest(self, own: Partition, log: ChangeLog) -> str:
        """Of the others that have changes from `since` to `until`, and of its erasures."""
        total, read = self._erased(own), {own.date, *(at.date for at in self._listed)}
        for day, whole in self.stretches.items():
            if not _meets(whole, log.since, log.until):
                continue
            # What is not counted is taken off, so a rival's attempt since then is news later.
            total += whole.digest
            if day in read or whole.first < log.since or log.until <= whole.last:
                for each in self._standing(day):
                    is_counted = _may_lend(each, own, log)
                    total += self._erased(each.partition) if is_counted else -as_a_lender(each)
        return f"{total % 256**DIGEST_BYTES:x}"

    def bases(self) -> Iterator[tuple[date, str]]:
        """For each date that has placeholders, a digest of all that theirs depend on."""
        begun = _Sums((each.first, each.digest) for each in self.stretches.values())
        ended = _Sums((each.last, each.digest) for each in self.stretches.values())
        summaries, erased = self._ledger.summaries(), number_of(sorted(map(str, self._listed)))
        for day, each in self.stretches.items():
            if each.until:
                near = begun.up_to(each.until) - ended.below(each.since)
                yield day, f"{number_of([summaries[day].digest, near, self._erasures, erased]):x}"

    def _standing(self, day: date) -> list[Attempt]:
        return [each for attempts in self.on(day).values() for each in standing(attempts)]

    def _erased(self, partition: Partition) -> int:
        return self._erasures if partition in self._listed else 0


def may_part_a_key(dataset: Dataset, erasure: Erasure) -> bool:
    """One by key takes all of a key's changes, and so leaves none that has borrowed from them."""
    key = {name.casefold() for name in dataset.key}
    return any(each.column.casefold() not in key or each.joined for each in erasure.matches)


def _meets(stretch: Stretch, since: str, until: str) -> bool:
    return stretch.first <= until and since <= stretch.last


def _may_lend(attempt: Attempt, own: Partition, log: ChangeLog) -> bool:
    if not (its := attempt.changes) or attempt.partition == own:
        return False
    return (its.first, attempt.partition.id) < (log.until, own.id) and log.since <= its.last


class _Sums:
    def __init__(self, items: Iterable[tuple[str, int]]) -> None:
        ordered = sorted(items)
        self._positions = [position for position, _ in ordered]
        self._sums = list(accumulate((number for _, number in ordered), initial=0))

    def below(self, position: str) -> int:
        return self._sums[bisect_left(self._positions, position)]

    def up_to(self, position: str) -> int:
        return self._sums[bisect_right(self._positions, position)]


def outdated(dataset: Dataset, ledger: Ledger) -> list[Partition]:
    """Oldest first. A date that has none is not read again until something near it changes."""
    summaries = ledger.summaries().values() if dataset.changes else ()
    if not any(each.stretch and each.stretch.until for each in summaries):
        return []
    lenders, known = Lenders(dataset, ledger), ledger.recall(UP_TO_DATE)
    bases = dict(lenders.bases())
    unsure = ledger.on(*(day for day, basis in bases.items() if known.get(day) != basis))
    logs = {at: last.changes for at, attempts in unsure.items() for last in standing(attempts)[-1:]}
    found = sorted(
        at
        for at, log in logs.items()
        if log and log.until and log.lenders != lenders.digest(at, log)
    )
    days = {at.date for at in found}
    ledger.remember(UP_TO_DATE, {day: basis for day, basis in bases.items() if day not in days})
    return found
