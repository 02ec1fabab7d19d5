import argparse

from dq import config
from dq.cli import gating
from dq.cli.arguments import add_drop_missing, add_dry_run, add_partition, partition
from dq.cli.output import warn
from dq.operations.dates import expired, to_reprocess
from dq.pipeline import Request

EXAMPLES = """examples:
  dq reprocess orders 2026-06-26
  dq reprocess clicks 2026-06-26T10
  dq reprocess events 2026-06-26 --file part-7.parquet"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("dataset")
    add_partition(parser)
    parser.add_argument(
        "--to", dest="last", type=partition, metavar="DATE", help="and each date or hour up to this"
    )
    add_drop_missing(parser)
    add_dry_run(parser)
    gating.add_no_prefect(parser)


def run(args: argparse.Namespace) -> int:
    dataset = config.load(args.config).dataset(args.dataset)
    partitions = to_reprocess(dataset, args.date, args.last, args.drop_missing, args.file)
    last = args.last or args.date
    if not args.file and (gone := expired(dataset, args.date, last, partitions)):
        kept = f"{len(gone):,} published {gone[0].noun}(s), from {gone[0]}, have no raw files"
        warn(f"{dataset.name}: {kept}; curated keeps their rows")
    request = Request("reprocess", drop_missing=args.drop_missing)
    return gating.gate(dataset, partitions, request, args)
