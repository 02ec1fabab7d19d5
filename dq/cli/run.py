import argparse
import sys

from dq import config, notify
from dq.cli import gating
from dq.cli.options import add_range
from dq.config import Dataset
from dq.core.errors import BadRequest, DqError
from dq.operations.dates import to_run
from dq.pipeline import Request, Survey


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq run orders --from 2026-06-01 --to 2026-06-30"
    parser.add_argument("dataset")
    add_range(parser)
    gating.add_gating(parser)


def run(args: argparse.Namespace) -> int:
    try:
        dataset = config.load(args.config).dataset(args.dataset)
        if not args.dry_run:
            dataset.project.require_routes(dataset.name)
        survey = to_run(dataset, args.first, args.last)
    except DqError as error:
        if not (args.dry_run or isinstance(error, BadRequest)):
            notify.report_failure(args.config, args.dataset, error)
        raise
    if not survey.due:
        idle(dataset, survey, args)
    status = gating.gate(dataset, survey.due, Request(), args) if survey.due else 0
    gating.mention(survey.still_blocked)
    return status


def idle(dataset: Dataset, survey: Survey, args: argparse.Namespace) -> None:
    """With nothing to gate, Prefect stays unloaded."""
    if not args.dry_run and notify.pending(dataset.project, dataset):
        notify.retry(dataset.project, dataset)
    if survey.known:
        print(f"{dataset.name}: nothing new", file=sys.stderr)
    else:
        print(f"{dataset.place_of('raw')}: no file matches {dataset.raw} yet", file=sys.stderr)
