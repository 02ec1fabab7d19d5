"""`changes:`, on records as Debezium and AWS DMS write them."""

import json

import pytest
from support.command import LOOSE, lines, parquet, table
from support.debezium import (
    DECLARED,
    FIELDS,
    Orders,
    as_avro,
    as_in_the_source,
    as_json,
    as_parquet,
    event,
    flattened,
    with_schema,
)
from support.iceberg import read_iceberg

from dq import config

POSTGRES, MYSQL = Orders(), Orders("mysql")


def tombstoned(records):
    return [each for r in records for each in ([r, None] if r.get("op") == "d" else [r])]


FORMS = {
    "a.jsonl": lambda day: as_json(*(r and with_schema(r, FIELDS) for r in tombstoned(day))),
    "flat.jsonl": lambda day: as_json(*(with_schema(flattened(r), FIELDS) for r in day)),
    "bare.jsonl": lambda day: as_json(*tombstoned(day)),
    "a.avro": lambda day: as_avro(day, FIELDS),
    "a.parquet": lambda day: as_parquet(day, FIELDS),
}
slow = pytest.mark.slow


def arrive(p, source, name, *numbers):
    for number in numbers:
        p.deliver(number, FORMS[name](source.days[number - 1]), name)


def curated(p):
    return as_in_the_source(p.read("curated/d"))


@pytest.mark.parametrize(
    "source, name",
    [
        (POSTGRES, "a.jsonl"),
        pytest.param(POSTGRES, "flat.jsonl", marks=slow),
        pytest.param(POSTGRES, "a.avro", marks=slow),
        pytest.param(MYSQL, "a.parquet", marks=slow),
    ],
)
def test_a_newcomer_gets_the_source_table(p, source, name):
    arrive(p, source, name, 1, 2, 3, 4, 5)
    done = p.as_a_newcomer()
    assert done.code == 0 and not done.says("will not") and not done.says("With no schema")
    assert curated(p) == source.rows and not p.open_rows()


def test_no_recommended_rule_blocks_a_quiet_day(p):
    p.configure(changes="debezium", key=["id"])
    arrive(p, POSTGRES, "a.jsonl", 1, 2)
    [floor] = [line for line in p.dq("recommend", "d").text.splitlines() if "RowCount >" in line]
    assert "warn" in floor


@slow
@pytest.mark.parametrize("source, name", [(POSTGRES, "a.parquet"), (MYSQL, "flat.jsonl")])
def test_each_day_gives_that_days_table(p, source, name):
    p.configure(changes="debezium", key=["id"])
    for number, rows in enumerate(source.tables, 1):
        arrive(p, source, name, number)
        assert p.dq("run", "d").code == 0 and curated(p) == rows


@slow
def test_without_schemas_declared_types_decode_in_any_order(p):
    p.configure(changes="debezium", key=["id"], columns=DECLARED, gate=LOOSE)
    for number in (3, 1, 5, 2, 4):
        arrive(p, POSTGRES, "bare.jsonl", number)
        p.dq("run", "d")
    assert curated(p) == POSTGRES.rows and not p.open_rows()


def test_without_schemas_a_newcomer_is_told_what_to_declare(p):
    arrive(p, POSTGRES, "bare.jsonl", 1)
    done = p.as_a_newcomer()
    assert done.says('total: "decimal(P,S)"', "ordered_on: date", "slot: {type: time", "receipt: ")
    assert done.says("created_at: {type: timestamp, format: epoch_us}")
    assert not done.says("customer: ") and not done.says("notes: ")


@slow
def test_a_rebuild_and_a_replay_on_iceberg_give_the_same_table(p):
    p.configure(changes="debezium", key=["id"], format="iceberg")
    arrive(p, POSTGRES, "a.jsonl", 1, 2, 3)
    assert not p.dq("run", "d", "--dry-run").says("quarantined")
    assert p.dq("run", "d").code == 0 and p.dq("rebuild", "d").code == 0
    assert p.dq("run", "d").says("nothing new") and p.dq("verify", "d").code == 0
    assert p.dq("replay", "d", "--rules", "d.dqdl").says("0 of 3 verdicts", "quarantined 0,")
    rows = read_iceberg(config.load(p.folder).dataset("d")).to_dicts()
    assert as_in_the_source(rows) == POSTGRES.tables[2]


