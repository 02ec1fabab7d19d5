"""The floor under a gate: read a project's raw files and write them as Delta. DATA OUT"""

import json
import sys
import time
from pathlib import Path

import polars as pl
from deltalake import write_deltalake

start = time.perf_counter()
files = sorted(Path(sys.argv[1]).glob("raw/orders/*/*"))
readers = {".parquet": pl.scan_parquet, ".jsonl": pl.scan_ndjson}
rows = readers.get(files[0].suffix, pl.scan_csv)(files)
write_deltalake(sys.argv[2], rows.collect_batches(maintain_order=False))
print(json.dumps({"seconds": time.perf_counter() - start}))
