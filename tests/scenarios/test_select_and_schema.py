"""The schema under `select`, keys that it computes, and dates or settings that come late."""

import json
import shutil
from decimal import Decimal

import pyarrow as pa
import pytest
from support.command import LOOSE, day, lines, parquet, table

pytestmark = pytest.mark.slow

ENVELOPE = "after.*, coalesce(after.id, before.id) as id, op, ts"
FEED = {"key": ["id"], "order_by": "ts", "delete_when": "op = 'd'", "gate": LOOSE}


def changes(ts, keys=range(5), **after):
    return [{"after": {"id": n, **after}, "op": "u", "ts": ts} for n in keys]


def deletes(ts, keys):
    return [{"before": {"id": n}, "op": "d", "ts": ts} for n in keys]


def send(p, number, *files, kind="jsonl"):
    for at, records in enumerate(files):
        columns = {name: [each.get(name) for each in records] for name in records[0]}
        p.deliver(
            number, lines(*records) if kind == "jsonl" else parquet(**columns), f"{at}.{kind}"
        )
    return p.dq("run", "d")


def edit_contracts(p, edit):
    for path in (p.folder / "lake/audit/d/schemas").glob("*.json"):
        edit(contract := json.loads(path.read_text()))
        path.write_text(json.dumps(contract))


# The schema is checked inside an envelope.


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
@pytest.mark.parametrize("others", [[], [changes(2, [8], mail="m", total=6)]], ids=["all", "some"])
def test_a_field_that_vanishes_blocks_its_date(p, kind, others):
    p.configure(select=ENVELOPE, **FEED)
    send(p, 1, changes(1, mail="m", total=5), kind=kind)
    done = send(p, 2, changes(2, mail="m"), *others, kind=kind)
    assert done.code == 1 and done.says('"total"', "some of the" if others else "from the files")
    assert p.rows("total") == [(5,)] * 5
    assert p.dq("schema", "check", "d", "--date", day(2)).code == 1

    p.configure(columns={"total": {"required": False}})
    assert p.dq("reprocess", "d", day(2)).code == 0 and p.rows("total").count((None,)) == 5


@pytest.mark.parametrize(
    "select",
    [
        "payload.after.*",
        "payload.after.id, payload.after.total",
        "payload.after.id, payload.after.total + 0 as total",
        "payload.after.id, payload['after']['total'] as total",
        "payload.after as row, row.id, row.total",
        "payload.after.id, coalesce(payload.after.total, payload.before.total) as total",
    ],
)
def test_a_field_is_missed_at_any_depth(p, select):
    p.configure(select=select, key=["id"])
    assert send(p, 1, [{"payload": each} for each in changes(1, total=5)]).code == 0
    done = send(p, 2, [{"payload": each | {"before": None}} for each in changes(2)])
    assert done.code == 1 and done.says('"total"') and p.rows("total") == [(5,)] * 5


def test_a_large_file_is_searched_to_its_end(p, monkeypatch):
    monkeypatch.setattr("dq.ingest.assembly._is_small", lambda *_: False)
    p.configure(select=ENVELOPE, **FEED)
    send(p, 1, changes(1, total=5))
    many = [*changes(2, range(10, 4000)), {"after": "broken", "op": "u", "ts": 2}]
    assert send(p, 2, many).says("blocked", '"total"')
    assert send(p, 2, [*many, *changes(2, [9], total=None)]).code == 0


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_a_field_that_is_null_is_there(p, kind):
    p.configure(select="after.id, after.total, after.user.mail", key=["id"])
    send(p, 1, changes(1, total=5, user={"mail": "m"}), kind=kind)
    assert send(p, 2, changes(2, total=None, user=None), kind=kind).code == 0
    assert p.rows("total", "mail") == [(None, None)] * 5


