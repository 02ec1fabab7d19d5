import argparse

from dq import config
from dq.cli.arguments import add_by, add_config, add_json, partition, who
from dq.cli.output import plain, print_json
from dq.core.errors import ConfigError
from dq.lake.ledger import waivers
from dq.operations.waive import grant, revoke, target_of

EXAMPLES = """examples:
  dq waive orders 2026-06-26 --rule 'RowCount > 500' --reason "a public holiday"
  dq waive orders 2026-06-26 --limit max_quarantined --reason "known outage upstream\""""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("dataset")
    parser.add_argument("date", type=partition)
    target = parser.add_mutually_exclusive_group()
    target.add_argument("--rule", help="its text, a part of it, its number or its name")
    target.add_argument("--limit", choices=waivers.LIMITS)
    parser.add_argument("--reason", "--why", default="", help="why; kept in the ledger")
    add_by(parser)
    parser.add_argument(
        "--publish-rows", action="store_true", help="publish the rule's failing rows too"
    )
    parser.add_argument(
        "--revoke", action="store_true", help="end this waiver, or all of the date's"
    )
    add_json(parser)
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    dataset = config.load(args.config).dataset(args.dataset)
    if args.revoke:
        ended = revoke(dataset, args.date, args.rule or args.limit, who(args), args.reason)
        if args.json:
            print_json({"dataset": dataset.name, "partition": args.date, "revoked": ended})
        else:
            print(plain(f"Revoked for {dataset.name} {args.date}: {'; '.join(ended)}"))
            print(f"Next: dq reprocess {dataset.name} {args.date}")
        return 0
    if not (args.rule or args.limit):
        raise ConfigError("say what to waive, with --rule or --limit")
    if not args.reason.strip():
        raise ConfigError("--reason is empty; say why")
    target = target_of(dataset, args.rule or args.limit or "")
    if args.publish_rows and target in waivers.LIMITS:
        raise ConfigError("--publish-rows goes with a rule, not with a limit")
    waiver = grant(dataset, args.date, target, who(args), args.reason, args.publish_rows)
    if args.json:
        print_json({"dataset": dataset.name, "partition": args.date, **waiver.model_dump()})
        return 0
    print(plain(f"Waived for {dataset.name} {args.date}: {target}"))
    if waiver.files:
        print(f"Next: dq reprocess {dataset.name} {args.date}")
    else:
        print("That date has no files yet. The waiver applies when they arrive.")
    return 0
