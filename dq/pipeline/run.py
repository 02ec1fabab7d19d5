"""A dataset's dates through the gate, without Prefect and without alerts."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import partial

from dq.config import Dataset
from dq.core.errors import DqError, unexpected
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.books import keep_books
from dq.pipeline.attempt import Step, call, decide
from dq.pipeline.failure import FAILURES, undecided
from dq.pipeline.raw.due import survey
from dq.pipeline.raw.learning import learn_gated
from dq.pipeline.run_context import Request, RunContext, executor_of
from dq.pipeline.targets.dataset import DatasetTarget
from dq.pipeline.undo.resumption import resume


def gate_dates(
    dataset: Dataset,
    days: Sequence[date],
    request: Request,
    each: Callable[[DatasetTarget, date], Attempt] = decide,
    scheduler: str | None = None,
) -> Iterator[Attempt]:
    """In this order, carrying on past a date that is not published."""
    if not days:
        return
    attempts = []
    with executor_of(dataset, scheduler) as executor:
        target = DatasetTarget(dataset, RunContext(request, executor))
        for day in days:
            attempts.append(each(target, day))
            yield attempts[-1]
    with suppress(DqError):  # The next run does it instead.
        learn_gated(dataset, attempts)
    try:
        keep_books(target.lake)
    except FAILURES as error:  # The dates are decided. A run with nothing to gate fails on it.
        cause = error if isinstance(error, DqError) else unexpected(error)
        logging.getLogger("dq").warning("the quality tables are behind the ledger: %s", cause)


def gate_date(
    dataset: Dataset, day: date, request: Request | None = None, step: Step = call
) -> Attempt:
    """A failure of any kind is an outcome, not an exception."""
    try:
        [attempt] = gate_dates(dataset, [day], request or Request(), partial(decide, step=step))
    except DqError as error:
        return undecided(Attempt.starting(dataset.name, day), error)
    return attempt


def run_dataset(
    dataset: Dataset, first: date | None = None, last: date | None = None
) -> list[Attempt]:
    """Gate every date that is due."""
    resume(lake := Lake(dataset))
    if not (due := survey(dataset, first, last, ledger=lake.ledger, learns=True).due):
        keep_books(lake)
    return list(gate_dates(dataset, due, Request(lake=lake)))
