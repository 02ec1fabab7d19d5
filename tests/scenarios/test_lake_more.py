"""More cases of the kinds in test_lake.py."""

import gzip
import re
import shutil

import polars as pl
import pytest
import yaml
from support.command import OPEN, day, lines, table

pytestmark = pytest.mark.slow


def hundred(first=0):
    return table("id,v", [(n, 10) for n in range(first, first + 100)])


def follow_advice(p, done):
    """Paste the first `columns:` entry that a message offers, and gate the date again."""
    p.configure(**yaml.safe_load(re.search("`(columns: .*?)`", done.text)[1]))
    return p.dq("reprocess", "d", day(2))


ADVISED = {
    "nanoseconds": ("t\n2026-03-01 10:00:00\n", "t\n2026-03-02 10:00:00.123456789\n", {}),
    "no midnight": ("t\n2026-03-08\n", "t\n2026-03-02 10:00:00\n", {"timezone": "America/Havana"}),
    "past a double": ("t\n9007199254740993\n", "t\n1.5\n", {}),
    "many digits": ("t\n1.5\n", "t\n12345678901234567890.12\n", {}),
}


@pytest.mark.parametrize("case", ADVISED)
def test_advice_works_when_it_is_followed(p, case):
    first, second, settings = ADVISED[case]
    p.configure(**settings)
    p.gate(1, first)
    assert (done := p.gate(2, second)).code == 1
    assert follow_advice(p, done).code == 0 and len(p.rows()) == 2


def test_widening_is_refused_if_a_displaced_row_would_change(p):
    p.configure(key=["id"], gate=OPEN)
    p.gate(1, "id,t\n1,9007199254740993\n")
    p.gate(3, "id,t\n1,5\n")
    assert follow_advice(p, p.gate(2, "id,t\n2,1.5\n")).code == 0
    p.gate(3, "id,t\n3,5\n")
    assert p.rows("id", "t")[0] == (1, 9007199254740993)


@pytest.mark.parametrize("declared", ["double", None])
def test_a_stored_number_is_not_doubled_by_its_other_spelling(p, declared):
    p.configure(key=["id"], columns=declared and {"id": declared}, gate=OPEN)
    p.gate(1, "id,v\n250.0,a\n")
    p.configure(columns={"id": "string"})
    assert follow_advice(p, p.gate(2, "id,v\n250.0,b\nA1,b\n")).code == 0
    assert p.rows("id", "v") == [(250, "b")]


def test_an_old_date_is_read_under_the_names_of_its_time(p):
    p.gate(1, "id,a\n1,old\n")
    p.configure(columns={"b": {"aliases": ["a"]}})
    p.gate(2, "id,b\n2,x\n")
    p.configure(columns=None)
    p.gate(3, "id,b,a\n3,y,new\n")
    assert p.dq("reprocess", "d", day(1)).code == 0
    assert p.rows("id", "b", "a")[0] == (1, "old", None)


def test_a_repair_keeps_a_json_string_a_string(p):
    p.configure(rules='ColumnValues "n" > 0')
    p.gate(1, lines({"zip": "12345", "n": -1}), "a.jsonl")
    p.repair(",-1,", ",1,")
    assert p.rows("zip", "n") == [("12345", 1)]


def test_expiry_shows_in_status_and_with_a_new_file_waits_for_a_person(p):
    first, *_ = [p.deliver(1, hundred(100 * n), f"{n}.csv") for n in range(3)]
    p.dq("run", "d")
    first.unlink()
    assert p.dq("status").says("1 raw file(s) expired")
    done = p.gate(1, hundred(900), "9.csv")
    assert done.code == 1 and done.says("--drop-missing", "0.csv") and (0,) in p.rows("id")
    assert p.dq("reprocess", "d", day(1), "--drop-missing").code == 0
    assert (0,) not in p.rows("id") and len(p.rows()) == 300


def test_a_renamed_file_keeps_its_rows_and_its_repairs(p):
    p.configure(rules='ColumnValues "v" > 0', gate=OPEN)
    p.deliver(1, hundred(), "b.csv")
    p.gate(1, "id,v\n500,-1\n")
    p.repair(",-1,", ",1,")
    (raw := p.folder / f"raw/d/dt={day(1)}").joinpath("a.csv").rename(raw / "c.csv")
    assert p.dq("run", "d").code == 0 and len(p.rows()) == 101


def test_a_corrected_copy_of_a_keyed_file_is_blocked_until_all_files_count(p):
    p.configure(key=["id"])
    p.gate(1, hundred())
    done = p.gate(1, hundred().replace("\n7,10\n", "\n7,11\n"), "b.csv")
    assert done.code == 1 and done.says("files: newest", "files: all") and len(p.rows()) == 100
    p.configure(files="all")
    assert p.dq("reprocess", "d", day(1)).code == 0


def test_compression_is_no_part_of_the_pattern_and_other_files_are_listed(p):
    p.configure(raw="raw/d/dt={date}/*.csv.gz")
    p.deliver(1, gzip.compress(b"id\n2\n"), "b.csv.gz")
    p.deliver(1, "id\n3\n", "c.tsv")
    p.gate(1, "id\n1\n")
    assert p.rows("id") == [(1,), (2,)]
    assert p.dq("explain", "d", "--date", day(1)).says(f"not read: raw/d/dt={day(1)}/c.tsv")


