"""A script that remembers the files it has seen, and MERGEs the passing rows of each new one."""

from pathlib import Path

import polars as pl
from deltalake import DeltaTable, write_deltalake
from with_dataframely import schema


def merge_new_files(data: Path, out: Path, partitions: tuple[str, ...]) -> None:
    seen = set((out / "seen").read_text().split()) if out.exists() else set()
    orders = schema(pl.read_parquet(data / "customers.parquet").to_series())
    files = sorted(str(file.relative_to(data)) for file in data.glob("raw/orders/*/part-*"))
    table = DeltaTable(out / "curated/orders") if seen else None
    for file in (file for file in files if file not in seen):
        passed, failure = orders.filter(pl.read_parquet(data / file, hive_partitioning=False))
        write_deltalake(out / "failed", failure.invalid(), mode="append")
        passed = passed.with_columns(dt=pl.lit(Path(file).parent.name.removeprefix("dt=")))
        if table:
            merge = table.merge(passed, "t.order_id = s.order_id", "s", "t", streamed_exec=False)
            merge.when_matched_update_all().when_not_matched_insert_all().execute()
        else:
            write_deltalake(out / "curated/orders", passed, partition_by=list(partitions) or None)
            table = DeltaTable(out / "curated/orders")
    (out / "seen").write_text("\n".join(files))
