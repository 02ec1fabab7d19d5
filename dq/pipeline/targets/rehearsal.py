"""A dry run or a replay: a dataset's attempts, stopped before the commit."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import polars as pl

from dq.config import Dataset
from dq.core.columns import column
from dq.core.executor import in_threads
from dq.core.partition import Partition
from dq.core.records import Attempt, Cause
from dq.engine import ScanExecutor
from dq.lake import Lake
from dq.lake.changeset import Plan
from dq.lake.ledger.history import History
from dq.lake.merge.planner import Merge
from dq.lake.shape import Shape
from dq.lake.tables.table import DataFile, Files
from dq.pipeline import choice, failure
from dq.pipeline.attempt import Choice
from dq.pipeline.changes.lenders import Unsaved
from dq.pipeline.choose import choose
from dq.pipeline.evaluate import EvaluatedDate, evaluate
from dq.pipeline.ingest import DateInputs, ingest
from dq.pipeline.run_context import RunContext


@dataclass(frozen=True)
class Changes:
    """To curated's rows. Without a key, a changed row is one withdrawn and one added."""

    added: int = 0
    changed: int = 0
    deleted: int = 0
    withdrawn: int = 0


class Rehearsal:
    """Each partition meets the schema and the history that those before it would have left."""

    def __init__(self, dataset: Dataset, context: RunContext, compare_rows: bool = False) -> None:
        self.name, self.context, self._compare_rows = dataset.name, context, compare_rows
        self.lake = context.request.lake or Lake(dataset)
        self._contract, self._published = self.lake.curated.contract(), self.lake.ledger.published()
        self._history = History(dataset, self._published)
        self.changes: dict[Partition, Changes] = {}
        # A placeholder may take its value from an earlier partition, whose rows must then stay.
        self._lends = dataset.changes == "debezium"
        self._unsaved, self._kept = Unsaved(), ExitStack()
        weakref.finalize(self, self._kept.close)

    @contextmanager
    def claim(self, partition: Partition) -> Iterator[Attempt]:
        with self.context.attempt:
            yield Attempt.starting(self.name, partition, trigger=self.context.request.trigger)

    def ingest(self, claim: Attempt) -> DateInputs:
        is_local = type(self.context.executor) is ScanExecutor
        holder = self._kept if self._lends else self.context.attempt
        staging = holder.enter_context(self.lake.workspace("rehearsal", is_local))
        return ingest(self.lake, self.context, self._history, self._contract, claim, staging.folder)

    def evaluate(self, inputs: DateInputs) -> EvaluatedDate:
        return evaluate(self.lake, inputs, self._unsaved)

    def choose(self, evaluated: EvaluatedDate) -> Choice[Plan]:
        return choose(self.lake, evaluated)

    def hold(self, evaluated: EvaluatedDate, causes: Sequence[Cause]) -> Attempt:
        if (retry := evaluated.inputs.retry) and retry.is_latest:
            return retry.left_standing(evaluated.record, causes)
        return self._noted(choice.as_blocked(evaluated.record, causes))

    def quarantine(self, evaluated: EvaluatedDate) -> None:
        """Nothing is kept."""

    def publish(self, evaluated: EvaluatedDate, plan: Plan) -> Attempt:
        assert plan.made
        [record], self._contract = plan.made.records, plan.made.contract
        self._published[record.partition] = record
        if self._lends:
            split, at = evaluated.split, record.partition.id
            self._unsaved.attempts[record.partition] = [record.done()]
            self._unsaved.versions[at] = [*split.passed, *split.deletes]
            self._unsaved.failed[at] = evaluated.failed_files()
        if self._compare_rows:
            self.changes[record.partition] = changes(plan.made.merge, plan.made.shape)
        return self._noted(record)

    def _noted(self, record: Attempt) -> Attempt:
        """A later file may repeat this one."""
        if (record := record.done()).partition.unit == "file":
            self.lake.ledger.rehearsed[record.partition] = [record]
        return record

    def give_up(self, claim: Attempt, error: BaseException) -> Attempt:
        return failure.undecided(claim, error)


def changes(planned: Merge, shape: Shape) -> Changes:
    before, after = fingerprints(planned.remove, shape), fingerprints(planned.add, shape)
    both = before.join(after, on=["key", "copy"])
    changed = int((both["row"] != both["row_right"]).sum())
    gone = before.height - both.height
    return Changes(after.height - both.height, changed, planned.deleted, gone - planned.deleted)


def fingerprints(files: Files, shape: Shape) -> pl.DataFrame:
    """A hash of each row and of its key, and which copy of that key it is."""

    def of(file: DataFile) -> pl.DataFrame:
        rows = shape.conform(file.read())
        values = [
            column(name) if name in rows.columns else pl.lit(None, dtype).alias(name)
            for name, dtype in shape.table_types().items()
        ]
        # Every snapshot moves all rows to its own partition, which is no change.
        at = "" if shape.strategy.deletes_absent_keys else file.partition
        row = pl.struct(*values, _dq_date=pl.lit(at)).hash()
        return rows.select(
            key=pl.struct(map(column, shape.key)).hash() if shape.key else row, row=row
        )

    empty = pl.DataFrame(schema={"key": pl.UInt64, "row": pl.UInt64})
    rows = pl.concat([empty, *in_threads(of, files)])
    return rows.with_columns(copy=pl.lit(0) if shape.key else pl.int_range(pl.len()).over("key"))
