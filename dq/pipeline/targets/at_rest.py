"""A table at rest. Only the audit's own ledger is written, where `published` means passed."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from dq.config.audit import Audit
from dq.core.errors import DataFault, DqError
from dq.core.partition import Partition
from dq.core.records import Attempt, Cause, Rows, Waiver
from dq.core.source import Source, settled
from dq.ingest import open_data
from dq.ingest.options import ReadOptions
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.history import History
from dq.pipeline import choice, failure
from dq.pipeline.attempt import Choice
from dq.pipeline.criteria import Criteria
from dq.pipeline.run_context import RunContext


@dataclass(frozen=True)
class Acceptance:
    """A person's word that what fails is a real change, to be let into the history."""

    by: str
    reason: str


@dataclass(frozen=True)
class TableInputs:
    record: Attempt
    criteria: Criteria
    source: Source


@dataclass(frozen=True)
class TableTarget:
    audit: Audit
    context: RunContext
    ledger: Ledger | None  # Without one, rules that need history stay warming up.
    accepted: Acceptance | None = None

    @property
    def name(self) -> str:
        return self.audit.name

    def claim(self, partition: Partition) -> AbstractContextManager[Attempt]:
        if not self.ledger:
            return nullcontext(Attempt.starting(self.name, partition))
        return nullcontext(self.ledger.claim(partition, "run", self.context.request.run_url))

    def ingest(self, claim: Attempt) -> TableInputs:
        audit, partition = self.audit, claim.partition
        history = History(audit, self.ledger.published() if self.ledger else {})
        criteria = Criteria.of(audit, partition, self.context, history)
        table, reading = (
            audit.project.locate_table(audit.table),
            ReadOptions(timezone=audit.timezone),
        )
        partitions = audit.partitions_on(partition.date)
        source = open_data(table, reading, partitions, audit.project.catalog)
        return TableInputs(criteria.noted_in(claim), criteria, source)

    def evaluate(self, inputs: TableInputs) -> Attempt:
        try:
            record, found = settled(
                inputs.source, lambda s: inputs.criteria.judge(inputs.record, s)
            )
        except DataFault as fault:
            return inputs.record.blocked_by("bad_file", str(fault))
        record = record.but(rows=Rows(read=found.rows))
        return _waived(record, self.accepted) if self.accepted else record

    def choose(self, record: Attempt) -> Choice[None]:
        return Choice(record.causes or choice.choose_at_rest(record))

    def hold(self, record: Attempt, causes: Sequence[Cause]) -> Attempt:
        return self._saved(record.but(outcome="blocked", causes=list(causes)).done())

    def quarantine(self, record: Attempt) -> None:
        """The table's rows stay where they are."""

    def publish(self, record: Attempt, plan: None) -> Attempt:
        return self._saved(record.but(outcome="published").done())

    def give_up(self, claim: Attempt, error: BaseException) -> Attempt:
        ended = failure.undecided(claim, error)
        with suppress(DqError):
            self._saved(ended)
        return ended

    def _saved(self, record: Attempt) -> Attempt:
        if self.ledger:
            self.ledger.save(record)
        return record


def _waived(record: Attempt, accepted: Acceptance) -> Attempt:
    failed = [rule for rule in choice.counted(record.rules) if rule.result == "FAIL"]
    rules = [rule.but(waived=True) if rule in failed else rule for rule in record.rules]
    waivers = [Waiver(target=rule.rule, at=datetime.now(UTC), **vars(accepted)) for rule in failed]
    return record.but(rules=rules, waivers=waivers, score=choice.score(rules))