def test_a_waiver_given_ahead_covers_one_delivery_and_can_be_revoked(p):
    p.configure(rules="RowCount > 5")
    waive = ("waive", "d", day(1), "--rule", "RowCount")
    p.dq(*waive, "--reason", "a holiday")
    assert p.gate(1, "id\n1\n").code == 0
    done = p.gate(1, "id\n2\n")
    assert done.code == 1 and done.says("waiver set aside")
    assert p.dq("run", "d").says("nothing new")
    p.dq(*waive, "--reason", "again")
    assert p.dq(*waive, "--revoke").code == 0
    assert p.dq("run", "d").code == 1 and p.rows("id") == [(1,)]


def test_every_run_says_what_it_did_to_curated(p, alerts):
    p.configure(key=["id"], gate=OPEN)
    assert p.gate(1, "id\n1\n2\n").says("2 added, 0 replaced, 0 withdrawn")
    assert p.gate(2, "id\n2\n3\n4\n").says("2 added, 1 replaced, 0 withdrawn")
    assert p.gate(2, "id\n3\n5\n").says("1 added, 1 replaced, 2 withdrawn")
    p.gate(2, "id\n3\n5\n6\n")
    assert len(alerts) == 1 and "withdrew 2 row(s)" in alerts[0]


@pytest.mark.parametrize(
    "target", [f"raw/d/dt={day(1)}/b.csv", "d.dqdl", "dq.yaml", "lake/audit/a.csv"]
)
def test_no_command_writes_on_an_input_or_into_the_lake(p, target):
    assert p.dq("report", "--out", target).code == 2
    assert p.dq("quarantine", "d", "--export", target).says("somewhere else")


def test_current_date_is_the_datasets_own(p):
    rule = "CONSTRAINT own EXPECT (sold = current_date()) ON VIOLATION FAIL UPDATE"
    p.configure(rules=rule, timezone="America/Los_Angeles")
    assert p.gate(1, f"id,sold\n1,{day(1)}\n").code == 0


def test_an_unset_route_stops_only_what_would_send(p):
    p.top["notify"] = [{"url": "${DQ_TEST_UNSET}", "datasets": ["d"]}]
    p.configure("other", rules="RowCount > 0")
    assert p.gate(1, "id\n1\n").says("DQ_TEST_UNSET") and not p.rows()
    assert p.dq("status").code == p.dq("run", "d", "--dry-run").code == 0
    assert p.gate(1, "id\n1\n", dataset="other").code == 0


@pytest.mark.parametrize("written", ["${A-b}", "${A:?b}", "${", "${A:-${B}}"])
def test_other_forms_of_variable_are_refused(p, written):
    p.top["lake"] = written
    p.configure()
    assert p.dq("status").says("dq.yaml:", "${NAME:-default}")


def test_a_text_key_never_passes_through_a_number(p):
    p.configure(key=["id"], columns={"id": "string"})
    p.gate(1, "id,v\n007,a\n7,b\n")
    p.configure(columns={"id": "long"})
    assert follow_advice(p, p.gate(2, "id,v\n007,c\n")).code == 0
    pl.DataFrame({"id": [7.0], "v": ["d"]}).write_parquet(p.deliver(3, "", "a.parquet"))
    assert p.dq("run", "d").says("arrives as a double")
    assert p.rows("id", "v") == [("007", "c"), ("7", "b")]


def test_a_padded_key_that_was_declared_a_number_is_not_doubled_as_text(p):
    p.configure(key=["id"], columns={"id": "long"})
    p.gate(1, "id\n007\n")
    p.configure(columns={"id": "string"})
    assert p.gate(2, "id\n007\n").code == 1 and p.rows("id") == [(7,)]


def test_files_that_are_compressed_in_place_are_not_gone_and_hide_no_expiry(p):
    files = [p.deliver(1, hundred(100 * n), f"{n}.csv") for n in range(12)]
    p.dq("run", "d")

    def compress(file):
        p.deliver(1, gzip.compress(file.read_bytes()), f"{file.name}.gz")
        file.unlink()

    compress(files.pop())
    assert p.dq("run", "d").code == 0
    (files.pop()).unlink()
    for file in files:
        compress(file)
    assert p.dq("run", "d").says("nothing new")
    assert p.dq("reprocess", "d", day(1)).says("1 of the 12", "--drop-missing")
    assert len(p.rows()) == 1200


def test_a_date_says_what_blocks_it_once_the_original_of_a_copy_is_removed(p):
    original, _ = p.deliver(1, hundred()), p.gate(1, hundred(100), "b.csv")
    p.gate(1, hundred().replace("\n7,10\n", "\n7,11\n"), "c.csv")
    original.unlink()
    assert p.dq("run", "d").says("--drop-missing")


def test_lost_repairs_are_noticed(p):
    p.configure(rules='ColumnValues "v" > 0', gate=OPEN)
    p.gate(1, "id,v\n1,-1\n2,1\n")
    p.repair(",-1,", ",1,")
    shutil.rmtree(p.folder / "lake/repairs")
    assert p.dq("run", "d").says("disagrees", day(1))


def test_a_profile_does_not_name_the_keys_of_a_map(p):
    p.deliver(1, lines({"id": 1, "shared": {"marker@example.org": 1}}), "a.jsonl")
    assert "marker@" not in p.dq("profile", "d").text + p.dq("recommend", "d").text
