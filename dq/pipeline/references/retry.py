"""A published date that is gated again only because a reference has changed.

Such a retry may release rows, and never withdraws one. It is first rehearsed, so
 that one which is to change nothing leaves the date exactly as it was.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from dq.core.records import Attempt, Cause
from dq.lake import Lake
from dq.lake.ledger.attempts import last_done
from dq.lake.ledger.counted import counting
from dq.lake.ledger.file_names import Namesakes
from dq.lake.quarantine import ATTEMPT, FILE, ROW
from dq.lake.tables.table import Files
from dq.pipeline.changes.borrowers import outdated
from dq.pipeline.raw.delivery import same_files
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.raw.due import has_new_decisions
from dq.pipeline.run_context import RunContext

NOTHING_RELEASED = Cause(kind="nothing_released", message="its quarantined rows still fail")


@dataclass(frozen=True)
class Retry:
    published: Attempt
    is_latest: bool  # Otherwise a later attempt has failed, and only another can follow it.

    @classmethod
    def of(cls, lake: Lake, context: RunContext, claim: Attempt) -> "Retry | None":
        dataset, partition = lake.dataset, claim.partition
        if context.request.trigger != "run" or not dataset.references:
            return None
        attempts = [each for each in lake.ledger.attempts(partition) if each.number != claim.number]
        published = last_done(attempts, "published")
        if (
            not published
            or published.number != lake.curated.published_attempt(partition)
            or not context.references.may_release(dataset, published)
            or not same_files(dataset, files_of(dataset, partition, lake.ledger), published.files)
            or has_new_decisions(dataset, published)
            or partition in outdated(dataset, lake.ledger)
        ):
            return None
        counted = counting(dataset, lake.ledger, partition.date).get(partition, attempts)
        latest = [each for each in counted if each.number != claim.number][-1]
        return cls(published, latest.number == published.number)

    def causes(
        self, lake: Lake, record: Attempt, failed: Files, withdrawn: int, usual: Sequence[Cause]
    ) -> list[Cause]:
        """Why it is not to be published, given why any attempt would not."""
        partition = self.published.partition
        number = lake.quarantine.stored_as(partition, self.published.number)
        before = _places(lake.quarantine.rows_of(partition).filter(pl.col(ATTEMPT) == number))
        now = pl.concat([before.clear(), *(_places(file.scan()) for file in failed)])
        # A file may have been compressed since.
        names = Namesakes(file.name for file in self.published.files)
        former = {file.name: old for file in record.files for old in names.of(file.name)[:1]}
        now = now.with_columns(pl.col(FILE).replace(former))
        causes = [cause for cause in usual if cause.kind != "max_withdrawn"]
        if gone := max(now.join(before, [FILE, ROW], "anti").collect().height, withdrawn):
            command = f"`dq reprocess {self.published.dataset} {partition.argument}`"
            message = f"a retry only releases rows, and {command} would withdraw {gone:,}"
            return [*causes, Cause(kind="max_withdrawn", message=message)]
        still_failing = record.rows.quarantined >= self.published.rows.quarantined
        return causes or ([NOTHING_RELEASED] if self.is_latest and still_failing else [])

    def left_standing(self, tried: Attempt, causes: Sequence[Cause]) -> Attempt:
        """The published attempt with no changes, and the references that `tried` has read."""
        partition, name = self.published.partition, self.published.dataset
        notes = [
            cause.message
            if cause.kind in ("max_withdrawn", NOTHING_RELEASED.kind)
            else f"`dq reprocess {name} {partition.argument}` would block it: {cause.message}"
            for cause in causes
        ]
        unchanged = dict.fromkeys(("added", "replaced", "deleted", "withdrawn"), 0)
        record = self.published.but(**unchanged, curated_changed=False, notes=[])
        versions = tried.reference_versions
        record = record.but(references=tried.references, reference_versions=versions)
        return record.noting("a reference has changed, but the date stays as it was", *notes)


def _places(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(FILE, pl.col(ROW).cast(pl.Int64))
