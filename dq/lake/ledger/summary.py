"""The little that a run needs to know of a date that it does not touch."""

import hashlib
import zlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from dq.core.partition import Partition
from dq.core.records import Attempt, FileRecord, FrozenRecord
from dq.lake.ledger.file_names import root
from dq.lake.ledger.stretch import Stretch

Dated = dict[Partition, list[Attempt]]
DECIDED = ("published", "blocked", "retracted", "skipped")


class Summary(FrozenRecord):
    stamp: str = ""  # Of the listing that it was made under.
    digest: str = ""  # Differs once any attempt has begun or ended.
    is_unfinished: bool = False
    total: int = 0  # The sum of the attempts that curated took.
    version: int = 0  # The last of curated that it made.
    has_repairs: bool = False
    stretch: Stretch | None = None  # Of a change feed.
    come: str = ""  # The id of its first partition that has had files,
    awaited: str = ""  # and of the first that a run asked for.
    finished: datetime | None = None
    # Tags of the files that are dated by their arrival, to find the date that has one.
    names: str = ""
    contents: str = ""

    @classmethod
    def of(cls, dated: Mapping[Partition, Sequence[Attempt]], stamp: str) -> "Summary":
        every = [attempt for attempts in dated.values() for attempt in attempts]
        taken = [a for each in dated.values() if (a := last_done(each, "published", "retracted"))]
        files = [file for a in every if a.files and a.partition.arrival for file in a.files]
        named = [*(at.file for at in dated if at.arrival), *(file.name for file in files)]
        return cls(
            stamp=stamp,
            digest=digest_of(f"{a.partition} {a.number} {a.state} {a.finished}" for a in every),
            is_unfinished=any(map(_is_unfinished, dated.values())),
            total=sum(attempt.number for attempt in taken),
            version=max((attempt.curated_version or 0 for attempt in taken), default=0),
            has_repairs=any(attempt.repairs for attempt in taken),
            stretch=Stretch.of([a for each in dated.values() for a in standing(each)]),
            come=min((at.id for at, each in dated.items() if has_come(each)), default=""),
            awaited=min(
                (a.partition.id for a, *_ in dated.values() if a.trigger == "run"), default=""
            ),
            finished=max((a.finished for a in every if a.finished), default=None),
            names=" ".join(sorted(set(map(name_tag, named)))),
            contents=" ".join(sorted({content_tag(file.sha256) for file in files})),
        )


def name_tag(name: str) -> str:
    """The same however the file is compressed."""
    return f"{zlib.crc32(root(name).encode(errors='backslashreplace')):08x}"


def content_tag(checksum: str) -> str:
    return checksum[:8]


def digest_of(facts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(facts).encode(errors="backslashreplace")).hexdigest()[:24]


def has_come(attempts: Sequence[Attempt]) -> bool:
    return any(attempt.files or attempt.outcome == "retracted" for attempt in attempts)


def last_files(attempts: Sequence[Attempt]) -> list[FileRecord]:
    """Those that a partition last had."""
    return next((attempt.files for attempt in reversed(attempts) if attempt.files), [])


def last_done(attempts: Sequence[Attempt], *outcomes: str) -> Attempt | None:
    """The newest finished attempt with one of these outcomes, unless a later one took it out."""
    ends = (*outcomes, "retracted", "skipped")
    found = next((a for a in reversed(attempts) if a.state == "done" and a.outcome in ends), None)
    return found if found and found.outcome in outcomes else None


def standing(attempts: Sequence[Attempt]) -> list[Attempt]:
    """The published attempt, and a later one that is blocked."""
    found = last_done(attempts, "published"), last_done(attempts, "published", "blocked")
    return list({each.number: each for each in found if each}.values())


def _is_unfinished(attempts: Sequence[Attempt]) -> bool:
    """An attempt cannot land once a later one is decided."""
    for attempt in reversed(attempts):
        if attempt.state in ("claimed", "prepared"):
            return True
        if attempt.state == "done" and attempt.outcome in DECIDED:
            break
    return False
