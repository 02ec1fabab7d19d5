"""A dataset's dates through the gate, without Prefect and without alerts."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import partial

from dq.config import Dataset
from dq.core.errors import DqError, unexpected
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.summaries import summarise
from dq.pipeline.attempt import Step, call, decide
from dq.pipeline.changes.due import borrowers
from dq.pipeline.failure import FAILURES, undecided
from dq.pipeline.raw.due import survey
from dq.pipeline.raw.learning import learn_gated
from dq.pipeline.references import declined
from dq.pipeline.references.retry import Retry
from dq.pipeline.run_context import Request, RunContext, executor_of
from dq.pipeline.targets import grouping
from dq.pipeline.targets.ahead import Ahead
from dq.pipeline.targets.dataset import DatasetTarget
from dq.pipeline.targets.rehearsal import Rehearsal
from dq.pipeline.undo.handover import hand_over
from dq.pipeline.undo.resumption import resume

MOST_ALONE = 7  # A run with more partitions decides them in groups.
MOST_ATTEMPTS = 5  # Of one partition in one run, while others keep changing its lenders.


def gate_dates(
    dataset: Dataset,
    partitions: Sequence[Partition],
    request: Request,
    each: Callable[[DatasetTarget, Partition], Attempt] = decide,
    scheduler: str | None = None,
) -> Iterator[Attempt]:
    """In this order, carrying on past one that is not published. `each` decides one alone."""
    if not partitions:
        return
    attempts = list[Attempt]()
    with executor_of(dataset, scheduler) as executor:
        target = DatasetTarget(dataset, RunContext(request, executor))
        is_many, ahead = len(partitions) > MOST_ALONE, Ahead(target.lake, target.context)
        while left := partitions[len(attempts) :]:
            if is_many and (group := grouping.next_group(target, left)):
                decided = grouping.decide_together(target, ahead, group)
            else:
                decided = [_left_standing(target, left[0]) or each(target, left[0])]
            attempts += decided
            yield from decided
        for attempt in _of_borrowers(target, each, attempts):
            attempts.append(attempt)
            yield attempt
    with suppress(DqError):  # The next run does it instead.
        learn_gated(dataset, ledger := target.lake.ledger, attempts)
        if len({partition.date for partition in partitions}) > 1:  # It need not look at them.
            ledger.refresh()
            survey(dataset, ledger=ledger, learns=True, unpacks=0)
    try:
        summarise(target.lake)
    except FAILURES as error:  # The dates are decided. A run with nothing to gate fails on it.
        cause = error if isinstance(error, DqError) else unexpected(error)
        logging.getLogger("dq").warning("the quality tables are behind the ledger: %s", cause)


def _of_borrowers(
    after: DatasetTarget, each: Callable[[DatasetTarget, Partition], Attempt], made: list[Attempt]
) -> Iterator[Attempt]:
    """One that takes other values may in turn have lent them. `made` grows as they are gated."""
    lake, context = after.lake, after.context
    if lake.dataset.changes != "debezium":
        return
    request = Request("run", context.request.run_url, lake=lake)  # Nobody asked for these.
    target = DatasetTarget(lake.dataset, RunContext(request, context.executor))
    while True:
        spent = {a.partition for a in made if a.outcome not in ("published", "blocked")}
        spent |= {at for at, n in Counter(a.partition for a in made).items() if n >= MOST_ATTEMPTS}
        if not (due := [at for at in borrowers(lake.dataset, lake.ledger).due if at not in spent]):
            return
        yield from (each(target, partition) for partition in due)


def _left_standing(target: DatasetTarget, partition: Partition) -> Attempt | None:
    """A retry is rehearsed first, so that one which is to change nothing is no attempt."""
    lake, claim = target.lake, Attempt.starting(target.name, partition)
    with suppress(DqError):  # The attempt meets it too, and records it.
        if (retry := Retry.of(lake, target.context, claim)) and retry.is_latest:
            lake.catch_up(partition)
            if (rehearsed := decide(Rehearsal(lake.dataset, target.context), partition)).number:
                declined.note(lake.dataset, rehearsed)
                return rehearsed
    return None


def gate_date(
    dataset: Dataset, day: date | Partition, request: Request | None = None, step: Step = call
) -> Attempt:
    """A failure of any kind is an outcome, not an exception."""
    partition = Partition.parse(str(day))
    try:
        attempt, *_ = gate_dates(
            dataset, [partition], request or Request(), partial(decide, step=step)
        )
    except DqError as error:
        return undecided(Attempt.starting(dataset.name, partition), error)
    return attempt


def run_dataset(
    dataset: Dataset, first: date | None = None, last: date | None = None
) -> list[Attempt]:
    """Gate every date that is due."""
    resume(lake := Lake(dataset))
    found = survey(dataset, first, last, ledger=lake.ledger, learns=True)
    hand_over(lake, found.handed_over)
    if not found.due:
        summarise(lake)
    return list(gate_dates(dataset, found.due, Request(lake=lake)))
