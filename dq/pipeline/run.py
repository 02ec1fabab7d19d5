"""The order of the steps, written once for the flows, the Python API and the tests."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime

from dq.config import Dataset
from dq.errors import DqError
from dq.lake import Lake
from dq.pipeline import commit
from dq.pipeline.choose import choose
from dq.pipeline.due import survey
from dq.pipeline.evaluate import evaluate
from dq.pipeline.failure import given_up, undecided
from dq.pipeline.ingest import ingest
from dq.pipeline.quarantine import quarantine
from dq.pipeline.work import Request, Work
from dq.records import Attempt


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
    return [gate_date(dataset, day) for day in survey(dataset, first, last).due]


def gate_date(
    dataset: Dataset, day: date, request: Request | None = None, steps: Steps | None = None
) -> Attempt:
    """Gate one date. A failure of any kind is an outcome, not an exception."""
    request = request or Request()
    while True:
        try:
            work = begin(dataset, day, request)
        except DqError as error:
            unclaimed = Attempt(
                dataset=dataset.name, partition=day, number=0, started=datetime.now(UTC)
            )
            return undecided(unclaimed, error)
        try:
            work.lake.catch_up(day)
            (steps or Steps()).take(work)
            return work.attempt
        except Exception as error:
            if attempt := given_up(work, error):
                return attempt
        finally:
            work.release_files()


def begin(dataset: Dataset, day: date, request: Request) -> Work:
    lake = Lake.of(dataset)
    attempt = lake.ledger.claim(day, request.trigger, request.run_url)
    return Work(dataset, lake, attempt, lake.staging(attempt))