@pytest.mark.parametrize(
    "key", ["coalesce(after.id, before.id)", "case when op = 'd' then before.id else after.id end"]
)
def test_a_file_may_have_only_the_half_that_it_needs(p, key):
    p.configure(select=f"after.*, {key} as id, op, ts", **FEED)
    assert send(p, 1, changes(1, total=5) + deletes(1, [9])).code == 0
    assert send(p, 2, changes(2, [0], total=6), deletes(2, [1])).code == 0
    assert send(p, 3, deletes(3, [2])).code == 0
    assert p.dq("schema", "check", "d", "--date", day(3)).code == 0
    assert p.rows("id", "total") == [(0, 6), (3, 5), (4, 5)]


def test_a_file_of_rows_without_its_envelope_blocks(p):
    p.configure(select="id, row.qty", key=["id"])
    send(p, 1, [{"id": 1, "row": {"qty": 1}}])
    assert send(p, 2, [{"id": 1}], [{"id": 2, "row": {"qty": 2}}]).code == 1


def test_a_renamed_field_is_cured_by_the_alias_that_is_advised(p):
    p.configure(select=ENVELOPE, **FEED)
    send(p, 1, changes(1, [1], mail="old"))
    assert send(p, 2, changes(2, [2], email="new")).says("{email: {aliases: [mail]}}")
    p.configure(columns={"email": {"aliases": ["mail"]}})
    assert p.dq("reprocess", "d", day(2)).code == p.dq("reprocess", "d", day(1)).code == 0
    assert p.rows("id", "email") == [(1, "old"), (2, "new")]


# What no record has yet.


@pytest.mark.parametrize(
    "value, expected",
    [
        ("coalesce(after.v, before.v)", "a"),
        ("nvl(after.nickname, after.v)", "a"),
        ("coalesce(after.mail2, after.mail1)", "m"),
        ("coalesce(discount, 'none')", "none"),
    ],
)
def test_a_coalesce_may_name_what_no_record_has_yet(p, value, expected):
    p.configure(select=f"after.id, {value} as value")
    for number in (1, 2):
        assert send(p, number, changes(1, [number], v="a", mail1="m")).code == 0
    assert p.rows("value") == [(expected,)] * 2


@pytest.mark.parametrize(
    "value",
    [
        "coalesce(aftr.id, before.id)",
        "coalesce(after.idd, before.id)",
        "coalesce(after.id, before.idd)",
        "coalesce(after.totl, after.id)",
        "coalesce(after.tot, 0)",
        "coalesce(this, that)",
        "before.id",
        "row is null",
    ],
)
def test_a_misspelt_name_is_still_an_error(p, value):
    p.configure(select=f"op, {value} as value")
    assert p.stopped(send(p, 1, changes(1, total=5)), "select: there is no")


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
@pytest.mark.parametrize("columns", ["row.qty", "row.*"])
def test_deletes_may_be_marked_by_an_absent_image(p, order, columns):
    p.configure(select=f"key.id as id, {columns}, ts, row is null as gone")
    p.configure(**FEED | {"delete_when": "gone"})
    dates = {
        1: [{"key": {"id": n}, "ts": 1, "row": {"qty": 1}} for n in (1, 2, 3)],
        2: [{"key": {"id": n}, "ts": 2} for n in (1, 3)],
    }
    assert [send(p, number, dates[number]).code for number in order] == [0, 0]
    assert p.rows("id", "qty") == [(2, 1)]


# A computed key keeps its spelling.

WIDENINGS = {
    "date": ("n,x\n1,2026-02-01\n", "n,x\n1,2026-02-01\n2,2026-02-01 10:30:00\n"),
    "only later": ("n,x\n1,2026-02-01\n", "n,x\n2,2026-02-01 10:30:00\n"),
    "fractions": ("n,x\n1,3\n", "n,x\n1,3.0\n2,3.5\n"),
    "scale": (parquet(n=[1], x=[Decimal("3.5")]), parquet(n=[1, 2], x=[Decimal("3.5"), Decimal("1.25")])),
    "decimal": (parquet(n=[1], x=[3]), parquet(n=[1, 2], x=[Decimal("3"), Decimal("1.25")])),
}  # fmt: skip
KEYS = ["concat_ws('|', n, x)", "md5(cast(x as string))", "if(n = 1, concat(x, '!'), 'other')"]


