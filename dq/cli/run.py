import argparse
import sys

from dq import config, notify, pipeline
from dq.cli import gating
from dq.cli.options import add_range, require_order
from dq.config import Dataset
from dq.errors import DqError
from dq.lake import Lake
from dq.pipeline import inputs


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq run orders --from 2026-06-01 --to 2026-06-30"
    parser.add_argument("dataset")
    add_range(parser)
    gating.add_gating(parser)


def run(args: argparse.Namespace) -> int:
    require_order(args.first, args.last)
    try:
        dataset = config.load(args.config).dataset(args.dataset)
        if not args.dry_run:
            dataset.project.require_routes(dataset.name)
        survey = pipeline.survey(dataset, args.first, args.last)
        Lake(dataset).require_in_step()
        if not survey.due:
            idle(dataset, survey, args)
    except DqError as error:
        if not args.dry_run:
            notify.report_failure(args.config, args.dataset, error)
        raise
    status = gating.gate(dataset, survey.due, "run", args) if survey.due else 0
    gating.mention(survey.still_blocked)
    return status


def idle(dataset: Dataset, survey: pipeline.Survey, args: argparse.Namespace) -> None:
    """With nothing to gate, Prefect stays unloaded. Mistakes still show before the next date."""
    inputs.ruleset_of(dataset)
    inputs.references_of(dataset)
    if not args.dry_run and notify.pending(dataset.project, dataset):
        notify.retry(dataset.project, dataset)
    if survey.known:
        print(f"{dataset.name}: nothing new", file=sys.stderr)
    else:
        print(f"{dataset.place_of('raw')}: no file matches {dataset.raw} yet", file=sys.stderr)
