"""The body that every gate flow shares: each date through the pipeline, then notify."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import httpx
from prefect import get_run_logger
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.states import Completed

from dq import config, notify, pipeline
from dq.config import Dataset
from dq.core.errors import BadRequest
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.flows import artifacts, forms, status
from dq.flows.connection import is_temporary
from dq.flows.links import Links, run_url
from dq.flows.states import error_state, open_dates, safe_text, state_of, verdict, with_open_dates
from dq.flows.tasks import Chain
from dq.notify import Delivery
from dq.notify.events import detail
from dq.operations import gating
from dq.operations.gating import OnAttempt, OnDeliveries
from dq.operations.standing import Standing, standing
from dq.pipeline import Request
from dq.pipeline.raw.discovery import files_by_partition
from dq.pipeline.targets.dataset import DatasetTarget

# Past this many partitions a run has one task a date: a task costs as much as gating a small
# partition, and a graph of thousands cannot be read.
MOST_IN_DETAIL = 7
PUBLISHED = "dq.dataset.published"  # An event, once for a run that has published any date.


def resource_of(dataset: str) -> dict[str, Any]:
    return {"prefect.resource.id": f"dq.dataset.{dataset}", "prefect.resource.name": dataset}


def gate(
    config_path: str,
    name: str,
    request: Request,
    choose: Callable[[Dataset], Sequence[Partition]],
    on_attempt: OnAttempt = lambda attempt: None,
    on_deliveries: OnDeliveries = lambda deliveries: None,
    answers_for: Callable[[Partition], bool] = lambda partition: False,
) -> State:
    """`answers_for` picks the dates that keep the run from ending green, though it left them."""
    dataset = None
    try:
        dataset = config.load(config_path).dataset(name)
        partitions, links = choose(dataset), Links(dataset.project.path, name)
        runner = TaskRunner(dataset, len(partitions), links, on_deliveries)

        def tell(attempt: Attempt) -> None:
            runner.show(attempt)
            on_attempt(attempt)

        request = replace(request, run_url=run_url())
        attempts = gating.gate(dataset, partitions, request, runner, tell)
    except Exception as error:
        get_run_logger().error("%s", safe_text(error))
        if not isinstance(error, BadRequest | BrokenPipeError):  # The latter, as under `| head`.
            log_deliveries(notify.report_failure(config_path, name, safe_text(error), run_url()))
            if dataset:
                _renew_status(dataset)
        return error_state(error)
    if any(attempt.outcome == "published" for attempt in attempts):
        emit_event(PUBLISHED, resource_of(name))
    own, found = state_of(attempts), _renew_status(dataset)
    told = {(attempt.partition, attempt.outcome) for attempt in attempts}
    left = [a for a in (found.open if found else ()) if (a.partition, a.outcome) not in told]
    still_open = [attempt for attempt in left if answers_for(attempt.partition)]
    if len(attempts) > 1 or still_open:
        with suppress(httpx.HTTPError):  # A busy server must not fail dates that are decided.
            artifacts.show_run(name, attempts, still_open, links)
    if found and found.state == "never run" and not attempts and not files_by_partition(dataset):
        return Completed(name="Waiting", message=f"no file matches {dataset.raw} yet", data=[])
    if left and not still_open:
        own.message = f"{str(own.message).rstrip('.')}. {open_dates(left)}"
    return with_open_dates(own, attempts, still_open)


def conclude(dataset: Dataset, attempts: Sequence[Attempt]) -> State:
    """For the attempts of one date that were made outside the gate."""
    links = Links(dataset.project.path, dataset.name)
    for attempt in attempts:
        _announce(attempt)
    with suppress(httpx.HTTPError):
        for attempt in attempts[: artifacts.MOST_OF_A_DATE]:
            artifacts.show_date(attempt, links)
        artifacts.renew_dates(attempts[artifacts.MOST_OF_A_DATE :], links)
    _renew_status(dataset)
    return state_of(attempts)


def _renew_status(dataset: Dataset) -> Standing | None:
    if is_temporary():  # Nobody can look, and the command says what is open.
        return None
    status.show_one(dataset.project, found := standing(dataset))
    return found


class TaskRunner(gating.Runner):
    """Each step of an attempt is a task, so the graph shows the branch that was taken."""

    def __init__(
        self, dataset: Dataset, partitions: int, links: Links, on_deliveries: OnDeliveries
    ) -> None:
        super().__init__(on_deliveries, _task_runners_scheduler())
        self._chain, self._links = Chain(dataset), links
        self._is_single, self._in_detail = partitions == 1, partitions <= MOST_IN_DETAIL
        self._parts: list[Attempt] = []  # Those of the date that is under way.

    def decide(self, target: DatasetTarget, partition: Partition) -> Attempt:
        if not self._in_detail:  # Its date's task is made once it is decided.
            return pipeline.decide(target, partition)
        about = "" if self._is_single else forms.name_of(target.name, partition)
        return pipeline.decide(target, partition, self._chain.step(about))

    def show(self, attempt: Attempt) -> None:
        """Also for a retry that changed nothing, and so was never decided."""
        _announce(attempt)
        if not self._in_detail:
            self._end_date(before=attempt.partition)
            self._parts.append(attempt)
        is_news = not attempt.is_fine and (
            sum(not each.is_fine for each in self._parts) <= artifacts.MOST_OF_A_DATE
        )
        # At once, since the run may be cancelled. A busy server must not fail a decided date.
        with suppress(httpx.HTTPError):
            if self._in_detail or is_news:
                artifacts.show_date(attempt, self._links)
            else:
                artifacts.renew_dates([attempt], self._links)

    def _end_date(self, before: Partition | None = None) -> None:
        """A date has one task, which says how its partitions ended."""
        if self._parts and (day := self._parts[0].partition.date) != (before and before.date):
            parts, self._parts = self._parts, []
            self._chain.run("gate", lambda: parts, f"{parts[0].dataset} {day}", state_of)

    def notify(self, attempts: Sequence[Attempt], send: gating.Send) -> None:
        self._end_date()
        if not self._in_detail:  # Assets are recorded once, not once a date.
            if any(attempt.rows.quarantined + attempt.rows.held for attempt in attempts):
                self._chain.record("quarantine")
            if any(attempt.outcome == "published" for attempt in attempts):
                self._chain.record("publish")
        deliveries = self._chain.run("notify", send, state_of=_delivery_state)
        log_deliveries(deliveries)
        self.on_deliveries(deliveries)


def _task_runners_scheduler() -> str | None:
    """A flow that was given prefect-dask's task runner works on that runner's cluster."""
    context, prefect_dask = FlowRunContext.get(), sys.modules.get("prefect_dask")
    if context and prefect_dask and isinstance(context.task_runner, prefect_dask.DaskTaskRunner):
        return context.task_runner.client.scheduler.address
    return None


def _announce(attempt: Attempt) -> None:
    logger = get_run_logger()
    (logger.info if attempt.is_fine else logger.warning)("%s", verdict(attempt))
    resource = resource_of(attempt.dataset) | {"dq.partition": forms.name_of(attempt.partition)}
    emit_event(f"dq.evaluation.{attempt.outcome}", resource, payload=detail(attempt))


def _delivery_state(deliveries: Sequence[Delivery]) -> State:
    failures = "; ".join(str(delivery) for delivery in deliveries if not delivery.delivered)
    return Completed(name="Undelivered", message=failures) if failures else Completed()


def log_deliveries(deliveries: Sequence[Delivery]) -> None:
    for delivery in deliveries:
        if not delivery.delivered:
            get_run_logger().warning("%s; the next run tries again", delivery)
        elif delivery.kind != "event":
            get_run_logger().info("%s", delivery)
