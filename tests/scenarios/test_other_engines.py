"""What Spark, Trino and the Delta protocol may leave in a table, and what their readers need."""

import json
import shutil
import time
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from support.command import OPEN, day, lines
from support.iceberg import read_iceberg

from dq import config
from dq.lake import Lake
from dq.lake.tables.table import Change, DataFile

pytestmark = pytest.mark.slow


def log(p, table="curated"):
    return sorted((p.folder / f"lake/{table}/d/_delta_log").glob("*.json"))


def actions(p, kind, table="curated"):
    found = (json.loads(line) for file in log(p, table) for line in file.read_text().splitlines())
    return [action[kind] for action in found if kind in action]


def live_file(p, number, table="curated"):
    gone = {action["path"] for action in actions(p, "remove", table)}
    added = (a for a in actions(p, "add", table) if a["partitionValues"]["dt"] == day(number))
    [add] = [a for a in added if a["path"] not in gone]
    return add


def another_writer_commits(p, *changes, table="curated"):
    last = log(p, table)[-1]
    last.with_name(f"{int(last.stem) + 1:020}.json").write_text("\n".join(map(json.dumps, changes)))


def rewritten(p, number, rewrite, name=None, spell=str, table="curated", **fields):
    """As OPTIMIZE does it. A remove's partitionValues are optional, and Trino leaves them out."""
    old, folder = live_file(p, number, table), p.folder / f"lake/{table}/d"
    name = name or f"dt={day(number)}/compacted.parquet"
    (folder / name).parent.mkdir(exist_ok=True)
    rewrite(folder / old["path"], folder / name)
    new = old | {"path": spell(name), "size": (folder / name).stat().st_size, "dataChange": False}
    gone = {"path": old["path"], "deletionTimestamp": int(time.time() * 1000), "dataChange": False}
    another_writer_commits(p, {"add": new | fields}, {"remove": gone}, table=table)


def as_trino_writes(old, new):
    options = {"coerce_timestamps": "ms", "allow_truncated_timestamps": True}
    pq.write_table(pq.ParquetFile(old).read(), new, store_schema=False, **options)


def in_other_order_and_case(old, new):
    rows = pq.ParquetFile(old).read()
    rows = rows.select(rows.column_names[::-1])
    pq.write_table(rows.rename_columns([name.upper() for name in rows.column_names]), new)


def with_the_partition_column(old, new):
    rows = pq.ParquetFile(old).read()
    pq.write_table(rows.append_column("dt", pa.array([day(1)] * len(rows))), new)


def as_spark_writes(old, new):
    rows = pq.ParquetFile(old).read()
    pq.write_table(rows, new, use_deprecated_int96_timestamps=True, store_schema=False)


def ends(p):
    files = DeltaTable(p.folder / "lake/curated/d").file_uris()
    tables = [pq.ParquetFile(file, coerce_int96_timestamp_unit="us").read() for file in files]
    assert all(each.schema.field("ends").type.unit == "us" for each in tables)
    return {row["id"]: row["ends"].year for each in tables for row in each.to_pylist()}


@pytest.fixture
def compacted(p):
    p.configure(key=["id"], columns={"ends": "timestamp"})
    p.gate(1, "id,ends\n1,9999-12-31 00:00:00\n2,2026-01-01 00:00:00\n3,2026-01-01 00:00:00\n")
    rewritten(p, 1, as_spark_writes)


def test_a_merge_into_a_file_that_spark_wrote(p, compacted):
    assert p.gate(2, "id,ends\n2,2027-01-01 00:00:00\n").code == 0
    assert ends(p) == {1: 9999, 2: 2027, 3: 2026}


def test_an_erasure_from_a_file_that_spark_wrote(p, compacted):
    assert p.erase("id=3").code == 0
    assert ends(p) == {1: 9999, 2: 2026}


def test_maintenance_joins_sparks_file_and_ours(p):
    p.configure(key=["id"], columns={"ends": "timestamp"})
    p.gate(1, "id,ends\n1,2026-01-01 00:00:00\n2,2026-01-01 00:00:00\n")
    p.gate(2, "id,ends\n2,2027-01-01 00:00:00\n")
    rewritten(p, 1, as_spark_writes)
    p.dq("retract", "d", day(2), "--reason", "wrong")
    assert p.dq("maintain").code == 0
    assert p.rows("ends") == [(datetime(2026, 1, 1, tzinfo=UTC),)] * 2


