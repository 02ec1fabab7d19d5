import argparse
from dataclasses import asdict

from dq import config
from dq.cli.output import answer
from dq.config.kinds import duration
from dq.lake import Lake
from dq.lake.maintenance import Maintained, maintain, maintain_branches


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq maintain orders --older-than 3d"
    parser.add_argument("dataset", nargs="?")
    parser.add_argument(
        "--older-than",
        type=duration,
        metavar="DURATION",
        help="such as 12h or 3d: use this for the retention periods and for stuck_after",
    )


def run(args: argparse.Namespace) -> int:
    project = config.load(args.config)
    for dataset in project.chosen(args.dataset):
        tell(dataset.name, maintain(Lake(dataset), args.older_than), args.json)
    if not args.dataset:
        for table, done in maintain_branches(project, args.older_than).items():
            tell(table, done, args.json)
    return 0


def tell(subject: str, done: Maintained, as_json: bool) -> None:
    counts = (f"{name.replace('_', ' ')} {count:,}" for name, count in asdict(done).items())
    answer(as_json, {"dataset": subject, **asdict(done)}, f"{subject}: {', '.join(counts)}")
