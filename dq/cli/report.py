import argparse
from pathlib import Path

from dq import config, storage
from dq.cli.output import warn
from dq.core.errors import ConfigError
from dq.operations.outputs import require_outside
from dq.report.project_page import report_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq report orders --out orders.html"
    parser.add_argument("dataset", nargs="?", metavar="DATASET", help="default: every dataset")
    parser.add_argument("--out", default="report.html", metavar="FILE", help="default: report.html")
    parser.add_argument(
        "--values",
        action="store_true",
        help="also draw the metrics that can reveal cell values, such as minima and maxima",
    )


def run(args: argparse.Namespace) -> int:
    if Path(args.out).is_dir():
        raise ConfigError(f"{args.out} is a folder; give --out a file's name, such as report.html")
    require_outside(project := config.load(args.config), args.out)
    report = report_of(project, args.dataset, args.values)
    url = args.out if storage.is_remote(args.out) else str(Path(args.out).absolute())
    storage.at(url).write(url, report.html().encode())
    for broken in (s.standing for s in report.sections if s.standing.state == "broken"):
        warn(f"{broken.dataset} is shown as broken: {broken.detail}")
    print(f"Wrote {args.out}")
    return 0
