"""Alerts that a run cannot send: it never started, it hangs, or it was killed."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect import Flow, flow, get_run_logger
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.states import Completed

from dq import notify, pipeline
from dq.config import Dataset, load
from dq.core.errors import DqError
from dq.core.records import Attempt, Cause
from dq.flows.batch import log_deliveries, run_url
from dq.flows.states import error_state, verdict
from dq.lake.ledger import Ledger, last_done


@flow(name="dq-watchdog", flow_run_name="watchdog", persist_result=False)
def watch(config: str = "dq.yaml") -> Any:
    """Alert on dates that are missing past their deadline or stuck, and retry failed alerts."""
    overdue: list[Attempt] = []
    failures: list[DqError] = []

    def fail(name: str | None, error: DqError) -> None:
        failures.append(error)
        log_deliveries(notify.report_failure(config, name, error, run_url(), only_once=True))

    try:
        datasets = load(config).chosen(None)
    except DqError as error:
        datasets = []
        fail(None, error)
    for dataset in datasets:
        try:
            overdue += _inspect(dataset)
        except DqError as error:  # The other datasets still need watching.
            fail(dataset.name, error)
    if failures:
        return error_state(failures[0])
    if overdue:
        return Completed(name="Overdue", message=f"Overdue dates: {len(overdue)}.", data=overdue)
    return Completed(name="AllClear", data=overdue)


def _inspect(dataset: Dataset) -> list[Attempt]:
    now = datetime.now(UTC)
    dataset.project.require_routes(dataset.name)
    overdue = [a.but(run_url=a.run_url or run_url()) for a in pipeline.overdue(dataset, now)]
    for attempt in overdue:
        get_run_logger().warning("%s", verdict(attempt))
    log_deliveries(notify.watch(dataset.project, dataset, overdue, now))
    return overdue


@flow(name="dq-crash-alert", flow_run_name="crash of {run_id}", persist_result=False)
def crash_alert(run_id: UUID) -> None:
    """For an automation to start: no hook runs when a whole worker dies."""
    with get_client(sync_client=True) as client:
        run = client.read_flow_run(run_id)
    if run.state and run.state.is_crashed() and "dataset" in run.parameters:
        report_crash(None, run, run.state)


def report_crash(flow: Flow | None, flow_run: FlowRun, state: State) -> None:
    """A hook, called by the dying run itself or, after `kill -9`, by the process serving it."""
    path, name = flow_run.parameters.get("config", "dq.yaml"), flow_run.parameters["dataset"]
    url, cause = run_url(flow_run.id), f"the run crashed: {state.message}"
    if "interrupt signal" in cause:  # Whoever pressed Ctrl-C knows.
        return
    try:
        dataset = load(path).dataset(name)
        cut_short = list(_cut_short(dataset, url, cause))
    except DqError:
        cut_short = []
    if cut_short:
        notify.deliver(dataset.project, dataset, cut_short)
    else:
        notify.report_failure(path, name, cause, url)


def _cut_short(dataset: Dataset, url: str | None, cause: str) -> Iterator[Attempt]:
    """What the run had claimed, as an error. The watchdog later sees nothing new in it."""
    for attempts in Ledger(dataset).by_date().values():
        if attempts[-1].state in ("claimed", "prepared") and attempts[-1].run_url == url:
            published = last_done(attempts, "published")
            causes = [Cause(kind="error", message=cause)]
            yield attempts[-1].but(
                outcome="error", causes=causes, still_published=published and published.number
            )
