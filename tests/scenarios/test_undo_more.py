"""More of taking things back, and of what readers are told."""

import json
import re
import shutil
import threading
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from deltalake import DeltaTable
from support.command import OPEN, day

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[2] / "docs/reference/readers.md"


def lake_files(p):
    return sorted(file for file in (p.folder / "lake").rglob("*") if file.is_file())


def test_a_retracted_date_leaves_history_and_quarantine_and_returns_with_new_files(p):
    p.configure(rules='ColumnValues "n" > 0, RowCount < avg(last(1)) * 2', gate=OPEN)
    p.gate(1, "n\n1\n")
    p.deliver(2, "n\n3\n", "b.csv")
    p.gate(2, "n\n1\n2\n-1\n")
    before = lake_files(p)
    assert p.dq("retract", "d", day(2), "--reason", "a test", "--dry-run").says("3 withdrawn")
    assert lake_files(p) == before
    assert p.dq("retract", "d", day(2), "--reason", "a test", "--by", "on call").code == 0
    assert p.rows("n") == [(1,)] and not p.open_rows()
    assert not p.dq("history", "d", "Dataset.*.RowCount").says(day(2))
    assert p.dq("explain", "d", "--date", day(2)).says("retracted by on call: a test")
    assert p.dq("wait", "d", day(2), "--timeout", "1s").code == 1
    (p.folder / f"raw/d/dt={day(2)}/b.csv").unlink()
    assert p.dq("run", "d").says("nothing new")
    assert p.gate(2, "n\n5\n").says("on call had retracted") and p.rows("n") == [(1,), (5,)]


def test_retracting_a_blocked_date_ends_its_trouble(p):
    p.configure(rules='ColumnValues "n" > 0')
    assert p.gate(1, "n\n-1\n").code == 1
    assert re.search(r"d +blocked .*dq explain d --date 2026-03-01", p.dq("status").text)
    assert p.dq("retract", "d", day(1), "--reason", "a test file").code == 0
    done = p.dq("run", "d", "--from", day(1))
    assert done.code == 0 and not done.says("blocked") and not p.open_rows()
    assert p.gate(2, "n\n1\n").code == 0 and p.rows("n") == [(1,)]
    assert re.search(r"d +published .*up to 2026-03-02", p.dq("status").text)
    assert p.dq("retract", "d", day(9), "--reason", "a slip").says("has nothing for")


@pytest.mark.parametrize(("gone", "left"), [(3, "1b 2a 4b"), (2, "1c 2a"), (1, "1c 2a")])
def test_a_retracted_snapshot(p, gone, left):
    p.configure(key=["id"], mode="snapshot", gate={"max_deleted": 1})
    for number, rows in enumerate(["1,a\n2,a\n3,a", "1,b\n2,a\n4,b", "1,c\n2,a"], 1):
        p.gate(number, f"id,v\n{rows}\n")
    assert p.dq("retract", "d", day(gone), "--reason", "a test").code == 0
    assert " ".join(f"{key}{v}" for key, v in p.rows("id", "v")) == left
    assert p.dq("verify").code == 0


def test_a_rebuild_is_one_commit_and_keeps_repairs(p):
    p.configure(rules='ColumnValues "n" > 0', gate=OPEN | {"max_deleted": 1})
    p.gate(1, "id,n\n1,1\n2,-1\n3,-3\n")
    p.repair("2,-1", "2,7")
    p.gate(2, "id,n\n1,2\n")
    p.configure(key=["id"])
    assert re.search("d +broken .*dq rebuild d", p.dq("status").text)
    before, version = lake_files(p), DeltaTable(p.folder / "lake/curated/d").version()
    assert p.dq("rebuild", "d", "--dry-run").says("from 3 to 2 rows") and lake_files(p) == before
    assert p.dq("rebuild", "d", "--reason", "ids are keys").code == 0
    assert DeltaTable(p.folder / "lake/curated/d").version() == version + 1
    assert p.rows("id", "n") == [(1, 2), (2, 7)] and len(p.open_rows()) == 1
    assert p.dq("run", "d").says("nothing new")
    assert p.dq("explain", "d", "--date", day(1)).says("ids are keys")
    for mode, rows in (("snapshot", [(1, 2)]), ("merge", [(1, 2), (2, 7)])):
        p.configure(mode=mode)
        assert p.dq("rebuild", "d").code == 0 and p.rows("id", "n") == rows
        assert p.dq("verify").code == 0
    p.dq("retract", "d", day(2), "--reason", "a test")
    assert p.rows("id", "n") == [(1, 1), (2, 7)]


