import argparse

from dq import config
from dq.cli.arguments import add_by, partition, who
from dq.cli.output import answer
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


def run(args: argparse.Namespace) -> int:
    dataset = config.load(args.config).dataset(args.dataset)
    about, facts = f"{dataset.name} {args.date}", {"dataset": dataset.name, "partition": args.date}
    then = f"Next: dq reprocess {about}"
    if args.revoke:
        ended = revoke(dataset, args.date, args.rule or args.limit, who(args), args.reason)
        done = f"Revoked for {about}: {'; '.join(ended)}"
        answer(args.json, facts | {"revoked": ended}, done, then)
        return 0
    if not (args.rule or args.limit):
        raise ConfigError("say what to waive, with --rule or --limit")
    if not args.reason.strip():
        raise ConfigError("--reason is empty; say why")
    target = target_of(dataset, args.rule or args.limit or "")
    if args.publish_rows and target in waivers.LIMITS:
        raise ConfigError("--publish-rows goes with a rule, not with a limit")
    waiver = grant(dataset, args.date, target, who(args), args.reason, args.publish_rows)
    if not waiver.files:
        then = "That date has no files yet. The waiver applies when they arrive."
    answer(args.json, facts | waiver.model_dump(), f"Waived for {about}: {target}", then)
    return 0
