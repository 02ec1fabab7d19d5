"""Other shapes of the orders workload. Each writes one date's files into a project of its own."""

import shutil
import uuid
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from random import Random

import polars as pl
import yaml
from measure import HERE

RULES = (HERE / "orders.dqdl").read_text()
SQL_RULES = """Rules = [
    IsComplete "coupon_code" where "discount > 0 and upper(country) <> 'JP'",
    ColumnValues "amount" < 5000 where "datediff(created_at, '2026-01-01') between 0 and 400",
    CustomSql "select order_id from primary where amount * quantity * (1 - discount) > 0"
        with threshold > 0.9,
    CustomSql "select count(distinct customer_id) from primary where status <> 'LOST'" > 10,
    CustomSql "select max(total) from (select sum(amount) total from primary group by country)" > 0,
    CustomSql "select count(*) from primary p join customers c on p.customer_id = c.customer_id" > 0
]"""


@dataclass
class Project:
    folder: Path
    base: Path  # The plain workload.

    def rows(self):
        return pl.read_parquet(self.base / "raw/orders/*/*.parquet", hive_partitioning=False)

    def file(self, name="part-0.parquet", day="2026-06-26"):
        path = self.folder / f"raw/orders/dt={day}" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def configure(self, rules=RULES, **settings):
        config = yaml.safe_load((HERE / "dq.yaml").read_text())
        lenient = {"gate": {"min_score": 0, "max_quarantined": 1}}
        config["datasets"]["orders"] |= lenient | settings
        (self.folder / "orders.dqdl").write_text(rules)
        shutil.copy(self.base / "customers.parquet", self.folder)
        (self.folder / "dq.yaml").write_text(yaml.safe_dump(config))

    def write(self, rows, rules=RULES, **settings):
        rows.write_parquet(self.file(), compression="snappy")
        self.configure(rules, **settings)


def as_it_is(project):
    project.write(project.rows())


def uuid_keys(project):
    rows, rng = project.rows(), Random(1)
    ids = pl.Series(str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(rows.height))
    project.write(rows.with_columns(order_id=ids.gather(rows["order_id"])))


def composite_keys(project):
    rules = RULES.replace('IsUnique "order_id"', 'IsUnique "country" "sku" "order_id"')
    project.write(project.rows(), rules, key=["country", "sku", "order_id"])


def free_text(project):
    """Addresses of every length and shape, which no template covers."""
    rows, rng = project.rows(), Random(1)
    letters = "abcdefghijklmnopqrstuvwxyz" * 2 + "0123456789._"
    names = pl.Series("".join(rng.choices(letters, k=rng.randint(3, 18))) for _ in range(200_000))
    chosen = names.gather(rows["customer_id"] % len(names))
    project.write(rows.with_columns(email=rows["email"].str.replace("^user[.0-9]+", chosen)))


def widened(rows, width):
    more = [pl.nth(n % rows.width).shuffle(n).alias(f"c{n}") for n in range(width - rows.width)]
    return rows.with_columns(more)


