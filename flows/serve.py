"""Every deployment of a project, and the process that runs them."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import prefect
from prefect import Flow
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from dq.config import Project
from dq.flows import audit, gate, watchdog
from dq.flows.schedule import expected_date
from dq.history.audited import Audited


def deployment(
    flow: Flow, name: str, project: Project, parameters: dict[str, Any], **options: Any
) -> RunnerDeployment:
    return RunnerDeployment.from_flow(
        flow,
        name=name,
        parameters={**parameters, "config": project.path},
        entrypoint_type=EntrypointType.MODULE_PATH,
        **options,
    )


def gate_deployments(project: Project) -> Iterator[RunnerDeployment]:
    for name, dataset in project.datasets.items():
        expected_date(dataset, datetime.now(UTC))  # Refuses a bad cron now, not at each run.
        cron = dataset.schedule and Cron(dataset.schedule.cron, timezone=dataset.timezone)
        yield deployment(
            gate.run,
            f"{name}-run",
            project,
            {"dataset": name},
            tags=gate.tags_for(name, "run"),
            schedule=cron,
            concurrency_limit=1,  # A second run would only race the first for the same dates.
        )
        tags = gate.tags_for(name, "reprocess")
        yield deployment(gate.reprocess, f"{name}-reprocess", project, {"dataset": name}, tags=tags)


def audit_deployments(project: Project) -> Iterator[RunnerDeployment]:
    for name in project.audits:
        table = Audited.of(project, name)
        expected_date(table, datetime.now(UTC))  # Refuses a bad cron.
        cron = table.schedule and Cron(table.schedule.cron, timezone=table.timezone)
        tags = gate.tags_for(name, "audit")
        yield deployment(
            audit.audit, f"{name}-audit", project, {"name": name}, tags=tags, schedule=cron
        )


# Each yields the deployments of one kind of work.
SOURCES: list[Callable[[Project], Iterator[RunnerDeployment]]] = [
    gate_deployments,
    audit_deployments,
]


def deployments(project: Project, watch_every: timedelta) -> list[RunnerDeployment]:
    # Named for a dataset, which is unique on a server, so that projects can share one.
    name = "-".join([*sorted(project.datasets)[:1], "watchdog"])
    guard = deployment(
        watchdog.watch, name, project, {}, tags=["dq-watchdog"], interval=watch_every
    )
    return [*(each for source in SOURCES for each in source(project)), guard]


def serve(served: list[RunnerDeployment], limit: int) -> None:
    """Runs until interrupted. Prefect then pauses the schedules."""
    prefect.serve(*served, limit=limit, print_starting_message=False)