def test_a_rebuild_refuses_to_lose_rows(p):
    p.configure(key=["id", "v"])
    p.gate(1, "id,v\n1,a\n")
    p.gate(2, "id,v\n2,a\n2,b\n")
    p.gate(3, "id,v\n3,a\n4,a\n")
    p.configure(key=["id"])
    rows = p.rows("id", "v")
    shutil.rmtree(p.folder / f"raw/d/dt={day(1)}")
    assert p.dq("rebuild", "d").says(day(1), "expired")
    p.deliver(1, "id,v\n1,a\n")
    p.deliver(3, "id,v\n3,a\n")
    done = p.dq("rebuild", "d")
    assert done.code == 1 and done.says(day(2), "max_quarantined", day(3), "max_withdrawn")
    assert p.rows("id", "v") == rows
    p.dq("retract", "d", day(2), "--reason", "clashing rows")
    p.dq("waive", "d", day(3), "--limit", "max_withdrawn", "--reason", "a smaller delivery")
    assert p.dq("rebuild", "d").code == 0 and p.rows("id") == [(1,), (3,)]


def test_a_published_repair_can_be_changed_and_revoked(p):
    p.configure(rules='ColumnValues "n" > 0', key=["id"], gate=OPEN | {"max_withdrawn": 0.1})
    p.gate(1, "id,n\n1,1\n2,-1\n")
    p.dq("quarantine", "d", "--export", "old.csv")
    p.repair("2,-1", "2,7")
    assert p.dq("repair", "d", "old.csv").says("0 corrected") and (2, 7) in p.rows("id", "n")
    p.dq("quarantine", "d", "--status", "repaired", "--export", "again.csv")
    p.write("again.csv", (p.folder / "again.csv").read_text().replace("2,7", "2,8"))
    assert p.dq("repair", "d", "again.csv").code == 0 and p.rows("id", "n") == [(1, 1), (2, 8)]
    row = json.loads(p.dq("quarantine", "d", "--status", "repaired", "--json").text)["_dq_id"]
    assert p.dq("repair", "d", "--revoke", row).code == 0 and p.rows("id") == [(1,)]
    assert [open_row["n"] for open_row in p.open_rows()] == ["-1"]
    assert p.dq("repair", "d", "--revoke", row).says("no repair in force")


def test_wait_ends_when_the_date_is_published(p):
    from dq import config, pipeline

    p.deliver(1, "n\n1\n")
    assert p.dq("wait", "d", day(1), "--timeout", "0s").code == 1
    run = threading.Timer(0.3, pipeline.run_dataset, [config.load(p.folder).dataset("d")])
    run.start()
    assert p.dq("wait", "d", day(1), "--timeout", "50s").code == 0
    run.join()


