"""Gates some dates and tells people, or rehearses doing so."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from dq import notify, pipeline
from dq.config import Dataset
from dq.core.errors import BadRequest, DqError
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.operations.dates import nothing_to_gate
from dq.pipeline import Request, RunContext
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.targets.dataset import DatasetTarget
from dq.pipeline.targets.rehearsal import Changes, Rehearsal

Send = Callable[[], list[notify.Delivery]]


class Runner:
    """How a run's parts are carried out: here as plain calls, and by the flows as tasks."""

    scheduler: str | None = None  # In place of the dataset's.

    def decide(self, target: DatasetTarget, partition: Partition) -> Attempt:
        return pipeline.decide(target, partition)

    def notify(self, attempts: Sequence[Attempt], send: Send) -> None:
        send()


def gate(
    dataset: Dataset,
    partitions: Sequence[Partition],
    request: Request,
    runner: Runner,
    on_attempt: Callable[[Attempt], None] = lambda attempt: None,
) -> list[Attempt]:
    """A date that was asked for and has no files is refused, once the others are gated."""
    project, attempts = dataset.project, []
    absent = [
        partition
        for partition in partitions
        if request.trigger != "run" and not files_of(dataset, partition)
    ]
    partitions = [partition for partition in partitions if partition not in absent]
    project.require_routes(dataset.name)
    notify.enrol(project, dataset)
    ledger = request.lake.ledger if request.lake else None
    try:
        for attempt in pipeline.gate_dates(
            dataset, partitions, request, runner.decide, runner.scheduler
        ):
            attempts.append(attempt)
            on_attempt(attempt)
    finally:
        runner.notify(attempts, partial(notify.deliver, project, dataset, attempts, ledger))
    if absent:
        raise nothing_to_gate(dataset, absent[0].date)
    return attempts


def launch(
    dataset: Dataset,
    partitions: list[Partition],
    request: Request,
    on_attempt: Callable[[Attempt], None],
    on_deliveries: Callable[[Sequence[notify.Delivery]], None],
) -> None:
    """What `dq.flows.launch` does, with no Prefect."""

    class Telling(Runner):
        def notify(self, attempts: Sequence[Attempt], send: Send) -> None:
            on_deliveries(send())

    try:
        gate(dataset, partitions, request, Telling(), on_attempt)
    except DqError as error:
        if not isinstance(error, BadRequest):
            notify.report_failure(dataset.project.path, dataset.name, error)
        raise


def dry_run(
    dataset: Dataset, partitions: Sequence[Partition], request: Request
) -> Iterator[tuple[Attempt, Changes]]:
    rehearsal = Rehearsal(dataset, RunContext(request), compare_rows=True)
    for partition in partitions:
        yield pipeline.decide(rehearsal, partition), rehearsal.changes.get(partition, Changes())