def test_a_file_without_statistics(p):
    p.configure(key=["id"])
    p.gate(1, "id,v\n1,a\n2,b\n")
    rewritten(p, 1, shutil.copy, stats=None)
    assert p.gate(2, "id,v\n1,new\n").code == 0 and p.rows("v") == [("b",), ("new",)]
    assert p.dq("verify", "d").code == 0


def test_a_delete_by_trino_is_noticed(p):
    p.gate(1, "id\n1\n")
    p.gate(2, "id\n2\n")
    gone = {"path": live_file(p, 1)["path"], "deletionTimestamp": 1, "dataChange": True}
    another_writer_commits(p, {"remove": gone})
    done = p.gate(3, "id\n3\n")
    assert done.code != 0 and done.says(day(1))


@pytest.mark.parametrize(
    "command",
    [
        ["maintain", "--older-than", "0s"],
        ["erase", "d", "--match", "id=2", "--reason", "a request"],
        ["retract", "d", day(2), "--reason", "wrong"],
        ["reprocess", "d", day(2)],
    ],
    ids=lambda command: command[0],
)
def test_no_command_hides_another_writers_delete(p, command):
    p.gate(1, "id\n1\n")
    p.gate(2, "id\n2\n")
    gone = {"path": live_file(p, 1)["path"], "deletionTimestamp": 1, "dataChange": True}
    another_writer_commits(p, {"remove": gone})
    p.dq(*command)
    done = p.gate(3, "id\n3\n")
    assert done.code != 0 and done.says(day(1))


def test_half_a_checkpoint_is_ignored(p):
    p.gate(1, "id\n1\n")
    DeltaTable(p.folder / "lake/curated/d").create_checkpoint()
    [whole] = log(p)[0].parent.glob("*.checkpoint.parquet")
    first_of_two = whole.name.replace(".parquet", ".0000000001.0000000002.parquet")
    pq.write_table(pq.read_table(whole).slice(0, 2), whole.with_name(first_of_two))
    whole.unlink()
    whole.with_name("_last_checkpoint").unlink()
    assert p.gate(2, "id\n2\n").code == 0 and len(p.rows()) == 2


WRITERS = [as_spark_writes, as_trino_writes, in_other_order_and_case, with_the_partition_column]
FAR = datetime(9999, 12, 31, 1, 2, 3, 4000, tzinfo=UTC)


def deliver_times(p, number, ids, at=FAR):
    columns = {"at": at, "inner": {"at": at, "n": 1}, "many": [at], "no": None}
    rows = pa.Table.from_pylist([{"id": each, "day": number, **columns} for each in ids])
    pq.write_table(rows, p.deliver(number, "", "a.parquet"))
    return p.dq("run", "d")


@pytest.mark.parametrize("writer", WRITERS)
def test_every_command_reads_a_compacted_file_as_it_was(p, writer):
    p.configure(key=["id", "at"])
    for number, ids in ((1, [1, 2, 3]), (2, [4, 5]), (3, [6, 7])):
        deliver_times(p, number, ids)
    for number in (1, 2, 3):
        rewritten(p, number, writer, stats=None)
    assert p.dq("verify", "d").code == 0
    assert deliver_times(p, 4, [1]).code == 0
    assert p.erase("id=4").code == 0
    assert p.dq("reprocess", "d", day(3)).code == 0
    assert p.dq("retract", "d", day(4), "--reason", "wrong").code == 0
    assert p.dq("maintain").code == p.dq("verify", "d").code == 0
    same = {"at": FAR, "inner": {"at": FAR, "n": 1}, "many": [FAR], "no": None}
    assert sorted(p.read("curated/d"), key=lambda row: row["id"]) == [
        {"id": each, "day": number, "dt": day(number), **same}
        for each, number in {1: 1, 2: 1, 3: 1, 5: 2, 6: 3, 7: 3}.items()
    ]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_compacted_file_outlasts_a_new_column(p, writer):
    """A change of schema adds a date's other files again, under new names."""
    p.configure(key=["id"], columns={"ends": "timestamp"})
    p.gate(1, "id,ends\n1,9999-12-31 00:00:00\n2,9999-12-31 00:00:00\n")
    rewritten(p, 1, writer)
    assert p.gate(2, "id,ends,more\n3,2026-01-01 00:00:00,a\n").code == 0
    assert p.gate(3, "id,ends,more\n2,2027-01-01 00:00:00,a\n").code == 0
    assert ends(p) == {1: 9999, 2: 2027, 3: 2026}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_compacted_file_of_versions_falls_back(p, writer):
    p.configure(key=["id"], columns={"ends": "timestamp"})
    p.gate(1, "id,ends\n1,9999-12-31 00:00:00\n")
    p.gate(2, "id,ends\n1,2027-01-01 00:00:00\n")
    rewritten(p, 1, writer, table="versions")
    assert p.dq("retract", "d", day(2), "--reason", "wrong").code == 0
    assert ends(p) == {1: 9999}


