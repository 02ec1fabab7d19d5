"""Takes a date out of curated and history, by an attempt that publishes nothing."""

from dataclasses import replace
from functools import partial

from dq.core.errors import DataFault, Stale
from dq.core.executor import Executor
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.changeset import Changeset, Plan
from dq.lake.tables.retries import tries
from dq.lake.tables.staging import Staging
from dq.lake.tables.table import rows_in
from dq.pipeline.raw import checksums
from dq.pipeline.raw.discovery import files_of


def retract(lake: Lake, partition: Partition, by: str, reason: str) -> Attempt:
    """After a failure of the store, its claim stays for the next run to finish."""
    for _ in tries(lake.dataset.curated_url):
        claim = lake.claim(partition, "retract", None, by=by, reason=reason)
        lake.drop_damaged(partition)
        try:
            # The partition stays out until its files change.
            present = files_of(lake.dataset, partition, lake.ledger)
            files = checksums.records(lake.dataset, present, Executor())
            make = partial(_planned, lake, claim.but(files=files), lake.staging(claim))
            return lake.commit([claim], Plan(make))[0]
        except (Stale, DataFault) as error:
            lake.abandon(claim)
            if isinstance(error, DataFault):
                raise
    raise AssertionError("`tries` raises at its end")


def rehearse(lake: Lake, partition: Partition, by: str, reason: str) -> Attempt:
    claim = Attempt.starting(lake.dataset.name, partition, trigger="retract", by=by, reason=reason)
    with lake.workspace("retract", is_local=True) as staging:
        return _planned(lake, claim, staging).records[0].done()


def _planned(lake: Lake, claim: Attempt, staging: Staging) -> Changeset:
    shape, partition = lake.built_shape(), claim.partition
    merge = lake.curated.plan(partition, claim.number, None, shape, replace(staging, key=shape.key))
    own = rows_in(lake.curated.files_of(partition))
    record = claim.but(
        outcome="retracted",
        withdrawn=own,
        added=max(0, rows_in(merge.add) - rows_in(merge.remove) + own),
        curated_changed=bool(merge.add or merge.remove),
    )
    record = record.noting(f"retracted by {claim.by}: {claim.reason}")
    return Changeset(lake.curated.version, [record], merge, shape, lake.curated.contract())
