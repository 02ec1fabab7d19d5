"""A dataset's partitions: raw files in, curated and quarantine out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from dq.config import Dataset
from dq.core.partition import Partition
from dq.core.records import Attempt, Cause
from dq.lake import Lake
from dq.lake.changeset import Plan
from dq.lake.ledger.history import History
from dq.pipeline import choice, failure
from dq.pipeline.attempt import Choice
from dq.pipeline.choose import choose, require_current
from dq.pipeline.evaluate import EvaluatedDate, evaluate
from dq.pipeline.ingest import DateInputs, ingest
from dq.pipeline.rows.held import held_files
from dq.pipeline.run_context import RunContext
from dq.pipeline.targets import staging_branches


class DatasetTarget:
    def __init__(self, dataset: Dataset, context: RunContext) -> None:
        self.name, self.context = dataset.name, context
        self.lake = context.request.lake or Lake(dataset)
        self.history = History(dataset, self.lake.ledger)

    @contextmanager
    def claim(self, partition: Partition) -> Iterator[Attempt]:
        request = self.context.request
        with self.context.attempt:
            yield self.lake.claim(partition, request.trigger, request.run_url)

    def ingest(self, claim: Attempt) -> DateInputs:
        (lake := self.lake).catch_up(claim.partition)
        contract, folder = lake.curated.contract(), lake.staging(claim).folder
        return ingest(lake, self.context, self.history, contract, claim, folder)

    def evaluate(self, inputs: DateInputs) -> EvaluatedDate:
        return evaluate(self.lake, inputs)

    def choose(self, evaluated: EvaluatedDate) -> Choice[Plan]:
        return choose(self.lake, evaluated)

    def hold(self, evaluated: EvaluatedDate, causes: Sequence[Cause]) -> Attempt:
        files = evaluated.failed_files()
        if evaluated.source:
            files += held_files(evaluated.splitter, evaluated.source, evaluated.split.failed)
        staging_branches.stage(self.lake, evaluated, "blocked")
        record = choice.as_blocked(evaluated.record, causes)
        return self.lake.hold(record, files, partial(require_current, self.lake, evaluated))

    def quarantine(self, evaluated: EvaluatedDate) -> None:
        self.lake.set_aside(evaluated.record, evaluated.failed_files())

    def publish(self, evaluated: EvaluatedDate, plan: Plan) -> Attempt:
        staging_branches.stage(self.lake, evaluated, "published")
        [attempt] = self.lake.commit([evaluated.record], plan)
        return attempt

    def give_up(self, claim: Attempt, error: BaseException) -> Attempt:
        return failure.give_up(self.lake, claim, error)
