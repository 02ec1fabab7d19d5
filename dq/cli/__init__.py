"""The `dq` command. Each subcommand is a module with `configure(parser)` and `run(args)`."""

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from dq.cli.output import plain
from dq.core.errors import DqError, is_failure, unexpected
from dq.core.startup import importing, set_variables

# Only the chosen command's module is imported, which keeps start-up short.
COMMANDS = {
    "init": "Write a sample project, or a project for your own raw files",
    "demo": "Write the sample project and walk through it",
    "check": "Evaluate rules on a file, folder or table",
    "lint": "Report every mistake in a ruleset",
    "land": "Write a Kafka topic's new records to raw",
    "run": "Gate each date whose raw files are new or changed",
    "reprocess": "Gate a date again, from raw",
    "status": "Show each date's published and latest attempt",
    "explain": "Show everything that happened to a date or a key",
    "quarantine": "Summarise, show or export the open quarantined rows",
    "repair": "Take corrected rows back, or discard rows, and reprocess",
    "waive": "Waive one rule or gate limit for one date",
    "retract": "Take a date out of curated and history",
    "rebuild": "Build a dataset again from raw, as under a new key",
    "erase": "Remove a person's records from every file of the lake",
    "verify": "Compare the tables with the ledger",
    "wait": "Wait until a date is published",
    "schema": "Show, compare, register or check a dataset's schema",
    "history": "Show a metric by date, or exclude or restore a point",
    "profile": "Describe the columns of a file, table or range of dates",
    "recommend": "Propose a ruleset and column types from data",
    "replay": "Show what a proposed ruleset would change on past dates",
    "audit": "Evaluate a table at rest, with history and alerts",
    "wap": "Audit an Iceberg branch and publish the rows that pass",
    "report": "Write an HTML report",
    "notify": "Send a test alert, or alert on missing and stuck dates",
    "serve": "Serve every dataset's deployments and schedules in Prefect",
    "maintain": "Compact, vacuum and expire what the lake no longer needs",
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="dq",
        description="A data-quality gate for data lakes.",
        epilog="Exit status: 0 fine, 1 the data failed, 2 could not run.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    parser.add_argument("--config", dest="leading_config", help=argparse.SUPPRESS)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    chosen = next((word for word in argv if word in COMMANDS), None)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary + ".",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name == chosen:
            with importing():
                module = importlib.import_module(f"dq.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    if args.version:
        from importlib.metadata import version

        print(f"dq {version('dq-gate')}")
        parser.exit()
    if not args.command:
        parser.print_help(sys.stderr)
        parser.exit(2)
    if args.leading_config:
        args.config = args.leading_config
    return args


def main(argv: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # Looking for garbage at exit costs a tenth of a short run.
    set_variables()
    args = parse(sys.argv[1:] if argv is None else argv)
    try:
        for name in getattr(args, "plugins", ()):
            from dq.rules import plugins

            plugins.load(name, ".", "--plugin")
        return args.run(args)
    except DqError as error:
        print(plain(error), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # As under `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except BaseException as error:  # A Polars panic is no Exception.
        if os.environ.get("DQ_DEBUG") or not is_failure(error):
            raise
        print(unexpected(error), file=sys.stderr)
        return 2
