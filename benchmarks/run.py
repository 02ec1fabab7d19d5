"""Times dq beside its peers, checks that the answers agree, and prints Markdown tables."""

import argparse
import tempfile
from pathlib import Path

import against_peers
import measure
import text_files
import waiting
import wide
import workloads

USUAL = ["check", "gate", "merge", "text", "waiting"]
OTHERS = ["clean", "hardest", "wide", "huge"]  # `gate` includes `clean`.


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"{', '.join(USUAL)} (the default), {', '.join(OTHERS)}"
    )
    parser.add_argument("--seed", type=int, default=measure.SEED, help="of the orders")
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the large date")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each; the median counts")
    parser.add_argument(
        "--only", default="", help="the text, hardest or wide workloads with this in their name"
    )
    parser.add_argument("--scratch", type=Path, help="keep the generated data in this folder")
    args = parser.parse_args()
    measure.SEED = args.seed
    parts = set(args.parts or USUAL)
    if unknown := parts - {*USUAL, *OTHERS}:
        parser.error(f"no part {min(unknown)}")
    with tempfile.TemporaryDirectory(prefix="dq-bench-") as folder:
        scratch = (args.scratch or Path(folder)).resolve()
        if parts & {"check", "gate", "clean", "merge"}:
            against_peers.run(scratch, args.rows, args.repeat, parts)
        if "text" in parts:
            text_files.run(scratch, args.rows * 3 // 10, args.repeat, args.only)
        if "waiting" in parts:
            waiting.run(scratch, args.repeat)
        if "hardest" in parts:
            shapes = workloads.HARDEST
            text_files.beside_copies(shapes, scratch, args.rows // 10, args.repeat, args.only)
        if "wide" in parts:
            wide.run(scratch, args.rows // 10, args.only)
        if "huge" in parts:
            wide.tenfold(scratch, args.rows)


if __name__ == "__main__":
    main()
