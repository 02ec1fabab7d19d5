"""The gate's flows. Parameters carry the configuration's path, never its contents.

Each returns its attempts, or ends failed and raises `NotPublished` with them.
"""

import datetime as dt
from collections.abc import Sequence
from typing import Any

from prefect.client.orchestration import get_client
from prefect.context import FlowRunContext
from prefect.runtime import flow_run

from dq.config import Dataset
from dq.core.errors import BadRequest
from dq.core.partition import Partition
from dq.core.records import Trigger
from dq.flows import batch
from dq.flows.definition import flow
from dq.operations.dates import to_reprocess, to_run
from dq.pipeline import Request
from dq.pipeline.raw.discovery import files_by_partition


def tags_for(dataset: str, trigger: str) -> list[str]:
    return ["dq", dataset, trigger]


def _name_run(dataset: str, partitions: Sequence[Partition]) -> Sequence[Partition]:
    """For a flow that learns its dates only once it runs."""
    if partitions:
        with get_client(sync_client=True) as client:
            client.set_flow_run_name(flow_run.id, run_name(dataset, partitions))
    return partitions


def run_name(dataset: str, partitions: Sequence[Partition]) -> str:
    if len(partitions) < 2:
        return " ".join([dataset, *map(str, partitions)])
    return f"{dataset} {min(partitions)} to {max(partitions)} ({len(partitions):,} dates)"


def _name_from_dates() -> str:
    given = flow_run.parameters
    return run_name(given["dataset"], list(map(Partition.of, given["dates"])))


@flow("dq-gate-date", "{dataset} {date}")
def gate_date(
    dataset: str,
    date: dt.date,
    config: str = "dq.yaml",
    trigger: Trigger = "run",
    drop_missing: bool = False,
) -> Any:
    """Publish one date if it meets its rules; hold its rows in quarantine if it does not."""
    request = Request(trigger, drop_missing=drop_missing)
    return batch.gate(config, dataset, request, lambda _: [Partition.of(date)])


@flow("dq-gate-dates", _name_from_dates)
def gate_dates(
    dataset: str,
    dates: list[dt.date],
    config: str = "dq.yaml",
    trigger: Trigger = "run",
    drop_missing: bool = False,
) -> Any:
    """Gate these dates in order, carrying on past a blocked one."""
    request = Request(trigger, drop_missing=drop_missing)
    return batch.gate(config, dataset, request, lambda _: list(map(Partition.of, dates)))


@flow("dq-run", "{dataset} new dates")
def run(
    dataset: str, first: dt.date | None = None, last: dt.date | None = None, config: str = "dq.yaml"
) -> Any:
    """Gate each date whose raw files are new or changed, oldest first.

    Args:
        dataset: Its name in dq.yaml.
        first: Leave out earlier dates.
        last: Leave out later dates.
        config: The path of dq.yaml.
    """

    def due(found: Dataset) -> Sequence[Partition]:
        context = FlowRunContext.get()
        deployed = context and context.flow_run and context.flow_run.deployment_id
        expected = found.expected_at(flow_run.scheduled_start_time) if deployed else None
        survey = to_run(found, first, last, expected)
        is_empty = not (survey.due or survey.still_blocked) and (first or last)
        if is_empty and not files_by_partition(found, first, last):
            dates = f"from {first or 'the start'} to {last or 'today'}"
            raise BadRequest(f"{dataset}: no file matches {found.raw} {dates}")
        return _name_run(dataset, survey.due)

    return batch.gate(
        config, dataset, Request(), due, answers_for=lambda at: at.is_within(first, last)
    )


@flow("dq-reprocess", "{dataset} {date}")
def reprocess(
    dataset: str,
    date: dt.date,
    to: dt.date | None = None,
    config: str = "dq.yaml",
    drop_missing: bool = False,
) -> Any:
    """Gate a date again, from raw.

    Args:
        dataset: Its name in dq.yaml.
        date: The date to gate again.
        to: The last date, to reprocess a range.
        config: The path of dq.yaml.
        drop_missing: Withdraw the rows of published files that have expired from raw.
    """

    def chosen(found: Dataset) -> Sequence[Partition]:
        return _name_run(dataset, to_reprocess(found, date, to, drop_missing))

    return batch.gate(config, dataset, Request("reprocess", None, drop_missing), chosen)
