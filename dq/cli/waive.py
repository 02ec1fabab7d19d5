import argparse

from dq import config
from dq.cli.arguments import add_by, add_partition, who
from dq.cli.output import answer
from dq.core.errors import ConfigError
from dq.lake.ledger import waivers
from dq.operations.naming import named
from dq.operations.waive import grant, revoke, target_of

EXAMPLES = """examples:
  dq waive orders 2026-06-26 --rule 'RowCount > 500' --reason "a public holiday"
  dq waive orders 2026-06-26 --limit max_quarantined --reason "known outage upstream\""""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("dataset")
    add_partition(parser)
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
    partitions = named(dataset, args.date, args.file, with_expected=True)
    meant = partitions[0] if args.file else args.date
    about, facts = f"{dataset.name} {meant}", {"dataset": dataset.name, "partition": meant}
    then = f"Next: dq reprocess {dataset.name} {meant.argument}"
    if args.revoke:
        ended = revoke(dataset, partitions, args.rule or args.limit, who(args), args.reason)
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
    given = [
        grant(dataset, at, target, who(args), args.reason, args.publish_rows) for at in partitions
    ]
    if not (waiver := max(given, key=lambda each: bool(each.files))).files:
        then = f"That {meant.noun} has no files yet. The waiver applies when they arrive."
    answer(args.json, facts | waiver.model_dump(), f"Waived for {about}: {target}", then)
    return 0
