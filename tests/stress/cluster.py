"""Long checks on a real scheduler and two worker processes: python tests/stress/cluster.py [CHECK]"""

import argparse
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import polars as pl
import psutil
from deltalake import DeltaTable
from support.cluster import differs, dqdl_cases, orders, orders_project, two_workers

from dq.cluster.workers import DaskExecutor
from dq.rules.aggregates import FewDistinct


def cases(folder, args):
    """Every DQDL case in three shards, with references and distinct values shuffled too."""
    with two_workers() as workers:
        workers.small_shards, most, FewDistinct.most = 0, FewDistinct.most, 1
        found = {name: differs(workers=workers, **case) for name, case in dqdl_cases()}
    FewDistinct.most = most
    assert not any(found.values()), {name: text for name, text in found.items() if text}
    return f"{len(found)} cases agree"


def fingerprint(project):
    """Each table's rows and the sum of their hashes, read a file at a time."""
    found = []
    for url in (project.dataset.curated_url, project.dataset.quarantine_url):
        rows = total = 0
        for path in DeltaTable(url).file_uris():
            hashes = pl.read_parquet(path, hive_partitioning=False).hash_rows()
            rows, total = rows + len(hashes), total + hashes.cast(pl.Int128).sum()
        found.append((rows, total))
    return found


def same_as(alone, expected, spread):
    [found] = spread.run()
    assert found.outcome == "published", found.causes
    assert (found.rows, found.rules, found.metrics) == (
        expected.rows,
        expected.rules,
        expected.metrics,
    )
    assert fingerprint(spread) == fingerprint(alone)
    return found


def killed(folder, args):
    """Orders, undisturbed and then with a worker killed at several moments of the run."""
    alone = orders(folder, args.rows)
    [expected] = alone.run()
    DaskExecutor.small_shards, few = 0, DaskExecutor.small_shards
    with two_workers() as workers:
        began = time.monotonic()
        same_as(alone, expected, orders_project(folder / "calm", folder, dask=workers.address))
        seconds = time.monotonic() - began
    for share in (0.15, 0.3, 0.45, 0.6):
        with two_workers() as workers:
            victim = min(workers.client.run(os.getpid).values())
            timer = threading.Timer(share * seconds, os.kill, [victim, signal.SIGKILL])
            timer.start()
            spread = orders_project(folder / f"{share}", folder, dask=workers.address)
            same_as(alone, expected, spread)
            assert not timer.is_alive() and not psutil.pid_exists(victim), "it ended too soon"
    DaskExecutor.small_shards = few
    return f"{expected.rows} undisturbed and after each of 4 kills"


def memory(folder, args):
    """A date several times larger than the workers' memory limits, which Dask enforces."""
    size = 0
    for part in range(args.parts):
        made = folder / "made"
        orders(made, 2_000_000, seed=part)
        path = folder / "raw" / "orders" / "dt=2026-06-26" / f"{part}.parquet"
        rows = pl.read_parquet(made / "raw" / "orders" / "dt=2026-06-26" / "part-0.parquet")
        # Each file's keys overlap the next one's by a thousand.
        rows.with_columns(pl.col("order_id") + part * 1_999_000).write_parquet(path, mkdir=True)
        size += rows.estimated_size()
    (made / "customers.parquet").rename(folder / "customers.parquet")
    alone = orders_project(folder / "alone", folder)
    [expected] = alone.run()
    with two_workers(memory_limit=args.limit * 10**6) as workers:
        before = workers.client.run(os.getpid)
        found = same_as(
            alone, expected, orders_project(folder / "spread", folder, dask=workers.address)
        )
        assert workers.client.run(os.getpid) == before, "a worker was restarted"
    return f"{found.rows.read:,} rows, {size / 1e9:.1f} GB in memory, on two workers of {args.limit} MB"


if __name__ == "__main__":
    checks = {check.__name__: check for check in (cases, killed, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", nargs="?", choices=checks)
    parser.add_argument("--rows", type=int, default=3_000_000, help="for killed")
    parser.add_argument("--parts", type=int, default=24, help="files of 2M rows, for memory")
    parser.add_argument("--limit", type=int, default=1000, help="MB a worker, for memory")
    args = parser.parse_args()
    for name in [args.check] if args.check else checks:
        with tempfile.TemporaryDirectory(prefix="dq-cluster-") as folder:
            print(f"{name}: {checks[name](Path(folder), args)}", flush=True)
