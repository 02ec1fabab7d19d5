"""What one `dq serve` takes over from the last: people's pauses, and work that was cut short."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from uuid import UUID, uuid4

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import State
from prefect.client.schemas.responses import DeploymentResponse
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed, Scheduled

from dq.config import Project
from dq.core.errors import DqError
from dq.flows.crashes import report_cut_short
from dq.lake.ledger.attempts import Ledger

WATCHDOG_TAG = "dq-watchdog"
STOPPED_TAG = "dq-stopped"  # On a deployment that `dq serve` paused, as opposed to a person.
# Deployments that were served together share a version, by which the next start knows them.
VERSION = "dq-"
PAGE = 200


def _served_before(client: SyncPrefectClient) -> Iterator[DeploymentResponse]:
    for offset in count(0, PAGE):
        page = client.read_deployments(limit=PAGE, offset=offset)
        yield from (each for each in page if (each.entrypoint or "").startswith("dq.flows."))
        if len(page) < PAGE:
            return


def take_over(
    client: SyncPrefectClient, project: Project, wanted: Sequence[RunnerDeployment]
) -> list[RunnerDeployment]:
    """Deletes the project's deployments that nothing would serve. Returns `wanted`, as paused."""
    before = {each.name: each for each in _served_before(client)}
    names = {each.name for each in wanted}
    versions = {before[name].version for name in names & set(before) if _is_marked(before[name])}
    watchdogs = {f"{name}-watchdog" for name in project.datasets}
    for old in before.values():
        here = old.parameters.get("config") == project.path and not old.work_pool_name
        if old.name not in names and here and (old.version in versions or old.name in watchdogs):
            client.delete_deployment(old.id)
    version = VERSION + uuid4().hex[:8]
    return [_as_left(each, before.get(each.name), version) for each in wanted]


def _is_marked(old: DeploymentResponse) -> bool:
    """Release 0.1.0 did not say which pauses were its own."""
    return (old.version or "").startswith(VERSION)


def _as_left(
    new: RunnerDeployment, old: DeploymentResponse | None, version: str
) -> RunnerDeployment:
    paused = bool(old and old.paused and _is_marked(old) and STOPPED_TAG not in old.tags)
    active = not old or all(schedule.active for schedule in old.schedules)
    schedules = [each.model_copy(update={"active": active}) for each in new.schedules or []]
    return new.model_copy(update={"version": version, "paused": paused, "schedules": schedules})


def is_held(deployment: RunnerDeployment) -> bool:
    """Whether a person has paused it, or its schedule."""
    return bool(deployment.paused) or not all(s.active for s in deployment.schedules or [])


def pause(client: SyncPrefectClient, names: Collection[str]) -> None:
    """Or a shared server would pile up runs that nothing starts."""
    with suppress(httpx.HTTPError):  # The server has gone.
        for old in _served_before(client):
            if old.name in names and not old.paused:
                stopped = DeploymentUpdate(paused=True, tags=[*old.tags, STOPPED_TAG])
                with suppress(ObjectNotFound):
                    client.update_deployment(old.id, stopped)


def resume(
    client: SyncPrefectClient, project: Project, served: Mapping[UUID, RunnerDeployment]
) -> None:
    """End the runs that lost their process, which frees their slots, and start their work again."""
    under_way = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
    chosen = FlowRunFilter.model_validate(
        {"deployment_id": {"any_": [*served]}, "state": under_way}
    )
    again, why = set(), "`dq serve` ended while it ran"
    for run in client.read_flow_runs(flow_run_filter=chosen):
        assert run.state and run.deployment_id
        cancelled = run.state.is_cancelling()
        ended: State = Cancelled(message=why) if cancelled else Crashed(message=why)
        client.set_flow_run_state(run.id, ended, force=True)
        if not cancelled and WATCHDOG_TAG not in run.tags:
            report_cut_short(run, f"the run crashed: {why}")
            # At its own time, which says which date it expects.
            when: State = Scheduled(scheduled_time=run.expected_start_time)
            client.create_flow_run_from_deployment(
                run.deployment_id, parameters=run.parameters, state=when
            )
            again.add(run.parameters.get("dataset"))
    # A clean stop ends its runs itself, and only the ledger remembers them.
    runs = {f"{name}-run": dataset for name, dataset in project.datasets.items()}
    for deployment_id, each in served.items():
        if (dataset := runs.get(each.name)) and dataset.name not in again and not is_held(each):
            with suppress(DqError):  # The watchdog reports it.
                dated = Ledger(dataset).by_partition().values()
                if any(tried[-1].state != "done" for tried in dated):
                    client.create_flow_run_from_deployment(deployment_id)
