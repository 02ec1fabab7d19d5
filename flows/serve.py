"""Every deployment of a project, and the process that runs them."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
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
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType

from dq.config import Project, serving
from dq.config.subject import Checked
from dq.core.hosts import LOOPBACK
from dq.flows import (
    audit,
    batch,
    connection,
    gate,
    land,
    repair,
    restarts,
    status,
    upkeep,
    watchdog,
)
from dq.flows.restarts import WATCHDOG_TAG
from dq.flows.server import local_server
from dq.operations.standing import standings
from dq.operations.watch import audit_standing
from dq.report.live import report_server


def deployments(project: Project, watch_every: timedelta) -> list[RunnerDeployment]:
    found = []

    def add(flow: Flow, name: str, parameters: dict[str, str], **options: Any) -> None:
        deployment = RunnerDeployment.from_flow(
            flow,
            name=name,
            parameters={**parameters, "config": project.path},
            entrypoint_type=EntrypointType.MODULE_PATH,
            version=restarts.VERSION,  # Or, in a git repository, Prefect puts the commit there.
            **options,
        )
        found.append(deployment)

    def offer(flow: Flow, subject: Checked, cron: str | None = None, **options: Any) -> None:
        """Named for the subject and for what the flow does to it."""
        name, action = subject.name, flow.name.removeprefix("dq-")
        options["schedule"] = Cron(cron, timezone=subject.timezone) if cron else None
        parameters = {"name" if flow is audit.audit else "dataset": name}
        add(flow, f"{name}-{action}", parameters, tags=gate.tags_for(name, action), **options)

    datasets = project.datasets.values()
    for dataset in datasets:
        triggers = [
            DeploymentEventTrigger(expect={batch.PUBLISHED}, match=batch.resource_of(other))
            for other in dict.fromkeys(dataset.upstream.values())
        ]
        cron = dataset.schedule.cron if dataset.schedule else None
        # A second run would only race the first for the same dates.
        offer(gate.run, dataset, cron, triggers=triggers, concurrency_limit=1)
    for dataset in datasets:
        for flow in (gate.reprocess, repair.repair, upkeep.waive, upkeep.retract):
            offer(flow, dataset)
        schedule = None if dataset.maintenance == "off" else dataset.maintenance
        offer(upkeep.maintain, dataset, schedule)
    for table in project.audits.values():
        offer(audit.audit, table, table.schedule)
    for dataset in datasets:
        if dataset.stream:
            offer(land.land, dataset, dataset.stream.schedule, concurrency_limit=1)
    # Named for a dataset, which is unique on a server, so that projects can share one.
    name = "-".join([*sorted(project.datasets)[:1], "watchdog"])
    add(watchdog.watch, name, {}, tags=[WATCHDOG_TAG], interval=watch_every)
    return found


@contextmanager
def hosting(
    project: Project, host: str, port: int, report_port: int | None, warn: Callable[[str], None]
) -> Iterator[dict[str, str]]:
    """Starts the report, and a Prefect server unless one is set. Yields the URLs of both."""
    before = serving.last(project.path)
    # The same port as last time keeps the links in old alerts alive.
    ports = [report_port] if report_port else [before.report_port if before else 0, 0]
    with ExitStack() as stack:
        announce, own_api = stack.enter_context(serving.claimed(project.path, warn)), None
        if api_url := connection.configured_api():
            connection.check_reachable(api_url)
        else:
            if host not in LOOPBACK and get_current_settings().server.api.auth_string is None:
                fix = "set PREFECT_SERVER_API_AUTH_STRING and PREFECT_API_AUTH_STRING"
                warn(f"Whoever can reach {host} can run code here; {fix}.")
            api_url = own_api = stack.enter_context(local_server(host, port))
        ui_url = stack.enter_context(connection.using(api_url))
        report_port = stack.enter_context(report_server(project.path, ports))
        announce(here := serving.Serving(report_port=report_port, api_url=own_api))
        yield {"report": here.report_url(), "ui": ui_url}


def serve(
    project: Project,
    wanted: list[RunnerDeployment],
    limit: int,
    on_ready: Callable[[list[str]], None],
) -> None:
    """Runs until interrupted, and then pauses the schedules.

    `on_ready` is given the names of the deployments that stay paused.
    """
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
