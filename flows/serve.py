"""Every deployment of a project, and the process that runs them."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any, cast
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import get_client
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.exceptions import TerminationSignal
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from dq.config import Project
from dq.flows import audit, batch, gate, land, restarts, status, upkeep, watchdog
from dq.flows.connection import beat_often
from dq.flows.restarts import WATCHDOG_TAG
from dq.operations.standing import standings
from dq.operations.watch import audit_standing


def deployment(
    flow: Flow, name: str, project: Project, parameters: dict[str, Any], **options: Any
) -> RunnerDeployment:
    return RunnerDeployment.from_flow(
        flow,
        name=name,
        parameters={**parameters, "config": project.path},
        entrypoint_type=EntrypointType.MODULE_PATH,
        version=restarts.VERSION,  # Or, in a git repository, Prefect puts the commit there.
        **options,
    )


def gate_deployments(project: Project) -> Iterator[RunnerDeployment]:
    for name, dataset in project.datasets.items():
        cron = dataset.schedule and Cron(dataset.schedule.cron, timezone=dataset.timezone)
        yield deployment(
            gate.run,
            f"{name}-run",
            project,
            {"dataset": name},
            tags=gate.tags_for(name, "run"),
            schedule=cron,
            triggers=[
                DeploymentEventTrigger(expect={batch.PUBLISHED}, match=batch.resource_of(other))
                for other in dict.fromkeys(dataset.upstream.values())
            ],
            concurrency_limit=1,  # A second run would only race the first for the same dates.
        )


UPKEEP: dict[str, Flow] = {
    "reprocess": gate.reprocess,
    "waive": upkeep.waive,
    "retract": upkeep.retract,
    "maintain": upkeep.maintain,
}


def upkeep_deployments(project: Project) -> Iterator[RunnerDeployment]:
    for name, dataset in project.datasets.items():
        for action, flow in UPKEEP.items():
            timed = flow is upkeep.maintain and dataset.maintenance != "off"
            cron = Cron(dataset.maintenance, timezone=dataset.timezone) if timed else None
            options = {"tags": gate.tags_for(name, action), "schedule": cron}
            yield deployment(flow, f"{name}-{action}", project, {"dataset": name}, **options)


def audit_deployments(project: Project) -> Iterator[RunnerDeployment]:
    for name, table in project.audits.items():
        cron = table.schedule and Cron(table.schedule, timezone=table.timezone)
        tags = gate.tags_for(name, "audit")
        yield deployment(
            audit.audit, f"{name}-audit", project, {"name": name}, tags=tags, schedule=cron
        )


def land_deployments(project: Project) -> Iterator[RunnerDeployment]:
    for name, dataset in project.datasets.items():
        if stream := dataset.stream:
            yield deployment(
                land.land,
                f"{name}-land",
                project,
                {"dataset": name},
                tags=gate.tags_for(name, "land"),
                schedule=stream.schedule and Cron(stream.schedule, timezone=dataset.timezone),
                concurrency_limit=1,
            )


# Each yields the deployments of one kind of work.
SOURCES: list[Callable[[Project], Iterator[RunnerDeployment]]] = [
    gate_deployments,
    upkeep_deployments,
    audit_deployments,
    land_deployments,
]


def deployments(project: Project, watch_every: timedelta) -> list[RunnerDeployment]:
    # Named for a dataset, which is unique on a server, so that projects can share one.
    name = "-".join([*sorted(project.datasets)[:1], "watchdog"])
    guard = deployment(watchdog.watch, name, project, {}, tags=[WATCHDOG_TAG], interval=watch_every)
    return [*(each for source in SOURCES for each in source(project)), guard]


def serve(
    project: Project,
    wanted: list[RunnerDeployment],
    limit: int,
    on_ready: Callable[[list[str]], None],
) -> None:
    """Runs until interrupted, and then pauses the schedules.

    `on_ready` is given the names of the deployments that stay paused.
    """
    beat_often()
    # The watchdog has a runner to itself, or the hung runs that it looks for would keep it queued.
    work, guard = (Runner(limit=most, pause_on_shutdown=False) for most in (limit, 1))
    served: dict[UUID, RunnerDeployment] = {}
    with get_client(sync_client=True) as client, suppress(KeyboardInterrupt, TerminationSignal):
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Until a runner takes it.
        try:
            for each in restarts.take_over(client, project, wanted):
                runner = guard if WATCHDOG_TAG in each.tags else work
                served[cast(UUID, runner.add_deployment(each))] = each
            restarts.resume(client, project, served)
            audits = map(audit_standing, project.audits.values())
            status.show_all(project.path, [*standings(project.chosen(None)), *audits])
            on_ready([each.name for each in served.values() if restarts.is_held(each)])
            asyncio.run(_run_both(work, guard))
        finally:
            restarts.pause(client, {each.name for each in wanted})


async def _run_both(work: Runner, guard: Runner) -> None:
    running = [asyncio.create_task(runner.start()) for runner in (guard, work)]
    try:
        ended, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
    finally:  # SIGTERM reaches only the runner that started last.
        for task in running:
            task.cancel()
        await asyncio.wait(running)
    ended.pop().result()
