import argparse

from dq import config, notify
from dq.cli.arguments import add_undoing, partition, who
from dq.cli.gating import print_undelivered
from dq.cli.output import print_json
from dq.operations.retract import retract
from dq.operations.status import summary


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'example:\n  dq retract orders 2026-06-26 --reason "filed under the wrong date"'
    parser.add_argument("dataset")
    parser.add_argument("date", type=partition)
    add_undoing(parser)


def run(args: argparse.Namespace) -> int:
    dataset = config.load(args.config).dataset(args.dataset)
    if not args.dry_run:
        dataset.project.require_routes(dataset.name)
        notify.enrol(dataset.project, dataset)
    attempt = retract(dataset, args.date, who(args), args.reason, args.dry_run)
    if args.json:
        print_json(summary(attempt) | ({"dry_run": True} if args.dry_run else {}))
    else:
        print(f"{dataset.name} {args.date}  {'would be ' if args.dry_run else ''}retracted")
        print(
            f"  curated: {attempt.withdrawn:,} withdrawn, {attempt.added:,} back from other dates"
        )
        print(
            f"  It stays out until its files change, or `dq reprocess {dataset.name} {args.date}`."
        )
    if not args.dry_run:
        print_undelivered(dataset.name, notify.deliver(dataset.project, dataset, [attempt]))
    return 0
