"""Whether the tables and the ledger agree. A restore or another writer can part them."""

from typing import TYPE_CHECKING

from dq.core.errors import StorageError
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.curated import TOTAL
from dq.lake.ledger import repairs
from dq.lake.ledger.summary import Dated, last_done

if TYPE_CHECKING:
    from dq.lake import Lake


def out_of_step(lake: "Lake", refresh: bool = True) -> list[Partition]:
    """The dates on which curated and the ledger disagree, as after a restore of either."""
    # A commit's record is written before it, so the ledger is read on both sides of curated.
    summaries = lake.ledger.summaries()
    newest = sorted(summaries, key=lambda day: summaries[day].version)[-1:]
    telling = _taken(lake.ledger.on(*newest, *(d for d, s in summaries.items() if s.has_repairs)))
    if refresh:
        lake.curated.table.refresh()
        lake.quarantine.table.refresh()
    curated, altered = lake.curated, lake.curated.altered()

    def is_complete(attempt: Attempt) -> bool:
        """Whether its quarantined rows and its repairs are still there."""
        partition = attempt.partition
        if attempt.repairs and repairs.journal(lake.dataset).count(partition) < attempt.repairs:
            return False
        return lake.quarantine.decided(partition, "published") >= attempt.number

    # Asking about every partition takes seconds. These few tell whether that is needed.
    total = sum(summary.total for summary in summaries.values())
    last = sorted(telling.values(), key=lambda attempt: attempt.curated_version or 0)[-1:]
    few = [*last, *(attempt for attempt in telling.values() if attempt.repairs)]
    if not altered and curated.table.marker(TOTAL) == total > 0 and all(map(is_complete, few)):
        return []
    before = _taken(lake.ledger.last_seen())
    for table in lake.tables if refresh or before else ():
        table.refresh()
    altered, stored = curated.altered(), {at for table in lake.tables for at in table.partitions()}

    def agrees(partition: Partition) -> bool:
        number = curated.published_attempt(partition)
        if partition.id in altered or (partition in before and number < before[partition].number):
            return False
        if partition in before and not is_complete(before[partition]):
            return False
        record = lake.ledger.get(partition, number) if number else None
        return not number or bool(record and record.outcome in ("published", "retracted"))

    return [partition for partition in sorted({*before, *stored}) if not agrees(partition)]


def _taken(dated: Dated) -> dict[Partition, Attempt]:
    """Each partition's last attempt that curated took: it published it, or retracted it."""
    return {at: a for at, each in dated.items() if (a := last_done(each, "published", "retracted"))}


def require_agreement(lake: "Lake", refresh: bool) -> None:
    if partitions := out_of_step(lake, refresh):
        lake.registry()  # If that is lost too, no reprocessing helps.
        name, first, last = lake.dataset.name, partitions[0], partitions[-1]
        span = f"{first.date} --to {last.date}" if first != last else first.argument
        listed = ", ".join(map(str, partitions[:10])) + (" and more" if partitions[10:] else "")
        raise StorageError(
            f"{lake.dataset.lake}: {name} disagrees with its ledger on {listed}; a part of "
            "the lake was restored from a backup, or changed by another writer. Restore the "
            f"whole lake from one backup, or run `dq reprocess {name} {span}`. For a date "
            f"that has no raw files, use `dq retract {name} DATE --reason WHY`"
        )
