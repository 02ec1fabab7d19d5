import argparse
from dataclasses import asdict

import polars as pl

from dq import config
from dq.cli import gating
from dq.cli.arguments import add_by, who
from dq.cli.output import print_json, print_table, warn
from dq.core.errors import ConfigError
from dq.lake import Lake
from dq.operations import repair
from dq.operations.backlog import DISCARD, ID
from dq.operations.edits import Edits, read_edits
from dq.operations.repair_preview import Preview, preview
from dq.operations.respelling import Habits
from dq.pipeline import Request

EXAMPLES = """examples:
  dq repair orders fix.xlsx --dry-run
  dq repair orders fix.xlsx
  dq repair orders --discard q2026-06-26_0f3a9c21be_17 --reason "a test order"
  dq repair orders --revoke q2026-06-26_0f3a9c21be_17"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("dataset")
    parser.add_argument("file", nargs="?", help="an edited `dq quarantine --export`")
    parser.add_argument(
        "--discard", nargs="*", metavar="ID", help="discard these rows, or every row of the file"
    )
    parser.add_argument("--revoke", nargs="+", metavar="ID", help="end these rows' repairs")
    parser.add_argument("--reason", help="why the rows are discarded")
    parser.add_argument("--encoding", default="utf-8", help="of the edited file")
    parser.add_argument("--decimal", choices=(".", ","), help="the edited file's decimal mark")
    parser.add_argument("--date-format", metavar="PATTERN", help="its dates, as in '%%d/%%m/%%Y'")
    parser.add_argument(
        "--dry-run", action="store_true", help="show each change and its verdict; store nothing"
    )
    add_by(parser)
    gating.add_no_prefect(parser)


def run(args: argparse.Namespace) -> int:
    lake = Lake(config.load(args.config).dataset(args.dataset))
    if args.revoke and (args.file or args.discard is not None):
        raise ConfigError("--revoke takes only ids")
    submission = repair.revoking(lake, args.revoke) if args.revoke else compared(lake, args)
    partitions = repair.to_gate(lake, submission)
    if args.dry_run:
        warn(f"{args.dataset}: would be {submission}")
        return show(preview(lake, submission, partitions), args.json)
    repair.store(lake, submission, who(args))
    warn(f"{args.dataset}: {submission}")
    if submission.corrections and not partitions:
        warn(f"{args.dataset}: no raw files are left to gate, so this waits for the next snapshot")
    return gating.gate(lake.dataset, partitions, Request("repair"), args) if partitions else 0


def show(found: Preview, as_json: bool) -> int:
    lines = []
    for each in found.rows:
        row, changes = each.row, each.row.changes()
        if as_json:
            cells = [dict(zip(("column", "before", "after"), c, strict=True)) for c in changes]
            verdict = {"verdict": each.verdict, "reasons": each.reasons}
            print_json(
                {"id": row.row_id, "partition": row.partition.id, "changes": cells, **verdict}
            )
            continue
        first, *others = changes or [("", None, None)]
        lines.append((row.row_id, *first, each.verdict, "; ".join(each.reasons)))
        lines += [("", *change, "", "") for change in others]
    if lines:
        print_table(["id", "column", "before", "after", "verdict", "why"], lines)
    printer = gating.AttemptPrinter(as_json)
    for attempt, effects in found.attempts:
        printer.tell(attempt, {"dry_run": True, "changes": asdict(effects)})
    return max((gating.EXIT[outcome] for outcome in printer.outcomes), default=0)


def compared(lake: Lake, args: argparse.Namespace) -> repair.Submission:
    if bool(args.file) == bool(args.discard):
        raise ConfigError("give either an edited export or --discard with ids")
    if args.discard is not None and not (args.reason or "").strip():
        raise ConfigError("--discard needs a --reason, which is kept with the rows")
    if args.file:
        edits = read_edits(lake, args.file, args.encoding, Habits(args.decimal, args.date_format))
    else:
        edits = Edits(pl.DataFrame({ID: args.discard}))
    if edits.notes:
        warn(f"{args.dataset}: ignored as notes: {', '.join(edits.notes)}")
    rows = edits.rows
    if args.discard is not None:
        rows = rows.with_columns(pl.lit(args.reason).alias(DISCARD))
    return repair.compare(lake, rows, edits.habits)
