"""Gates some dates and tells people, or rehearses doing so."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import partial

from dq import notify, pipeline
from dq.config import Dataset
from dq.core.errors import BadRequest, DqError
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.ledger.attempts import Ledger
from dq.operations.dates import nothing_to_gate, to_run
from dq.pipeline import Request, RunContext, Survey, gate_dates
from dq.pipeline.attempt import Step, call
from dq.pipeline.changes.due import borrowers
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.targets.dataset import DatasetTarget
from dq.pipeline.targets.rehearsal import Changes, Rehearsal

Send = Callable[[], list[notify.Delivery]]
OnAttempt = Callable[[Attempt], None]
OnDeliveries = Callable[[Sequence[notify.Delivery]], None]


@dataclass
class Runner:
    """How a run's parts are carried out: here as plain calls, and by the flows as tasks."""

    on_deliveries: OnDeliveries = lambda deliveries: None
    scheduler: str | None = None  # In place of the dataset's.

    def decide(self, target: DatasetTarget, partition: Partition) -> Attempt:
        return pipeline.decide(target, partition)

    def notify(self, attempts: Sequence[Attempt], send: Send) -> None:
        self.on_deliveries(send())


def gate(
    dataset: Dataset,
    partitions: Sequence[Partition],
    request: Request,
    runner: Runner,
    on_attempt: OnAttempt = lambda attempt: None,
) -> list[Attempt]:
    """A date that was asked for and has no files is refused, once the others are gated."""
    project, attempts = dataset.project, []
    ledger, absent = request.lake.ledger if request.lake else None, []
    if request.trigger != "run":
        known = ledger or Ledger(dataset)
        absent = [at for at in partitions if not files_of(dataset, at, known)]
    present = [at for at in partitions if at not in absent]
    project.require_routes(dataset.name)
    notify.enrol(dataset)
    try:
        for attempt in gate_dates(dataset, present, request, runner.decide, runner.scheduler):
            attempts.append(attempt)
            on_attempt(attempt)
    finally:
        runner.notify(attempts, partial(notify.deliver, dataset, attempts, ledger))
    if dataset.changes:
        stranded = borrowers(dataset, ledger or Lake(dataset).ledger).stranded
        runner.on_deliveries(notify.report_stranded(dataset, stranded))
    if absent:
        raise nothing_to_gate(dataset, absent[0])
    return attempts


@contextmanager
def reporting_failure(config_path: str, name: str | None, dry_run: bool) -> Iterator[None]:
    """Tells the dataset's routes, or every dataset's, of a failure that is no date's outcome."""
    try:
        yield
    except DqError as error:
        if not (dry_run or isinstance(error, BadRequest)):
            notify.report_failure(config_path, name, error)
        raise


def prepare(
    dataset: Dataset, first: date | None, last: date | None, dry_run: bool
) -> tuple[Survey, Request]:
    """What `dq run` is to gate. If that is nothing, alerts that are still owed go out here."""
    with reporting_failure(dataset.project.path, dataset.name, dry_run):
        if not dry_run:
            dataset.project.require_routes(dataset.name)
        lake = Lake(dataset)
        survey = to_run(dataset, first, last, dry_run=dry_run, lake=lake)
    if not (survey.due or dry_run) and notify.pending(dataset, lake.ledger):
        notify.deliver(dataset, (), lake.ledger)
    if not (survey.due or dry_run):
        notify.report_stranded(dataset, survey.stranded)
    return survey, Request(lake=lake)


def dry_run(
    dataset: Dataset, partitions: Sequence[Partition], request: Request, step: Step = call
) -> Iterator[tuple[Attempt, Changes]]:
    rehearsal = Rehearsal(dataset, RunContext(request), compare_rows=True)
    for partition in partitions:
        attempt = pipeline.decide(rehearsal, partition, step)
        yield attempt, rehearsal.changes.get(partition, Changes())
