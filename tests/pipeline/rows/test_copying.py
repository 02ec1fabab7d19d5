"""A clean Parquet file is published as it is, and only if every reader would see the same rows."""

import io
import struct
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from support.project import OPEN_GATE, Project

from dq import storage
from dq.ingest import limits
from dq.lake import Lake
from dq.lake.tables import staging, table
from dq.operations.verify import verify

DAY, NEXT, ROWS = "2026-06-01", "2026-06-02", 30_000


def orders(first=0):
    number = pl.int_range(first, first + ROWS)
    return pl.select(
        id=number,
        n=number % 97 + 1,
        price=pl.when(number % 5 > 0).then(number / 8),
        name=pl.format("é{}", number),
        kind=pl.format("k{}", number % 3),
        flag=number % 2 == 0,
        on=pl.lit(date(2026, 1, 1)) + pl.duration(days=number % 300),
        at=pl.lit(datetime(2026, 1, 1, tzinfo=UTC)) + pl.duration(microseconds=number),
        paid=(number % 1000).cast(pl.Decimal(12, 2)) + Decimal("0.25"),
    ).cast({"paid": pl.Decimal(12, 2)})


def by_arrow(rows, **options):
    content = io.BytesIO()
    rows = rows.to_arrow() if isinstance(rows, pl.DataFrame) else rows
    pq.write_table(rows, content, **{"row_group_size": 12_000} | options)
    return content.getvalue()


def by_polars(rows):
    rows.write_parquet(content := io.BytesIO(), row_group_size=12_000)
    return content.getvalue()


@pytest.fixture
def project(tmp_path, monkeypatch):
    for module in (limits, table):  # Slices that end within row groups.
        monkeypatch.setattr(module, "BATCH_ROWS", 7000)
    return Project(tmp_path, 'ColumnValues "n" > 0', key="id", gate=OPEN_GATE)


def stored(project):
    return [storage.at(f.url).read(f.url) for f in Lake(project.dataset).curated.table.files()]


def published(project):
    return project.curated().drop("dt").sort("id")


@pytest.mark.parametrize("format", ["delta", "iceberg"])
@pytest.mark.parametrize("write", [by_arrow, by_polars])
def test_a_clean_file_is_copied_and_not_linked(project, write, format):
    project.configure(format=format)
    raw = Path(project.deliver(DAY, content := write(orders()), "a.parquet"))
    assert project.run()[0].rows.published == ROWS and stored(project) == [content]
    assert not project.reprocess(DAY).curated_changed
    raw.write_bytes(b"overwritten in place")
    assert published(project).equals(orders()) and verify(project.dataset) == []


@pytest.mark.parametrize(
    "condition",
    [
        "true",
        "id = 12000",
        "price > 3000",
        "price IS NULL",
        "name = 'é29999'",
        "paid < 1",
        "NOT flag",
    ],
)
def test_three_readers_see_a_copy_as_they_see_an_encoded_file(tmp_path, condition):
    def seen(name, content):
        project = Project(tmp_path / name, key="id")
        project.deliver(DAY, content, "a.parquet")
        project.run()
        assert (stored(project) == [content]) == (name == "copied")
        url = project.dataset.curated_url
        delta = DeltaTable(url)
        query = f"FROM read_parquet({delta.file_uris()}) WHERE {condition} ORDER BY id"
        return [
            pl.DataFrame(delta.scan(predicate=condition)).sort("id").rows(),
            pl.scan_delta(url).filter(pl.sql_expr(condition)).sort("id").collect().rows(),
            pl.DataFrame(duckdb.sql(query)).rows(),
        ]

    copied = seen("copied", by_arrow(orders()))
    assert all(copied) and copied == seen("encoded", by_arrow(orders(), compression="none"))


def with_footer_changed(content, old, new):
    start = len(content) - 8 - struct.unpack("<I", content[-8:-4])[0]
    assert old in content[start:]
    return content[:start] + content[start:].replace(old, new)


def with_ids(rows):
    fields = [f.with_metadata({"PARQUET:field_id": str(9 - n)}) for n, f in enumerate(rows.schema)]
    return rows.cast(pa.schema(fields))


