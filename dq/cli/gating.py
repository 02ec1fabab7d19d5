"""What `run`, `reprocess` and `repair` share: gate some dates and tell how each one ended."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import Any

from dq.cli.arguments import add_config, add_dry_run, add_json
from dq.cli.output import plain, print_json
from dq.config import Dataset
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.notify import Delivery
from dq.notify.wording import changes, listed
from dq.operations.gating import dry_run
from dq.operations.status import summary
from dq.pipeline import Request

EXIT = {"published": 0, "not_ready": 0, "blocked": 1, "missing": 1, "error": 2}


def add_gating(parser: argparse.ArgumentParser) -> None:
    add_dry_run(parser)
    add_no_prefect(parser)
    add_json(parser)
    add_config(parser)


def add_no_prefect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-prefect", action="store_true", help="make no flow run; alerts are still sent"
    )


def gate(
    dataset: Dataset, partitions: list[Partition], request: Request, args: argparse.Namespace
) -> int:
    printer = AttemptPrinter(args.json)
    with progress(dataset.name, len(partitions)) as advance:
        if args.dry_run:
            for attempt, found in dry_run(dataset, partitions, request):
                printer.tell(attempt, {"dry_run": True, "changes": asdict(found)})
                advance()
        else:

            def on_attempt(attempt: Attempt) -> None:
                printer.tell(attempt)
                advance()

            if args.no_prefect:
                from dq.operations.gating import launch
            else:
                from dq.flows import launch

            launch(
                dataset, partitions, request, on_attempt, partial(print_undelivered, dataset.name)
            )
    if len(partitions) > 1:
        outcomes = ", ".join(f"{count:,} {name}" for name, count in printer.outcomes.items())
        print(f"{dataset.name}: {outcomes}", file=sys.stderr if args.json else sys.stdout)
        if args.dry_run:
            print("Each date met the keys that the lake has now.", file=sys.stderr)
    return max((EXIT[outcome] for outcome in printer.outcomes), default=0)


class AttemptPrinter:
    def __init__(self, as_json: bool) -> None:
        self.outcomes: Counter[str] = Counter()
        self._as_json = as_json
        self._errors: set[str] = set()

    def tell(self, attempt: Attempt, dry_run: dict[str, Any] | None = None) -> None:
        self.outcomes[str(attempt.outcome)] += 1
        if self._as_json:
            print_json(summary(attempt) | (dry_run or {}))
        else:
            print(plain("\n  ".join(lines(attempt, dry_run))), flush=True)
        if (
            attempt.outcome == "error"
            and (message := attempt.causes[0].message) not in self._errors
        ):
            self._errors.add(message)
            print(plain(message), file=sys.stderr)


def print_undelivered(subject: str, deliveries: Sequence[Delivery]) -> None:
    for delivery in deliveries:
        if not delivery.delivered:
            print(f"{subject}: {delivery}; the next run tries again", file=sys.stderr)


def counts(rows: dict[str, int]) -> str:
    parts = [f"{number:,} {name}" for name, number in rows.items() if number and name != "read"]
    return f"{rows['read']:,} read" + (f" = {' + '.join(parts)}" if parts else "")


def lines(attempt: Attempt, dry_run: dict[str, Any] | None) -> Iterator[str]:
    head = (
        f"{attempt.dataset} {attempt.partition}  {'would be ' if dry_run else ''}{attempt.outcome}"
    )
    if attempt.score is not None and attempt.outcome in ("published", "blocked"):
        head += f"  score {attempt.score:.2f}"
    decided = attempt.outcome in ("published", "blocked")
    yield f"{head}  {counts(attempt.rows.model_dump())}" if decided else head
    if attempt.outcome != "error":
        yield from (cause.message.replace("\n", "\n  ") for cause in attempt.causes)
    yield from attempt.notes
    yield from (f"waived by {waiver.by}: {waiver.target}" for waiver in attempt.waivers)
    for name, column in attempt.column_scores.items():
        if column.missed and attempt.outcome == "published":
            yield f'column "{name}" scores {column.score:.4g}, under its target {column.target}'
    if warming := sum(rule.warming_up for rule in attempt.rules):
        yield f"{warming} rule(s) warming up: not enough history yet"
    if dry_run and attempt.outcome == "published":
        yield f"curated: {listed(dry_run['changes'])}"
    elif attempt.outcome == "published":
        yield f"curated: {changes(attempt)}"
    if attempt.outcome != "published" and attempt.still_published:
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


def mention(attempts: Sequence[Attempt]) -> None:
    for outcome in ("blocked", "missing"):
        if partitions := [
            attempt.partition.id for attempt in attempts if attempt.outcome == outcome
        ]:
            shown = ", ".join(partitions[-10:]) + (
                f" and {len(partitions) - 10} earlier" if partitions[10:] else ""
            )
            then = f"see `dq explain {attempts[0].dataset} --date {partitions[-1]}`"
            print(f"{attempts[0].dataset}: still {outcome}: {shown}; {then}", file=sys.stderr)
