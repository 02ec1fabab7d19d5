"""What `run`, `reprocess` and `repair` share: gate some dates and tell how each one ended."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import Any

from dq import flows
from dq.cli.output import answer, warn
from dq.config import Dataset
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.notify import Delivery, stranded
from dq.notify.wording import changes, listed, waivers_of
from dq.operations import gating
from dq.operations.renewal import Renewal
from dq.operations.status import summary
from dq.pipeline import Request

EXIT = {"published": 0, "skipped": 0, "not_ready": 0, "blocked": 1, "missing": 1, "error": 2}


def add_no_prefect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-prefect", action="store_true", help="make no flow run; alerts are still sent"
    )


def gate(
    dataset: Dataset, partitions: list[Partition], request: Request, args: argparse.Namespace
) -> int:
    printer = AttemptPrinter(args.json)
    on_deliveries = partial(print_undelivered, dataset.name)
    with (
        gating.reporting_failure(dataset.project.path, dataset.name, args.dry_run),
        progress(dataset.name, len(partitions)) as advance,
    ):

        def tell(attempt: Attempt, dry_run: dict[str, Any] | None = None) -> None:
            printer.tell(attempt, dry_run)
            advance()

        if args.dry_run:
            for attempt, found in gating.dry_run(dataset, partitions, request):
                tell(attempt, {"dry_run": True, "changes": asdict(found)})
        elif args.no_prefect:
            gating.gate(dataset, partitions, request, gating.Runner(on_deliveries), tell)
        else:
            flows.launch(dataset, partitions, request, tell, on_deliveries)
    if len(partitions) > 1:
        outcomes = ", ".join(f"{count:,} {name}" for name, count in printer.outcomes.items())
        print(f"{dataset.name}: {outcomes}", file=sys.stderr if args.json else sys.stdout)
        if args.dry_run:
            warn(f"Each {partitions[-1].noun} met the keys that the lake has now.")
    return max((EXIT[outcome] for outcome in printer.outcomes), default=0)


def print_renewal(name: str, renewal: Renewal, as_json: bool) -> int:
    """The exit status: a partition that is not published again keeps what it has borrowed."""
    printer = AttemptPrinter(as_json)
    for attempt in renewal.attempts:
        printer.tell(attempt)
    print_undelivered(name, renewal.deliveries)
    warn_of_renewal(name, renewal)
    return max((EXIT[str(each.outcome)] for each in renewal.refused), default=0)


def warn_of_renewal(name: str, renewal: Renewal) -> None:
    for partition in renewal.stranded:
        warn(f"{name} {partition} {stranded.ABOUT}; {stranded.CURE}")
    for attempt in renewal.refused:
        warn(
            f"{name} {attempt.partition} was not published again, so its rows keep the unchanged"
            f" values that they took before; see `dq status {name}`"
        )


class AttemptPrinter:
    def __init__(self, as_json: bool) -> None:
        self._last: dict[Partition, str] = {}
        self._as_json = as_json
        self._errors: set[str] = set()

    @property
    def outcomes(self) -> Counter[str]:
        """One that lacked a value may be published later in the run, once its lender is."""
        return Counter(self._last.values())

    def tell(self, attempt: Attempt, dry_run: dict[str, Any] | None = None) -> None:
        self._last[attempt.partition] = str(attempt.outcome)
        text = "\n  ".join(lines(attempt, dry_run))
        answer(self._as_json, summary(attempt) | (dry_run or {}), text)
        message = attempt.causes[0].message if attempt.outcome == "error" else None
        if message and message not in self._errors:
            self._errors.add(message)
            warn(message)


def print_undelivered(subject: str, deliveries: Sequence[Delivery]) -> None:
    for delivery in deliveries:
        if not delivery.delivered:
            warn(f"{subject}: {delivery}; the next run tries again")


def counts(rows: dict[str, int]) -> str:
    parts = [f"{number:,} {name}" for name, number in rows.items() if number and name != "read"]
    return f"{rows['read']:,} read" + (f" = {' + '.join(parts)}" if parts else "")


def lines(attempt: Attempt, dry_run: dict[str, Any] | None) -> Iterator[str]:
    decided, would = attempt.outcome in ("published", "blocked"), "would be " if dry_run else ""
    head = f"{attempt.dataset} {attempt.partition}  {would}{attempt.outcome}"
    if attempt.score is not None and decided:
        head += f"  score {attempt.score:.2f}"
    yield f"{head}  {counts(attempt.rows.model_dump())}" if decided else head
    if attempt.outcome != "error":
        yield from (cause.message.replace("\n", "\n  ") for cause in attempt.causes)
    yield from attempt.notes
    yield from (f"waived by {waiver.by}: {waiver.target}" for waiver in waivers_of(attempt))
    for name, column in attempt.column_scores.items():
        if column.missed and attempt.outcome == "published":
            yield f'column "{name}" scores {column.score:.4g}, under its target {column.target}'
    if warming := sum(rule.warming_up for rule in attempt.rules):
        yield f"{warming} rule(s) warming up: not enough history yet"
    if attempt.outcome == "published":
        yield f"curated: {listed(dry_run['changes']) if dry_run else changes(attempt)}"
    elif attempt.still_published:
        yield f"curated still holds the rows of attempt {attempt.still_published}"


@contextmanager
def progress(name: str, total: int) -> Iterator[Any]:
    """A bar on a terminal, and nothing elsewhere. Yields the function that advances it."""
    if total < 2 or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(name, total=total)
        yield lambda: bar.advance(task)
