"""The flows, as the command line runs them."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

from dq import notify
from dq.config import Dataset, serving
from dq.core.errors import DqError
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.flows.connection import connected
from dq.pipeline import Request


def launch(
    dataset: Dataset,
    partitions: list[Partition],
    request: Request,
    on_attempt: Callable[[Attempt], None],
    on_deliveries: Callable[[Sequence[notify.Delivery]], None],
) -> None:
    """Gate these dates in one flow run. A date that is not published raises nothing."""
    served = serving.running(dataset.project.path)
    try:
        with connected(["dq.flows.gate"], served.api_url if served else None):
            _run(dataset, partitions, request, on_attempt, on_deliveries)
    except DqError as error:
        notify.report_failure(dataset.project.path, dataset.name, error)
        raise


def _run(
    subject: Dataset,
    partitions: list[Partition],
    request: Request,
    on_attempt: Callable[[Attempt], None],
    on_deliveries: Callable[[Sequence[notify.Delivery]], None],
) -> None:
    import httpx
    from prefect import flow, tags

    from dq.flows import batch, gate
    from dq.flows.states import NotPublished

    undone = set(partitions)

    def done(attempt: Attempt) -> None:
        undone.discard(attempt.partition)
        on_attempt(attempt)

    # A closure, since a flow's parameters cannot carry the functions that print.
    name = gate.gate_date.name if len(partitions) == 1 else gate.gate_dates.name

    @flow(name=name, flow_run_name=gate.run_name(subject.name, partitions), **gate.GATE)
    def gate_dates(dataset: str, dates: list[date], config: str, trigger: str) -> Any:
        whole = trigger == "run"
        return batch.gate(
            config, dataset, request, lambda _: partitions, done, on_deliveries, lambda _: whole
        )

    try:
        with tags(*gate.tags_for(subject.name, request.trigger)):
            state = gate_dates(
                subject.name,
                [each.date for each in partitions],
                subject.project.path,
                request.trigger,
                return_state=True,
            )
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
