"""An erasure takes all of one person's, and nothing of anyone else's."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.command import LOOSE, OPEN, day, lines, parquet, table

from dq.pipeline.erasure.matcher import Erased

pytestmark = pytest.mark.slow

ENVELOPE = "after.*, coalesce(after.id, before.id) as id, op, ts"


def change(key, ts, before=None, **after):
    return {"before": before, "after": {"id": key, **after}, "op": "u", "ts": ts}


def people(header, keys):
    return table(header, [(n, f"user{n}@x.example") for n in keys])


# An erasure takes nothing of other people's.


def test_an_erasure_does_not_swallow_other_bad_records(p):
    p.configure(key=["id"])
    p.gate(1, table("id,name,qty", [(n, "n", 1) for n in range(40)]))
    p.erase("id=1")
    good, bad = [(n, "n", 1) for n in range(100, 110)], [(n, "A, B", 1) for n in range(110, 200)]
    assert p.gate(2, table("id,name,qty", good + bad)).code == 1
    assert len(p.rows()) == 39


def test_a_bad_record_that_holds_an_erased_value_does_not_delete_its_key(p):
    p.configure(key=["id"], mode="snapshot")
    rows = [(n, f"n{n}", n % 10) for n in range(1, 41)]
    p.gate(1, table("id,name,qty", rows))
    p.erase("id=7")
    p.gate(2, table("id,name,qty", [*rows[:26], (27, "A, B", 7), *rows[27:]]))
    assert (27,) in p.rows("id") and (7,) not in p.rows("id")


def test_an_erasure_keeps_the_delete_of_a_key(p):
    p.configure(key=["id"], order_by="ts", delete_when="op = 'd'")
    p.gate(1, table("id,ts,op,email", [(n, 1, "c", f"user{n}@x.example") for n in range(30)]))
    p.gate(3, "id,ts,op,email\n1,5,d,\n")
    p.erase("email=user1@x.example")
    p.gate(2, "id,ts,op,email\n1,3,u,other@x.example\n")
    assert (1,) not in p.rows("id")


# An erased value is nowhere.


def test_erasure_reaches_an_envelope_with_a_bad_field(p):
    def order(n, user, amount):
        who = {"id": 1000 + user, "email": f"user{user}@x.example"}
        return {"payload": {"order_id": n, "amount": amount, "user": who}}

    columns = "payload.order_id, payload.amount, payload.user.email"
    p.configure(key=["order_id"], select=f"payload.user.id as user_id, {columns}")
    p.gate(1, lines(*(order(n, n, 5) for n in range(40))), "a.jsonl")
    p.gate(2, lines(*(order(100 + n, n, "n.a." if n == 7 else 5) for n in range(40))), "a.jsonl")
    assert p.erase("user_id=1007").says(day(2))
    assert not p.holding("user7@x.example")


def test_erasure_reaches_held_rows_with_a_renamed_column(p):
    p.configure(key=["id"], select="*, id + 1 as next")
    p.gate(1, people("id,email", range(5)))
    assert p.gate(2, people("id,mail", range(5))).code == 1
    p.erase("email=user1@x.example")
    assert not p.holding("user1@x.example")


def test_erasure_knows_every_name_of_a_column(p):
    p.configure(key=["id"], columns={"mail": {"required": False}})
    p.gate(1, people("id,mail", range(5)))
    p.gate(2, people("id,email", [1]))
    p.configure(columns={"email": {"aliases": ["mail"]}})
    p.gate(3, people("id,email", [2]))
    p.erase("email=user1@x.example")
    assert not p.holding("user1@x.example")


def test_erasure_reaches_the_old_image_in_a_repair(p):
    def update(n):
        before = {"id": n, "email": f"user{n}@x.example", "v": 1}
        return change(n, 2, before, email=f"new{n}@x.example", v=-5 if n == 7 else 1)

    p.configure(rules='ColumnValues "v" > 0 with threshold > 0.5', select=ENVELOPE)
    p.configure(key=["id"], order_by="ts", delete_when="op = 'd'")
    p.gate(1, lines(*(change(n, 1, email=f"user{n}@x.example", v=1) for n in range(20))), "a.jsonl")
    p.gate(2, lines(*map(update, range(20))), "a.jsonl")
    assert p.repair(":-5", ":5").code == 0
    p.erase("email=user7@x.example")
    assert not p.holding("user7@x.example")


def test_an_erasure_outlasts_a_widening_in_any_zone(p):
    p.configure(key=["id"], timezone="Asia/Tokyo")
    born = [(n, "ann", f"1990-01-{n + 1:02}") for n in range(25)]
    p.gate(1, table("id,name,born", born))
    p.erase("name=ann", "born=1990-01-02")
    p.gate(2, table("id,name,born", [*born, (99, "bob", "1990-02-01 10:00")]))
    assert (1,) not in p.rows("id") and (99,) in p.rows("id")


def test_a_copied_file_brings_no_value_that_its_rows_lack(p):
    mails = pa.array(["a@x.example", "bob@gone.example", "c@x.example"]).dictionary_encode()
    whole, path = pa.table({"id": [1, 2, 3], "email": mails}), p.deliver(1, "", "a.parquet")
    p.configure(key=["id"])
    pq.write_table(whole, path, store_schema=False)
    p.dq("run", "d")
    p.erase("email=bob@gone.example")
    pq.write_table(whole.take([0, 2]), path, store_schema=False)  # Its dictionary is still whole.
    p.dq("run", "d")
    assert not p.holding("bob@gone")


def test_a_later_delete_does_not_bring_an_erased_value_into_iceberg(p):
    p.configure(key=["id"], order_by="ts", delete_when="op = 'd'", format="iceberg")
    p.gate(1, table("id,ts,op,email", [(n, 1, "c", f"user{n}@x.example") for n in range(30)]))
    p.erase("email=user7@x.example")
    assert p.gate(2, "id,ts,op,email\n7,2,d,user7@x.example\n8,2,u,u@x.example\n").code == 0
    assert not p.holding("user7@x.example")


def test_a_dictionary_that_was_copied_before_the_erasure_is_rewritten(p):
    mails = pa.array(["a@x.example", "bob@gone.example", "c@x.example"]).dictionary_encode()
    rows = pa.table({"id": [1, 2, 3], "email": mails}).take([0, 2])
    pq.write_table(rows, p.deliver(1, "", "a.parquet"), store_schema=False, compression="gzip")
    p.dq("run", "d")
    before = list((p.folder / "lake/curated/d").glob("dt=*/*"))
    assert [f.read_bytes() for f in before] == [
        (p.folder / f"raw/d/dt={day(1)}/a.parquet").read_bytes()
    ]
    assert p.erase("email=bob@gone.example").code == 0
    assert not before[0].exists() and p.rows("id") == [(1,), (3,)]


def test_a_folders_name_is_reported_until_the_folder_is_gone(p):
    p.configure(key=["customer", "n"], raw="raw/d/dt={date}/**/*.parquet", gate=OPEN)
    p.configure(rules='ColumnValues "n" > 0 with threshold > 0.5')
    for number, who in enumerate(("ann@x.example", "bob@x.example")):
        p.deliver(1, parquet(n=range(20), v=[number] * 20), f"customer={who}/a.parquet")
    p.dq("run", "d")
    done = p.erase("customer=bob@x.example")
    assert done.code == 1 and done.says("audit/d/attempts", "rename that folder")
    shutil.rmtree(p.folder / f"raw/d/dt={day(1)}/customer=bob@x.example")
    assert p.erase("customer=bob@x.example").code == 0 and not p.holding("bob@x.example")
    assert len(p.rows()) == 19 and len(p.open_rows()) == 1
    assert p.dq("verify", "d").code == 0 and p.dq("quarantine", "d").code == 0


def test_the_last_search_finds_what_the_matcher_misses(p, monkeypatch):
    p.configure(key=["id"], rules='ColumnValues "id" < 3', gate=OPEN)
    p.gate(1, "id,email\n1,bob@x.example\n3,bob@x.example\n")
    p.gate(2, "id,email\n1,bob@x.example\n")
    meeting = Erased._meeting
    monkeypatch.setattr(Erased, "_meeting", lambda *given: meeting(*given) & False)
    done = p.erase("email=bob@x.example")
    assert done.code == 1 and done.says("curated/d/", "versions/d/", "quarantine/d/")


def test_the_value_may_stay_in_another_column_and_in_the_counts(p):
    p.configure(key=["id"], rules='ColumnValues "qty" > 1, Mean "qty" > 0', gate=OPEN)
    p.gate(1, "id,qty\n1,2\n2,1\n3,1\n4,5\n")
    assert p.erase("id=1").code == 0
    assert [(row["id"], row["qty"]) for row in p.open_rows()] == [("2", "1"), ("3", "1")]


@pytest.mark.parametrize("erased_first", [True, False])
def test_a_blanked_record_stays_open_and_counts(p, erased_first):
    p.configure(key=["id"], gate=OPEN, columns={"id": "long"})
    p.gate(1, "id,name\n7,ann\n8,bob\n")
    p.deliver(2, "id,name\n9,cy\n7,marker,x\nmarker,7\n10,other,x\n11,dee\n")
    if erased_first:
        assert p.erase("id=7").says(day(2))
    assert p.dq("run", "d").says("3 quarantined")
    assert p.erase("id=7").says(day(2)) and not p.holding("marker")
    assert sorted(row["_dq_source_row"] for row in p.open_rows()) == [2, 3, 4]
    assert p.holding("other") and p.dq("verify", "d").code == 0


def test_another_objects_id_is_no_image(p):
    p.configure(select="user.id as user_id, shop.id as shop_id, n", gate=OPEN)
    p.configure(rules='ColumnValues "n" > 0')
    records = ({"user": {"id": u}, "shop": {"id": 7}, "n": n} for u, n in ((7, 1), (8, 1), (9, -1)))
    p.gate(1, lines(*records), "a.jsonl")
    assert p.erase("user_id=7").code == 0
    assert p.repair(",-1", ",1").code == 0 and p.rows("user_id", "shop_id") == [(8, 7), (9, 7)]


def test_a_held_delete_keeps_its_key_and_order_alone(p):
    p.configure(select=ENVELOPE, key=["id"], order_by="ts", delete_when="op = 'd'")
    p.gate(1, lines(*(change(n, 1, email=f"u{n}@x.example", name="n") for n in (1, 2))), "a.jsonl")
    p.erase("email=gone@x.example")
    before = {"id": 1, "email": "gone@x.example", "name": "marker"}
    delete = {"before": before, "after": None, "op": "d", "ts": 2}
    assert p.gate(2, lines(delete), "a.jsonl").says("max_deleted")
    [held] = p.open_rows()
    assert json.loads(held["before"]) == {"id": 1, "email": None, "name": None}
    p.configure(gate=LOOSE)
    assert p.dq("reprocess", "d", day(2)).code == 0 and p.rows("id") == [(2,)]
    assert not p.holding("gone@x") and not p.holding("marker")


def test_a_record_that_was_repaired_to_someone_elses_stays(p):
    p.configure(rules='IsComplete "who", ColumnValues "n" > 0', gate=OPEN)
    p.gate(1, "who,n\n,-1\n5,1\n")
    p.repair(",,-1", ",777,-1")
    p.repair(",777,-1", ",888,1")
    assert p.erase("who=777").code == 0 and not p.holding('"777"')
    p.dq("reprocess", "d", day(1))
    assert p.rows("who") == [(5,), (888,)]


def test_an_old_export_does_not_bring_an_image_back(p):
    p.configure(rules='ColumnValues "v" > 0', select=ENVELOPE, key=["id"], gate=OPEN)
    old = {"id": 2, "email": "gone@x.example", "v": 1}
    records = change(1, 1, email="a", v=1), change(2, 1, old, email="b", v=-5)
    p.gate(1, lines(*records), "a.jsonl")
    p.dq("quarantine", "d", "--export", "fix.csv")
    p.erase("email=gone@x.example")
    p.write("fix.csv", (p.folder / "fix.csv").read_text().replace(":-5", ":5"))
    assert p.dq("repair", "d", "fix.csv").code == 0 and p.rows("v") == [(1,), (5,)]
    assert not p.holding("gone@x.example")


def test_a_time_is_erased_under_each_zone_that_the_dataset_has_had(p):
    p.configure(timezone="Asia/Tokyo")
    rows = "id,at\n1,2026-01-01 10:00:00\n2,2026-01-01 11:00:00\n"
    p.gate(1, rows)
    p.configure(timezone="Europe/Paris")
    p.gate(2, rows)
    assert p.erase("at=2026-01-01 10:00:00").code == 0
    p.configure(timezone="America/Lima")
    p.gate(3, rows)
    assert p.rows("id") == [(2,)] * 3


def test_to_discard_a_blanked_record_of_a_snapshot_does_not_delete_its_key(p):
    p.configure(key=["id"], mode="snapshot", columns={"who": "long"}, gate=LOOSE)
    p.gate(1, "id,who,n\n1,5,1\n2,6,1\n")
    p.erase("who=7")
    p.gate(2, "id,who,n\n1,x,7\n2,6,1\n")
    assert p.repair(",,failed", ",junk,failed").code == 0
    assert p.rows("id") == [(1,), (2,)] and not p.open_rows()


@pytest.mark.parametrize("erased_first", [True, False])
@pytest.mark.parametrize(
    ("formula", "value"),
    [("lower(trim(mail))", "zed@x.org"), ("replace(upper(mail), '@', '-at-')", "ZED-at-X.ORG")],
)
def test_a_malformed_record_is_blanked_if_select_makes_the_value_of_a_field(
    p, formula, value, erased_first
):
    p.configure(select=f"id, {formula} as email", gate=OPEN)
    p.gate(1, "id,mail\n1,Zed@x.org\n2,amy@x.org\n")
    assert not erased_first or p.erase(f"email={value}").code == 0
    p.gate(2, "id,mail\n3,bo@x.org\n4,Zed@x.org,extra\n5,Cy@x.org,extra\n")
    assert erased_first or p.erase(f"email={value}").code == 0
    assert p.holding("Cy@x.org") and not p.holding("Zed@x.org")


@pytest.mark.parametrize("table_format", ["delta", "iceberg"])
@pytest.mark.parametrize("key", [pa.int8(), pa.decimal128(9, 2), pa.date32(), pa.timestamp("ms")])
def test_an_older_row_returns_whatever_types_its_columns_have(p, key, table_format):
    p.configure(key=["id"], format=table_format, schema="NONE")
    ids = pa.array([1, 2], pa.int64() if pa.types.is_timestamp(key) else pa.int32())
    ids = ids.cast(pa.string()).cast(key) if pa.types.is_decimal(key) else ids.cast(key)
    for number, names in enumerate([["ann", "bob"], ["ann", "cy"], ["marker", "dee"]], 1):
        others = {
            "nested": [{"tags": ["a"], **({"n": 1} if number > 1 else {})}] * 2,
            "small": pa.array([1, 2], pa.uint8() if number < 3 else pa.uint32()),
            "bytes": [b"a", b"b"],
        }
        assert p.gate(number, parquet(id=ids, name=names, **others), "a.parquet").code == 0
    assert p.erase("name=marker").code == 0 and not p.holding("marker")
    assert p.dq("explain", "d", "--date", day(2), "--json").says('"in_curated": 1')
    assert p.dq("verify", "d").code == 0
