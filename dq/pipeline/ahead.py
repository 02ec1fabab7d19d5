"""Many dates on a cluster: workers read and judge them ahead of their turn.

Each date still has its turn on the driver, in order. There, what the worker assumed is compared
with the lake as it now stands. Verdicts are reached again under the true history, and a date
whose rows might have gone otherwise is read again.
"""

import functools
import pickle
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any

from dq.cluster.sealing import Failure
from dq.cluster.workers import ClusterError, Workers
from dq.config import Dataset
from dq.dqdl import Ruleset
from dq.errors import DqError
from dq.ingest.discovery import files_of
from dq.lake import Lake
from dq.pipeline import inputs
from dq.pipeline.evaluate import evaluate, judge_again
from dq.pipeline.failure import given_up
from dq.pipeline.ingest import basis_of, ingest
from dq.pipeline.opening import Opening
from dq.pipeline.run import begin
from dq.pipeline.work import Request, Stale, Work
from dq.records import Attempt
from dq.source import Batch, Source, settled

if TYPE_CHECKING:
    from distributed import Future

DATES_PER_THREAD = 2
# The driver has its own of these, or must not be sent the rows in them.
STAYS = {
    "dataset",
    "lake",
    "executor",
    "ahead",
    "proposed",
    "history",
    "ruleset",
    "references",
    "checksums",
}


class Ahead:
    """Begins the attempts of a run."""

    def __init__(
        self, dataset: Dataset, days: Sequence[date], request: Request, workers: Workers
    ) -> None:
        self._dataset, self._request, self._workers = dataset, request, workers
        self._portable = pickle.dumps(dataset.project.reduced_to(dataset))
        self._coming = deque(days)
        self._begun: deque[tuple[Work, Future | None]] = deque()

    def begin(self, day: date) -> Work:
        if self._begun and self._begun[0][0].day == day:
            work, future = self._begun.popleft()
        else:
            if self._coming and self._coming[0] == day:
                self._coming.popleft()
            small = self._is_small(day)
            work, future = begin(self._dataset, day, self._request), None
            if not small:
                work.executor = self._workers
                work.staging = replace(work.staging, executor=self._workers)
                return work
        work.executor, work.ahead = self._workers, partial(self._take_turn, future)
        return work

    def close(self) -> None:
        """Give up the dates whose turn never came."""
        self._workers.let_finish([future for _, future in self._begun if future])
        while self._begun:
            given_up(self._begun.pop()[0], Stale())

    def _take_turn(self, future: "Future | None", work: Work) -> None:
        """In place of ingest and evaluate."""
        try:
            work.ruleset, claimed = inputs.ruleset_of(self._dataset), work.attempt
        except DqError:
            self._workers.let_finish([future] if future else [])
            raise
        current = None if future else self._start(work, claimed)
        if work.lake.registry().versions:  # The first publish would outdate them all.
            self._look_ahead()
        if future and self._holds(future, work):
            return
        work.attempt = claimed
        self._adopt(current or self._start(work, claimed), work)

    def _holds(self, future: "Future", work: Work) -> bool:
        """Adopt early work, and tell whether it stands."""
        try:
            self._adopt(future, work)
        except ClusterError:
            raise
        except Exception:  # Perhaps only because it was early.
            return False
        assumed, work.basis = work.basis, basis_of(work)
        if work.attempt.ruleset != work.ruleset.text:
            return False
        if replace(assumed, history=work.basis.history) != work.basis:
            return False
        return not work.ruleset.dynamic or judge_again(work)

    def _adopt(self, future: "Future", work: Work) -> None:
        done, failure = self._workers.result(future)
        vars(work).update(done)
        if failure:
            raise failure.opened()

    def _look_ahead(self) -> None:
        width = DATES_PER_THREAD * max(self._workers.threads(), 1)
        with suppress(DqError):  # It will be reported in the date's own turn.
            while self._coming and len(self._begun) < width and self._is_small(self._coming[0]):
                work = begin(self._dataset, self._coming[0], self._request)
                self._coming.popleft()
                self._begun.append((work, None))
                if _follows_finished(work):
                    work.ruleset = inputs.ruleset_of(self._dataset)
                    self._begun[-1] = work, self._start(work, work.attempt)

    def _start(self, work: Work, attempt: Attempt) -> "Future":
        return self._workers.start(
            partial(_judged, self._portable, work.ruleset, attempt, work.drop_missing)
        )

    def _is_small(self, day: date) -> bool:
        try:
            size = sum(file.size for file in files_of(self._dataset, day))
        except DqError:  # Ingest will meet it too, and record it.
            return True
        return size <= self._workers.small_bytes


def _follows_finished(work: Work) -> bool:
    """An unfinished attempt is for the driver to finish first."""
    number = work.attempt.number - 1
    previous = work.lake.ledger.get(work.day, number) if number else None
    return previous is None or previous.state == "done"


def _judged(
    portable: bytes, ruleset: Ruleset, attempt: Attempt, drop_missing: bool
) -> tuple[dict[str, Any], Failure | None]:
    """On a worker, which writes to staging only: the fields of the Work, as far as it got."""
    lake = Lake.of(dataset := _dataset_in(portable))
    work, failure = Work(dataset, lake, attempt, lake.staging(attempt), ruleset), None
    work.drop_missing = drop_missing
    try:
        lake.curated.table.refresh()
        ingest(work)
        evaluate(work)
    except Exception as error:
        failure = Failure.of(error)
    finally:
        work.release_files()
    work.source = work.source and Source(work.source.schema, [_Reopened(work.opening)])
    work.tally = work.tally and work.tally.without_data()
    names = {each.name for each in fields(work)} - STAYS
    return {name: getattr(work, name) for name in names if hasattr(work, name)}, failure


@functools.lru_cache(maxsize=4)
def _dataset_in(content: bytes) -> Dataset:
    """The same object each time, so that a worker keeps its handles on the lake."""
    [dataset] = pickle.loads(content).datasets.values()
    return dataset


@dataclass(frozen=True)
class _Reopened:
    """All of a small date's rows, for a worker to read again if the date is blocked."""

    opening: Opening

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        for shard in settled(self.opening.here(), _read_through).shards:
            yield from shard.read(columns)


def _read_through(source: Source) -> Source:
    for shard in source.shards:
        deque(shard.read(), maxlen=0)
    return source