UNFIT = {
    "a bound that lies": lambda: with_footer_changed(
        by_arrow(orders()), struct.pack("<q", 11_999), struct.pack("<q", 11_000)
    ),
    "a text bound that lies": lambda: with_footer_changed(by_arrow(orders()), b"k2", b"k1"),
    # Its first row group has 2,400 NULL prices, which Thrift spells so.
    "a NULL count that lies": lambda: with_footer_changed(
        by_arrow(orders()), b"\xc0\x25", b"\xc2\x25"
    ),
    "times in milliseconds": lambda: by_arrow(
        orders(), coerce_timestamps="ms", allow_truncated_timestamps=True
    ),
    "INT96 times": lambda: by_arrow(orders(), use_deprecated_int96_timestamps=True),
    "field ids": lambda: by_arrow(with_ids(orders().to_arrow())),
    "a rare encoding": lambda: by_arrow(
        orders(), use_dictionary=False, column_encoding={"id": "DELTA_BINARY_PACKED"}
    ),
    "tiny row groups": lambda: by_arrow(orders(), row_group_size=100),
    "categories": lambda: by_polars(orders().cast({"kind": pl.Categorical})),
    "NaN": lambda: by_arrow(orders().with_columns(pl.col("price").fill_null(float("nan")))),
}


@pytest.mark.parametrize("kind", UNFIT)
def test_a_file_that_a_reader_could_misread_is_encoded(project, kind):
    project.deliver(DAY, content := UNFIT[kind](), "a.parquet")
    assert project.run()[0].rows.published == ROWS and content not in stored(project)
    assert published(project).drop("at", "price").equals(orders().drop("at", "price"))


@pytest.mark.parametrize("bad", [0, 15_000, ROWS - 1])
def test_one_failed_row_spoils_only_its_own_file(project, bad):
    spoilt = orders().with_columns(n=pl.when(pl.col("id") == bad).then(0).otherwise("n"))
    project.deliver(DAY, by_arrow(spoilt), "a.parquet")
    project.deliver(DAY, clean := by_arrow(orders(ROWS)), "b.parquet")
    [attempt] = project.run()
    assert attempt.rows.quarantined == 1 and clean in stored(project)
    assert published(project).equals(pl.concat([spoilt.filter(pl.col("n") > 0), orders(ROWS)]))


def test_a_key_that_another_file_repeats_is_not_copied(project):
    project.deliver(DAY, by_arrow(orders()), "a.parquet")
    project.deliver(DAY, by_arrow(orders(ROWS - 1)), "b.parquet")
    assert project.run()[0].rows.superseded == 1
    assert published(project)["id"].to_list() == list(range(2 * ROWS - 1))


def test_a_later_date_takes_keys_from_a_copy(project):
    project.deliver(DAY, by_arrow(orders()), "a.parquet")
    changed = orders()[[3, 20_000]].with_columns(n=pl.lit(500, pl.Int64))
    project.deliver(NEXT, by_arrow(changed), "a.parquet")
    project.run()
    assert published(project).equals(orders().update(changed, on="id"))


def test_bytes_that_change_before_the_copy_are_not_published(project, monkeypatch):
    raw, copy = Path(project.deliver(DAY, by_arrow(orders()), "a.parquet")), staging.copyfile

    def swapped(source, target):
        other = raw.with_name(".other")
        other.write_bytes(by_arrow(orders().with_columns(n=-pl.col("n"))))
        return copy(other, target)

    monkeypatch.setattr(staging, "copyfile", swapped)
    assert project.run()[0].outcome == "not_ready" and project.curated().is_empty()


def test_files_that_are_judged_in_one_batch_are_told_apart(tmp_path):
    project, files = Project(tmp_path, 'ColumnValues "id" != 60001', gate=OPEN_GATE), []
    for number in range(5):
        files.append(by_arrow(orders(number * ROWS)))
        project.deliver(DAY, files[-1], f"{number}.parquet")
    project.run()
    assert [content in stored(project) for content in files] == [True, True, False, True, True]
    assert published(project)["id"].to_list() == [n for n in range(5 * ROWS) if n != 60_001]
