"""The order of the steps, written once for the flows, the Python API and the tests."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial

from dq.config import Dataset
from dq.errors import DqError
from dq.lake import Lake
from dq.lake.retries import MOST_TRIES
from dq.pipeline import commit
from dq.pipeline.choose import choose
from dq.pipeline.due import survey
from dq.pipeline.evaluate import evaluate
from dq.pipeline.failure import FAILURES, given_up, undecided
from dq.pipeline.ingest import ingest
from dq.pipeline.quarantine import quarantine
from dq.pipeline.work import Request, Work
from dq.records import Attempt

Begin = Callable[[date], Work]


@dataclass(frozen=True)
class Steps:
    """The flows put a Prefect task around each."""

    ingest: Callable[[Work], None] = ingest
    evaluate: Callable[[Work], None] = evaluate
    choose: Callable[[Work], bool] = choose
    quarantine: Callable[[Work], None] = quarantine
    publish: Callable[[Work], None] = commit.publish
    hold: Callable[[Work], None] = commit.hold

    def take(self, work: Work) -> None:
        self.ingest(work)
        self.evaluate(work)
        if self.choose(work):
            self.quarantine(work)
            self.publish(work)
        if work.attempt.causes:
            self.hold(work)


def run_dataset(
    dataset: Dataset, first: date | None = None, last: date | None = None
) -> list[Attempt]:
    """Gate every date that is due, without Prefect and without alerts."""
    days = survey(dataset, first, last).due
    with beginning(dataset, days, Request()) as start:
        return [gate_date(dataset, day, start=start) for day in days]


@contextmanager
def beginning(
    dataset: Dataset, days: Sequence[date], request: Request, scheduler: str | None = None
) -> Iterator[Begin]:
    """How to begin each of these dates, in this order: here, or on the dataset's cluster."""
    address = scheduler or dataset.project.scheduler_of(dataset)
    if not (address and days):
        yield partial(begin, dataset, request=request)
        return
    from dq.cluster.connection import connected

    place = dataset.place_of("dask") if dataset.dask else dataset.project.place_of("dask")
    with connected(address, place) as workers:
        from dq.pipeline.ahead import Ahead

        with closing(Ahead(dataset, days, request, workers)) as ahead:
            yield ahead.begin


def gate_date(
    dataset: Dataset,
    day: date,
    request: Request | None = None,
    steps: Steps | None = None,
    start: Begin | None = None,
) -> Attempt:
    """Gate one date. A failure of any kind is an outcome, not an exception.

    One of several dates is given the `start` that `beginning` made for them all.
    """
    with ExitStack() as stack:
        try:
            start = start or stack.enter_context(beginning(dataset, [day], request or Request()))
        except DqError as error:
            return _unclaimed(dataset, day, error)
        return _decided(dataset, day, start, steps or Steps())


def _unclaimed(dataset: Dataset, day: date, error: DqError) -> Attempt:
    attempt = Attempt(dataset=dataset.name, partition=day, number=0, started=datetime.now(UTC))
    return undecided(attempt, error)


def _decided(dataset: Dataset, day: date, start: Begin, steps: Steps) -> Attempt:
    for _ in range(MOST_TRIES):
        try:
            work = start(day)
        except DqError as error:
            return _unclaimed(dataset, day, error)
        try:
            work.lake.catch_up(day)
            steps.take(work)
            return work.attempt
        except FAILURES as error:
            if attempt := given_up(work, error):
                return attempt
        finally:
            work.release_files()
    overtaken = f"{dataset.name} {day}: other runs overtook it {MOST_TRIES} times"
    return _unclaimed(dataset, day, DqError(f"{overtaken}; run it again when they have ended"))


def begin(dataset: Dataset, day: date, request: Request) -> Work:
    lake = Lake.of(dataset)
    attempt = lake.claim(day, request.trigger, request.run_url)
    return Work(dataset, lake, attempt, lake.staging(attempt), drop_missing=request.drop_missing)
