import argparse

from dq import config
from dq.cli.arguments import add_undoing, partition, who
from dq.cli.gating import print_undelivered
from dq.cli.output import answer
from dq.operations.retract import retract, retract_and_tell
from dq.operations.status import summary


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'example:\n  dq retract orders 2026-06-26 --reason "filed under the wrong date"'
    parser.add_argument("dataset")
    parser.add_argument("date", type=partition)
    add_undoing(parser)


def run(args: argparse.Namespace) -> int:
    dataset = config.load(args.config).dataset(args.dataset)
    if args.dry_run:
        attempt = retract(dataset, args.date, who(args), args.reason, dry_run=True)
    else:
        attempt, deliveries = retract_and_tell(dataset, args.date, who(args), args.reason)
        print_undelivered(dataset.name, deliveries)
    about = f"{dataset.name} {args.date}"
    answer(
        args.json,
        summary(attempt) | ({"dry_run": True} if args.dry_run else {}),
        f"{about}  {'would be ' if args.dry_run else ''}retracted",
        f"  curated: {attempt.withdrawn:,} withdrawn, {attempt.added:,} back from other dates",
        f"  It stays out until its files change, or `dq reprocess {about}`.",
    )
    return 0
