"""A snapshot's bad record is open once, and is fixed once."""

import csv
import os
import shutil

import pytest
from support.command import LOOSE, OPEN, day, lines

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def snapshots(p):
    p.configure(rules='ColumnValues "v" > 0', gate=OPEN, key=["id"], mode="snapshot")


def gate(p, *numbers, bad="2,-7"):
    for number in numbers:
        assert (
            p.gate(
                number, f"id,v\n{bad}\n1,{number}\n" if number % 2 else f"id,v\n1,{number}\n{bad}\n"
            ).code
            == 0
        )


def open_dates(p):
    assert p.dq("verify", "d").code == 0
    return sorted(row["dt"] for row in p.open_rows())


def exported(p, *options):
    p.dq("quarantine", "d", "--export", "fix.csv", *options)
    with open(p.folder / "fix.csv", encoding="utf-8-sig") as file:
        return [row["_dq_id"] for row in csv.DictReader(file)]


def fix(p, row, *options, **values):
    p.write("fix.csv", f"_dq_id,{','.join(values)}\n{row},{','.join(map(str, values.values()))}\n")
    return p.dq("repair", "d", "fix.csv", *options)


def is_settled(p):
    return not p.dq("run", "d").says("score")


@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_a_bad_record_is_open_once_and_is_fixed_once(p, format):
    p.configure(format=format)
    gate(p, 1, 2, 3)
    assert open_dates(p) == [day(3)]
    p.repair("-7", "7")
    gate(p, 4)
    assert (
        p.dq("check", "lake/curated/d", "--rules", p.write("r", 'Rules = [Sum "v" = 11]')).code == 0
    )
    assert not open_dates(p) and is_settled(p)
    gate(p, 5, bad="2,-8")
    assert open_dates(p) == [day(5)]


def test_the_open_failures_follow_the_latest_published_snapshot(p):
    gate(p, 1, 3, 2)
    assert open_dates(p) == [day(3)]
    p.dq("reprocess", "d", day(1))
    assert p.gate(4, "id,v\n2,-7\n").code == 1
    assert open_dates(p) == [day(3), day(4)]
    assert p.dq("maintain", "d", "--older-than", "0s").code == 0
    for number in (4, 3):
        p.dq("retract", "d", day(number), "--reason", "a test")
    assert open_dates(p) == [day(2)]
    assert p.dq("rebuild", "d").code == 0 and open_dates(p) == [day(2)]
    p.dq("reprocess", "d", day(3))
    assert open_dates(p) == [day(3)]


def test_an_older_export_repairs_the_latest_and_a_revocation_undoes_that(p):
    gate(p, 1)
    [row] = exported(p)
    gate(p, 2)
    assert fix(p, row, v=7).code == 0
    assert p.rows("id", "v") == [(1, 2), (2, 7)] and is_settled(p)
    gate(p, 3)
    assert fix(p, row, v=8).code == 0 and p.rows("id", "v") == [(1, 3), (2, 8)]
    gate(p, 4, bad="2,7")  # The source's own value is not the record that was repaired.
    assert p.rows("id", "v") == [(1, 4), (2, 7)]
    gate(p, 5)
    p.configure(gate=OPEN | {"max_withdrawn": 0})
    assert p.dq("repair", "d", "--revoke", row).code == 0
    assert open_dates(p) == [day(5)] and is_settled(p)


def test_a_repair_outlives_its_raw_files_their_replacement_and_a_retraction(p):
    gate(p, 1)
    [row] = exported(p)
    shutil.rmtree(p.folder / f"raw/d/dt={day(1)}")
    assert fix(p, row, v=7).says("1 corrected", "next snapshot")
    gate(p, 2)
    assert p.rows("id", "v") == [(1, 2), (2, 7)]
    gate(p, 3, bad="2,-9")
    p.repair("-9", "9")
    assert not p.gate(3, "id,v\n5,5\n1,3\n2,-9\n").says("set aside")
    assert (2, 9) in p.rows("id", "v")
    p.dq("retract", "d", day(3), "--reason", "a test")
    gate(p, 4, bad="2,-9")
    assert p.rows("id", "v") == [(1, 4), (2, 9)]
    first, second = exported(p, "--status", "repaired")
    assert first == row and p.dq("repair", "d", "--revoke", second).code == 0
    assert open_dates(p) == [day(4)]


def test_the_snapshot_before_a_retracted_one_gets_the_repairs_that_it_missed(p):
    gate(p, 1)
    [row] = exported(p)
    gate(p, 2, 3)
    assert fix(p, row, "--dry-run", v=7).says(f"{day(3)}  would be published", "2 published")
    fix(p, row, v=7)
    p.dq("retract", "d", day(3), "--reason", "a test")
    assert p.dq("run", "d").code == 0
    assert p.rows("id", "v") == [(1, 2), (2, 7)] and not open_dates(p)
    assert p.dq("rebuild", "d").code == 0 and p.rows("id", "v") == [(1, 2), (2, 7)]


def test_a_repair_that_still_fails_is_repaired_again(p):
    gate(p, 1)
    p.repair("-7", "-6")
    gate(p, 2)
    p.repair("-6", "6")
    gate(p, 3)
    assert p.rows("id", "v") == [(1, 3), (2, 6)] and not open_dates(p)


def test_discards_unparsed_records_and_copies_last(p):
    p.configure(gate=LOOSE)
    p.gate(1, "id,v\n1,1\n2,2\n")
    raw = "id,v\n1,{}\n2,-7\n3,3,3\n,4\n,4\n"
    p.gate(2, raw.format(2))
    negative, unparsed, *copies = exported(p)
    p.dq("repair", "d", "--discard", negative, "--reason", "a test row")
    for row, key in zip([unparsed, *copies], (3, 4, 5), strict=True):
        fix(p, row, id=key, v=key)
    assert p.gate(3, raw.format(3)).code == 0 and not open_dates(p)
    assert p.rows("id", "v") == [(1, 3), (2, 2), (3, 3), (4, 4), (5, 5)]


def test_a_record_is_the_same_under_a_new_name_and_in_another_format(p):
    gate(p, 1)
    p.repair("-7", "7")
    p.configure(rules='ColumnValues "w" > 0', columns={"w": {"aliases": ["v"]}})
    assert p.gate(2, lines({"w": -7, "id": 2}, {"w": 2, "id": 1}), "a.jsonl").code == 0
    assert p.rows("id", "w") == [(1, 2), (2, 7)]


@pytest.mark.parametrize("erased", ["old@example.org", "new@example.org"])
def test_an_erasure_reaches_what_a_repair_remembers(p, erased):
    raw = "id,v,mail\n1,1,a@example.org\n2,-7,old@example.org\n"
    for number in (1, 2):
        p.gate(number, raw)
    fix(p, exported(p)[0], v=7, mail="new@example.org")
    p.gate(3, raw)
    assert p.erase(f"mail={erased}").code == 0 and not p.holding(erased)
    p.gate(4, raw)
    assert not p.holding(erased) and p.dq("verify", "d").code == 0


def test_snapshots_that_are_files_in_a_folder(p):
    p.configure(raw="inbox/*.csv")
    for number, name in enumerate("cba", 1):
        os.utime(p.write(f"inbox/{name}.csv", f"id,v\n1,{number}\n2,-7\n"), (10**9 + number,) * 2)
        assert p.dq("run", "d").code == 0 and len(open_dates(p)) == (number < 3)
        if number == 2:
            p.repair("-7", "7")
    assert p.rows("id", "v") == [(1, 3), (2, 7)] and is_settled(p)