def test_select_rules_and_the_schema_see_only_the_row(p):
    rules = 'ColumnCount = 2, ColumnValues "twice" < 10'
    p.configure(rules=rules, changes="debezium", key=["id"], gate=LOOSE)
    p.configure(select="* except (n), n * 2 as twice", delete_when="twice = 0")
    rows = [event("c", {"id": at, "n": n}, at) for at, n in enumerate([1, 2, 3, 9], 1)]
    rows += [event("d", {"id": 1, "n": None}, 5), event("u", {"id": 2, "n": 0}, 6)]
    assert p.gate(1, lines(*rows), "a.jsonl").says("score 0.50")
    assert p.rows("id", "twice") == [(3, 6)] and not p.dq("schema", "show", "d").says("__")
    assert p.repair(",9,", ",4,").code == 0 and p.rows("id", "twice") == [(3, 6), (4, 8)]


def test_check_judges_the_rows_that_are_not_deletes(p):
    p.write("a.jsonl", FORMS["a.jsonl"](POSTGRES.days[0]))
    p.write("r.dqdl", 'Rules = [ RowCount = 25, ColumnCount = 10, IsComplete "total" ]')
    assert p.dq("check", "a.jsonl", "--rules", "r.dqdl", "--changes", "debezium").code == 0


def test_an_erasure_names_the_file_that_has_the_value_only_in_before(p):
    p.configure(changes="debezium", key=["id"], gate=LOOSE)
    old, new = {"id": 1, "mail": "ada@example.com"}, {"id": 1, "mail": "new@example.com"}
    gone = {"id": 2, "mail": old["mail"]}
    p.deliver(1, lines(event("c", old, 1), event("c", gone | {"mail": "x"}, 2)), "first.jsonl")
    p.deliver(2, lines(event("u", new, 3, before=old)), "second.jsonl")
    p.gate(3, lines(event("d", gone, 4)), "third.jsonl")
    assert p.erase(f"mail={old['mail']}").says("first.jsonl", "second.jsonl", "third.jsonl")
    p.dq("rebuild", "d")
    assert p.rows("id", "mail") == [(1, new["mail"])] and not p.holding(old["mail"])


def test_a_truncate_stops_the_date_until_it_is_discarded(p):
    p.configure(changes="debezium", key=["id"], gate=LOOSE)
    p.gate(1, lines(*(event("c", {"id": n}, n) for n in (1, 2))), "a.jsonl")
    done = p.gate(2, lines(event("t", None, 9), event("c", {"id": 10}, 10)), "a.jsonl")
    assert done.code == 1 and done.says("truncate", "dq retract") and len(p.rows()) == 2
    p.dq("retract", "d", "2026-03-01", "--reason", "truncated")
    p.dq("quarantine", "d", "--export", "fix.csv")
    header, *rows = (p.folder / "fix.csv").read_text().splitlines()
    cells = next(row for row in rows if ",t," in row).split(",")
    cells[header.split(",").index("_dq_discard")] = "applied"
    p.write("fix.csv", f"{header}\n{','.join(cells)}\n")
    assert p.dq("repair", "d", "fix.csv").code == 0 and p.rows("id") == [(10,)]


@pytest.mark.parametrize("second_day", [1, 2])
def test_two_source_tables_do_not_overwrite_each_other(p, second_day):
    p.configure(changes="debezium", key=["id"])
    p.deliver(1, lines(event("c", {"id": 1}, 1, table="east")), "a.jsonl")
    done = p.gate(second_day, lines(event("c", {"id": 1}, 2, table="west")), "b.jsonl")
    assert done.code == 1 and done.says("shop.east, shop.west", "__table")


def test_tables_are_told_apart_where_the_key_names_them(p):
    p.configure(changes="debezium", key=["__table", "id"])
    p.gate(1, lines(*(event("c", {"id": 1}, 1, table=name) for name in "ab")), "a.jsonl")
    assert p.rows("__table", "id") == [("shop.a", 1), ("shop.b", 1)]


