"""orders.dqdl with dataframely."""

from pathlib import Path

import dataframely as dy
import polars as pl
import pyarrow as pa
from driver import main, store

# Each row-level rule: the dataframely rules behind it and the share of rows that must pass.
RULES = {
    "order_id_complete": (["order_id|nullability"], 1),
    "order_id_unique": (["order_id_unique"], 1),
    "customer_id_complete": (["customer_id|nullability"], 1),
    "customer_id_known": (["customer_id|check"], 0.99),
    "status": (["status|check", "status|nullability"], 0.99),
    "amount": (["amount|min_exclusive", "amount|max_exclusive", "amount|nullability"], 0.99),
    "quantity": (["quantity|min", "quantity|nullability"], 0.99),
    "discount": (["discount|max", "discount|nullability"], 1),
    "country": (["country|check", "country|nullability"], 0.98),
    "email_complete": (["email|nullability"], 0.95),
    "email_format": (["email|regex", "email|nullability"], 0.98),
    "sku": (["sku|regex", "sku|nullability"], 0.99),
    "currency": (["currency|check", "currency|nullability"], 1),
    "coupon_code": (["coupon_with_discount"], 1),
    "created_at": (["created_at|nullability"], 1),
}


def schema(customers: pl.Series) -> type[dy.Schema]:
    class Orders(dy.Schema):
        order_id = dy.Int64()
        customer_id = dy.Int64(check=lambda c: c.is_in(customers.implode()))
        status = dy.String(check=lambda c: c.is_in(["NEW", "PAID", "SHIPPED", "CANCELLED"]))
        amount = dy.Float64(min_exclusive=0, max_exclusive=1e6, allow_inf=True, allow_nan=True)
        quantity = dy.Int64(min=1)
        discount = dy.Float64(max=0.5, allow_inf=True, allow_nan=True)
        coupon_code = dy.String(nullable=True)
        country = dy.String(check=lambda c: c.is_in(["KR", "JP", "US", "DE", "BR"]))
        currency = dy.String(check=lambda c: c.str.len_chars() == 3)
        email = dy.String(regex="^[a-z0-9._]+@[a-z0-9.]+[.][a-z]+$")
        sku = dy.String(regex="^[A-Z]{3}-[0-9]{5}$")
        created_at = dy.Datetime(time_zone="UTC")

        @dy.rule()
        def order_id_unique(cls) -> pl.Expr:
            return pl.len().over("order_id") == 1  # Much faster than primary_key=True.

        @dy.rule()
        def coupon_with_discount(cls) -> pl.Expr:
            return pl.col("coupon_code").is_not_null() | (pl.col("discount") <= 0)

    return Orders


def scan(files: list[Path], types: pl.Schema) -> pl.LazyFrame:
    """Text is parsed once, with its types given. Arrow parses times 8× as fast as Polars."""
    if files[0].suffix == ".parquet":
        return pl.scan_parquet(files, hive_partitioning=False)
    read = pl.scan_ndjson if ".jsonl" in files[0].suffixes else pl.scan_csv
    frame = read(files, schema={**types, "created_at": pl.String}).collect()
    times = frame["created_at"].to_arrow(compat_level=pl.CompatLevel.oldest())
    return frame.with_columns(created_at=pl.Series(times.cast(pa.timestamp("us", "UTC")))).lazy()


def run(data: Path, out: Path | None) -> tuple[int, dict[str, bool]]:
    Orders = schema(pl.read_parquet(data / "customers.parquet").to_series())
    orders = scan(sorted(data.glob("raw/orders/*/part-*")), Orders.create_empty().schema)
    columns = orders.collect_schema().names()
    split = Orders.filter(orders)  # Lazy: `check` never builds the passed rows.
    passed, failure = split.collect_all() if out else split
    counts = failure.counts()
    rows, mean, deviation, countries = (
        orders.select(  # dataframely has no table-level rules.
            rows=pl.len(),
            mean=pl.col("amount").mean(),
            deviation=pl.col("amount").std(ddof=0),
            countries=pl.col("country").drop_nulls().n_unique(),
        )
        .collect()
        .row(0)
    )

    outcomes = {
        name: 1 - sum(counts.get(part, 0) for part in parts) / rows >= share
        for name, (parts, share) in RULES.items()
    } | {
        "row_count": rows > 100,
        "column_count": len(columns) == 12,
        "mean": 20 < mean < 200,
        "deviation": deviation < 500,
        "countries": countries <= 10,
    }
    if out:
        reasons = pl.concat_list(
            pl.when(pl.any_horizontal(pl.col(parts) == "invalid")).then(pl.lit(name))
            for name, (parts, _) in RULES.items()
        )
        failed = failure.details().select(*columns, reasons=reasons.list.drop_nulls())
        store(passed, failed, out)
    return len(failure), outcomes


if __name__ == "__main__":
    main(run)
