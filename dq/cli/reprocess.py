import argparse
import sys

from dq import config
from dq.cli import gating
from dq.cli.arguments import add_drop_missing, day
from dq.lake.ledger.attempts import Ledger
from dq.operations.dates import to_reprocess
from dq.pipeline import Request


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq reprocess orders 2026-06-26"
    parser.add_argument("dataset")
    parser.add_argument("date", type=day)
    parser.add_argument(
        "--to", dest="last", type=day, metavar="DATE", help="and each date up to this"
    )
    add_drop_missing(parser)
    gating.add_gating(parser)


def run(args: argparse.Namespace) -> int:
    dataset = config.load(args.config).dataset(args.dataset)
    days = to_reprocess(dataset, args.date, args.last, args.drop_missing)
    published = Ledger(dataset).published() if args.last else {}
    if gone := [d for d in published if d.is_within(args.date, args.last) and d not in days]:
        kept = f"{len(gone):,} published date(s), from {gone[0]}, have no raw files"
        print(f"{dataset.name}: {kept}; curated keeps their rows", file=sys.stderr)
    return gating.gate(dataset, days, Request("reprocess", drop_missing=args.drop_missing), args)
