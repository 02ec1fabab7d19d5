import argparse
import sys

from dq import config
from dq.cli import gating
from dq.cli.options import day, require_order
from dq.errors import ConfigError
from dq.ingest.discovery import files_by_date, files_of
from dq.lake.ledger import Ledger


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq reprocess orders 2026-06-26"
    parser.add_argument("dataset")
    parser.add_argument("date", type=day)
    parser.add_argument(
        "--to", dest="last", type=day, metavar="DATE", help="and each date up to this"
    )
    gating.add_gating(parser)


def run(args: argparse.Namespace) -> int:
    require_order(args.date, args.last)
    dataset = config.load(args.config).dataset(args.dataset)
    if args.last:
        days = list(files_by_date(dataset, args.date, args.last))
        published = Ledger(dataset).published()
        if gone := [d for d in published if args.date <= d <= args.last and d not in days]:
            kept = f"{len(gone):,} published date(s), from {gone[0]}, have no raw files"
            print(f"{dataset.name}: {kept}; curated keeps their rows", file=sys.stderr)
    else:
        known = files_of(dataset, args.date) or Ledger(dataset).attempts(args.date)
        days = [args.date] if known or dataset.deadline is not None else []
    if not days:
        dates = f"{args.date} to {args.last}" if args.last else args.date
        raise ConfigError(f"{dataset.place_of('raw')}: no file matches {dataset.raw} for {dates}")
    return gating.gate(dataset, days, "reprocess", args)