def gate(p, number, content):
    return p.gate(number, content, "a.csv" if isinstance(content, str) else "a.parquet")


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("old, new", WIDENINGS.values(), ids=list(WIDENINGS))
def test_a_widening_that_would_respell_a_key_blocks(p, key, old, new):
    p.configure(key=["k"], select=f"*, {key} as k")
    assert gate(p, 1, old).code == 0
    done = gate(p, 2, new)
    assert done.code == 1 and done.says('"x" goes from', "dq rebuild d") and len(p.rows()) == 1


def test_a_field_of_an_envelope_may_not_respell_a_key_either(p):
    p.configure(key=["k"], select="after.other, concat('#', after.id) as k")
    send(p, 1, changes(1, [3], other=1))
    assert send(p, 2, changes(1, [3], other=1.5)).code == 0
    assert send(p, 3, changes(1, [3, 3.5], other=1)).says("blocked", '"after.id" goes from')
    assert p.rows("k") == [("#3",)]


@pytest.mark.parametrize(
    "key, old, new",
    [
        ("concat(n, '|', to_date(x))", *WIDENINGS["date"]),
        ("concat(n, date_format(x, 'yyyyMMdd'))", *WIDENINGS["date"]),
        ("concat(n, '|', x)", "n,x\n1,3\n", "n,x\n1,3\n2,007\n"),
        ("concat(n, '|', x)", parquet(n=[1], x=pa.array([3], "int32")), parquet(n=[1, 2], x=[3, 2**40])),
    ],
    ids=["to_date", "date_format", "text", "long"],
)  # fmt: skip
def test_a_widening_that_respells_no_key_is_published(p, key, old, new):
    p.configure(key=["k"], select=f"*, {key} as k")
    assert gate(p, 1, old).code == gate(p, 2, new).code == 0
    assert p.rows("n") == [(1,), (2,)]


@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_a_rebuild_spells_every_key_the_new_way(p, format):
    p.configure(key=["k"], select=f"*, {KEYS[0]} as k", format=format)
    old, new = WIDENINGS["date"]
    gate(p, 1, old)
    assert gate(p, 2, new).says("`columns: {x: timestamp}`")
    p.configure(columns={"x": "timestamp"})
    assert p.dq("reprocess", "d", day(2)).code == 1
    assert p.dq("rebuild", "d").code == 0
    assert p.dq("reprocess", "d", day(2)).says("1 added, 1 replaced")


# A new delete_when.


@pytest.mark.parametrize("gone", ["*", "a.csv"])
def test_a_new_delete_when_does_not_need_expired_raw(p, gone):
    p.configure(key=["id"], order_by="ts")
    p.deliver(1, "id,ts,op\n0,2,d\n")
    p.gate(1, table("id,ts,op", [(n, 1, "c") for n in range(1, 30)]), "b.csv")
    for path in (p.folder / f"raw/d/dt={day(1)}").glob(gone):
        path.unlink()
    p.configure(delete_when="op = 'd'")
    assert p.gate(2, "id,ts,op\n2,3,u\n").says("published", day(1), "expired")
    assert not p.gate(3, "id,ts,op\n3,3,d\n").says("expired")
    assert (2, 3) in p.rows("id", "ts") and (3,) not in p.rows("id")


def test_a_new_delete_when_still_waits_for_the_dates_that_have_raw(p):
    p.configure(key=["id"], order_by="ts", gate=LOOSE)
    for number in (1, 2):
        p.gate(number, f"id,ts,op\n{number},1,d\n")
    shutil.rmtree(p.folder / f"raw/d/dt={day(1)}")
    p.configure(delete_when="op = 'd'")
    assert p.gate(3, "id,ts,op\n3,3,u\n").says(f"`dq reprocess d {day(2)}`")
    p.dq("reprocess", "d", day(2))
    assert p.dq("run", "d").code == 0 and p.rows("id") == [(1,), (3,)]


# A column is required only from the earliest date that had it.