def test_an_erasure_from_a_file_that_another_iceberg_writer_compacted(p):
    from pyiceberg.schema import make_compatible_name

    p.configure(key=["id"], format="iceberg")
    rows = pa.table({"id": [1, 2], "1st größe/x": pa.array([3, 4], pa.int8()), "at": [FAR] * 2})
    pq.write_table(rows, p.deliver(1, "", "a.parquet"))
    assert p.dq("run", "d").code == 0
    table = Lake(dataset := config.load(p.folder / "dq.yaml").dataset("d")).curated.table
    [old], path = table.files(), p.folder / "compacted.parquet"
    pq.write_table(rows, path)
    table.commit(Change([DataFile(str(path), day(1), 2, old.size)], [old], changes_rows=False))
    # As they write it: with the partition column, no small integers, and names that Avro allows.
    stored = rows.set_column(1, make_compatible_name("1st größe/x"), rows[1].cast(pa.int32()))
    pq.write_table(stored.append_column("dt", pa.array([day(1)] * 2)), table.files()[0].url)
    assert p.erase("id=1").code == 0
    assert read_iceberg(dataset).rows() == [(2, 4, FAR, day(1))]


def test_a_compaction_that_rounds_times_is_noticed_and_mended(p):
    p.configure(key=["id", "at"])
    exact = FAR.replace(microsecond=123456)
    deliver_times(p, 1, [1], exact)
    deliver_times(p, 2, [2])
    for number in (1, 2):
        rewritten(p, number, as_trino_writes)
    done = deliver_times(p, 3, [1], exact)
    assert done.code != 0 and done.says(day(1)) and not done.says(day(2))
    assert p.dq("reprocess", "d", day(1)).code == p.dq("run", "d").code == 0
    assert p.rows("id", "at") == [(1, exact), (2, FAR)]


SPELLINGS = {
    "encoded": lambda folder, name: quote(name, safe="/="),
    "all encoded": lambda folder, name: quote(name),
    "absolute": lambda folder, name: quote(f"{folder}/{name}", safe="/="),
    "a URL": lambda folder, name: (folder / name).as_uri(),
    "Hadoop's URL": lambda folder, name: "file:" + quote(f"{folder}/{name}", safe="/="),
}


