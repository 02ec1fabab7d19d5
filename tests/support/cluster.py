"""A real scheduler with two worker processes, and ways to compare its results with one machine's."""

import json
import math
import re
import runpy
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from support.project import Project

import dq
from dq import engine
from dq.cluster.scheduler import connected, local_cluster
from dq.core.source import Batch, Source
from dq.engine.tables import CachedShard

ROOT = Path(__file__).parents[2]
NOW = datetime(2027, 3, 10, tzinfo=UTC)


@contextmanager
def two_workers(**options):
    with local_cluster(2, **options) as local, connected(local.scheduler_address, "") as workers:
        workers.address = local.scheduler_address
        yield workers


def in_shards(frame, count=3):
    slices = frame.iter_slices(max(math.ceil(frame.height / count), 1))
    return Source(frame.schema, [CachedShard(None, [Batch(rows, "")]) for rows in slices])


def findings(frame, rules, executor, references=None, **options):
    """All that an evaluation says, of the whole and of each row."""
    references = {
        a: engine.Reference(in_shards(rows, 2), a) for a, rows in (references or {}).items()
    }
    options = engine.Options(references, executor=executor, **{"now": NOW, **options})
    found = engine.run(
        in_shards(frame), dq.parse(rules), options, lambda judged: judged.verdicts().rows()
    )
    return repr((found.rules, found.analyzers, found.failed_rows, found.column_scores, found.sunk))


def differs(frame, rules, workers, references=None, **options):
    theirs, ours = (
        findings(frame, rules, e, references, **options) for e in (workers, engine.ScanExecutor())
    )
    return None if theirs == ours else f"cluster: {theirs}\nalone:   {ours}"


def orders(folder, rows, day="2026-06-26", seed=1, **settings):
    """The benchmark's project, with some of its first keys again in a second file."""
    script = ROOT / "benchmarks" / "make_orders.py"
    command = [sys.executable, script, folder, f"--rows={rows}", f"--day={day}", f"--seed={seed}"]
    subprocess.run(command, check=True, capture_output=True)
    raw = Path(folder, "raw", "orders", f"dt={day}")
    pl.scan_parquet(raw / "part-0.parquet").head(100).sink_parquet(raw / "part-1.parquet")
    return orders_project(Path(folder, "alone"), folder, **settings)


def orders_project(folder, data, rules=None, **settings):
    settings = {
        "raw": f"{data}/raw/orders/dt={{date}}/*",
        "key": ["order_id"],
        "files": "all",
        "references": {"customers": f"{data}/customers.parquet"},
        "gate": {"min_score": 0.8},
        **settings,
    }
    return Project(folder, rules or (ROOT / "benchmarks" / "orders.dqdl").read_text(), **settings)


def recorded(attempts):
    """The ledger's records, less what tells one run from another."""
    varying = {"started", "finished", "files", "references"}
    records = (attempt.model_dump_json(exclude=varying) for attempt in attempts)
    return [json.loads(re.sub(r"/[^ \"]*/raw/", "raw/", record)) for record in records]


def contents(project):
    """Curated and quarantine, as sorted hashes of their rows."""
    tables = project.curated(), project.quarantine().drop("_dq_closed_at", strict=False)
    return [
        rows.select(sorted(rows.columns)).hash_rows().sort().to_list() if rows.height else []
        for rows in tables
    ]


def dqdl_cases():
    """The rules' own cases, as arguments for `differs`, by name."""
    cases = runpy.run_path(str(ROOT / "tests" / "rules" / "test_cases.py"))
    frame, instant = cases["frame"], cases["instant"]
    for case in (case for case in cases["CASES"] if "expect" in case):
        options = {k: instant(v) if k == "now" else v for k, v in case.get("options", {}).items()}
        references = {alias: frame(table) for alias, table in case.get("references", {}).items()}
        given = {"frame": frame(case), "rules": case["ruleset"], "references": references}
        yield case["id"], {**given, "history": case.get("history") or {}, **options}
