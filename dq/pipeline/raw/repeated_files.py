"""Under `unit: file`, whether a file repeats another partition's: it would double its rows."""

import base64
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import polars as pl

from dq.core.executor import Executor
from dq.core.partition import Partition
from dq.core.records import Attempt, Cause, FileRecord
from dq.lake import Lake
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.file_names import Namesakes, may_be_one
from dq.lake.ledger.summary import DECIDED, last_done, last_files
from dq.lake.merge.withdrawals import digests
from dq.lake.shape import Shape
from dq.lake.tables.table import DataFile, Files
from dq.pipeline.choice import SKIPPED
from dq.pipeline.raw.arrivals import with_content, with_rehearsed
from dq.storage import FileInfo

SAMPLED, FEWEST = 128, 10  # Rows. Up to the first, every row is compared.
HASH_BYTES = 5
REPEATS = "duplicate_files"


def as_a_copy(lake: Lake, partition: Partition, file: FileInfo) -> Cause | None:
    dataset, ledger, contents = lake.dataset, lake.ledger, Contents(lake.dataset)
    if partition.unit != "file" or dataset.files == "all":
        return None
    name, content = dataset.project.relative(file.url), contents.of_file(file)
    attempts = ledger.on(partition.date).get(partition, [])
    if attempts and attempts[-1].state != "done":  # A dry run claims nothing, and writes nothing.
        contents.save()  # The file may be taken away at once, and a copy of it come later.

    def has_it(files: Sequence[FileRecord]) -> bool:
        return any(contents.of(each.sha256) == content for each in files)

    published, last = last_done(attempts, "published"), last_done(attempts, *DECIDED)
    if published and has_it(published.files):
        return None
    judged = last if last and has_it(last.files) else None
    if judged and judged.outcome == "skipped":  # The other's correction makes this no better.
        return Cause(kind=SKIPPED, message=judged.notes[-1])
    # Once it has had a verdict of its own, it gives way only to rows that are published.
    standing_for = _published if judged and not _repeats(judged) else partial(_originals, name)
    day = None if partition.arrival else partition.date
    equal = with_content(ledger, contents, content, lambda a: standing_for(_landed(lake, a)), day)
    for at, old in equal:
        if at == partition or not may_be_one(name, old.name):
            continue
        other = at if old.name == name else old.name  # Under `same_name: new`, only ids differ.
        if published:
            return _repeated(lake, partition, f"{name} now equals {other}")
        if dataset.key and (later := _later_than(lake, at, partition)):
            return _repeated(lake, partition, f"{name} equals {other}, and may undo {later}")
        return Cause(kind=SKIPPED, message=f"{name} is a copy of {other}")
    return None


def _repeated(lake: Lake, partition: Partition, finding: str) -> Cause:
    """Deleting the file would not end the block: one that is gone has only expired."""
    retract = f"dq retract {lake.dataset.name} {partition.argument} --reason copy"
    advice = f"set `files: all` if every file counts, or take this one out with `{retract}`"
    return Cause(kind=REPEATS, message=f"{finding}; {advice}")


def _landed(lake: Lake, attempts: Sequence[Attempt]) -> list[Attempt]:
    """One that curated has taken is done, though a race or a crash keeps the ledger behind."""
    taken = lake.curated.published_attempt
    return [
        each.done() if each.state == "prepared" and taken(each.partition) == each.number else each
        for each in attempts
    ]


def _published(attempts: Sequence[Attempt]) -> list[FileRecord]:
    return found.files if (found := last_done(attempts, "published")) else []


def _originals(name: str, attempts: Sequence[Attempt]) -> list[FileRecord]:
    """The files whose rows a partition answers for. If two copies each counted, both would yield.

    So an attempt that has not ended does not count, nor a repeat, nor a block that may be handing
    its files over.
    """
    if not (last := last_done(attempts, *DECIDED)):
        return []
    if last.partition.unit == "day":
        return found.files if (found := last_done(attempts, "published", "retracted")) else []
    if last.outcome == "retracted":
        return last_files([each for each in attempts if each.state == "done"])
    holds = last.outcome == "blocked" and not _repeats(last)
    held = [each for each in last.files if holds and not Namesakes([each.name]).of(name)]
    return [*held, *_published(attempts)]


def _repeats(attempt: Attempt) -> bool:
    return any(cause.kind == REPEATS for cause in attempt.causes)


def _later_than(lake: Lake, original: Partition, copy: Partition) -> Partition | None:
    known = {*lake.ledger.dates(), *(at.date for at in lake.ledger.rehearsed)}
    for day in sorted(known, reverse=True) if copy.arrival else [copy.date]:
        for at, attempts in reversed(with_rehearsed(lake.ledger, day).items()):
            if at <= original:
                return None
            if at != copy and last_done(_landed(lake, attempts), "published", "blocked"):
                return at
    return None


def sample_of(files: Files, shape: Shape, executor: Executor) -> str:
    """The rows with the smallest hashes, so that equal ones are chosen in every file."""
    found = {each for part in executor.map(partial(_smallest, shape), files) for each in part}
    hashes = b"".join(each.to_bytes(HASH_BYTES) for each in sorted(found)[:SAMPLED])
    return base64.b64encode(hashes).decode()


def _smallest(shape: Shape, file: DataFile) -> list[int]:
    short = pl.col("digest") // 2 ** (64 - 8 * HASH_BYTES)
    return digests(file.scan(), shape).select(short.bottom_k(SAMPLED)).collect()["digest"].to_list()


def overlaps(lake: Lake, record: Attempt, shape: Shape, executor: Executor) -> Iterator[Cause]:
    """Among the published partitions of its date. `record` has its sample."""
    dated, own = with_rehearsed(lake.ledger, record.partition.date), _hashes(record.sample)
    before = last_done(dated.get(record.partition, []), "published")
    if before and [f.sha256 for f in before.files] == [f.sha256 for f in record.files]:
        return
    for at, attempts in dated.items():
        other = last_done(_landed(lake, attempts), "published")
        if at == record.partition or not other:
            continue
        theirs = other.sample
        if at.unit == "day":
            theirs = sample_of(lake.curated.files_of(at), shape, executor)
        if _mostly_same(own, _hashes(theirs)):
            name = last_files(attempts)[0].name if at.unit == "file" else f"the files of {at}"
            pair = f"{name} and {record.files[0].name}"
            yield _repeated(lake, record.partition, f"{pair} hold mostly the same records")
            return


@lru_cache(maxsize=4096)
def _hashes(sample: str) -> frozenset[bytes]:
    joined = base64.b64decode(sample)
    return frozenset(joined[at : at + HASH_BYTES] for at in range(0, len(joined), HASH_BYTES))


def _mostly_same(one: frozenset[bytes], other: frozenset[bytes]) -> bool:
    """A full sample says nothing of the hashes above its last."""
    if not (shared := len(one & other)):
        return False
    last = min((max(each) for each in (one, other) if len(each) == SAMPLED), default=None)
    fewer = min(sum(not last or each <= last for each in side) for side in (one, other))
    return 2 * shared > fewer and (not last or shared >= FEWEST)
