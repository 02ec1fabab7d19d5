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
from dq.core.plural import counted
from dq.core.records import Trigger
from dq.flows import batch, forms
from dq.flows.definition import flow
from dq.lake.ledger.attempts import Ledger
from dq.notify import wording
from dq.operations.dates import to_reprocess, to_run
from dq.operations.naming import named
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
        return forms.name_of(dataset, *partitions)
    ends = (at.whole if at.unit == "file" else at for at in (min(partitions), max(partitions)))
    span = " to ".join(map(str, dict.fromkeys(ends)))
    return f"{dataset} {span} ({counted(len(partitions), wording.noun_of(partitions))})"


def _name_from_dates() -> str:
    given = flow_run.parameters
    return run_name(given["dataset"], list(map(Partition.of, given["dates"])))


@flow("dq-gate-date", forms.run_name)
def gate_date(
    dataset: str,
    date: dt.date,
    config: str = "dq.yaml",
    trigger: Trigger = "run",
    drop_missing: bool = False,
    hour: int | None = None,
    file: str = "",
) -> Any:
    """Publish one date, hour or file if it meets its rules, and otherwise quarantine its rows."""
    request = Request(trigger, drop_missing=drop_missing)
    given = forms.partition_of(date, hour, file)
    return batch.gate(config, dataset, request, lambda found: named(found, given))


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

    def chosen(found: Dataset) -> Sequence[Partition]:
        ledger = Ledger(found)
        return [at for day in dates for at in named(found, Partition.of(day), ledger=ledger)]

    return batch.gate(config, dataset, request, chosen)


@flow("dq-run", "{dataset} new dates")
def run(
    dataset: str, first: dt.date | None = None, last: dt.date | None = None, config: str = "dq.yaml"
) -> Any:
    """Gate what is new or changed in raw, oldest first.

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


@flow("dq-reprocess", forms.run_name)
def reprocess(
    dataset: str,
    date: dt.date,
    to: dt.date | None = None,
    hour: int | None = None,
    file: str = "",
    config: str = "dq.yaml",
    drop_missing: bool = False,
) -> Any:
    """Gate a date, an hour or a file again, from raw.

    Args:
        dataset: Its name in dq.yaml.
        date: The date to gate again.
        to: The last date, to reprocess a range.
        hour: If the dataset is gated by hour, only this one, from 0 to 23.
        file: If it is gated by file, only the one of this name.
        config: The path of dq.yaml.
        drop_missing: Withdraw the rows of published files that have expired from raw.
    """

    def chosen(found: Dataset) -> Sequence[Partition]:
        if to and file:
            raise BadRequest("a range has all of its dates' files; leave `to` or `file` empty")
        first = forms.partition_of(date, hour, file)
        return _name_run(dataset, to_reprocess(found, first, to, drop_missing))

    return batch.gate(config, dataset, Request("reprocess", None, drop_missing), chosen)
