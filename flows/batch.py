"""The body that every gate flow shares: each date through the pipeline, then notify."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import date
from functools import partial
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
from dq.errors import BadRequest
from dq.flows import artifacts
from dq.flows.connection import is_temporary
from dq.flows.states import error_state, safe_text, state_of, verdict
from dq.flows.tasks import Chain
from dq.notify.events import detail
from dq.records import Attempt, Trigger

# Past this many dates a run has one task a date: a task costs as much as gating a small
# date, and a graph of thousands cannot be read.
MOST_DATES_IN_DETAIL = 7


@dataclass
class Observer:
    """Follows a run from the same process. A flow's parameters cannot carry a callback."""

    on_attempt: Callable[[Attempt], None] = lambda attempt: None
    attempts: list[Attempt] = field(default_factory=list)
    deliveries: list[notify.Delivery] = field(default_factory=list)
    failure: Exception | None = None


_observer: ContextVar[Observer] = ContextVar("observer")


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def run_url(run_id: UUID | str | None = None) -> str | None:
    return None if is_temporary() else url_for("flow-run", obj_id=run_id or flow_run.id)


def gate(
    config_path: str,
    name: str,
    trigger: Trigger,
    choose: Callable[[Dataset], Sequence[date]],
    drop_missing: bool = False,
) -> State:
    observer = _observer.get(Observer())
    try:
        dataset = config.load(config_path).dataset(name)
        dataset.project.require_routes(name)
        _gate_and_notify(
            dataset, choose(dataset), pipeline.Request(trigger, run_url(), drop_missing), observer
        )
    except Exception as error:
        observer.failure = error
        get_run_logger().error("%s", safe_text(error))
        if not isinstance(error, BadRequest | BrokenPipeError):  # The latter, as under `| head`.
            log_deliveries(notify.report_failure(config_path, name, safe_text(error), run_url()))
        return error_state(error)
    return state_of(observer.attempts)


def _gate_and_notify(
    dataset: Dataset, days: Sequence[date], request: pipeline.Request, observer: Observer
) -> None:
    chain, attempts = Chain(dataset), observer.attempts
    notify.enrol(dataset.project, dataset)
    try:
        with pipeline.beginning(dataset, days, request, _task_runners_scheduler()) as start:
            for day in days:
                attempts.append(_gate_one(chain, dataset, day, start, len(days)))
                _announce(attempts[-1])
                observer.on_attempt(attempts[-1])
        if len(days) > MOST_DATES_IN_DETAIL:
            _record_assets(chain, attempts)
    finally:
        send = partial(notify.deliver, dataset.project, dataset, attempts)
        observer.deliveries = chain.run("notify", send, state_of=_delivery_state)
        log_deliveries(observer.deliveries)
    with suppress(httpx.HTTPError):  # A busy server must not fail dates that are decided.
        _show(attempts)


def _task_runners_scheduler() -> str | None:
    """A flow that was given prefect-dask's task runner works on that runner's cluster."""
    context, prefect_dask = FlowRunContext.get(), sys.modules.get("prefect_dask")
    if context and prefect_dask and isinstance(context.task_runner, prefect_dask.DaskTaskRunner):
        return context.task_runner.client.scheduler.address
    return None


def _gate_one(
    chain: Chain, dataset: Dataset, day: date, start: "pipeline.Begin", among: int
) -> Attempt:
    whole = partial(pipeline.gate_date, dataset, day, start=start)
    if among <= MOST_DATES_IN_DETAIL:
        return whole(steps=chain.steps(day if among > 1 else None))
    return chain.run("gate", whole, f"{dataset.name} {day}", lambda one: state_of([one]))


def _record_assets(chain: Chain, attempts: Sequence[Attempt]) -> None:
    """Once for a long run, in place of once a date."""
    if any(attempt.rows.quarantined + attempt.rows.held for attempt in attempts):
        chain.run("quarantine", lambda: None, "(asset record)")
    if any(attempt.outcome == "published" for attempt in attempts):
        chain.run("publish", lambda: None, "(asset record)")


def _announce(attempt: Attempt) -> None:
    logger = get_run_logger()
    (logger.info if attempt.outcome == "published" else logger.warning)("%s", verdict(attempt))
    resource = {
        "prefect.resource.id": f"dq.dataset.{attempt.dataset}",
        "prefect.resource.name": attempt.dataset,
        "dq.partition": str(attempt.partition),
    }
    emit_event(f"dq.evaluation.{attempt.outcome}", resource, payload=detail(attempt))


def _show(attempts: Sequence[Attempt]) -> None:
    if len(attempts) > 1:
        artifacts.show_run(attempts)
    if len(attempts) > MOST_DATES_IN_DETAIL:
        attempts = [attempt for attempt in attempts if attempt.outcome != "published"]
    for attempt in attempts[:MOST_DATES_IN_DETAIL]:
        artifacts.show_date(attempt)


def _delivery_state(deliveries: Sequence[notify.Delivery]) -> State:
    failures = "; ".join(str(delivery) for delivery in deliveries if not delivery.delivered)
    return Completed(name="Undelivered", message=failures) if failures else Completed()


def log_deliveries(deliveries: Sequence[notify.Delivery]) -> None:
    for delivery in deliveries:
        if not delivery.delivered:
            get_run_logger().warning("%s; the next run tries again", delivery)
        elif delivery.kind != "event":
            get_run_logger().info("%s", delivery)
