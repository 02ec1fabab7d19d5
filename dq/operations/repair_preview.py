"""What a repair would do, found by rehearsing its dates. Nothing is stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import polars as pl

from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.quarantine import FILE, REASONS, ROW
from dq.operations import gating
from dq.operations.repair import Edited, Submission
from dq.pipeline import Request
from dq.pipeline.evaluate import EvaluatedDate
from dq.pipeline.targets.rehearsal import Changes

T = TypeVar("T")
Place = tuple[Partition, str, int]


@dataclass(frozen=True)
class Verdict:
    row: Edited
    verdict: str
    reasons: Sequence[str] = ()


@dataclass(frozen=True)
class Preview:
    rows: list[Verdict]
    attempts: list[tuple[Attempt, Changes]]


def preview(lake: Lake, submission: Submission, partitions: Sequence[Partition]) -> Preview:
    failures, request = _Failures(submission), Request("repair", proposed=submission.corrections)
    attempts = list(gating.dry_run(lake.dataset, partitions, request, failures))
    outcomes = {attempt.partition: attempt.outcome for attempt, _ in attempts}

    def verdicts() -> Iterator[Verdict]:
        for row in submission.edited:
            outcome, correction = outcomes.get(row.partition), row.correction
            if correction.discard:
                yield Verdict(row, "discarded", [correction.discard])
            elif reasons := failures.found.get((row.partition, correction.file, correction.row)):
                yield Verdict(row, "fails", reasons)
            elif outcome == "blocked":
                yield Verdict(row, "held", [f"{row.partition} would be blocked"])
            else:
                yield Verdict(row, "passes" if outcome == "published" else "not judged")

    return Preview(list(verdicts()), attempts)


@dataclass
class _Failures:
    """A `Step` that notes why edited rows fail, while an attempt's staged files are there."""

    submission: Submission
    found: dict[Place, list[str]] = field(default_factory=dict)

    def __call__(self, work: Callable[..., T], /, *values: Any) -> T:
        if isinstance(result := work(*values), EvaluatedDate):
            at = result.record.partition
            edited = pl.col(ROW).is_in([c.row for c in self.submission.corrections.get(at, ())])
            for file in result.split.failed:
                rows = file.scan().filter(edited).select(FILE, ROW, REASONS).collect().rows()
                self.found |= {(at, name, row): reasons for name, row, reasons in rows}
        return result
