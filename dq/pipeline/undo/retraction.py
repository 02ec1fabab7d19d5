"""Takes a date out of curated and history, by an attempt that publishes nothing."""

import tempfile
from datetime import date

from dq.core.errors import Conflict, DataFault, Stale
from dq.core.executor import Executor
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.merge.planner import Merge
from dq.lake.tables.damage import drop_damaged
from dq.lake.tables.retries import tries
from dq.lake.tables.staging import Staging
from dq.lake.tables.table import rows_in
from dq.pipeline.raw import checksums
from dq.pipeline.raw.discovery import files_of


def retract(lake: Lake, day: date, by: str, reason: str) -> Attempt:
    """After a failure of the store, its claim stays for the next run to finish."""
    for _ in tries(lake.dataset.curated_url):
        claim = lake.claim(day, "retract", None, by=by, reason=reason)
        drop_damaged(lake.quarantine.table, day)
        if not lake.built_shape().snapshot:  # Other snapshots are stored against its rows.
            drop_damaged(lake.versions.table, day)
        try:
            return _committed(lake, _with_files(lake, claim))
        except (Stale, DataFault) as error:
            lake.ledger.save(claim.but(state="abandoned"))
            lake.staging(claim).clear()
            if isinstance(error, DataFault):
                raise
    raise AssertionError("`tries` raises at its end")


def rehearse(lake: Lake, day: date, by: str, reason: str) -> Attempt:
    claim = Attempt.starting(lake.dataset.name, day, trigger="retract", by=by, reason=reason)
    with tempfile.TemporaryDirectory(prefix="dq-") as folder:
        return _planned(lake, claim, folder)[0].done()


def _with_files(lake: Lake, claim: Attempt) -> Attempt:
    """The date stays out until they change."""
    files = files_of(lake.dataset, claim.partition)
    return claim.but(files=checksums.records(lake.dataset, files, Executor()))


def _committed(lake: Lake, claim: Attempt) -> Attempt:
    def commit() -> Attempt:
        record, merge = _planned(lake, claim, lake.staging(claim).folder)
        shape, version = lake.built_shape(), lake.curated.version
        lake.curated.refresh()  # Versions are written before the swap, from one state of the lake.
        if lake.curated.version != version:
            raise Conflict
        lake.versions.add(merge.displaced, shape)
        record = lake.prepare(record.but(curated_version=(version or 0) + 1), [])
        lake.curated.publish([record], merge, shape, lake.curated.contract())
        return record

    return lake.decide(claim, commit)


def _planned(lake: Lake, claim: Attempt, folder: str) -> tuple[Attempt, Merge]:
    shape, day = lake.built_shape(), claim.partition
    merge = lake.curated.plan(day, claim.number, None, shape, Staging(folder, shape.key))
    own = rows_in(lake.curated.files_of(day))
    record = claim.but(
        outcome="retracted",
        withdrawn=own,
        added=max(0, rows_in(merge.add) - rows_in(merge.remove) + own),
        curated_changed=bool(merge.add or merge.remove),
    )
    return record.noting(f"retracted by {claim.by}: {claim.reason}"), merge
