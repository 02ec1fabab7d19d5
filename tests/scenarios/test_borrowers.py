"""Placeholders whose partitions interleave, are undone, or are gated many at a time."""

import random
import shutil

import pytest
from support.command import LOOSE, Project, day, lines
from support.debezium import UNCHANGED, event

from dq.lake.ledger.attempts import Ledger
from dq.pipeline import run

slow = pytest.mark.slow


def put(at, body=UNCHANGED, n=None, key=1):
    return event("u", {"id": key, "n": at if n is None else n, "body": body}, at)


def set_up(p):
    p.configure(rules='ColumnValues "n" >= 0', changes="debezium", key=["id"], gate=LOOSE)
    return lambda number, *records: p.gate(number, lines(*records), "a.jsonl")


@pytest.fixture
def gate(p):
    return set_up(p)


def state(p):
    """Curated's rows, and the `n` of the open ones."""
    return p.rows("n", "body"), sorted(int(row["n"]) for row in p.open_rows())


def expire(p, number):
    shutil.rmtree(p.folder / f"raw/d/dt={day(number)}")


def versions(p):
    """The values of the rows that lost their key."""
    return {v for row in p.read("versions/d") for v in row.values() if isinstance(v, str)}


def test_a_change_that_only_raw_has_lends_its_value(p, gate):
    gate(1, put(1, "old"))
    gate(2, put(2, "new"), put(3), put(9, "last"))
    gate(3, put(4))
    assert state(p) == ([(9, "last")], []) and "new" in versions(p)
    assert p.dq("run", "d").says("nothing new")


@slow
def test_if_that_raw_has_expired_the_record_is_quarantined(p, gate):
    gate(1, put(1, "old"))
    gate(2, put(2, "new"), put(9, "last"))
    expire(p, 2)
    done = gate(3, put(4), put(10))
    assert state(p) == ([(10, "last")], [4]) and p.told(done, "raw files have expired")


@slow
@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_two_dates_lend_to_each_other_in_turn(p, gate, order):
    days = {1: [put(1, "old"), put(3), put(5)], 2: [put(2, "new"), put(4), put(6)]}
    for number in order:
        gate(number, *days[number])
    assert state(p) == ([(6, "new")], []) and p.dq("run", "d").says("nothing new")
    assert p.dq("rebuild", "d").code == 0 and state(p) == ([(6, "new")], [])
    assert p.dq("run", "d").says("nothing new")


@slow
def test_a_hidden_change_lends_only_once_it_is_repaired(p, gate):
    gate(1, put(1, "old"), put(2, "bad", n=-77), put(9, "last"))
    gate(2, put(3))
    assert state(p) == ([(9, "last")], [-77, 3])
    assert p.repair("-77", "2").code == 0 and not p.open_rows() and "bad" in versions(p)


@slow
def test_a_run_ends_well_if_what_it_blocked_finds_its_lender(p, alerts, gate):
    p.configure(gate=None, unit="file")
    p.deliver(1, lines(put(1, "text")), "orders+0+9.jsonl")
    done = p.gate(1, lines(put(2)), "orders+0+10.jsonl")
    assert done.code == 0 and done.says("d: 2 published") and state(p) == ([(2, "text")], [])
    assert not alerts


@slow
@pytest.mark.parametrize("has_raw", [True, False])
def test_an_erasure_leaves_no_borrowed_copy(p, gate, has_raw):
    gate(1, put(1, "secret", n=77))
    gate(2, put(2))
    gate(3, put(3))
    if not has_raw:
        expire(p, 1)
    assert p.erase("n=77").code == 0 and state(p) == ([], [2, 3]) and not p.holding("secret")
    assert p.dq("run", "d").says("nothing new")


@slow
def test_an_erasure_is_incomplete_while_a_borrower_is_blocked(p, gate):
    gate(1, put(1, "secret", n=77))
    gate(2, put(2))
    p.configure(gate=None)
    done = p.erase("n=77")
    assert done.code == 1 and done.says(day(2), "not complete")
    p.configure(gate=LOOSE)
    assert p.erase("n=77").code == 0 and not p.holding("secret")


@slow
def test_an_erasure_by_key_gates_nothing_again(p, gate):
    gate(1, put(1, "secret", key=4711), put(2, "text"))
    gate(2, put(3, key=4711), put(4))
    assert not p.erase("id=4711").says("published") and not p.holding("secret")
    assert p.dq("run", "d").says("nothing new") and state(p) == ([(4, "text")], [])


@slow
def test_a_flow_gates_borrowers_and_names_the_stranded(p, alerts, gate):
    for number, key in (1, 1), (3, 1), (4, 2):
        gate(
            number,
            *(
                [put(1, "old"), put(2, "old", key=2)]
                if number == 1
                else [put(number * 10, key=key)]
            ),
        )
    expire(p, 4)
    p.in_prefect = True
    done = gate(2, put(20, "new"), put(21, "new", key=2))
    assert done.code == 0 and done.says(day(3)) and state(p) == ([(30, "new"), (40, "old")], [])
    [alert] = alerts
    assert day(4) in alert and "expired" in alert


@slow
def test_a_run_reads_only_the_dates_near_its_own(p, gate, monkeypatch):
    for number in range(1, 7):
        gate(
            number,
            put(number * 10, "text" if number == 1 else UNCHANGED),
            put(number * 10 + 1, key=2),
        )
    p.dq("run", "d")
    read, whole = set(), Ledger.on

    def on(self, *days):
        read.update(each.day for each in days)
        return whole(self, *days)

    monkeypatch.setattr(Ledger, "on", on)
    assert p.dq("run", "d").says("nothing new") and not read
    assert gate(7, put(70)).code == 0 and p.rows("n", "body") == [(70, "text")]
    assert read <= {6, 7}


@slow
def test_a_shuffled_backfill_ends_the_same_in_groups_as_singly(tmp_path, monkeypatch):
    rng, days = random.Random(3), {}
    for at in range(1, 37):
        body = f"text {at}" if at <= 4 or rng.random() < 0.3 else UNCHANGED
        days.setdefault((at + 3) // 4, []).append(put(at, body, -1 if at == 18 else at, at % 4))
    filed = [1, 2, 5, 3, 4, 6, 9, 7, 8]  # The date that has each stretch of the log.
    ends = []
    for most_alone in (run.MOST_ALONE, 99):
        monkeypatch.setattr(run, "MOST_ALONE", most_alone)
        (folder := tmp_path / str(most_alone)).mkdir()
        set_up(p := Project(folder))
        for number, records in zip(filed, days.values(), strict=True):
            p.deliver(number, lines(*records), "a.jsonl")
        assert p.dq("run", "d").code == 0 and p.dq("run", "d").says("nothing new")
        ends.append((p.rows("id", "n", "body", "dt"), state(p)))
    rows, lending, failed = {}, {}, []
    for row in (record["after"] for records in days.values() for record in records):
        body = lending.pop(row["id"], None)
        body = body if row["body"] == UNCHANGED else row["body"]
        if body and row["n"] >= 0:
            rows[row["id"]], lending[row["id"]] = (row["n"], body), body
        else:
            failed.append(row["n"])
    assert ends[0] == ends[1] and ends[0][1] == (sorted(rows.values()), sorted(failed))
