import argparse
from dataclasses import asdict

from dq import config
from dq.cli.options import add_config, add_json
from dq.cli.output import print_json
from dq.config.fields import duration
from dq.lake import Lake
from dq.lake.maintenance import maintain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq maintain orders --older-than 3d"
    parser.add_argument("dataset", nargs="?")
    parser.add_argument(
        "--older-than",
        type=duration,
        metavar="DURATION",
        help="such as 12h or 3d: use this for the retention periods and for stuck_after",
    )
    add_json(parser)
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    for dataset in config.load(args.config).chosen(args.dataset):
        tidied = asdict(maintain(Lake(dataset), args.older_than))
        if args.json:
            print_json({"dataset": dataset.name, **tidied})
        else:
            done = (f"{name.replace('_', ' ')} {count:,}" for name, count in tidied.items())
            print(f"{dataset.name}: {', '.join(done)}")
    return 0
