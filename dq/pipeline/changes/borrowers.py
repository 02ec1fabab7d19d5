"""Which partitions took or lacked a value among changes that are no longer as they were."""

import hashlib
from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate

from dq.config import Dataset
from dq.core.change_log import ChangeLog
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger import erasures
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.summary import Dated, last_done

Point = tuple[str, str]  # A position, and then a partition's id: the order of all changes.
DIGEST_BYTES = 8


@dataclass(frozen=True)
class _Lender:
    partition: str
    log: ChangeLog
    digest: int


class Lenders:
    """Each partition's stretch of the log, with a digest of what the lake has of it.

    Digests add up, so those of any stretch take two look-ups however many partitions there are.
    """

    def __init__(self, dataset: Dataset, dated: Dated) -> None:
        # An erasure makes no attempt, but it lists the files whose records it has taken.
        erased = erasures.journal(dataset).count(erasures.EVER)
        listed = {at for at, _ in erasures.listed_files(dataset)} if erased else set()
        self._erased = dict.fromkeys(listed, erased)
        self._each = [
            _Lender(at.id, attempt.changes, _digest(attempt, self._erased.get(at, 0)))
            for at, attempts in dated.items()
            for attempt in _standing(attempts)
            if attempt.changes
        ]
        self._begun = _Sums(
            [((each.log.first, each.partition), each.digest) for each in self._each]
        )
        self._ended = _Sums([((each.log.last, each.partition), each.digest) for each in self._each])
        self._by_partition: dict[str, list[_Lender]] = {}
        for each in self._each:
            self._by_partition.setdefault(each.partition, []).append(each)

    def logs(self) -> dict[str, ChangeLog]:
        """A blocked delivery widens the stretch of the published one."""
        return {
            at: found[0].log.model_copy(
                update={
                    "first": min(each.log.first for each in found),
                    "last": max(each.log.last for each in found),
                }
            )
            for at, found in self._by_partition.items()
        }

    def digest(self, own: Partition, log: ChangeLog) -> str:
        """Of the others that have changes from `since` to `until`, and of its erasures."""
        low, high = (log.since, ""), (log.until, own.id)
        total = self._begun.below(high) - self._ended.below(low) + self._erased.get(own, 0)
        for each in self._by_partition.get(own.id, ()):
            is_counted = ((each.log.first, own.id) < high) - ((each.log.last, own.id) < low)
            total -= each.digest * is_counted
        return f"{total % 256**DIGEST_BYTES:x}"


class _Sums:
    def __init__(self, items: list[tuple[Point, int]]) -> None:
        items.sort()
        self._points = [point for point, _ in items]
        self._sums = list(accumulate((number for _, number in items), initial=0))

    def below(self, point: Point) -> int:
        return self._sums[bisect_left(self._points, point)]


def outdated(dataset: Dataset, ledger: Ledger) -> list[Partition]:
    """Oldest first."""
    if not (dataset.changes and any(each.borrows for each in ledger.summaries().values())):
        return []
    dated = ledger.last_seen()
    latest = {at: found[-1].changes for at in sorted(dated) if (found := _standing(dated[at]))}
    if not (logs := {at: log for at, log in latest.items() if log and log.until}):
        return []
    lenders = Lenders(dataset, dated)
    return [at for at, log in logs.items() if log.lenders != lenders.digest(at, log)]


def _standing(attempts: list[Attempt]) -> list[Attempt]:
    """The published attempt, and a later one that is blocked."""
    found = last_done(attempts, "published"), last_done(attempts, "published", "blocked")
    return list({each.number: each for each in found if each}.values())


def _digest(attempt: Attempt, erased: int) -> int:
    """An attempt that has only repeated the one before has the same, so no borrower is due."""
    assert attempt.changes
    facts: list[object] = [
        attempt.partition.id,
        attempt.outcome,
        sorted(file.sha256 for file in attempt.files),
    ]
    facts += [attempt.repairs, attempt.rows.quarantined, sorted(attempt.reasons.items())]
    facts += [attempt.settings, attempt.changes.borrowed, attempt.rows.erased, erased]
    return int.from_bytes(hashlib.sha256(repr(facts).encode()).digest()[:DIGEST_BYTES])
