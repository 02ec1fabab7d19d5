"""One date of a feed with dataframely and deltalake's MERGE: snapshot|changes DATA DATE OUT

It runs only the rules on rows, and keeps nothing for a late or withdrawn date, so it does less
than dq.
"""

from pathlib import Path

import polars as pl
from deltalake import DeltaTable, write_deltalake
from with_dataframely import schema

IS_DELETE = pl.col("status") == "DELETED"


def gate(kind: str, data: Path, day: str, out: Path) -> None:
    records = pl.scan_parquet(data / f"raw/orders/dt={day}/*", hive_partitioning=False)
    orders = schema(pl.read_parquet(data / "customers.parquet").to_series())
    passed, failure = orders.filter(records.filter(~IS_DELETE)).collect_all()
    write_deltalake(out / "failed", failure.invalid(), mode="append")
    if not (out / "passed").exists():
        return write_deltalake(out / "passed", passed)
    if kind == "changes":
        passed = pl.concat([passed, records.filter(IS_DELETE).collect()])
    merge = DeltaTable(out / "passed").merge(passed, "t.order_id = s.order_id", "s", "t")
    if kind == "changes":
        merge.when_matched_delete("s.status = 'DELETED' and s.created_at >= t.created_at")
        merge.when_matched_update_all("s.created_at >= t.created_at")
        merge.when_not_matched_insert_all("s.status <> 'DELETED'")
    else:
        merge.when_matched_update_all().when_not_matched_insert_all()
        merge.when_not_matched_by_source_delete()
    merge.execute()
    return None