def test_flattened_records_with_no_position_apply_in_their_order(p):
    p.configure(changes="debezium", key=["id"], gate=LOOSE)
    rows = [{"id": n, "v": v, "__deleted": "false"} for n, v in [(1, "c"), (1, "d"), (2, "e")]]
    p.gate(2, lines(*rows, {"id": 2, "__deleted": "true"}), "a.jsonl")
    p.gate(1, lines(rows[0] | {"v": "z"}, rows[2]), "a.jsonl")
    assert p.rows("id", "v") == [(1, "d")]


AT = "2026-03-02 10:00:00.000000"


def test_dms_changes_with_one_time_apply_in_the_files_order(p):
    loaded = [("I", "2026-03-01 10:00:00.000000", n, 1) for n in range(30)]
    p.deliver(1, table("Op,ts,id,qty", loaded), "LOAD00000001.csv")
    changes = ("U", AT, 1, 2), ("U", AT, 1, 9), ("I", AT, 50, 1), ("D", AT, 50, 1)
    p.deliver(2, table("Op,ts,id,qty", changes), "20260302-100001000.csv")
    p.deliver(2, table("Op,ts,id,qty", [("U", AT, 1, 3)]), "20260302-100002000.csv")
    assert p.as_a_newcomer().code == 0
    assert len(p.rows()) == 30 and (1, 3) in p.rows("id", "qty") and not p.open_rows()


@pytest.mark.parametrize("form", ["header", "none", "none with op", "parquet"])
def test_a_dms_change_during_the_full_load_is_not_lost(p, form):
    """A loaded row has the time of its arrival, and a change that of its commit."""
    loaded = [(f"2026-03-01 10:0{n}:00.000000", n, "old") for n in range(4)]
    at = loaded[0][0]
    changes = [("U", at, 2, "new"), ("D", at, 3, None), ("X", at, 1, "odd")]
    load = [("I", *row) for row in loaded] if form == "none with op" else loaded
    for name, rows in (("LOAD00000001", load), ("20260301-101000000", changes)):
        names = ["Op", "ts", "id", "v"][-len(rows[0]) :]
        text = table(",".join(names), rows)
        if form == "parquet":
            p.deliver(
                1,
                parquet(**dict(zip(names, zip(*rows, strict=True), strict=True))),
                f"{name}.parquet",
            )
        else:
            p.deliver(1, text if form == "header" else text.partition("\n")[2], f"{name}.csv")
    csv = {"header": ["ts", "id", "v"]} if "none" in form else None
    p.configure(changes="dms", key=["id"], order_by="ts", gate=LOOSE, csv=csv)
    done = p.dq("run", "d")
    assert p.rows("id", "v") == [(0, "old"), (1, "old"), (2, "new")]
    assert p.rows("ts")[-1][0].minute == 1 and p.told(done, "no insert, update or delete")


def test_dms_without_a_time_orders_by_date_then_load_then_place(p):
    p.configure(changes="dms", key=["id"], gate=LOOSE)
    p.gate(2, table("Op,id,v", [("U", 1, "last")]), "20260302-100000000.csv")
    p.deliver(1, table("id,v", [(1, "old"), (2, "old")]), "LOAD00000001.csv")
    p.gate(1, table("Op,id,v", [("U", 1, "new"), ("U", 2, "new")]), "20260301-100000000.csv")
    assert p.rows("id", "v") == [(1, "last"), (2, "new")]
    p.configure(order_by="v", columns={"v": "string"})
    assert p.gate(3, table("Op,id,v", [("U", 1, "a")])).says("dq rebuild")


def test_dms_messages_of_a_stream_give_the_table(p):
    def message(operation, **row):
        about = {"record-type": "data" if row else "control", "operation": operation}
        return {"data": row, "metadata": about | {"schema-name": "shop", "table-name": "parts"}}

    sent = [message("create-table"), *(message("load", id=n, v="a") for n in range(20))]
    sent += [message("update", id=1, v="b"), message("delete", id=0, v="a")]
    p.deliver(1, "".join(map(json.dumps, sent)), "a.json")
    assert p.as_a_newcomer().code == 0 and p.rows("id", "v")[:2] == [(1, "b"), (2, "a")]


def test_dms_transaction_files_are_refused_by_name(p):
    p.configure(changes="dms", key=["id"])
    assert p.stopped(p.gate(1, "INSERT,t,s,1\n", "CDC_TXN-20260301.csv"), "PreserveTransactions")
