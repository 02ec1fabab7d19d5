import argparse
import tempfile
from pathlib import Path

from dq.cli import main
from dq.core.errors import DqError
from dq.operations import sample


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq demo shop"
    parser.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="default: a new one")


def run(args: argparse.Namespace) -> int:
    folder = args.folder or Path(tempfile.mkdtemp(prefix="dq-demo-"))
    sample.write(folder)

    def show(comment: str, command: str, expected: int = 0) -> None:
        print(f"\n# {comment}\n$ dq {command}", flush=True)
        if (status := main([*command.split(), "--config", str(folder / "dq.yaml")])) != expected:
            raise DqError(f"the demo stopped: `dq {command}` exited with {status}")

    show("Three dates arrive: clean, with bad rows, and broken.", "run orders", expected=1)
    show("Nothing is lost: what was not published is in quarantine.", "quarantine orders")
    corrected = sample.orders(sample.BLOCKED, faulty=False)
    (folder / sample.raw_file(sample.BLOCKED)).write_text(corrected, encoding="utf-8")
    show("The producer sends the broken date again.", f"reprocess orders {sample.BLOCKED}")
    show("All three dates are in curated.", "status orders")
    print(f"\nThe project is in {folder}. There, try `dq report` or `dq serve`.")
    return 0
