"""Times dq beside its peers, checks that the answers agree, and prints Markdown tables."""

import argparse
import tempfile
from pathlib import Path

import against_peers
import text_files
import waiting
import wide

USUAL = ["check", "gate", "merge", "text", "waiting"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(USUAL)} (the default), wide, huge")
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the large date")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each; the median counts")
    parser.add_argument(
        "--only", default="", help="the text or wide workloads with this in their name"
    )
    parser.add_argument("--scratch", type=Path, help="keep the generated data in this folder")
    args = parser.parse_args()
    parts = set(args.parts or USUAL)
    if unknown := parts - {*USUAL, "wide", "huge"}:
        parser.error(f"no part {min(unknown)}")
    with tempfile.TemporaryDirectory(prefix="dq-bench-") as folder:
        scratch = (args.scratch or Path(folder)).resolve()
        if parts & {"check", "gate", "merge"}:
            against_peers.run(scratch, args.rows, args.repeat, parts)
        if "text" in parts:
            text_files.run(scratch, args.rows * 3 // 10, args.repeat, args.only)
        if "waiting" in parts:
            waiting.run(scratch, args.repeat)
        if "wide" in parts:
            wide.run(scratch, args.rows // 10, args.only)
        if "huge" in parts:
            wide.tenfold(scratch, args.rows)


if __name__ == "__main__":
    main()
