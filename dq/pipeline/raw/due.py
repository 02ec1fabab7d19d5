"""Which partitions need the gate, from a listing of raw and each one's last attempts."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from dq import storage
from dq.config import Dataset
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger import erasures, lasting, repairs, waivers
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.counted import counting
from dq.lake.ledger.erasures import Erasure
from dq.lake.ledger.file_names import Namesakes, is_packed
from dq.lake.ledger.summary import last_done
from dq.pipeline.changes.due import borrowers
from dq.pipeline.raw.deadlines import awaiting, has_deadlines, past_deadline
from dq.pipeline.raw.delivery import Difference, difference, lost_files
from dq.pipeline.raw.handed_over import Handovers, before_the_block
from dq.pipeline.raw.learning import LATER_BYTES, learn_rest
from dq.pipeline.raw.unsettled import Unsettled
from dq.pipeline.references.references import failed_on
from dq.storage import FileInfo


@dataclass
class Survey:
    due: list[Partition] = field(default_factory=list)
    still_blocked: list[Attempt] = field(default_factory=list)  # Missing ones too.
    known: int = 0  # Dates that have files or attempts.
    kept_out: list[Partition] = field(default_factory=list)  # Retracted, with changed files.
    handed_over: list[Attempt] = field(default_factory=list)  # Blocked by files now of others.
    stranded: list[Partition] = field(default_factory=list)  # See `Borrowers`.
    resumed: list[str] = field(default_factory=list)  # What a crash had cut short.


def survey(
    dataset: Dataset,
    first: date | None = None,
    last: date | None = None,
    expected: Partition | None = None,
    ledger: Ledger | None = None,
    learns: bool = False,
    unpacks: int = LATER_BYTES,
) -> Survey:
    """`expected` is what a schedule waits for, whether or not it has files.

    With `learns`, the lake remembers the files that had to be read, and the dates that need
    nothing, so that no later run must look again. For that it `unpacks` about so many bytes.
    """
    ledger = ledger or Ledger(dataset)
    open_ = Unsettled(dataset, ledger)
    behind = lasting.behind(dataset, ledger)
    open_.look_at(each.date for each in (*behind, expected) if each)
    raw, contents = open_.raw, open_.inventory.contents
    dated = counting(dataset, ledger, *open_.dates) if open_.dates else {}
    begin = first or min([*(at.date for at in (*raw, *dated)), *open_.settled], default=None)
    late = past_deadline(dataset, begin, datetime.now(UTC), last, open_.settled)
    handovers = Handovers(dataset, raw, contents)
    is_awaited, decided = awaiting(dataset, raw, ledger), set[Partition]()
    found, idle = Survey(known=len(open_.known)), {}
    for partition in filter(is_awaited, sorted({*raw, *dated, *late, *filter(None, [expected])})):
        if not partition.is_within(first, last):
            continue
        attempts, files = dated.get(partition, []), raw.get(partition, [])
        if any(
            n.startswith(f"{partition.key}.") for n in open_.decisions.get(partition.whole.id, ())
        ):
            decided.add(partition)
        if block := handovers.block_of(attempts):
            attempts = before_the_block(attempts)
        if block and not files:
            found.handed_over.append(block)
            continue
        if is_due(dataset, files, attempts, contents) or (
            files
            and attempts[-1].outcome != "retracted"
            and (
                (partition in decided and has_new_decisions(dataset, attempts[-1]))
                or partition in behind
                or has_new_settings(dataset, attempts[-1])
                or open_.references.make_due(dataset, attempts)
            )
            and not lost_files(dataset, files, last_done(attempts, "published"), contents)
        ):
            found.due.append(partition)
            continue
        if block:  # With a change of its own files, a new verdict would have ended it.
            found.handed_over.append(block)
        elif attempts[-1].outcome in ("blocked", "missing"):
            found.still_blocked.append(attempts[-1])
        elif attempts[-1].outcome == "retracted":
            decided.add(partition)
            if difference(dataset, files, attempts[-1].files, contents).new:
                found.kept_out.append(partition)
        if files:
            idle[partition] = files
            storage.release_copies(files)
    again, found.stranded = borrowers(dataset, ledger)
    found.due = sorted({*found.due, *(at for at in again if at.is_within(first, last))})
    found.still_blocked = [a for a in found.still_blocked if a.partition not in found.due]
    if learns:
        told = (each.partition for each in (*found.still_blocked, *found.handed_over))
        in_need = {
            *found.due,
            *found.kept_out,
            *told,
            *learn_rest(contents, idle, decided, unpacks),
        }
        in_need |= {at for at in (*raw, *dated) if not at.is_within(first, last)}
        for day in open_.dates if has_deadlines(dataset) else ():
            to_come = (at for at in dataset.expected_on(day) if at not in raw and at not in dated)
            in_need.update(filter(is_awaited, to_come))
        failed = (at for at in idle for a in dataset.references if failed_on(dated[at][-1], a))
        open_.settle({at.date for at in in_need}, {at.date for at in failed})
    return found


def is_due(
    dataset: Dataset, files: list[FileInfo], attempts: list[Attempt], contents: Contents
) -> bool:
    if not attempts or (latest := attempts[-1]).state != "done":
        return True
    if latest.outcome in ("error", "not_ready"):
        return True
    if not files:  # Raw files that have all expired are no news.
        return False
    found = difference(dataset, files, latest.files, contents)
    causes = {cause.kind for cause in latest.causes}
    if found.is_none:  # Unpacking is the cure for some files that cannot be read.
        return found.repacked and "bad_file" in causes
    if dataset.files == "newest" and is_older(dataset, files, attempts, contents):
        return False
    if latest.outcome == "retracted":
        return is_delivered_anew(dataset, latest.partition, found, contents)
    # Nor are some. But a file that is taken from a date which it blocked is.
    if causes and "missing_files" not in causes:
        return True
    published = last_done(attempts, "published")
    return not (found.is_expiry and lost_files(dataset, files, published, contents))


def is_delivered_anew(
    dataset: Dataset, partition: Partition, found: Difference, contents: Contents
) -> bool:
    """A retracted date stays out where a change may be only a scrubbing or an unpacking."""
    if any(name not in found.replacing for name in found.new):
        return True
    if not found.new or any(listed_unknown(e, partition) for e in erasures.in_force(dataset)):
        return False
    listed = Namesakes(name for when, name in erasures.listed_files(dataset) if when == partition)
    return any(
        not listed.of(old.name) and (contents.was_unpacked(old.sha256) or not is_packed(old.name))
        for old in found.replacing.values()
    )


def listed_unknown(erasure: Erasure, partition: Partition) -> bool:
    """One that kept no zones kept no list either. It can have named any file that had come."""
    return not erasure.zones and partition.date <= erasure.at.date() + timedelta(days=1)


def is_older(
    dataset: Dataset, files: list[FileInfo], attempts: list[Attempt], contents: Contents
) -> bool:
    """Whether the newest file is one that was replaced, and is new only for being compressed."""
    earlier = (difference(dataset, files, attempt.files, contents) for attempt in attempts[:-1])
    return any(found.is_none and found.repacked for found in earlier)


def has_new_decisions(dataset: Dataset, latest: Attempt) -> bool:
    partition, seen = latest.partition, latest.waivers_seen or len(latest.waivers)
    counts = waivers.journal(dataset).count(partition), repairs.journal(dataset).count(partition)
    return counts != (seen, latest.repairs)


def has_new_settings(dataset: Dataset, latest: Attempt) -> bool:
    """A block may have asked for one."""
    was_copy = latest.outcome == "skipped" and dataset.files == "all"
    is_open = latest.outcome == "blocked" or was_copy
    return is_open and latest.settings not in ("", dataset.digest())
