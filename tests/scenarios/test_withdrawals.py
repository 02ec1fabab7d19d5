"""A new delivery takes nothing back unseen."""

import shutil

import pytest
from support.command import day, table


def with_deletes(p):
    p.configure(key=["id"], order_by="ts", delete_when="op = 'd'")
    p.gate(1, table("id,ts,op", [(n, 2, "c") for n in range(100)]))
    p.gate(2, table("id,ts,op", [(n, 3, "d") for n in range(8)]))


def numbers(values):
    return table("id", [[n] for n in values])


def test_a_date_does_not_lose_its_deletes_in_silence(p):
    with_deletes(p)
    shutil.rmtree(p.folder / f"raw/d/dt={day(2)}")
    assert p.gate(2, "id,ts,op\n60,3,u\n", "late.csv").says("8 of the date's 8")
    assert len(p.rows()) == 92
    assert p.dq("reprocess", "d", day(2)).says("8 added", "back in curated")
    assert len(p.rows()) == 100


def test_nor_by_giving_them_an_older_time(p):
    with_deletes(p)
    assert p.gate(2, table("id,ts,op", [(n, 1, "d") for n in range(8)])).says("max_withdrawn")
    assert p.gate(2, table("id,ts,op", [(n, 2, "d") for n in range(8)])).code == 0
    assert len(p.rows()) == 92


def test_a_delete_that_has_lost_its_key_is_not_taken_back(p):
    with_deletes(p)
    p.gate(3, table("id,ts,op", [(n, 4, "d" if n < 4 else "c") for n in range(8)]))
    assert p.gate(2, "id,ts,op\n60,3,u\n").code == 0 and len(p.rows()) == 96


def test_a_late_file_does_not_replace_expired_rows_without_a_key(p):
    p.gate(1, numbers(range(10)), "h01.csv")
    (p.folder / f"raw/d/dt={day(1)}/h01.csv").unlink()
    assert p.gate(1, numbers(range(10, 20)), "late.csv").code == 1
    assert p.dq("rebuild", "d").code != 0
    assert p.rows("id") == [(n,) for n in range(10)]


def test_identical_rows_may_come_in_another_file_but_each_copy_counts(p):
    p.gate(1, numbers([1, 1, 1, 2]))
    (p.folder / f"raw/d/dt={day(1)}/a.csv").unlink()
    assert p.gate(1, numbers([1, 2, 2, 2]), "b.csv").says("2 of the date's 4")
    assert p.gate(1, numbers([2, 1, 1, 1, 2.5]), "b.csv").says("1 added", "0 withdrawn")


def test_a_file_under_its_own_name_corrects_its_rows(p):
    p.gate(1, numbers(range(10)))
    assert p.gate(1, numbers(range(10, 20))).code == 0


@pytest.mark.parametrize("name, content", [("a.csv", "id,v\n"), ("a.csv", ""), ("a.json", "[]")])
def test_an_empty_snapshot_is_published_by_a_waiver(p, name, content):
    p.configure(key=["id"], mode="snapshot", rules='IsComplete "id"')
    p.gate(1, "id,v\n1,a\n2,b\n")
    done = p.gate(2, content, name)
    assert done.code == 1 and done.says("--limit max_deleted") and len(p.rows()) == 2
    p.dq("waive", "d", day(2), "--limit", "max_deleted", "--reason", "none are left")
    assert p.dq("run", "d").code == 0 and not p.rows()
    assert p.dq("verify").code == p.dq("rebuild", "d").code == 0 and not p.rows()
    assert p.gate(3, "id,v\n3,c\n").code == 0 and p.rows("id") == [(3,)]
    for number in (3, 2):
        p.dq("retract", "d", day(number), "--reason", "wrong")
    assert p.rows("id") == [(1,), (2,)]


def test_a_first_snapshot_may_be_empty(p):
    p.configure(key=["id"], mode="snapshot")
    assert p.gate(1, "id,v\n").code == 1
    p.dq("waive", "d", day(1), "--limit", "max_deleted", "--reason", "none yet")
    assert p.dq("run", "d").code == 0
    assert p.gate(2, "id,v\n3,c\n").code == 0 and p.rows("id") == [(3,)]


@pytest.mark.parametrize("content", ["id\n", ""])
def test_a_critical_rule_still_blocks_an_empty_snapshot(p, content):
    p.configure(key=["id"], mode="snapshot", rules='RowCount > 0 labels=["on_fail"="block"]')
    p.gate(1, "id\n1\n")
    p.deliver(2, content)
    p.dq("waive", "d", day(2), "--limit", "max_deleted", "--reason", "none are left")
    assert p.dq("run", "d").says("critical rule") and p.rows("id") == [(1,)]
