"""Audits of tables at rest, as a flow and as scheduled deployments."""

import datetime as dt
from contextlib import suppress
from typing import Any

import httpx
from prefect.events import emit_event
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from dq.config import load
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.flows import artifacts, status
from dq.flows.batch import log_deliveries
from dq.flows.definition import flow
from dq.flows.links import key_for, run_url
from dq.flows.states import NotPublished
from dq.notify import audits as alerts
from dq.notify import events, wording
from dq.operations.audits import audit_table
from dq.operations.watch import audit_standing


@flow("dq-audit", "audit {name}")
def audit(name: str, date: dt.date | None = None, config: str = "dq.yaml") -> Any:
    """Evaluate a table at rest, record its metrics and alert on a change.

    Args:
        name: Its name under `audits:` in dq.yaml.
        date: The audit's date. By default, the day that the run was scheduled for, less lag_days.
        config: The path of dq.yaml.
    """
    audited = load(config).audit(name)
    day = date or audited.date_at(flow_run.scheduled_start_time)
    attempt, deliveries = audit_table(audited, Partition.of(day), run_url=run_url())
    log_deliveries(deliveries)
    _show(attempt)
    status.show_one(audited.project, audit_standing(audited))
    result = alerts.result_of(attempt)
    message = wording.one_line("; ".join([alerts.headline(attempt), *wording.causes(attempt)]))
    if result == "passed":
        return Completed(name="Passed", message=message, data=attempt)
    return Failed(name=result.title(), message=message, data=NotPublished(message, [attempt]))


def _show(attempt: Attempt) -> None:
    resource = {"prefect.resource.id": f"dq.audit.{attempt.dataset}"}
    payload = events.detail(attempt) | alerts.detail(attempt)
    emit_event(f"dq.audit.{alerts.result_of(attempt)}", resource, payload=payload)
    with suppress(httpx.HTTPError):  # A busy server must not fail an audit that is decided.
        artifacts.show_rules(key_for("audit", attempt.dataset, "rules"), attempt.rules)
