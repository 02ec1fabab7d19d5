import argparse
import shlex
from pathlib import Path

from dq import config
from dq.cli.output import plain
from dq.cli.read_options import add_read_options, read_options
from dq.core.errors import ConfigError
from dq.ingest import ReadOptions
from dq.operations import sample


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "examples:\n  dq init shop\n  dq init shop --from /data/raw/orders"
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument(
        "--from",
        dest="raw",
        metavar="PATH",
        help="learn rules and types from these raw files: a folder, a file or a pattern",
    )
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    options = read_options(args)
    if not args.raw and options != ReadOptions():
        raise ConfigError("the options for reading the data need --from PATH")
    if args.raw:
        from dq.operations.recommend import project_from

        written = project_from(args.raw, args.folder, options, lambda note: print(plain(note)))
    else:
        written = sample.write(args.folder)
    for path in written:
        print(f"wrote {path}")
    dataset = next(iter(config.load(args.folder).datasets))
    print(f"Next: cd {shlex.quote(str(args.folder))} && dq run {dataset}")
    return 0
