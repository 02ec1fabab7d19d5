"""dq on the orders workload, called as the peers are: check DATA | gate DATA OUT | merge DATA OUT

As for the peers, the clock starts after the imports.
"""

import json
import os
import sys
import time
from pathlib import Path

import pyarrow.compute  # noqa: F401  dq loads it on demand; the peers do before their clocks start.

from dq import config, evaluate, pipeline
from dq.ingest import ReadOptions
from dq.pipeline import gate_date
from dq.pipeline.raw.discovery import files_by_partition


def check(data, columns=None):
    rules = (data / "orders.dqdl").read_text()
    [files] = data.glob("raw/orders/*")
    references = {"customers": data / "customers.parquet"}
    result = evaluate(files, rules, references, read=ReadOptions(columns=columns or {}))
    report = result.to_dict()
    broken = sum(rule["Result"] != "PASS" for rule in report["RuleResults"])
    return int(report["AggregatedMetrics"]["TotalRowsFailed"]), broken


def gate(data, out):
    os.environ["LAKE"] = out
    dataset = config.load(data).dataset("orders")
    [partition] = files_by_partition(dataset)
    attempt = gate_date(dataset, partition.date, pipeline.Request("reprocess"))
    assert attempt.outcome in ("published", "blocked"), attempt.causes
    return attempt.rows.quarantined, sum(rule.result != "PASS" for rule in attempt.rules)


def frames(data):
    """pandas in and out. Loading the frame is the caller's cost, so it is left off the clock."""
    import pandas as pd

    orders = pd.concat(map(pd.read_parquet, data.glob("raw/orders/*/*.parquet")))
    rules, customers = (data / "orders.dqdl").read_text(), data / "customers.parquet"
    start = time.perf_counter()
    result = evaluate(orders, rules, references={"customers": customers})
    passed, failed = result.passed_rows(), result.failed_rows()
    assert len(passed) + len(failed) == len(orders)
    return {"failed_rows": len(failed), "seconds": time.perf_counter() - start}


def timed(work, *arguments):
    start, used = time.perf_counter(), time.process_time()
    failed_rows, broken = work(*arguments)
    cost = {"seconds": time.perf_counter() - start, "processor": time.process_time() - used}
    return {"failed_rows": failed_rows, "broken_rules": broken, **cost}


if __name__ == "__main__":
    mode, data = sys.argv[1], Path(sys.argv[2])
    if mode == "frames":
        print(json.dumps(frames(data)))
    elif mode == "check":
        os.environ["LAKE"] = "unused"
        print(json.dumps(timed(check, data, config.load(data).dataset("orders").columns)))
    else:
        print(json.dumps(timed(gate, data, sys.argv[3])))