def five_hundred_columns(project):
    rows = project.rows()
    project.write(widened(rows.head(rows.height // 10), 500))


def two_thousand_rules(project):
    kinds = [
        'ColumnValues "amount" < {}000',
        'ColumnLength "email" < 5{}',
        'ColumnValues "status" not in ["S{}"]',
        'Mean "quantity" < 1{}',
    ]
    rules = [kinds[n % len(kinds)].format(n + 1) for n in range(2000)]
    rows = project.rows()
    project.write(rows.head(rows.height // 10), "Rules = [\n" + ",\n".join(rules) + "]")


def a_thousand_small_files(project):
    rows = project.rows()
    for number, part in enumerate(rows.iter_slices(rows.height // 1000)):
        part.write_parquet(project.file(f"part-{number}.parquet"), compression="snappy")
    project.configure()


def half_the_rows_failing(project):
    project.write(project.rows(), RULES.replace('"quantity" >= 1', '"quantity" >= 5'))


def a_blocked_date(project):
    project.write(project.rows(), gate={"min_score": 1})


def sql_heavy_rules(project):
    project.write(project.rows(), SQL_RULES)


def every_field_quoted(project):
    project.rows().write_csv(project.file("part-0.csv"), quote_style="always")
    project.configure()


def line_breaks(project):
    rows, rng = project.rows(), Random(1)
    words = ["left", "at the door,", "call", '"first"', "thanks.\n", "fragile", "über", "no. 7"]
    notes = pl.Series(" ".join(rng.choices(words, k=rng.randint(1, 12))) for _ in range(50_000))
    rows = rows.with_columns(note=notes.gather(rows["customer_id"] % len(notes)))
    rows.write_csv(project.file("part-0.csv"))
    project.configure()


def nested_json(project):
    """Optional keys are left out, at either level."""
    number = pl.col("customer_id")
    shipping = pl.struct(
        floor=pl.when(number % 3 == 0).then(number % 9),
        city="country",
        weight=pl.when(number % 5 > 1).then(pl.col("amount")),
        tags=pl.when(number % 2 == 0).then(pl.concat_list("status", "currency")),
    )
    lines = project.rows().select(pl.struct(pl.all(), shipping=shipping).struct.json_encode())
    sparse = pl.first().str.replace_all(r',"\w+":null', "").str.replace_all(r'"\w+":null,', "")
    lines.select(sparse).write_csv(
        project.file("part-0.jsonl"), include_header=False, quote_style="never"
    )
    project.configure()


def bad_values(project):
    """In turn in a whole number, a fraction and a time."""
    turn = pl.int_range(pl.len()) % 3000
    text = {name: pl.col(name).cast(pl.String) for name in ("quantity", "amount")}
    text["created_at"] = pl.col("created_at").dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")
    spoilt = {
        name: pl.when(turn == 1000 * n + 500).then(pl.lit("unknown")).otherwise(values)
        for n, (name, values) in enumerate(text.items())
    }
    project.rows().with_columns(**spoilt).write_csv(project.file("part-0.csv"))
    project.configure()


def a_workbook(project):
    import openpyxl

    rows = project.rows()
    rows = rows.head(rows.height // 10).with_columns(
        pl.col("created_at").dt.replace_time_zone(None).dt.truncate("1s")
    )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in (rows.columns, *rows.iter_rows()):
        sheet.append(row)
    book.save(project.file("part-0.xlsx"))
    project.configure()


def a_hundred_versions_a_key(project):
    rows = project.rows()
    rows = rows.with_columns(order_id=pl.int_range(pl.len()) % (rows.height // 100))
    project.write(rows, RULES.replace('IsUnique "order_id",', ""), order_by="created_at")


def tiny_csv_files(project):
    rows = project.rows()
    for number, part in enumerate(rows.head(rows.height // 10).iter_slices(20)):
        part.write_csv(project.file(f"part-{number}.csv"))
    project.configure()


def two_thousand_csv_columns(project):
    rows = project.rows()
    widened(rows.head(rows.height // 100), 2000).write_csv(project.file("part-0.csv"))
    project.configure()


def a_thousand_dates(project):
    rows = project.rows()
    for number, part in enumerate(rows.iter_slices(rows.height // 1000)):
        part.write_parquet(project.file(day=date(2024, 1, 1) + timedelta(number)))
    project.configure()


GATED = {
    "the orders": as_it_is,
    "UUID keys": uuid_keys,
    "a key of three columns": composite_keys,
    "500 columns (a tenth of the rows)": five_hundred_columns,
    "2,000 rules (a tenth of the rows)": two_thousand_rules,
    "1,000 small files": a_thousand_small_files,
    "half the rows failing": half_the_rows_failing,
    "a blocked date": a_blocked_date,
    "SQL-heavy rules": sql_heavy_rules,
}
UNTIDY = {
    "CSV, every field quoted": every_field_quoted,
    "CSV, free text with line breaks": line_breaks,
    "JSON Lines, nested with optional keys": nested_json,
    "CSV, a bad value in each 1,000 rows": bad_values,
}
HARDEST = {
    "xlsx (a tenth of the rows)": a_workbook,
    "100 versions a key": a_hundred_versions_a_key,
    "tiny CSV files of 20 rows (a tenth of the rows)": tiny_csv_files,
    "2,000 CSV columns (a hundredth of the rows)": two_thousand_csv_columns,
}