@pytest.mark.parametrize("unit", ["day", "file"])
def test_the_manuals_queries(p, unit):
    rules = 'ColumnValues "n" > 0, IsComplete "m", RowCount > 1 labels=["on_fail"="block"]'
    p.configure("orders", rules=rules, gate=OPEN, unit=unit)
    for number, rows in enumerate(["1,a\n-1,a\n-2,", "2,a\n3,a", "4,a\n5,a"], 1):
        p.gate(number, f"n,m\n{rows}\n", dataset="orders")
    p.gate(3, "n,m\n6,a\n", dataset="orders")  # Blocked, over its published rows.
    if unit == "file":  # A date with two partitions must not double a join's rows.
        p.gate(1, "n,m\n", "empty.csv", dataset="orders")
        p.gate(1, "n,m\n7,a\n8,a\n", "b.csv", dataset="orders")
    shutil.rmtree(p.folder / "lake/quality")
    p.dq("run", "orders")  # It has nothing to gate, and fills them from the ledger.
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name, place in [("dates", "quality"), ("rules", "quality"), ("orders", "curated")]:
        database.register(name, pa.table(DeltaTable(p.folder / "lake" / place / name).scan()))
    queries = re.findall(r"```sql\n(SELECT.*?)```", MANUAL.read_text(), re.DOTALL)
    trend, worst, safe = (database.sql(query).fetchall() for query in queries)
    assert [
        (row[0][:10], row[1], round(row[3], 2)) for row in trend if row[0][10:] in ("", "/a.csv")
    ] == [
        (day(1), "published", 0.67),
        (day(2), "published", 0),
        (day(3), "blocked", 0),
    ]
    assert worst == [("n", 2), ("m", 1)]
    assert sorted(row[0] for row in safe) == [1, 2, 3, *[7, 8] * (unit == "file")]


def test_a_rebuild_makes_no_key_of_a_guessed_double(p):
    p.gate(1, "id\n1.1\n1.10\n2.5\n")
    p.configure(key=["id"])
    assert p.dq("rebuild", "d").says("stored as a double", "string")
    p.configure(columns={"id": "string"})
    assert p.dq("rebuild", "d").code == 0 and p.rows("id") == [("1.1",), ("1.10",), ("2.5",)]


def test_a_rebuild_may_give_up_an_expired_file(p):
    gone = p.deliver(1, "id\n1\n", "b.csv")
    p.gate(1, "id\n2\n")
    gone.unlink()
    assert p.dq("rebuild", "d").says("--drop-missing")
    assert p.dq("rebuild", "d", "--drop-missing").code == 0 and p.rows("id") == [(2,)]


def test_a_lost_file_of_the_lake_is_named(p):
    p.configure(key=["id"])
    p.gate(1, "id,v\n1,a\n2,a\n")
    next((p.folder / "lake/curated/d").rglob("part-*")).unlink()
    assert p.gate(2, "id,v\n1,b\n").says(f"dt={day(1)}", "dq verify")


def test_wait_takes_another_day_of_the_week_for_a_weekly_date(p):
    p.configure(calendar={"every": "week"})
    p.gate(2, "n\n1\n")
    p.gate(10, "n\n1\n")
    assert p.dq("wait", "d", day(9), "--timeout", "0s").code == 0
    assert p.dq("wait", "d", day(16), "--timeout", "0s").code == 1


def test_a_retracted_date_comes_back_under_the_names_of_its_time(p):
    p.gate(5, "id,a\n5,old\n")
    p.configure(columns={"b": {"aliases": ["a"]}})
    p.gate(1, "id,b\n1,renamed\n")
    p.configure(columns={"a": {"required": False}})
    p.gate(2, "id,b,a\n2,renamed,reused\n")
    assert p.dq("retract", "d", day(5), "--reason", "a mistake").code == 0
    assert p.dq("reprocess", "d", day(5)).code == 0
    assert p.rows("id", "b", "a")[-1] == (5, "old", None)


def test_repairing_a_failed_row_twice_does_not_let_another_row_be_withdrawn(p):
    rule = 'ColumnValues "v" = "good" with threshold >= 0'
    p.configure(rules=rule, key=["id"], gate={"max_quarantined": 1})
    p.gate(1, "id,v\nannie,good\nbob,wrong\n")
    p.repair(",wrong", ",worse")
    p.configure(rules=f'{rule}, RowCount > 9 labels=["on_fail"="block"]')
    assert p.repair(",worse", ",worst").says("blocked")
    p.configure(rules=rule)
    assert p.repair("annie", "cy").says("max_withdrawn")
    assert p.rows("id") == [("annie",)]
