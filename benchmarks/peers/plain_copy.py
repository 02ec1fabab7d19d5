"""The floor under a gate: read a project's raw files, typed, and write them as Delta. DATA OUT"""

import json
import sys
import time
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute
from deltalake import write_deltalake


def with_times(frame):
    """Arrow parses them 8× as fast as Polars, but takes no bad value."""
    text = frame.select(pl.when(pl.col("created_at") < "A").then("created_at")).to_series()
    times = text.to_arrow(compat_level=pl.CompatLevel.oldest()).cast(pa.timestamp("us", "UTC"))
    return frame.with_columns(created_at=pl.Series(times))


start, used = time.perf_counter(), time.process_time()
files = sorted(Path(sys.argv[1]).glob("raw/orders/*/*"))
if files[0].suffix == ".parquet":
    rows = pl.scan_parquet(files).collect_batches(maintain_order=False)
elif files[0].suffix == ".xlsx":
    from python_calamine import CalamineWorkbook

    sheet = CalamineWorkbook.from_path(files[0]).get_sheet_by_index(0, load_merged_cells=False)
    names, *cells = sheet.to_python(empty_as_none=True)
    at = names.index("created_at")
    for row in (row for row in cells if type(row[at]) is date):  # As a midnight comes.
        row[at] = datetime.fromordinal(row[at].toordinal())
    rows = pl.DataFrame(cells, names, orient="row")
else:
    read = pl.scan_ndjson if files[0].suffix == ".jsonl" else pl.scan_csv
    rows = with_times(read(files, ignore_errors=True).collect())
write_deltalake(sys.argv[2], rows)
print(json.dumps({"seconds": time.perf_counter() - start, "processor": time.process_time() - used}))
