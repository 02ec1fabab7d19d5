import argparse
from pathlib import Path

import polars as pl

from dq import config
from dq.cli.arguments import add_file, add_range, partition
from dq.cli.output import answer, print_json, print_table, warn
from dq.core.errors import ConfigError
from dq.lake import Lake
from dq.lake.quarantine import DATE, FILE, RECORD, ROW
from dq.operations import backlog, export
from dq.operations.naming import named

SHOWN = 20
EXAMPLES = """examples:
  dq quarantine orders
  dq quarantine orders --date 2026-06-26 --reason amount --show
  dq quarantine orders --export fix.xlsx     then edit it, and: dq repair orders fix.xlsx"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("dataset", nargs="?")
    parser.add_argument("--date", type=partition, help="only this date or hour")
    add_file(parser)
    add_range(parser)
    parser.add_argument(
        "--status",
        choices=["failed", "held", "repaired"],
        help="repaired: the corrections and discards in force",
    )
    parser.add_argument(
        "--reason", metavar="TEXT", help="only rows that fail a rule with this text"
    )
    parser.add_argument(
        "--show", nargs="?", const=SHOWN, type=int, metavar="N", help="print N rows (default: 20)"
    )
    parser.add_argument(
        "--export", "--out", type=Path, metavar="FILE", help="write .xlsx, .csv or .parquet"
    )


def run(args: argparse.Namespace) -> int:
    datasets = config.load(args.config).chosen(args.dataset)
    if args.export and len(datasets) != 1:
        raise ConfigError("name the dataset to export")
    if args.file and not (args.date and args.dataset):
        raise ConfigError("--file needs the dataset and --date")
    first, last = [args.date.date] * 2 if args.date else (args.first, args.last)
    for lake in map(Lake, datasets):
        is_narrow = args.file or (args.date and args.date.unit != "day")
        only = named(lake.dataset, args.date, args.file, lake.ledger)[0].id if is_narrow else None
        if args.status == "repaired":
            rows = backlog.repaired_rows(lake, first, last)
        elif args.export or args.show is not None:
            rows = backlog.open_rows(lake, first, last, args.status, args.reason)
        else:
            counts = backlog.open_counts(lake, first, last, args.status, args.reason)
            summarise(lake, counts.filter(partition=only) if only else counts, args)
            continue
        (write if args.export else show)(lake, rows.filter(**{DATE: only}) if only else rows, args)
    return 0


def summarise(lake: Lake, counts: pl.DataFrame, args: argparse.Namespace) -> None:
    name = lake.dataset.name
    if args.json:
        for entry in counts.iter_rows(named=True):
            print_json({"dataset": name, **entry})
    elif counts.is_empty():
        print(f"{name}: no open rows")
    else:
        lines = counts.select("partition", "status", "rows", "reason").iter_rows()
        title = f"{name}: open rows (a row counts under each of its reasons)"
        print_table(["date", "status", "rows", "reason"], lines, title)


def show(lake: Lake, rows: pl.LazyFrame, args: argparse.Namespace) -> None:
    rows = rows.head(SHOWN if args.show is None else max(args.show, 0))
    shown = backlog.for_editing(lake, rows).drop(backlog.DISCARD).collect()
    for row in shown.iter_rows(named=True):
        if args.json:
            print_json(row)
        else:
            title = f"{row.pop(backlog.ID)}  {row.pop(FILE)}, record {row.pop(ROW)}"
            cells = [(name, value) for name, value in row.items() if value or name != RECORD]
            print_table(["column", "value"], cells, title)
            print()
    if shown.is_empty():
        warn(f"{lake.dataset.name}: no {args.status or 'open'} rows")


def write(lake: Lake, rows: pl.LazyFrame, args: argparse.Namespace) -> None:
    name, count = lake.dataset.name, export.export(lake, rows, args.export)
    done = f"Wrote {count:,} row(s) to {args.export}."
    then = f"Correct them, or give a reason in {backlog.DISCARD}, and then:"
    facts = {"dataset": name, "file": args.export, "rows": count}
    answer(args.json, facts, done, then, f"  dq repair {name} {args.export}")
