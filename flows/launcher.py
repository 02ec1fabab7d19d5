"""The flows, as the command line runs them."""

from datetime import date
from typing import Any

from dq.config import Dataset, serving
from dq.core.errors import DqError
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.flows.connection import connected
from dq.operations.gating import OnAttempt, OnDeliveries
from dq.pipeline import Request


def launch(
    dataset: Dataset,
    partitions: list[Partition],
    request: Request,
    on_attempt: OnAttempt,
    on_deliveries: OnDeliveries,
) -> None:
    """Gate these dates in one flow run. A date that is not published raises nothing."""
    served, undone = serving.running(dataset.project.path), set(partitions)

    def done(attempt: Attempt) -> None:
        undone.discard(attempt.partition)
        on_attempt(attempt)

    with connected(["dq.flows.gate"], served.api_url if served else None):
        import httpx
        from prefect import tags

        from dq.flows import batch, definition, gate
        from dq.flows.states import NotPublished

        name = gate.gate_date.name if len(partitions) == 1 else gate.gate_dates.name
        run_name = gate.run_name(dataset.name, partitions)  # As text, it would be a template.

        # A closure, since a flow's parameters cannot carry the functions that print.
        @definition.flow(name, lambda: run_name)
        def gate_dates(dataset: str, dates: list[date], config: str, trigger: str) -> Any:
            whole = trigger == "run"
            return batch.gate(
                config, dataset, request, lambda _: partitions, done, on_deliveries, lambda _: whole
            )

        dates, path = sorted({each.date for each in partitions}), dataset.project.path
        try:
            with tags(*gate.tags_for(dataset.name, request.trigger)):
                state = gate_dates(dataset.name, dates, path, request.trigger, return_state=True)
        except httpx.HTTPError as error:
            if undone:  # Otherwise the ledger, which is the record, is complete.
                lost = f"lost the Prefect server ({type(error).__name__})"
                raise DqError(f"{lost}; run again to finish the remaining dates") from None
            return
        failure = state.result(raise_on_failure=False) if state.is_failed() else None
    if isinstance(failure, Exception) and not isinstance(failure, NotPublished):
        raise failure
    if undone:
        raise DqError(f"the flow run ended {state.name}: {state.message}")
