"""Alerts that a run cannot send: it never started, it hangs, or it was killed."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

import httpx
from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from dq import notify
from dq.config import load
from dq.core.errors import DqError
from dq.flows import artifacts, markdown, status
from dq.flows.batch import log_deliveries
from dq.flows.crashes import report_crash
from dq.flows.definition import flow
from dq.flows.links import Links, run_url, status_url
from dq.flows.states import NAMES, NotPublished, error_state, verdict
from dq.notify import wording
from dq.operations import watch as watching
from dq.operations.standing import STATES, Standing


@flow("dq-watchdog", "watchdog")
def watch(config: str = "dq.yaml") -> Any:
    """Alert on missing and stuck dates, and retry failed alerts. Fails while any needs a person."""
    try:
        project = load(config)
    except DqError as error:
        log_deliveries(notify.report_failure(config, None, error, run_url(), only_once=True))
        status.show_all(config, [Standing(Path(config).name, "broken", None, str(error), "dq run")])
        return error_state(error)
    before = status.shown(project.path)
    rounds = list(watching.watch(project, run_url=run_url()))
    for each in rounds:
        for attempt in each.overdue:
            get_run_logger().warning("%s", verdict(attempt))
        log_deliveries(each.deliveries)
    status.show_all(project.path, [each.standing for each in rounds], before)
    with suppress(httpx.HTTPError):
        _show(project.path, rounds)
    return _state(rounds)


def _show(config_path: str, rounds: Sequence[watching.Round]) -> None:
    for each in rounds:  # A command may have decided a date without Prefect.
        artifacts.renew_dates(each.latest, Links(config_path, each.standing.dataset))
    if names := [each.standing.dataset for each in rounds if each.standing.in_trouble]:
        with get_client(sync_client=True) as client:  # Lists of runs show no message.
            client.set_flow_run_name(
                flow_run.id, f"watchdog: {', '.join(wording.first_few(names))}"
            )
        link = markdown.links({"Every dataset, as it stands now": status_url(config_path)})
        create_markdown_artifact(link, description="Where each dataset stands.")


def _state(rounds: Sequence[watching.Round]) -> State:
    troubled = [each.standing for each in rounds if each.standing.in_trouble]
    if not troubled:
        return Completed(name="AllClear", message="Nothing needs a person.", data=[])
    troubled.sort(key=lambda each: STATES.index(each.state))
    lines = [wording.one_line(f"{each.dataset}: {each.detail}") for each in troubled]
    message = "; ".join(wording.first_few(lines))
    overdue = any(each.overdue for each in rounds)
    name = "Overdue" if overdue else NAMES.get(troubled[0].state, NAMES["error"])
    attempts = [attempt for each in troubled for attempt in each.open]
    return Failed(name=name, message=message, data=NotPublished(message, attempts))


@flow("dq-crash-alert", "crash of {run_id}")
def crash_alert(run_id: UUID) -> None:
    """For an automation to start: no hook runs when a whole worker dies."""
    with get_client(sync_client=True) as client:
        run = client.read_flow_run(run_id)
    if run.state and run.state.is_crashed():
        report_crash(None, run, run.state)
