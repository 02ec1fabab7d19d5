"""The `dq` command. Each subcommand is a module with `configure(parser)` and `run(args)`."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from dq.cli.output import warn
from dq.core.errors import DqError, is_failure, unexpected
from dq.core.startup import importing, set_variables

GROUPS = {
    "Start here": {
        "init": "Write a sample project, or a project for your own raw files",
        "check": "Evaluate rules on a file, folder or table",
        "run": "Gate each date whose raw files are new or changed",
        "status": "Show each date's published and latest attempt",
        "explain": "Show everything that happened to a date or a key",
    },
    "Try it out": {"demo": "Write the sample project and walk through it"},
    "Put a date right": {
        "quarantine": "Summarise, show or export the open quarantined rows",
        "repair": "Take corrected rows back, or discard rows, and reprocess",
        "waive": "Waive one rule or gate limit for one date",
        "reprocess": "Gate a date again, from raw",
        "retract": "Take a date out of curated and history",
    },
    "Write rules and schemas": {
        "lint": "Report every mistake in a ruleset",
        "profile": "Describe the columns of a file, table or range of dates",
        "recommend": "Propose a ruleset and column types from data",
        "import": "Translate the tests of a dbt model, or a data contract, into rules",
        "replay": "Show what a proposed ruleset would change on past dates",
        "history": "Show a metric by date, or exclude or restore a point",
        "schema": "Show, compare, register or check a dataset's schema",
    },
    "Automate and report": {
        "serve": "Serve every dataset's deployments and schedules in Prefect",
        "notify": "Send a test alert, or alert on missing and stuck dates",
        "wait": "Wait until a date is published",
        "report": "Write an HTML report",
    },
    "Streams and other tables": {
        "land": "Write a Kafka topic's new records to raw",
        "audit": "Evaluate a table at rest, with history and alerts",
        "wap": "Audit an Iceberg branch and publish the rows that pass",
    },
    "Look after the lake": {
        "verify": "Compare the tables with the ledger",
        "maintain": "Compact, vacuum and expire what the lake no longer needs",
        "rebuild": "Build a dataset again from raw, as under a new key",
        "erase": "Remove a person's records from every file of the lake",
    },
}
COMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}
# The others take --json and --config. Each action of `dq schema` has its own.
WITHOUT_JSON = ("init", "demo", "schema", "report", "serve")
WITHOUT_CONFIG = ("init", "demo", "schema", "check")

# Prefect reads these as it is imported. What the user has set stays.
PREFECT = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    # At Prefect's own pace, deploy/automations.yaml would take a long run for a dead one.
    "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": "30",
}
# Commands print their own results. Only `dq serve` shows Prefect's log.
QUIET = {f"PREFECT_LOGGING_HANDLERS_{name}_LEVEL": "CRITICAL" for name in ("CONSOLE", "DEBUG")}


def overview() -> str:
    lines = [
        "A data-quality gate for data lakes. `dq COMMAND --help` shows examples.",
        "Where a dataset is gated by the hour or by the file, a date may be one of those.",
    ]
    for title, group in GROUPS.items():
        lines += [f"\n{title}:", *(f"  {name:<12}{summary}" for name, summary in group.items())]
    return "\n".join(lines)


def parse(argv: Sequence[str]) -> argparse.Namespace:
    verbatim = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="dq",
        usage="dq [-h] [--version] COMMAND ...",
        description=overview(),
        epilog="Exit status: 0 fine, 1 the data failed, 2 could not run.",
        formatter_class=verbatim,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    parser.add_argument("--config", dest="leading_config", help=argparse.SUPPRESS)
    commands = parser.add_subparsers(
        prog="dq", dest="command", metavar="COMMAND", help=argparse.SUPPRESS
    )
    chosen = next((word for word in argv if word in COMMANDS), None)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, description=summary + ".", formatter_class=verbatim)
        if name == chosen:  # Only its module is imported, which keeps start-up short.
            with importing():
                from dq.cli.arguments import add_shared

                module = importlib.import_module(f"dq.cli.{name}")
            module.configure(command)
            add_shared(command, json=name not in WITHOUT_JSON, config=name not in WITHOUT_CONFIG)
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
    if isinstance(sys.stdout, io.TextIOWrapper):  # Redirected, it is a rules file or JSON.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    os.environ.update(PREFECT | os.environ)
    args = parse(sys.argv[1:] if argv is None else argv)
    if args.command != "serve":
        os.environ.update(QUIET | os.environ)
    try:
        for name in getattr(args, "plugins", ()):
            from dq.rules import plugins

            plugins.load(name, ".", "--plugin")
        return args.run(args)
    except DqError as error:
        warn(error)
        return 2
    except KeyboardInterrupt:
        warn("Interrupted.")
        return 130
    except BrokenPipeError:  # As under `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except BaseException as error:  # A Polars panic is no Exception.
        if os.environ.get("DQ_DEBUG") or not is_failure(error):
            raise
        print(unexpected(error), file=sys.stderr)
        return 2
