"""What reprocessing past dates under other rules would do. Nothing is written."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from itertools import zip_longest
from multiprocessing import get_context

import polars as pl

from dq import config
from dq.config import Dataset
from dq.core.executor import MOST_THREADS
from dq.core.records import Attempt, Rows, RuleRecord
from dq.lake.ledger.attempts import last_done
from dq.pipeline import Request, RunContext, decide
from dq.pipeline.raw.discovery import files_by_date
from dq.pipeline.targets.rehearsal import Rehearsal

REQUEST = Request("reprocess", drop_missing=True)
SMALL_DATE = 4 * 2**20  # Bytes. A larger one keeps the cores busy by itself.
DATES_FOR_A_PROCESS = 40  # Fewer take less time than its start.


@dataclass(frozen=True)
class Replayed:
    before: Attempt | None  # The date's latest verdict, if it has had one.
    after: Attempt

    @property
    def decided(self) -> bool:
        return self.after.outcome in ("published", "blocked")

    @property
    def verdict_changed(self) -> bool:
        return (
            self.decided and self.before is not None and self.before.outcome != self.after.outcome
        )

    @property
    def changed(self) -> bool:
        """Rows that are superseded passed too: only the other dates decide between the two."""
        rows = self.before.rows if self.before else Rows()
        now = self.after.rows
        moved = (rows.read, rows.quarantined, rows.held) != (now.read, now.quarantined, now.held)
        return self.verdict_changed or (self.decided and moved)


@dataclass
class RuleTotals:
    """One rule's record over the replayed dates."""

    on_fail: str = ""
    dates_failed: int = 0
    rows_failed: int = 0

    def add(self, rule: RuleRecord) -> None:
        self.on_fail = rule.on_fail
        self.dates_failed += rule.result != "PASS" and not rule.warming_up
        self.rows_failed += rule.failed


@dataclass
class RuleChange:
    rule: str
    before: RuleTotals = field(default_factory=RuleTotals)
    after: RuleTotals = field(default_factory=RuleTotals)

    @property
    def kind(self) -> str:
        if not self.before.on_fail:
            return "added"
        if not self.after.on_fail:
            return "removed"
        return "unchanged" if self.before == self.after else "changed"


def replay(
    dataset: Dataset, rules: list[str], first: date | None = None, last: date | None = None
) -> Iterator[Replayed]:
    """Oldest first, under these rules files."""
    context = RunContext(REQUEST)
    proposed = dataset.model_copy(update={"rules": rules})
    ruleset = context.ruleset(proposed)  # A mistake in it is no date's outcome.
    rehearsal, raw = Rehearsal(proposed, context), files_by_date(dataset, first, last)
    ledger = rehearsal.lake.ledger.last_seen()
    days = sorted({day for day in ledger if (first or day) <= day <= (last or day)} | raw.keys())
    size = sum(file.size for files in raw.values() for file in files)
    ahead: list[Attempt] = []
    if size < SMALL_DATE * len(days) and not ruleset.uses_history:
        ahead = _side_by_side(proposed, days)
    for day, after in zip_longest(days, ahead):
        before = last_done(ledger.get(day, []), "published", "blocked")
        yield Replayed(before, after or decide(rehearsal, day))


def _side_by_side(dataset: Dataset, days: list[date]) -> list[Attempt]:
    """Small dates keep only Python busy, so each core gets a process.

    Without history, a date depends on another only through the schema. If any date changes
    that, nothing is returned.
    """
    workers = min(pl.thread_pool_size(), len(days) // DATES_FOR_A_PROCESS, MOST_THREADS)
    if workers < 2:
        return []
    work = partial(_rehearsed, dataset.project.path, dataset.name, list(dataset.rules))
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        with _environment("POLARS_MAX_THREADS", "1"):  # The workers start within this.
            shares = pool.map(work, [days[number::workers] for number in range(workers)])
        found = [attempt for share in shares for attempt in share]
    return sorted(found, key=lambda attempt: attempt.partition) if len(found) == len(days) else []


def _rehearsed(path: str, name: str, rules: list[str], days: list[date]) -> list[Attempt]:
    proposed = config.load(path).dataset(name).model_copy(update={"rules": rules})
    rehearsal, found = Rehearsal(proposed, RunContext(REQUEST)), []
    for day in days:
        found.append(decide(rehearsal, day))
        if rehearsal.has_changed_the_contract:
            return []
    return found


@contextmanager
def _environment(name: str, value: str) -> Iterator[None]:
    before = dict(os.environ)
    os.environ[name] = value
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def by_rule(dates: Sequence[Replayed]) -> list[RuleChange]:
    """A rule is known by its text, so one with a new bound is one removed and one added."""
    before: dict[str, RuleTotals] = defaultdict(RuleTotals)
    after: dict[str, RuleTotals] = defaultdict(RuleTotals)
    for replayed in (replayed for replayed in dates if replayed.decided):
        for attempt, tallies in ((replayed.before, before), (replayed.after, after)):
            for rule in {rule.rule: rule for rule in (attempt.rules if attempt else [])}.values():
                tallies[rule.rule].add(rule)
    return [RuleChange(text, before[text], after[text]) for text in list(after | before)]
