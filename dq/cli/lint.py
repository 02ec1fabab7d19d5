"""dq lint: every mistake in a ruleset, and in a dataset's select and delete_when, located."""

import argparse

from dq.cli.arguments import add_evaluation_options
from dq.cli.output import answer
from dq.cli.read_options import add_read_options, read_options
from dq.core.plural import counted
from dq.operations.lint import Against, lint


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Examples:\n  dq lint\n  dq lint orders.dqdl --data orders.parquet\n\n"
        "Exit status: 0 with at most warnings, 2 with errors."
    )
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="a rules file (default: the project's)"
    )
    parser.add_argument("--data", help="also check columns and types against this data")
    parser.add_argument("--strict", action="store_true", help="count warnings as errors")
    add_evaluation_options(parser)
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    if len(args.files) == 1 and args.files[0].endswith((".yaml", ".yml")):
        args.config, args.files = args.files[0], []
    against = Against(args.data, dict(args.ref), args.composite, read_options(args))
    found = lint(args.files, args.config, against)
    counts = {kind: sum(each.severity == kind for each in found) for kind in ("error", "warning")}
    names = ("source", "line", "column", "severity", "message", "hint")
    facts = [{name: getattr(each, name) for name in names} for each in found]
    summary = ", ".join(counted(number, noun) for noun, number in counts.items() if number)
    answer(args.json, facts, *(f"{each}\n" for each in found), f"{summary or 'No mistakes'}.")
    return 2 if counts["error"] or (args.strict and counts["warning"]) else 0
