"""Snapshots and change feeds: python benchmarks/feeds.py [days] [peers] [--rows N] [--seed N]

days    Gates a snapshot a day in which 1% of the rows change, and compares the last day's cost
        with the second's, and the lake's size after maintenance with its size after the first.
peers   Gates a second snapshot, and a date of changes to a tenth of the rows, beside dataframely
        with deltalake's MERGE. The tables must agree.

Each date is gated by a process of its own, whose clock starts after the imports.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from against_peers import published
from measure import HERE, fresh, in_turn, median, print_header, print_row, python, short

FIRST = date(2026, 1, 1)
SETTINGS = {
    "snapshot": "mode: snapshot",
    "changes": "order_by: created_at\n    delete_when: status = 'DELETED'",
}


def day_of(number):
    return str(FIRST + timedelta(number - 1))


def write_date(kind, folder, number, rows, seed):
    """The first date has every row, and 0.1% of them fail. Three in five changes are updates."""
    import polars as pl
    from make_orders import make

    number, rows, folder = int(number), int(rows), Path(folder)
    seed = int(seed) + number - 1
    if number == 1:
        orders, customers, _ = make(rows, seed, day_of(1), 0, rate=0.0001)
        (folder / "raw").mkdir(parents=True)
        pl.DataFrame(customers).write_parquet(folder / "customers.parquet")
        shutil.copy(HERE / "orders.dqdl", folder)
        (folder / "dq.yaml").write_text(f"{(HERE / 'dq.yaml').read_text()}    {SETTINGS[kind]}\n")
        records = pl.DataFrame(orders)
    else:
        before = pl.read_parquet(folder / f"raw/orders/dt={day_of(number - 1)}/part-0.parquet")
        fifth = rows // (500 if kind == "snapshot" else 50)
        unique = before["order_id"].filter(before["order_id"].is_unique())
        chosen = unique.sample(4 * fifth, seed=seed, shuffle=True)
        new = pl.DataFrame(make(5 * fifth, seed, day_of(number), number * rows, rate=0)[0])
        new = new.with_columns(order_id=pl.concat([chosen, new["order_id"].head(fifth)]))
        deleted, changed = new.head(fifth).with_columns(status=pl.lit("DELETED")), new.tail(-fifth)
        rest = before.filter(~pl.col("order_id").is_in(chosen.implode()))
        records = pl.concat([rest if kind == "snapshot" else deleted, changed])
    path = folder / f"raw/orders/dt={day_of(number)}/part-0.parquet"
    records.write_parquet(path, compression="snappy", row_group_size=250_000, mkdir=True)


def gate_date(tool, kind, folder, day, lake):
    if tool == "dq":
        import pyarrow.parquet  # noqa: F401  dq loads it on demand, and the peer as it starts.

        from dq import config, pipeline

        def work():
            attempt = pipeline.gate_date(
                config.load(folder).dataset("orders"), date.fromisoformat(day)
            )
            assert attempt.outcome == "published", attempt.causes
    else:
        sys.path.insert(0, str(HERE / "peers"))
        from feeds_with_dataframely import gate

        work = partial(gate, kind, Path(folder), day, Path(lake))
    wall, processor = time.perf_counter(), time.process_time()
    work()
    print(
        json.dumps(
            {"seconds": time.perf_counter() - wall, "processor": time.process_time() - processor}
        )
    )


def write(kind, folder, number, args):
    python(__file__, "write", kind, folder, number, args.rows, args.seed)


def gate(tool, kind, folder, number, lake):
    return python(__file__, "gate", tool, kind, folder, day_of(number), lake, LAKE=str(lake))


def gate_on_a_copy(tool, kind, folder, number, lake):
    return gate(tool, kind, folder, number, fresh(lake.with_name(f"{lake.name}-copy"), lake))


def cost(runs):
    """Seconds, processor seconds and gigabytes."""
    times = (median(runs, lambda run, n=name: run.answer[n]) for name in ("seconds", "processor"))
    return [*times, median(runs, lambda run: run.gigabytes)]


def print_costs(title, runs):
    """Two contenders, and the first's share of the second."""
    print_header(title, "Seconds", "Processor seconds", "GB")
    costs = {name: cost(each) for name, each in runs.items()}
    costs["ratio"] = [a / b for a, b in zip(*costs.values(), strict=True)]
    for name, figures in costs.items():
        print_row(name, *(f"{figure:.2f}" for figure in figures))


def maintained_size(folder, lake):
    python("-m", "dq", "maintain", "--older-than", "0s", "--config", folder, LAKE=str(lake))
    return sum(file.stat().st_size for file in lake.rglob("*") if file.is_file())


def days(scratch, args):
    folder, lake, early = scratch / "days", scratch / "lake", scratch / "lake-early"
    for number in range(1, args.days + 1):
        write("snapshot", folder, number, args)
        if number == args.days:
            costs = {
                n: partial(gate_on_a_copy, "dq", "snapshot", folder, n, at)
                for n, at in ((number, lake), (2, early))
            }
            runs = in_turn({f"day {n}": run for n, run in costs.items()}, args.repeat)
        gate("dq", "snapshot", folder, number, lake)
        if number == 1:
            one = maintained_size(folder, lake)
            fresh(early, lake)
        elif number % 10 == 0:  # Only to spare the disk.
            maintained_size(folder, lake)
        if number > 3:
            shutil.rmtree(folder / f"raw/orders/dt={day_of(number - 1)}")
    print_costs(f"Snapshot of {short(args.rows)} rows", runs)
    every = maintained_size(folder, lake)
    sizes = f"{one / 1e6:.1f} MB after one snapshot and {every / 1e6:.1f} MB after {args.days}"
    print(f"\nThe lake: {sizes}, {every / one:.2f}×")


def peers(scratch, args):
    titles = {"snapshot": "Second snapshot of {}", "changes": "Changes to a tenth of {}"}
    for kind, title in titles.items():
        folder = scratch / kind
        lakes = {tool: scratch / f"{kind}-{tool}" for tool in ("dq", "dataframely")}
        for number in (1, 2):
            write(kind, folder, number, args)
        for tool, lake in lakes.items():
            gate(tool, kind, folder, 1, lake)
        second = {t: partial(gate_on_a_copy, t, kind, folder, 2, lake) for t, lake in lakes.items()}
        runs = in_turn(second, args.repeat)
        if len({published(tool, scratch / f"{kind}-{tool}-copy") for tool in lakes}) > 1:
            sys.exit(f"{kind}: the tables differ")
        print_costs(title.format(f"{short(args.rows)} rows"), runs)


def main():
    parts = {"days": days, "peers": peers}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="days|peers")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--days", type=int, default=60)
    parser.add_argument("--repeat", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="dq-feeds-") as scratch:
        for name in args.parts or parts:
            parts[name](Path(scratch), args)


if __name__ == "__main__":
    if child := {"write": write_date, "gate": gate_date}.get("".join(sys.argv[1:2])):
        child(*sys.argv[2:])
    else:
        main()
