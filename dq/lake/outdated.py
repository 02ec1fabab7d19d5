"""Of a feed's published snapshots, only the latest has open failures."""

import polars as pl

from dq.core.partition import Partition
from dq.lake.ledger.attempts import Ledger
from dq.lake.quarantine import ATTEMPT, OUTDATED, STATUS, Quarantine
from dq.lake.tables.staging import Staging, flat
from dq.lake.tables.table import Change

FOLLOWS = "dq:follows-snapshots"  # A table without it is of an earlier release, with all open.


def follow_latest(quarantine: Quarantine, ledger: Ledger, own: Partition, staging: Staging) -> None:
    """After `own` was published or retracted, which bears on no snapshot but those next to it.

    What is published is taken from quarantine's own markers, so its swap fails if that changes.
    """

    def is_published(partition: Partition) -> bool:
        number = quarantine.decided(partition, "published")
        attempt = ledger.get(partition, number) if number else None
        return attempt is not None and attempt.outcome == "published"

    ledger.refresh()
    latest = next((at for at, _ in ledger.backwards() if is_published(at)), None)
    before = (at for at, _ in ledger.backwards(own.date) if at < own and is_published(at))
    is_known, moves = quarantine.table.marker(FOLLOWS), []
    near = {own, latest, next(before, None)} if is_known else quarantine.table.partitions()
    for partition in filter(None, near):
        was, now = (OUTDATED, "failed") if partition == latest else ("failed", OUTDATED)
        is_own = pl.col(ATTEMPT) <= quarantine.decided(partition, "published")
        moving = is_own & (pl.col(STATUS) == was)
        status = pl.when(moving).then(pl.lit(now)).otherwise(pl.col(STATUS)).alias(STATUS)
        moves += [(f, status) for f in quarantine.holding(moving, quarantine.files_of(partition))]
    if moves or not is_known:
        new = [staging.write(f.read().with_columns(status), f.partition) for f, status in moves]
        quarantine.table.commit(Change(flat(new), [file for file, _ in moves], None, {FOLLOWS: 1}))
