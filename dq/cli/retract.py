import argparse

from dq import config
from dq.cli.arguments import add_partition, add_undoing, who
from dq.cli.gating import print_renewal, print_undelivered
from dq.cli.output import answer
from dq.notify.wording import command
from dq.operations.renewal import Renewal
from dq.operations.retract import retract_all, retract_and_tell
from dq.operations.status import summary


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'example:\n  dq retract orders 2026-06-26 --reason "filed under the wrong date"'
    parser.add_argument("dataset")
    add_partition(parser)
    add_undoing(parser)


def run(args: argparse.Namespace) -> int:
    dataset = config.load(args.config).dataset(args.dataset)
    asked = dataset, args.date, who(args), args.reason
    if args.dry_run:
        attempts, renewal = retract_all(*asked, file=args.file, dry_run=True), Renewal()
    else:
        attempts, deliveries, renewal = retract_and_tell(*asked, file=args.file)
        print_undelivered(dataset.name, deliveries)
    for attempt in attempts:
        again = command("reprocess", dataset.name, attempt.partition)
        answer(
            args.json,
            summary(attempt) | ({"dry_run": True} if args.dry_run else {}),
            f"{dataset.name} {attempt.partition}  {'would be ' if args.dry_run else ''}retracted",
            f"  curated: {attempt.withdrawn:,} withdrawn, {attempt.added:,} older ones back",
            f"  It stays out until its files change, or `{again}`.",
        )
    return print_renewal(dataset.name, renewal, args.json)
