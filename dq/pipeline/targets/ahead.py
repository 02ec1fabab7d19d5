"""Judges the next partition on another thread, while the MERGE of this one is planned."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from dq.core.records import Attempt
from dq.engine import ScanExecutor
from dq.lake import Lake
from dq.lake.contract import Contract
from dq.lake.ledger.history import History
from dq.pipeline.evaluate import EvaluatedDate, evaluate
from dq.pipeline.failure import FAILURES
from dq.pipeline.ingest import Basis, ingest
from dq.pipeline.raw.repeated_files import as_a_copy
from dq.pipeline.run_context import RunContext


@dataclass(frozen=True)
class Started:
    claim: Attempt
    held: ExitStack  # Frees what it has downloaded.
    judged: Future[EvaluatedDate]


class Ahead:
    """The thread has a lake of its own, which knows nothing of what is still to be committed."""

    def __init__(self, lake: Lake, context: RunContext) -> None:
        self._lake, self._context = lake, context
        self._own: Lake | None = None

    def may_follow(self, found: EvaluatedDate) -> bool:
        """Whether no rule, placeholder or check looks back at the partitions before."""
        dataset, contract = self._lake.dataset, found.inputs.basis.contract
        is_checked = dataset.delete_when in (None, contract.delete_when)
        looks_back = found.inputs.criteria.ruleset.uses_history or dataset.changes or not is_checked
        is_local = type(self._context.executor) is ScanExecutor  # A cluster is busy as it is.
        return is_local and not looks_back and contract.key is not None

    def start(self, claim: Attempt) -> Started:
        context, pool = replace(self._context, attempt=ExitStack()), ThreadPoolExecutor(1)
        judged = pool.submit(self._judge, claim, self._lake.curated.contract(), context)
        pool.shutdown(wait=False)
        return Started(claim, context.attempt, judged)

    def result(self, started: Started) -> EvaluatedDate | None:
        """None if it failed, or would be judged otherwise now. Then it is judged in its turn."""
        lake, partition = self._lake, started.claim.partition
        with suppress(*FAILURES):
            inputs = (found := started.judged.result()).inputs
            is_same = inputs.basis == Basis.of(lake, partition, lake.curated.contract(), {})
            if is_same and not (found.record.causes or as_a_copy(lake, partition, inputs.files[0])):
                return found
        return None

    def _judge(self, claim: Attempt, contract: Contract, context: RunContext) -> EvaluatedDate:
        lake = self._own = self._own or Lake(self._lake.dataset)
        if lake.curated.contract() != contract:
            lake.curated.refresh()
        folder, history = lake.staging(claim).folder, History(lake.dataset, {})
        return evaluate(lake, ingest(lake, context, history, contract, claim, folder))
