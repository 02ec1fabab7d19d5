"""Debezium's placeholder for a large value that a change has left alone."""

import shutil

import pytest
from support.command import LOOSE, day, lines
from support.debezium import UNCHANGED, event, field, with_schema

slow = pytest.mark.slow
RULES = 'ColumnValues "n" >= 0, ColumnValues "body" matches "[a-z]+"'


def put(at, body=UNCHANGED, n=None, key=1):
    return event("u", {"id": key, "n": at if n is None else n, "body": body}, at)


@pytest.fixture
def gate(p):
    p.configure(rules=RULES, changes="debezium", key=["id"], gate=LOOSE)
    return lambda number, *records: p.gate(number, lines(*records), "a.jsonl")


def state(p):
    """Curated's rows, and the `n` of the open ones."""
    return p.rows("n", "body"), sorted(int(row["n"]) for row in p.open_rows())


def test_it_takes_the_value_of_the_change_just_before(p, gate):
    gate(1, put(1, "old"), put(2, "new"), put(3))
    assert gate(2, put(4), put(5)).says("score 1.00") and state(p) == ([(5, "new")], [])


def test_a_value_that_nothing_has_is_quarantined_with_its_cure(p, gate):
    done = gate(1, put(1, "text", key=2), put(2), put(3))
    assert state(p) == ([(1, "text")], [2, 3]) and p.told(done, "REPLICA IDENTITY FULL")
    assert p.repair(UNCHANGED, "found").code == 0 and p.rows("id", "n") == [(1, 3), (2, 1)]


def test_a_deleted_row_lends_nothing(p, gate):
    gate(1, put(1, "text"), event("d", {"id": 1}, 2))
    gate(2, put(3))
    assert state(p) == ([], [3])


@pytest.mark.parametrize("last_day", [2, pytest.param(3, marks=slow)])
def test_a_failed_change_lends_nothing_until_it_is_repaired(p, gate, last_day):
    gate(1, put(1, "old"))
    p.deliver(2, lines(put(2, "new", n=-77)), "0.jsonl")
    gate(last_day, put(3))
    assert state(p) == ([(1, "old")], [-77, 3])
    assert p.repair("-77", "2").code == 0 and state(p) == ([(3, "new")], [])


@slow
def test_a_held_change_lends_nothing_until_it_is_published(p, gate):
    p.configure(rules='ColumnValues "n" < 50 labels=["on_fail"="block"]')
    gate(1, put(1, "old"))
    gate(2, put(2, "new", n=99))
    gate(3, put(3))
    assert state(p) == ([(1, "old")], [3, 99])
    assert gate(2, put(2, "new")).code == 0 and state(p) == ([(3, "new")], [])


def test_a_late_date_has_its_borrowers_gated_in_the_same_run(p, gate):
    gate(1, put(1, "old"))
    gate(3, put(3))
    gate(4, put(4))
    done = gate(2, put(2, "new"))
    assert done.says(day(2), day(3), day(4)) and state(p) == ([(4, "new")], [])
    assert p.dq("run", "d").says("nothing new")
    assert not gate(5, put(5)).says(day(4)) and not p.dq("reprocess", "d", day(2)).says(day(3))


@slow
def test_an_earlier_change_may_come_under_a_later_date(p, gate):
    gate(1, put(1, "old"), put(3))
    gate(2, put(2, "new"))
    assert state(p) == ([(3, "new")], []) and p.dq("run", "d").says("nothing new")


@slow
def test_changes_that_a_restart_sends_again_alter_nothing(p, gate):
    gate(1, put(1, "old"))
    gate(2, put(2, "new"), put(3), put(4))
    gate(3, put(4), put(5))
    assert state(p) == ([(5, "new")], []) and p.dq("run", "d").says("nothing new")


@slow
def test_a_retracted_value_is_given_back(p, gate):
    for number, body in enumerate(["old", "new", UNCHANGED], 1):
        gate(number, put(number, body))
    p.dq("maintain", "--older-than", "0s")
    done = p.dq("retract", "d", day(2), "--reason", "a mistake")
    assert done.code == 0 and done.says(f"{day(3)}  published") and state(p) == ([(3, "old")], [])
    assert p.dq("run", "d").says("nothing new")


@slow
@pytest.mark.parametrize("last_day", [2, 3])
def test_an_erased_change_lends_nothing(p, gate, last_day):
    gate(1, put(1, "old"))
    p.deliver(2, lines(put(2, "secret", n=77)), "0.jsonl")
    gate(last_day, put(3))
    assert p.erase("n=77").code == 0
    assert state(p) == ([(1, "old")], [3]) and not p.holding("secret")


@slow
def test_a_borrower_whose_raw_has_expired_stays_and_is_named_once(p, alerts, gate):
    gate(1, put(1, "old"))
    gate(3, put(3))
    shutil.rmtree(p.folder / f"raw/d/dt={day(3)}")
    assert gate(2, put(2, "new")).code == 0 and state(p) == ([(3, "old")], [])
    assert p.dq("run", "d").says(day(3), "expired")
    [alert] = alerts
    assert day(3) in alert and "expired" in alert


def test_select_borrows_what_it_makes_of_the_value_alone(p, gate):
    p.configure(rules="RowCount > 0", select="id, n, upper(body) as body")
    gate(1, put(1, "text"))
    gate(2, put(2))
    assert state(p) == ([(2, "TEXT")], [])
    p.configure(select="id, n, concat(body, n) as body")
    assert p.told(gate(3, put(3)), "may have changed") and state(p) == ([(2, "TEXT")], [3])


@slow
def test_lists_bytes_and_declared_json_borrow_too(p):
    p.configure(changes="debezium", key=["id"], columns={"doc": "struct<a:long>"})
    fields = [field("id", "int32"), field("doc", "string"), field("raw", "bytes")]
    fields += [field("counts", "array", items={"type": "int32"})]
    whole = {"id": 1, "doc": '{"a": 1}', "raw": "AP8=", "counts": [1, 2]}
    codes = list(UNCHANGED.encode())
    left = {
        "id": 1,
        "doc": UNCHANGED,
        "raw": "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
        "counts": codes,
    }
    for at, row in enumerate([whole, left], 1):
        assert p.gate(at, lines(with_schema(event("u", row, at), fields)), "a.jsonl").code == 0
    assert p.rows("doc", "raw", "counts", "dt") == [({"a": 1}, b"\x00\xff", [1, 2], day(2))]


@slow
@pytest.mark.parametrize("unit", ["hour", "file"])
def test_hours_and_files_lend_to_each_other(p, gate, unit):
    p.configure(raw="raw/{date:%Y-%m-%d/%H}/*", unit=unit)
    for hour, body in ((1, "old"), (3, UNCHANGED), (2, "new")):
        p.write(f"raw/{day(1)}/0{hour}/a.jsonl", lines(put(hour, body)))
        assert p.dq("run", "d").code == 0
    assert state(p) == ([(3, "new")], []) and p.dq("run", "d").says("nothing new")
