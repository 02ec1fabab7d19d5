import argparse

from dq import config
from dq.cli.arguments import add_partition
from dq.cli.output import print_json, warn
from dq.config.kinds import duration
from dq.operations.status import summary
from dq.operations.wait import wait


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq wait orders 2026-06-26 --timeout 2h && dbt build"
    parser.add_argument("dataset")
    add_partition(parser)
    parser.add_argument(
        "--timeout", type=duration, default="1h", metavar="DURATION", help="default: 1h"
    )


def run(args: argparse.Namespace) -> int:
    dataset = config.load(args.config).dataset(args.dataset)
    attempt = wait(dataset, args.date, args.timeout, args.file)
    about = " ".join(filter(None, [dataset.name, args.date.id, args.file]))
    if args.json:
        nothing = {"dataset": dataset.name, "partition": args.date, "outcome": None}
        print_json(summary(attempt) if attempt else nothing)
    elif attempt and attempt.is_fine:
        print(f"{about}  {attempt.outcome}")
    elif attempt:
        why = [cause.message for cause in attempt.causes] or attempt.notes
        warn("\n  ".join([f"{dataset.name} {attempt.partition}  {attempt.outcome}", *why]))
    else:
        warn(f"{about}  not published in time; see `dq status {dataset.name}`")
    return 0 if attempt and attempt.is_fine else 1
