"""`dq wap`: audit a branch of an Iceberg table, and publish the rows that pass."""

import argparse

from dq import config
from dq.cli.arguments import add_evaluation_options
from dq.cli.gating import EXIT, AttemptPrinter, print_undelivered
from dq.cli.output import answer
from dq.config.branch import Branch, from_here
from dq.config.dataset import Limits
from dq.operations.audits import audit_branch

EXAMPLE = """example:
  dq wap iot.readings --branch incoming --rules readings.dqdl

dq.yaml names the catalog, and the lake that keeps the ledger and the quarantined rows.
Exit status: 0 published or nothing new, 1 blocked, 2 could not run."""
LIMITS = Limits().model_dump(exclude={"max_deleted"})  # A branch has no deletes.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLE
    add = parser.add_argument
    add("table", metavar="TABLE", help="NAMESPACE.TABLE in the project's catalog")
    add("--branch", required=True, help="the branch that another writer filled")
    add("--rules", action="append", required=True, metavar="FILE", help="a rules file; repeatable")
    add_evaluation_options(parser)
    for name, default in LIMITS.items():
        flag, meaning = f"--{name.replace('_', '-')}", f"the gate's {name} (default: {default})"
        add(flag, type=float, default=default, metavar="SHARE", help=meaning)


def run(args: argparse.Namespace) -> int:
    branch = Branch.of(
        config.load(args.config),
        args.table,
        args.branch,
        rules=[from_here(path) for path in args.rules],
        references={alias: from_here(path) for alias, path in args.ref},
        gate={name: getattr(args, name) for name in LIMITS},
        composite=args.composite,
    )
    attempt, deliveries = audit_branch(branch)
    if attempt:
        AttemptPrinter(args.json).tell(attempt)
        print_undelivered(branch.name, deliveries)
        return EXIT[str(attempt.outcome)]
    facts = {"dataset": branch.name, "outcome": "up_to_date"}
    answer(args.json, facts, f"{branch.name}: nothing that main lacks")
    return 0
