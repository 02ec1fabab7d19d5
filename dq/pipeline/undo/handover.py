"""Ends a block whose files are now other partitions, after a change of `unit` or `same_name`."""

from collections.abc import Sequence

import polars as pl

from dq.core.errors import Stale
from dq.core.records import Attempt
from dq.lake import Lake, quarantine, versions
from dq.lake.changeset import Changeset, Plan
from dq.lake.ledger import erasures
from dq.lake.ledger.summary import last_done
from dq.lake.merge.planner import Merge
from dq.lake.tables.staging import Staging, flat
from dq.lake.tables.table import DataFile, Files
from dq.pipeline.undo.retraction import retract

NOTE = "the files that it was blocked by are now gated on their own"


def hand_over(lake: Lake, blocked: Sequence[Attempt]) -> None:
    """Its held rows are closed. It stays published, which needs no raw, or retracted."""
    for partition in (attempt.partition for attempt in blocked):
        lake.catch_up(partition)
        before = last_done(lake.ledger.attempts(partition), "published", "retracted")
        if before and before.outcome == "retracted":
            retract(lake, partition, before.by or "", before.reason or "")
            continue
        claim = lake.claim(partition, "run", None)
        try:
            lake.catch_up(partition)
            if lake.curated.is_published(partition):
                _publish_again(lake, claim)
            else:
                lake.hold(claim.but(outcome="skipped").noting(NOTE), [], lambda: None)
        except Stale:  # Another run has done it.
            lake.abandon(claim)


def _publish_again(lake: Lake, claim: Attempt) -> None:
    """Versions and failed rows count under their attempt's number, so they take the new one."""
    partition, curated = claim.partition, lake.curated
    number, shape = curated.published_attempt(partition), lake.built_shape()
    before, staging = lake.ledger.get(partition, number), lake.staging(claim)
    assert before
    own = claim.model_dump(include={"number", "trigger", "state", "started", "finished", "by"})
    unchanged = dict.fromkeys(("added", "replaced", "deleted", "withdrawn"), 0)
    record = before.but(**own, **unchanged, curated_changed=False, notes=[NOTE])
    journal = erasures.journal(lake.dataset)
    erased = journal.count(erasures.EVER)

    def renumbered(files: Files, among: pl.Expr, number: int, staging: Staging) -> list[DataFile]:
        new = pl.lit(claim.number, pl.Int64).alias(versions.ATTEMPT)
        rows = (
            f.read().filter(among, **{versions.ATTEMPT: number}).with_columns(new) for f in files
        )
        return flat([staging.write(some, partition.id) for some in rows])

    def require_current() -> None:
        if curated.published_attempt(partition) != number or journal.count(erasures.EVER) != erased:
            raise Stale

    def make() -> Changeset:
        lake.versions.table.refresh()
        bounding = versions.bounding_keys(staging, shape)
        kept = renumbered(lake.versions.table.files_of(partition), pl.lit(True), number, bounding)
        return Changeset(curated.version, [record], Merge([], [], kept), shape, curated.contract())

    failed, stored = (
        lake.quarantine.files_of(partition),
        lake.quarantine.stored_as(partition, number),
    )
    lake.set_aside(record, renumbered(failed, quarantine.CURRENT, stored, staging))
    lake.commit([claim], Plan(make, require_current))
