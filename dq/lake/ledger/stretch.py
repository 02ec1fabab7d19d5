"""A date's place in a change feed, by which a run tells which dates it need not read."""

import hashlib
from collections.abc import Sequence

from dq.core.records import Attempt, FrozenRecord

DIGEST_BYTES = 8


class Stretch(FrozenRecord):
    first: str  # The lowest and the highest position of its records.
    last: str
    since: str = ""  # The positions that its placeholders rest on, if it has any.
    until: str = ""
    digest: int  # The sum of its attempts'.
    has_erased: bool = False

    @classmethod
    def of(cls, attempts: Sequence[Attempt]) -> "Stretch | None":
        if not (logs := [each.changes for each in attempts if each.changes]):
            return None
        return cls(
            first=min(log.first for log in logs),
            last=max(log.last for log in logs),
            since=min((log.since for log in logs if log.until), default=""),
            until=max(log.until for log in logs),
            digest=sum(map(as_a_lender, attempts)),
            has_erased=any(each.rows.erased for each in attempts),
        )


def as_a_lender(attempt: Attempt) -> int:
    """A digest. One that has only repeated the attempt before has the same, so nothing is due."""
    if not (log := attempt.changes):
        return 0
    facts: list[object] = [attempt.partition.id, attempt.outcome, log.first, log.last]
    facts += [sorted(file.sha256 for file in attempt.files), attempt.repairs, attempt.settings]
    facts += [attempt.rows.quarantined, sorted(attempt.reasons.items()), attempt.rows.erased]
    return number_of([*facts, log.borrowed])


def number_of(facts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(facts).encode()).digest()[:DIGEST_BYTES])
