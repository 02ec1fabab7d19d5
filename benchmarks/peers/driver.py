"""What the peers share: SCRIPT check DATA | gate DATA OUT | merge DATA OUT"""

import json
import sys
import time
from pathlib import Path

from deltalake import DeltaTable, write_deltalake


def store(passed, failed, out):
    """Two new Delta tables, or a MERGE into the first and an append to the second."""
    if sys.argv[1] == "merge":
        merge = DeltaTable(out / "passed").merge(passed, "t.order_id = s.order_id", "s", "t")
        merge.when_matched_update_all().when_not_matched_insert_all().execute()
    else:
        write_deltalake(out / "passed", passed)
    write_deltalake(out / "failed", failed, mode="append")


def main(run):
    out = None if sys.argv[1] == "check" else Path(sys.argv[3])
    start, used = time.perf_counter(), time.process_time()
    failed_rows, outcomes = run(Path(sys.argv[2]), out)
    cost = {"seconds": time.perf_counter() - start, "processor": time.process_time() - used}
    broken = sum(not passed for passed in outcomes.values())
    print(json.dumps({"failed_rows": failed_rows, "broken_rules": broken, **cost}))
