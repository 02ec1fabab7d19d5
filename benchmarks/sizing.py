"""Measure the figures of docs/reference/scale.md and print its table: python benchmarks/sizing.py

Needs dq-gate[dask] and a quiet machine. Each run is a new process, without Prefect.
"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from datetime import date, timedelta
from pathlib import Path

import psutil

HERE = Path(__file__).parent
TERABYTE, HOUR = 1e12, 3600
PROJECT = """\
datasets:
  orders:
    raw: raw/orders/dt={{date}}/*
    key: [order_id]
    rules: {rules}
    references: {{customers: customers.parquet}}
    gate: {{min_score: 0.8}}
"""


def write_orders(folder: Path, dates: int, files: int, rows: int, csv: bool = False) -> int:
    """The bytes of raw. Keys rise from file to file, so no two dates share one."""
    import polars as pl
    from make_orders import make

    orders, customers, _ = make(rows, 1, "2026-01-01", 0)
    orders, size = pl.DataFrame(orders), 0
    for number in range(dates * files):
        day = date(2026, 1, 1) + timedelta(number // files)
        path = folder / f"raw/orders/dt={day}/{number}.{'csv' if csv else 'parquet'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        part = orders.with_columns(pl.col("order_id") + number * rows)
        part.write_csv(path) if csv else part.write_parquet(path, compression="snappy")
        size += path.stat().st_size
    pl.DataFrame(customers).write_parquet(folder / "customers.parquet")
    (folder / "dq.yaml").write_text(PROJECT.format(rules=(HERE / "orders.dqdl").resolve()))
    return size


def gate(folder: str, on_cluster: bool) -> dict[str, float]:
    """Gate the project in this process. A local cluster's scheduler is in it too."""
    from dq import config, pipeline

    dataset = config.load(folder).dataset("orders")
    with ExitStack() as stack:
        if on_cluster:
            from dq.cluster.scheduler import local_cluster

            dataset.dask = stack.enter_context(local_cluster(2)).scheduler_address
        driver = psutil.Process()
        everyone, peaks = [driver, *driver.children(recursive=True)], {}
        threading.Thread(target=watch_memory, args=(everyone, peaks), daemon=True).start()
        began, before = time.perf_counter(), list(map(processor_seconds, everyone))
        attempts = pipeline.run_dataset(dataset)
        seconds = time.perf_counter() - began
        used = [processor_seconds(p) - start for p, start in zip(everyone, before, strict=True)]
    assert attempts and all(attempt.outcome == "published" for attempt in attempts)
    return {"seconds": seconds, "cpu": sum(used), "driver": used[0], "peak": max(peaks.values())}


def processor_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def watch_memory(processes: list[psutil.Process], peaks: dict[int, int]) -> None:
    while True:
        for process in processes:
            try:
                peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss)
            except psutil.NoSuchProcess:
                return
        time.sleep(0.1)


def measured(folder: Path, where: str) -> dict[str, float]:
    shutil.rmtree(folder / "lake", ignore_errors=True)
    command = [sys.executable, __file__, "--gate", str(folder), where]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def print_table(scale: float) -> None:
    million = int(1_000_000 * scale)
    workloads = [
        ("Parquet", 1, 12, million),
        ("CSV", 1, 4, million),
        ("Parquet", 40, 1, million // 10),
    ]
    memory = psutil.virtual_memory().total / 2**30
    print(f"{os.cpu_count()} cores ({platform.machine()}), {memory:.0f} GiB, local disk.\n")
    print(
        "| Workload | Runs on | Seconds | Largest process | Raw GB an hour "
        "| Core-hours a TB | Of those, driver and scheduler |\n|---|---|--:|--:|--:|--:|--:|"
    )
    for kind, dates, files, rows in workloads:
        with tempfile.TemporaryDirectory(prefix="dq-sizing-") as folder:
            size = write_orders(Path(folder), dates, files, rows, kind == "CSV")
            name = f"{dates} × {files * rows / 1e6:g}M rows, {size / 1e6:,.0f} MB of {kind}"
            # A cluster leaves small dates to the driver.
            for where in ("one process", "two workers")[: 2 if dates == 1 else 1]:
                run, per_terabyte = measured(Path(folder), where), TERABYTE / size / HOUR
                serial = f"{run['driver'] * per_terabyte:.1f}" if where == "two workers" else ""
                print(
                    f"| {name} | {where} | {run['seconds']:.1f} | {run['peak'] / 1e6:,.0f} MB "
                    f"| {size / 1e9 / run['seconds'] * HOUR:,.0f} "
                    f"| {run['cpu'] * per_terabyte:.1f} | {serial} |",
                    flush=True,
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every row count")
    parser.add_argument("--gate", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.gate:
        print(json.dumps(gate(args.gate[0], args.gate[1] == "two workers")))
    else:
        print_table(args.scale)
