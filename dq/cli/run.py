import argparse

from dq import config
from dq.cli import gating
from dq.cli.arguments import add_dry_run, add_range
from dq.cli.output import warn
from dq.config import Dataset
from dq.core.errors import DqError
from dq.notify import stranded
from dq.notify.wording import last_few
from dq.operations.dates import require_order
from dq.operations.gating import prepare, reporting_failure


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  dq run\n  dq run orders --from 2026-06-01 --to 2026-06-30"
    parser.add_argument("dataset", nargs="?", help="default: each, after those that it refers to")
    add_range(parser)
    add_dry_run(parser)
    gating.add_no_prefect(parser)


def run(args: argparse.Namespace) -> int:
    with reporting_failure(args.config, args.dataset, args.dry_run):
        datasets = config.load(args.config).to_run(args.dataset)
        require_order(args.first, args.last)
    status = 0
    for dataset in datasets:
        try:
            status = max(status, run_one(dataset, args))
        except DqError as error:  # The others go on, or wait for it.
            warn(error)
            status = 2
    return status


def run_one(dataset: Dataset, args: argparse.Namespace) -> int:
    name, status = dataset.name, 0
    survey, request = prepare(dataset, args.first, args.last, args.dry_run)
    for finished in survey.resumed:
        warn(f"{name}: finished {finished}, which was cut short")
    if survey.due:  # Otherwise Prefect stays unloaded.
        status = gating.gate(dataset, survey.due, request, args)
    elif survey.known:
        warn(f"{name}: nothing new")
    else:
        warn(f"{dataset.place_of('raw')}: no file matches {dataset.raw} yet")
    for outcome in ("blocked", "missing"):
        if still := [each.partition for each in survey.still_blocked if each.outcome == outcome]:
            then = f"see `dq explain {name} --date {still[-1].argument}`"
            warn(f"{name}: still {outcome}: {last_few(still)}; {then}")
    for partition in survey.kept_out:
        doubt = "stays retracted, since its files may only have been scrubbed or unpacked"
        cure = f"if they are corrected, run `dq reprocess {name} {partition.argument}`"
        warn(f"{name}: {partition} {doubt}; {cure}")
    for partition in survey.stranded:
        warn(f"{name}: {partition} {stranded.ABOUT}; {stranded.CURE}")
    asks_about_dates = bool(args.first or args.last)
    return max(status, int(asks_about_dates and bool(survey.still_blocked)))
