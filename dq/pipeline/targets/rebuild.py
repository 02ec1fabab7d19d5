"""A dataset's dates gated into scratch tables, which can then take curated's place."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from dq.core.partition import Partition
from dq.core.records import Attempt, Cause
from dq.lake import Lake
from dq.lake.changeset import Plan
from dq.lake.ledger.history import History
from dq.lake.tables.table import Files
from dq.pipeline import choice, failure
from dq.pipeline.attempt import Choice
from dq.pipeline.changes.lenders import Unsaved
from dq.pipeline.choose import choose, is_anew
from dq.pipeline.evaluate import EvaluatedDate, evaluate
from dq.pipeline.ingest import DateInputs, ingest
from dq.pipeline.run_context import RunContext


class Rebuilding:
    """`claims` have the numbers that the attempts will get in the ledger."""

    def __init__(
        self, scratch: Lake, context: RunContext, claims: Mapping[Partition, Attempt], folder: str
    ) -> None:
        self.name, self.lake, self._context = scratch.dataset.name, scratch, context
        self._claims, self._folder, self._before = claims, folder, scratch.ledger.published()
        self._published = dict(self._before)
        self._history = History(scratch.dataset, self._published)
        self.failed: dict[Partition, Files] = {}

    @contextmanager
    def claim(self, partition: Partition) -> Iterator[Attempt]:
        with self._context.attempt:
            yield self._claims[partition]

    def ingest(self, claim: Attempt) -> DateInputs:
        """A partition answers to the schema that it was published under."""
        contract, before = self.lake.curated.contract(), self._before.get(claim.partition)
        inputs = ingest(self.lake, self._context, self._history, contract, claim, self._folder)
        return replace(inputs, record=inputs.record.but(still_published=before and before.number))

    def evaluate(self, inputs: DateInputs) -> EvaluatedDate:
        built = {at: [self._published[at]] if at in self.failed else [] for at in self._claims}
        failed = {at.id: files for at, files in self.failed.items()}
        return evaluate(self.lake, inputs, Unsaved(built, failed))

    def choose(self, evaluated: EvaluatedDate) -> Choice[Plan]:
        """Under another key rows cannot be compared, so a shrunken delivery is told by records.

        One that has none of the published files may have none of their rows.
        """
        record, before = evaluated.record, self._before.get(evaluated.record.partition)
        had = before.rows.read if before and not self._context.request.drop_missing else 0
        left = record.rows.read if before and not is_anew(self.lake, evaluated, before) else 0
        shrunk = choice.choose_withdrawal(record, had - left, had, self.lake.dataset.gate)
        return Choice(shrunk) if shrunk and not record.causes else choose(self.lake, evaluated)

    def hold(self, evaluated: EvaluatedDate, causes: Sequence[Cause]) -> Attempt:
        return choice.as_blocked(evaluated.record, causes).done()

    def quarantine(self, evaluated: EvaluatedDate) -> None:
        self.failed[evaluated.record.partition] = evaluated.failed_files()

    def publish(self, evaluated: EvaluatedDate, plan: Plan) -> Attempt:
        assert plan.made
        self.lake.build(plan.made)
        [record] = plan.made.records
        self._published[record.partition] = record.done()
        return self._published[record.partition]

    def give_up(self, claim: Attempt, error: BaseException) -> Attempt:
        return failure.undecided(claim, error)
