import argparse
import shlex
from pathlib import Path

from dq import config
from dq.operations import sample


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  dq init shop\n  dq init shop --from /data/raw/orders"
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument(
        "--from", dest="raw", metavar="PATH", help="learn rules and types from these raw files"
    )


def run(args: argparse.Namespace) -> int:
    if args.raw:
        from dq.operations.recommend import project_from

        written = project_from(args.raw, args.folder)
    else:
        written = sample.write(args.folder)
    for path in written:
        print(f"wrote {path}")
    dataset = next(iter(config.load(args.folder).datasets))
    print(f"Next: cd {shlex.quote(str(args.folder))} && dq run {dataset}")
    return 0
