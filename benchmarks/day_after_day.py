"""What a lake costs after its first day, beside dataframely with deltalake's MERGE.

    python benchmarks/day_after_day.py [WORK ...] [--seed 1] [--scale 1] [--set KEY=VALUE]

updates    60,000 updates, scattered over 30 dates and 6M rows, with deletion vectors.
backfill   365 dates of 2,000 rows into an empty lake. A tenth of each updates the one before.
growing    A date's 24th file of 100,000 rows, with `unit: file`.

`--set` changes a setting of dq's dataset. Each run is a process of its own, whose clock starts
after the imports. Both tables must end with the same keys and amounts.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import yaml
from measure import HERE, fresh, in_turn, median, print_header, print_row, python

CUSTOMERS = 100_000
TOOLS = ("dq", "dataframely")
DIGEST = """
import sys, polars as pl
table = pl.scan_delta(sys.argv[1])
print(table.select(pl.len(), pl.struct("order_id", "amount").hash().sum()).collect().row(0))
"""


@dataclass(frozen=True)
class File:
    day: int
    keys: Iterable[int]
    part: int = 0


def updates(scale, seed):
    import numpy as np

    rows = int(200_000 * scale)
    scattered = np.random.default_rng(seed).choice(30 * rows, 30 * rows // 100, replace=False)
    return [File(n, range(n * rows, (n + 1) * rows)) for n in range(30)], [File(30, scattered)]


def backfill(scale, seed):
    return [], [File(n, range(n * 1800, n * 1800 + 2000)) for n in range(int(365 * scale))]


def growing(scale, seed):
    rows = int(100_000 * scale)
    files = [File(0, range(n * rows, (n + 1) * rows), n) for n in range(24)]
    return files[:-1], files[-1:]


@dataclass(frozen=True)
class Work:
    files: Callable[[float, int], tuple[list[File], list[File]]]  # Those stored, and those new.
    settings: dict = field(default_factory=dict)
    # The peer's. Partitions make its backfill faster and its other work slower.
    partitions: tuple[str, ...] = ()


WORKS = {
    "updates": Work(updates, {"deletion_vectors": True}),
    "backfill": Work(backfill, partitions=("dt",)),
    "growing": Work(growing, {"unit": "file"}),
}


def deliver(work, stage, folder, scale, seed):
    import make_orders
    import numpy as np
    import polars as pl

    folder, seed = Path(folder), int(seed)
    pl.DataFrame({"customer_id": range(CUSTOMERS)}).write_parquet(folder / "customers.parquet")
    for file in WORKS[work].files(float(scale), seed)[stage == "new"]:
        day, keys = str(date(2025, 1, 1) + timedelta(file.day)), np.array(file.keys)
        orders, _, _ = make_orders.make(len(keys), seed + file.day * 100 + file.part, day, 0)
        orders = pl.DataFrame(orders).with_columns(
            order_id=keys, customer_id=pl.col("customer_id") % CUSTOMERS
        )
        path = folder / f"raw/orders/dt={day}/part-{file.part:02}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        make_orders.write(orders.to_arrow(compat_level=pl.CompatLevel.oldest()), path)


def gate_new_files(tool, work, folder, lake):
    if tool == "dq":
        import pyarrow.parquet  # noqa: F401  dq loads it on demand, and the peer as it starts.

        from dq import config
        from dq.pipeline import run_dataset

        def gate():
            attempts = run_dataset(config.load(folder).dataset("orders"))
            assert attempts and all(each.outcome == "published" for each in attempts)
    else:
        sys.path.insert(0, str(HERE / "peers"))
        from files_with_dataframely import merge_new_files

        gate = partial(merge_new_files, Path(folder), Path(lake), WORKS[work].partitions)
    wall, used = time.perf_counter(), time.process_time()
    gate()
    cost = {"seconds": time.perf_counter() - wall, "processor": time.process_time() - used}
    print(json.dumps(cost))


def configure(folder, settings):
    config = yaml.safe_load((HERE / "dq.yaml").read_text())
    config["datasets"]["orders"] |= {"gate": {"min_score": 0.5}} | settings
    (folder / "dq.yaml").write_text(yaml.safe_dump(config))
    shutil.copy(HERE / "orders.dqdl", folder)


def megabytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def compare(work, folder, args):
    def gate(tool, stored=None):
        lake = fresh(folder / tool, stored)
        return python(__file__, "gate", tool, work, folder, lake, LAKE=str(lake))

    given = (setting.split("=", 1) for setting in args.set)
    configure(folder, WORKS[work].settings | {name: yaml.safe_load(v) for name, v in given})
    python(__file__, "deliver", work, "stored", folder, args.scale, args.seed)
    stored = {}
    for tool in TOOLS if (folder / "raw").exists() else ():
        gate(tool)
        stored[tool] = (folder / tool).rename(folder / f"{tool}-stored")
    python(__file__, "deliver", work, "new", folder, args.scale, args.seed)
    runs = in_turn({tool: partial(gate, tool, stored.get(tool)) for tool in TOOLS}, args.repeat)
    if len({python("-c", DIGEST, folder / t / "curated/orders").output for t in TOOLS}) > 1:
        sys.exit(f"{work}: the tables differ")

    def cost(tool, name):
        return median(runs[tool], lambda run: run.answer[name])

    grown = {t: megabytes(folder / t) - megabytes(folder / f"{t}-stored") for t in TOOLS}
    cells = (f"{cost(tool, 'seconds'):.2f} s, {grown[tool]:.1f} MB written" for tool in TOOLS)
    ratios = (cost("dataframely", name) / cost("dq", name) for name in ("seconds", "processor"))
    print_row(work, *cells, *(f"{ratio:.2f}×" for ratio in ratios))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("works", nargs="*", metavar="WORK")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="of the rows, or a backfill's dates")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each; the median counts")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    if unknown := set(args.works) - set(WORKS):
        parser.error(f"no work {min(unknown)}")
    print_header("Work", *TOOLS, "Faster by", "In processor time")
    for work in args.works or WORKS:
        with tempfile.TemporaryDirectory(prefix="dq-bench-") as folder:
            compare(work, Path(folder), args)


if __name__ == "__main__":
    if child := {"deliver": deliver, "gate": gate_new_files}.get("".join(sys.argv[1:2])):
        child(*sys.argv[2:])
    else:
        main()
