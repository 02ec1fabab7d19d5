"""`dq land`: a Kafka topic's new records, as files in raw."""

import argparse
from functools import partial

from dq.cli.gating import print_undelivered
from dq.cli.output import answer, warn
from dq.operations.land import land


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq land users && dq run users"
    parser.add_argument("dataset")
    parser.add_argument(
        "--new-topic",
        action="store_true",
        help="if the topic was replaced or made anew, land it from its beginning",
    )


def run(args: argparse.Namespace) -> int:
    on_deliveries = partial(print_undelivered, args.dataset)
    landed = land(args.config, args.dataset, on_deliveries, new_topic=args.new_topic)
    for note in filter(None, [landed.loss, *landed.notes]):
        warn(note)
    dates = {str(day): count for day, count in sorted(landed.dates.items())}
    counts = {n: getattr(landed, n) for n in ("undecoded", "skipped", "expired", "files")}
    facts = {"dataset": args.dataset, "records": landed.dates.total(), **counts, "dates": dates}
    answer(args.json, facts, f"{args.dataset}: {landed}")
    return 1 if landed.loss else 0
