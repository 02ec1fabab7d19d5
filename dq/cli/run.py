import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from dq import config, notify
from dq.cli import gating
from dq.cli.arguments import add_range
from dq.cli.output import plain
from dq.config import Dataset
from dq.core.errors import BadRequest, DqError
from dq.lake import Lake
from dq.operations.dates import require_order, to_run
from dq.pipeline import Request, Survey


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  dq run\n  dq run orders --from 2026-06-01 --to 2026-06-30"
    parser.add_argument("dataset", nargs="?", help="default: each, after those that it refers to")
    add_range(parser)
    gating.add_gating(parser)


def run(args: argparse.Namespace) -> int:
    with reported(args, args.dataset):
        project = config.load(args.config)
        if args.dataset:
            datasets = [project.dataset(args.dataset)]
        elif not (datasets := project.in_order()):
            raise BadRequest(f"{project.place_of()}: there is nothing under datasets; add one")
        require_order(args.first, args.last)
    status = 0
    for dataset in datasets:
        try:
            status = max(status, run_one(dataset, args))
        except DqError as error:  # The others go on, or wait for it.
            print(plain(error), file=sys.stderr)
            status = 2
    return status


def run_one(dataset: Dataset, args: argparse.Namespace) -> int:
    with reported(args, dataset.name):
        if not args.dry_run:
            dataset.project.require_routes(dataset.name)
        lake = Lake(dataset)
        survey = to_run(dataset, args.first, args.last, dry_run=args.dry_run, lake=lake)
    for finished in survey.resumed:
        print(f"{dataset.name}: finished {finished}, which was cut short", file=sys.stderr)
    if not survey.due:
        idle(dataset, survey, args)
    status = gating.gate(dataset, survey.due, Request(lake=lake), args) if survey.due else 0
    gating.mention(survey.still_blocked)
    for day in survey.kept_out:
        doubt = f"{day} stays retracted, since its files may only have been scrubbed or unpacked"
        cure = f"if they are corrected, run `dq reprocess {dataset.name} {day}`"
        print(f"{dataset.name}: {doubt}; {cure}", file=sys.stderr)
    asks_about_dates = bool(args.first or args.last)
    return max(status, int(asks_about_dates and bool(survey.still_blocked)))


@contextmanager
def reported(args: argparse.Namespace, name: str | None) -> Iterator[None]:
    try:
        yield
    except DqError as error:
        if not (args.dry_run or isinstance(error, BadRequest)):
            notify.report_failure(args.config, name, error)
        raise


def idle(dataset: Dataset, survey: Survey, args: argparse.Namespace) -> None:
    """With nothing to gate, Prefect stays unloaded."""
    if not args.dry_run and notify.pending(dataset.project, dataset):
        notify.retry(dataset.project, dataset)
    if survey.known:
        print(f"{dataset.name}: nothing new", file=sys.stderr)
    else:
        print(f"{dataset.place_of('raw')}: no file matches {dataset.raw} yet", file=sys.stderr)
