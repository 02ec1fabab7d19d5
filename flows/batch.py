"""The body that every gate flow shares: each date through the pipeline, then notify."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any
from uuid import UUID

import httpx
from prefect import get_run_logger
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.runtime import flow_run
from prefect.states import Completed
from prefect.utilities.urls import url_for

from dq import config, notify, pipeline
from dq.config import Dataset
from dq.core.errors import BadRequest
from dq.core.records import Attempt
from dq.flows import artifacts
from dq.flows.connection import is_temporary
from dq.flows.states import error_state, safe_text, state_of, verdict
from dq.flows.tasks import Chain
from dq.notify import Delivery
from dq.notify.events import detail
from dq.operations import gating
from dq.pipeline import Request
from dq.pipeline.targets.dataset import DatasetTarget

# Past this many dates a run has one task a date: a task costs as much as gating a small
# date, and a graph of thousands cannot be read.
MOST_DATES_IN_DETAIL = 7
PUBLISHED = "dq.dataset.published"  # An event, once for a run that has published any date.


def resource_of(dataset: str) -> dict[str, Any]:
    return {"prefect.resource.id": f"dq.dataset.{dataset}", "prefect.resource.name": dataset}


def run_url(run_id: UUID | str | None = None) -> str | None:
    return None if is_temporary() else url_for("flow-run", obj_id=run_id or flow_run.id)


def gate(
    config_path: str,
    name: str,
    request: Request,
    choose: Callable[[Dataset], Sequence[date]],
    on_attempt: Callable[[Attempt], None] = lambda attempt: None,
    on_deliveries: Callable[[Sequence[Delivery]], None] = lambda deliveries: None,
) -> State:
    try:
        dataset = config.load(config_path).dataset(name)
        days = choose(dataset)
        runner = TaskRunner(dataset, len(days), on_deliveries)
        attempts = gating.gate(
            dataset, days, replace(request, run_url=run_url()), runner, on_attempt
        )
    except Exception as error:
        get_run_logger().error("%s", safe_text(error))
        if not isinstance(error, BadRequest | BrokenPipeError):  # The latter, as under `| head`.
            log_deliveries(notify.report_failure(config_path, name, safe_text(error), run_url()))
        return error_state(error)
    if any(attempt.outcome == "published" for attempt in attempts):
        emit_event(PUBLISHED, resource_of(name))
    with suppress(httpx.HTTPError):  # A busy server must not fail dates that are decided.
        _show(attempts)
    return state_of(attempts)


class TaskRunner(gating.Runner):
    """Each step of an attempt is a task, so the graph shows the branch that was taken."""

    def __init__(
        self, dataset: Dataset, dates: int, on_deliveries: Callable[[Sequence[Delivery]], None]
    ) -> None:
        self._chain, self._dates, self._on_deliveries = Chain(dataset), dates, on_deliveries
        self.scheduler = _task_runners_scheduler()

    def decide(self, target: DatasetTarget, day: date) -> Attempt:
        about = f"{target.name} {day}" if self._dates > 1 else ""
        if self._dates <= MOST_DATES_IN_DETAIL:
            attempt = pipeline.decide(target, day, self._chain.step(about))
        else:
            whole = partial(pipeline.decide, target, day)
            attempt = self._chain.run("gate", whole, about, lambda one: state_of([one]))
        _announce(attempt)
        return attempt

    def notify(self, attempts: Sequence[Attempt], send: Callable[[], list[Delivery]]) -> None:
        if self._dates > MOST_DATES_IN_DETAIL:  # Assets are recorded once, not once a date.
            if any(attempt.rows.quarantined + attempt.rows.held for attempt in attempts):
                self._chain.run("quarantine", lambda: None, "(asset record)")
            if any(attempt.outcome == "published" for attempt in attempts):
                self._chain.run("publish", lambda: None, "(asset record)")
        deliveries = self._chain.run("notify", send, state_of=_delivery_state)
        log_deliveries(deliveries)
        self._on_deliveries(deliveries)


def _task_runners_scheduler() -> str | None:
    """A flow that was given prefect-dask's task runner works on that runner's cluster."""
    context, prefect_dask = FlowRunContext.get(), sys.modules.get("prefect_dask")
    if context and prefect_dask and isinstance(context.task_runner, prefect_dask.DaskTaskRunner):
        return context.task_runner.client.scheduler.address
    return None


def _announce(attempt: Attempt) -> None:
    logger = get_run_logger()
    (logger.info if attempt.outcome == "published" else logger.warning)("%s", verdict(attempt))
    resource = resource_of(attempt.dataset) | {"dq.partition": str(attempt.partition)}
    emit_event(f"dq.evaluation.{attempt.outcome}", resource, payload=detail(attempt))


def _show(attempts: Sequence[Attempt]) -> None:
    if len(attempts) > 1:
        artifacts.show_run(attempts)
    if len(attempts) > MOST_DATES_IN_DETAIL:
        attempts = [attempt for attempt in attempts if attempt.outcome != "published"]
    for attempt in attempts[:MOST_DATES_IN_DETAIL]:
        artifacts.show_date(attempt)


def _delivery_state(deliveries: Sequence[Delivery]) -> State:
    failures = "; ".join(str(delivery) for delivery in deliveries if not delivery.delivered)
    return Completed(name="Undelivered", message=failures) if failures else Completed()


def log_deliveries(deliveries: Sequence[Delivery]) -> None:
    for delivery in deliveries:
        if not delivery.delivered:
            get_run_logger().warning("%s; the next run tries again", delivery)
        elif delivery.kind != "event":
            get_run_logger().info("%s", delivery)
