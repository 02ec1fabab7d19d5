"""A dataset's dates gated into scratch tables, which can then take curated's place."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date

from dq.config import Dataset
from dq.core.records import Attempt
from dq.lake.tables.staging import Staging
from dq.lake.tables.table import DataFile
from dq.pipeline import choice
from dq.pipeline.attempt import Choice
from dq.pipeline.evaluate import EvaluatedDate
from dq.pipeline.ingest import DateInputs
from dq.pipeline.run_context import RunContext
from dq.pipeline.targets.dataset import Publication
from dq.pipeline.targets.rehearsal import Rehearsal


class Rebuilding(Rehearsal):
    """`claims` have the numbers that the dates' attempts will get in the ledger.

    The context's lake is on scratch tables.
    """

    def __init__(
        self,
        dataset: Dataset,
        context: RunContext,
        claims: Mapping[date, Attempt],
        staging: Staging,
    ) -> None:
        super().__init__(dataset, context)
        self._claims, self._folder, self._before = claims, staging.folder, dict(self._published)
        self.failed: dict[date, Sequence[DataFile]] = {}

    @contextmanager
    def claim(self, day: date) -> Iterator[Attempt]:
        with self.releasing():
            yield self._claims[day]

    def ingest(self, claim: Attempt) -> DateInputs:
        """A date answers to the schema that it was published under."""
        inputs, before = super().ingest(claim), self._before.get(claim.partition)
        return replace(inputs, record=inputs.record.but(still_published=before and before.number))

    def choose(self, found: EvaluatedDate) -> Choice[Publication]:
        """Under another key rows cannot be compared, so a shrunken delivery is told by records.

        One that has none of the published files may have none of their rows.
        """
        record, before = found.record, self._before.get(found.record.partition)
        had = before.rows.read if before and not self.context.request.drop_missing else 0
        left = record.rows.read if before and not self._is_anew(found, before) else 0
        shrunk = choice.choose_withdrawal(record, had - left, had, self.dataset.gate)
        return Choice(shrunk) if shrunk and not record.causes else super().choose(found)

    def quarantine(self, found: EvaluatedDate) -> Sequence[DataFile]:
        return self._failed(found)

    def publish(
        self, found: EvaluatedDate, plan: Publication, failed: Sequence[DataFile]
    ) -> Attempt:
        record, admission = plan.record, plan.admission
        self.lake.versions.add(plan.merge.displaced, admission.shape)
        self.lake.curated.publish([record], plan.merge, admission.shape, admission.contract)
        self.failed[record.partition] = failed
        return super().publish(found, plan, failed)