@pytest.mark.parametrize("mode", ["FULL", "BACKWARD", "FULL_ALL", "DISABLED"])
def test_a_late_date_may_lack_a_column_that_came_after_it(p, mode):
    p.configure(schema=mode)
    p.gate(3, "id,channel\n3,web\n")
    assert p.gate(1, "id\n1\n").code == 0
    assert p.dq("reprocess", "d", day(1)).code == p.dq("rebuild", "d").code == 0
    assert p.rows("id", "channel") == [(1, None), (3, "web")]
    assert p.dq("schema", "show", "d").says("version 1 of 1")
    assert p.gate(4, "id\n4\n").code == (mode != "BACKWARD")


def test_a_late_date_that_has_a_column_makes_it_required_from_then(p):
    p.gate(9, "id,a,b\n9,1,1\n")
    assert p.gate(5, "id\n5\n").code == p.gate(2, "id,a\n2,1\n").code == 0
    assert p.dq("reprocess", "d", day(5)).code == p.dq("rebuild", "d").code == 0
    assert p.gate(3, "id\n3\n").says("blocked", '"a"')
    assert p.gate(3, "id,a\n3,1\n").code == p.gate(1, "id\n1\n").code == 0


def test_a_late_date_needs_what_is_declared_required(p):
    p.configure(columns={"a": {"required": True}})
    p.gate(3, "id,a\n3,1\n")
    assert p.gate(1, "id\n1\n").code == 1


def test_a_registry_that_does_not_say_who_had_a_column_asks_the_ledger(p):
    p.gate(9, "id,a\n9,1\n")
    p.gate(3, "id,a\n3,1\n")
    edit_contracts(p, lambda contract: contract["registry"].pop("had_from"))
    assert p.gate(1, "id\n1\n").code == 0
    assert p.gate(5, "id\n5\n").code == 1


def test_a_late_date_may_lack_a_field_of_an_envelope(p):
    p.configure(select=ENVELOPE, **FEED)
    send(p, 3, changes(3, [3], total=5))
    assert send(p, 1, changes(1, [1])).code == p.dq("rebuild", "d").code == 0
    assert p.rows("id", "total") == [(1, None), (3, 5)]


@pytest.mark.parametrize("select", ["id, channel", "id, upper(channel) as channel"])
def test_a_rebuild_knows_the_columns_that_its_first_date_lacks(p, select):
    p.configure(select=select)
    p.gate(3, "id,channel\n3,WEB\n")
    assert p.gate(1, "id\n1\n").code == p.dq("rebuild", "d").code == 0
    assert p.rows("id", "channel") == [(1, None), (3, "WEB")]


def test_a_date_that_is_declared_text_may_not_respell_a_key(p):
    p.configure(key=["k"], select=f"*, {KEYS[0]} as k")
    p.gate(1, "n,x\n1,25/02/2026\n")
    p.configure(columns={"x": "string"})
    assert p.gate(2, "n,x\n1,25/02/2026\n").code == 1 and p.rows("k") == [("1|2026-02-25",)]


@pytest.mark.parametrize("key, code", [("concat(n, x)", 1), ("concat(n, unix_timestamp(x))", 0)])
def test_another_time_zone_may_not_respell_a_key(p, key, code):
    p.configure(key=["k"], select=f"*, {key} as k")
    p.gate(1, row := "n,x\n1,2026-02-01T10:00:00Z\n")
    p.configure(timezone="Asia/Tokyo")
    assert p.gate(2, row).code == code and len(p.rows()) == 1
    assert p.dq("rebuild", "d").code == p.dq("reprocess", "d", day(2)).code == 0
    assert len(p.rows()) == 1


@pytest.mark.parametrize("select", ["*, id + 1 as next", "row.*"])
def test_a_new_column_costs_no_row(p, select):
    def wrapped(rows):
        return [{"row": each} for each in rows] if select == "row.*" else rows

    p.configure(key=["id"], select=select)
    send(p, 1, wrapped([{"id": n} for n in range(50)]))
    rows = [{"id": n, "founded": 1900 + n if n % 16 else "2013 (1888)"} for n in range(50, 100)]
    assert send(p, 2, wrapped(rows)).code == 0
    assert len(p.rows()) == 100 and not p.open_rows()