@pytest.mark.parametrize("last", ["id,v\n1,new\n", "id,v,more\n1,new,a\n"], ids=["same", "wider"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_path_in_any_spelling_is_kept_and_then_removed(p, spelling, last):
    p.configure(key=["id"])
    p.gate(1, "id,v\n1,a\n2,b\n")
    folder, name = p.folder / "lake/curated/d", f"dt={day(1)}/a b+é%20.parquet"
    rewritten(p, 1, shutil.copy, name, lambda name: SPELLINGS[spelling](folder, name))
    path = live_file(p, 1)["path"]
    assert p.dq("maintain", "--older-than", "0s").code == 0 and (folder / name).exists()
    assert p.gate(2, last).code == 0 and p.rows("v") == [("b",), ("new",)]
    assert path in [action["path"] for action in actions(p, "remove")]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_compacted_quarantine_is_read_and_repaired(p, writer):
    p.configure(key=["id"], rules='ColumnValues "v" > 0', gate=OPEN)
    p.gate(1, "id,v\n1,1\n2,-7\n")
    p.gate(2, "id,v,w\n3,1,a\n4,-1,a\n")
    rewritten(p, 1, writer, table="quarantine")
    assert p.dq("verify", "d").code == 0
    p.repair(",-7", ",7")
    assert p.rows("id", "v") == [(1, 1), (2, 7), (3, 1)]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_reference_reads_a_compacted_file(p, writer):
    p.configure(key=["id"])
    deliver_times(p, 1, [1, 2])
    deliver_times(p, 2, [3])
    rewritten(p, 1, writer, spell=lambda name: f"file:{quote(str(p.folder))}/lake/curated/d/{name}")
    nested = 'CustomSql "select count(*) from d where year(d.inner.at) = 9999" = 3'
    rules = f'ReferentialIntegrity "id,at" "d.{{id,at}}" = 1, {nested}'
    p.configure("e", rules, references={"d": {"dataset": "d"}}, columns={"at": "timestamp"})
    done = p.gate(2, "id,at\n1,9999-12-31 01:02:03.004\n", dataset="e")
    assert done.code == 0 and done.says("score 1.00", "1 published")


def test_a_delete_is_noticed_where_no_folder_names_the_date(p):
    p.gate(1, "id\n1\n")
    rewritten(p, 1, shutil.copy, "Xy/compacted.parquet")
    p.gate(2, "id\n2\n")
    gone = {"path": "Xy/compacted.parquet", "deletionTimestamp": 1, "dataChange": True}
    another_writer_commits(p, {"remove": gone})
    DeltaTable(p.folder / "lake/curated/d").create_checkpoint()
    done = p.gate(3, "id\n3\n")
    assert done.code != 0 and done.says(day(1)) and not done.says(day(2))


@pytest.mark.parametrize("parts", [[], [2], [1, 2]], ids=["empty", "second half", "whole"])
def test_a_checkpoint_counts_only_when_it_is_whole(p, parts):
    p.gate(1, "id\n1\n")
    DeltaTable(p.folder / "lake/curated/d").create_checkpoint()
    [whole] = log(p)[0].parent.glob("*.checkpoint.parquet")
    rows = pq.read_table(whole)
    for part in parts:
        name = whole.name.replace(".parquet", f".{part:010}.0000000002.parquet")
        pq.write_table(rows[:2] if part == 1 else rows[2:], whole.with_name(name))
    whole.unlink() if parts else whole.write_bytes(b"")
    whole.with_name("_last_checkpoint").unlink()
    assert p.gate(2, "id\n2\n").code == p.dq("maintain").code == 0
    assert p.erase("id=1").code == 0 and p.rows("id") == [(2,)]


def test_markers_outlast_a_retention_period_even_those_of_an_earlier_release(p):
    p.gate(1, "id\n1\n")
    for file in log(p):
        found = [json.loads(line) for line in file.read_text().splitlines()]
        assert all(action["txn"].pop("lastUpdated") for action in found if "txn" in action)
        file.write_text(lines(*found))
    DeltaTable(url := p.folder / "lake/curated/d").create_checkpoint()
    p.gate(2, "id\n2\n")
    assert p.dq("maintain").code == 0
    last = {action["appId"]: action for action in actions(p, "txn")}
    assert all(action.get("lastUpdated") for action in last.values())
    retention = {"delta.setTransactionRetentionDuration": "interval 0 seconds"}
    DeltaTable(url).alter.set_table_properties(retention)
    DeltaTable(url).create_checkpoint()
    assert DeltaTable(url).transaction_version(f"dq:published:{day(1)}") == 1
    assert p.gate(3, "id\n3\n").code == p.dq("verify", "d").code == 0


TYPES = {
    "binary view": pa.array([b"%d" % n for n in range(30)], pa.binary_view()),
    "decimal64": pa.array([Decimal(n) for n in range(30)], pa.decimal64(12, 2)),
    "decimal256": pa.array([Decimal(n) for n in range(30)], pa.decimal256(20, 2)),
    "offset": pa.array(range(30), pa.timestamp("us", "+00:00")),
    "fixed": pa.array([b"%04d" % n for n in range(30)], pa.binary(4)),
    "view": pa.array([f"s{n}" for n in range(30)], pa.string_view()),
    "decimal32": pa.array([Decimal(n) for n in range(30)], pa.decimal32(8, 2)),
}


@pytest.mark.parametrize("name", TYPES)
def test_a_copied_file_reads_in_pyiceberg(p, name):
    from pyiceberg.catalog import load_catalog

    p.configure(key=["id"], format="iceberg")
    for number, codec in ((1, "snappy"), (2, "none")):
        rows = pa.table({"id": range(number * 30, number * 30 + 30), "v": TYPES[name]})
        pq.write_table(rows, p.deliver(number, "", "a.parquet"), compression=codec)
    assert p.dq("run", "d").code == 0
    catalog = load_catalog("dq", uri=f"sqlite:///{p.folder}/lake/catalog.db")
    assert catalog.load_table("curated.d").scan().to_arrow().num_rows == 60
