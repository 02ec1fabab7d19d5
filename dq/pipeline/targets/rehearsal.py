"""A dry run or a replay: a dataset's attempts, stopped before the commit."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

import polars as pl

from dq.config import Dataset
from dq.core.columns import column
from dq.core.executor import in_threads
from dq.core.records import Attempt, Cause
from dq.lake.ledger.history import History
from dq.lake.merge.planner import Merge
from dq.lake.shape import Shape
from dq.lake.tables.table import DataFile
from dq.pipeline import choice, failure
from dq.pipeline.evaluate import EvaluatedDate
from dq.pipeline.ingest import DateInputs
from dq.pipeline.run_context import RunContext
from dq.pipeline.targets.dataset import DatasetTarget, Publication
from dq.pipeline.targets.retry import Retry


@dataclass(frozen=True)
class Changes:
    """To curated's rows. Without a key, a changed row is one withdrawn and one added."""

    added: int = 0
    changed: int = 0
    deleted: int = 0
    withdrawn: int = 0


class Rehearsal(DatasetTarget):
    """Each date meets the schema and the history that those before it would have left."""

    def __init__(self, dataset: Dataset, context: RunContext, compare_rows: bool = False) -> None:
        super().__init__(dataset, context)
        self._contract, self._published = self.lake.curated.contract(), self.lake.ledger.published()
        self.history = History(dataset, lambda: self._published)
        self._compare_rows = compare_rows
        self.changes: dict[date, Changes] = {}

    @property
    def has_changed_the_contract(self) -> bool:
        return self._contract != self.lake.curated.contract()

    @contextmanager
    def claim(self, day: date) -> Iterator[Attempt]:
        self._retry = Retry.of(self.lake, self.context, day)
        with self.releasing(), tempfile.TemporaryDirectory(prefix="dq-") as self._folder:
            yield Attempt.starting(self.name, day, trigger=self.context.request.trigger)

    def ingest(self, claim: Attempt) -> DateInputs:
        return self.inputs(claim, self._contract, self._folder)

    def hold(self, found: EvaluatedDate, causes: Sequence[Cause]) -> Attempt:
        if self._retry and self._retry.is_latest:
            return self._retry.left_standing(causes)
        return choice.as_blocked(found.record, causes).done()

    def quarantine(self, found: EvaluatedDate) -> Sequence[DataFile]:
        return ()

    def publish(
        self, found: EvaluatedDate, plan: Publication, failed: Sequence[DataFile]
    ) -> Attempt:
        day = plan.record.partition
        self._contract, self._published[day] = plan.admission.contract, plan.record
        if self._compare_rows:
            self.changes[day] = changes(plan.merge, plan.admission.shape)
        return plan.record.done()

    def give_up(self, claim: Attempt, error: BaseException) -> Attempt:
        return failure.undecided(claim, error)


def changes(planned: Merge, shape: Shape) -> Changes:
    before, after = fingerprints(planned.remove, shape), fingerprints(planned.add, shape)
    both = before.join(after, on=["key", "copy"])
    changed = int((both["row"] != both["row_right"]).sum())
    gone = before.height - both.height
    return Changes(after.height - both.height, changed, planned.deleted, gone - planned.deleted)


def fingerprints(files: Sequence[DataFile], shape: Shape) -> pl.DataFrame:
    """A hash of each row and of its key, and which copy of that key it is."""

    def of(file: DataFile) -> pl.DataFrame:
        rows = shape.conform(file.read())
        values = [
            column(name) if name in rows.columns else pl.lit(None, dtype).alias(name)
            for name, dtype in shape.table_types().items()
        ]
        row = pl.struct(*values, _dq_date=pl.lit("" if shape.snapshot else file.partition)).hash()
        return rows.select(
            key=pl.struct(map(column, shape.key)).hash() if shape.key else row, row=row
        )

    empty = pl.DataFrame(schema={"key": pl.UInt64, "row": pl.UInt64})
    rows = pl.concat([empty, *in_threads(of, files)])
    return rows.with_columns(copy=pl.lit(0) if shape.key else pl.int_range(pl.len()).over("key"))
