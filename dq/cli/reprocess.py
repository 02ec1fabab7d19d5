import argparse

from dq import config
from dq.cli import gating
from dq.cli.arguments import add_drop_missing, add_dry_run, day
from dq.cli.output import warn
from dq.operations.dates import expired, to_reprocess
from dq.pipeline import Request


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq reprocess orders 2026-06-26"
    parser.add_argument("dataset")
    parser.add_argument("date", type=day)
    parser.add_argument(
        "--to", dest="last", type=day, metavar="DATE", help="and each date up to this"
    )
    add_drop_missing(parser)
    add_dry_run(parser)
    gating.add_no_prefect(parser)


def run(args: argparse.Namespace) -> int:
    dataset = config.load(args.config).dataset(args.dataset)
    partitions = to_reprocess(dataset, args.date, args.last, args.drop_missing)
    if args.last and (gone := expired(dataset, args.date, args.last, partitions)):
        kept = f"{len(gone):,} published date(s), from {gone[0]}, have no raw files"
        warn(f"{dataset.name}: {kept}; curated keeps their rows")
    request = Request("reprocess", drop_missing=args.drop_missing)
    return gating.gate(dataset, partitions, request, args)
