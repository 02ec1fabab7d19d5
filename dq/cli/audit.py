"""`dq audit`: judge a table at rest, whole or in part."""

import argparse
import sys
from collections import defaultdict
from datetime import UTC, datetime

from dq import config
from dq.cli import arguments
from dq.cli.gating import print_undelivered
from dq.cli.output import plain, print_json, print_table, say
from dq.config.audit import Audit
from dq.core.errors import ConfigError
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.notify import audits as alerts
from dq.operations.audits import audit_once, audit_table
from dq.pipeline.targets.at_rest import Acceptance

STATUS = {"passed": 0, "failed": 1, "error": 2}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  dq audit sales                                   an entry under audits: in dq.yaml
  dq audit sales --partition region=eu
  dq audit sales --accept "a new market opened"    let a real change into the history
  dq audit warehouse/sales --rules sales.dqdl      no project, so no history and no alerts"""
    parser.add_argument("name", help="an audit of the project; with --rules, a table's path")
    parser.add_argument("--rules", metavar="FILE", help="audit a path once, without a project")
    parser.add_argument(
        "--partition",
        action="append",
        default=[],
        metavar="COLUMN=VALUE",
        help="read only this partition, in place of the configured filter; repeatable",
    )
    parser.add_argument("--date", type=arguments.whole_date, help="its date (default: today)")
    parser.add_argument("--accept", metavar="REASON", help="waive the rules that fail this time")
    arguments.add_evaluation_options(parser)
    arguments.add_by(parser)


def run(args: argparse.Namespace) -> int:
    partitions, now = partition_filter(args.partition), datetime.now(UTC)
    if args.accept is not None and (args.rules or not args.accept.strip()):
        raise ConfigError("--accept needs a reason, and an audit of the project to record it in")
    if args.rules:
        settings = {"rules": args.rules, "references": dict(args.ref), "composite": args.composite}
        audit = Audit(table=args.name, partitions=partitions, **settings)
        audit = audit.within(config.Project.none(), args.name)
        attempt = audit_once(audit, args.date or Partition.of(now.date()))
    elif args.ref or args.composite != "column":
        raise ConfigError("--ref and --composite go with --rules; an audit has them in dq.yaml")
    else:
        audit = config.load(args.config).audit(args.name).narrowed(partitions)
        accepted = Acceptance(arguments.who(args), args.accept) if args.accept else None
        partition = args.date or Partition.of(audit.date_at(now))
        attempt, deliveries = audit_table(audit, partition, accepted)
        print_undelivered(audit.name, deliveries)
    (print_as_json if args.json else print_as_text)(attempt)
    return STATUS[alerts.result_of(attempt)]


def partition_filter(given: list[str]) -> dict[str, list[str]]:
    partitions = defaultdict(list)
    for argument in given:
        column, equals, value = argument.partition("=")
        if not (column and equals):
            raise ConfigError(f'--partition takes COLUMN=VALUE, not "{argument}"')
        partitions[column].append(value)
    return dict(partitions)


def print_as_json(attempt: Attempt) -> None:
    shown = attempt.model_dump(mode="json", include={"score", "causes", "rules", "observations"})
    outcome = {"outcome": alerts.result_of(attempt), "rows": attempt.rows.read}
    print_json({"audit": attempt.dataset, "date": attempt.partition, **outcome, **shown})


def print_as_text(attempt: Attempt) -> None:
    if attempt.rules:
        rows = [[r.verdict, r.rule, r.failed or None, r.message] for r in attempt.rules]
        print_table(["Result", "Rule", "Failing rows", "Message"], rows)
    for observation in attempt.observations:
        say(f"Observation: {observation['Description']}")
    out = sys.stderr if attempt.outcome == "error" else sys.stdout
    reasons = [cause.message for cause in attempt.causes if ":" not in cause.kind]
    summary = "; ".join(reasons) or f"{attempt.rows.read:,} rows read"
    print(plain(f"{alerts.headline(attempt)}: {summary}"), file=out)
