"""A check says where its failures are, in the numbers that an editor shows."""

import csv
import gzip
import io
import json
import random
import zipfile
from xml.etree import ElementTree

import openpyxl
import polars as pl
import pytest
from support.command import parquet, table

import dq
from dq.ingest import limits
from dq.ingest.files import blocks

POSITIVE = 'ColumnValues "v" > 0'


def check(p, content, *options, name="data.csv", rules=POSITIVE):
    if content is not None:
        p.write(name, content)
    p.write("r.dqdl", f"Rules = [ {rules} ]")
    return p.dq("check", name, "--rules", "r.dqdl", *options)


def places(done):
    return json.loads(done.text.splitlines()[0])["FirstFailures"]


def faulty():
    rows = [[n, 1] for n in range(200)]
    rows[39][1], rows[89][1] = -1, "many"  # Lines 41 and 91.
    for index in (69, 149):  # Lines 71 and 151.
        rows[index].append("extra")
    return table("id,v", rows)


def test_every_output_says_on_which_lines(p):
    done = check(p, faulty(), "--html", "c.html", "--junit", "c.xml", "--column", "v=long")
    for text in (done.text, *((p.folder / name).read_text() for name in ("c.html", "c.xml"))):
        assert all(each in text for each in ("lines 41, 91", "type: line 91", "lines 71, 151"))
    at = {line: {"File": "data.csv", "Line": line} for line in (41, 71, 91, 151)}
    assert places(check(p, faulty(), "--json", "--column", "v=long")) == {
        "Rules": {"Rule_1": [at[41], at[91]]},
        "Misfits": {"v": [at[91]]},
        "RejectedRecords": [at[71], at[151]],
    }


def test_the_rows_of_a_check_can_be_found_in_the_file(p):
    check(p, faulty(), "--rows", "rows.csv", "--reasons")
    with open(p.folder / "rows.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    failed = [row for row in rows if row["DataQualityEvaluationResult"] == "Failed"]
    assert [row["_dq_line"] for row in failed] == ["41", "71", "91", "151"]
    assert failed[1]["_dq_record"] == "69,1,extra" and "3 field" in failed[1]["DataQualityReasons"]


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def zipped(**members):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.csv", text)
    return out.getvalue()


FILES = {
    "blank lines":   ("a.csv",     "\nid,v\n1,1\n\n,\n2,-1\n",                    "line 6"),
    "line breaks":   ("a.csv",     'id,v\r\n"a\r\nb",1\r\n"c\nd",-1\r\n',         "line 4"),
    "old Mac":       ("a.csv",     "id,v\r1,1\r\r2,-1\r",                         "line 4"),
    "a title":       ("a.csv",     "Sales\n\nid,n,v\n1,1,1\n2,2,-1\n3,3,1\n",     "line 5"),
    "sep=":          ("a.csv",     "\ufeffsep=;\nid;v\n1;1\n2;-1",                "line 4"),
    "gzip":          ("a.csv.gz",  gzip.compress(b"id,v\n\n1,-1\n"),              "line 3"),
    "a zip":         ("a.zip",     zipped(a="id,v\n1,1\n", b="id,v\n\n2,-1\n"),   "line 3 of member b.csv"),
    "JSON Lines":    ("a.jsonl",   '\n{"v":1}\n\n{"v":-1}\n',                     "line 4"),
    "a JSON array":  ("a.json",    '[\n{"v":1},\n{"v":-1}]',                      "record 2"),
    "a sheet":       ("a.xlsx",    workbook([], ["id", "v"], [1, 1], [], [2, -1]), "row 5"),
    "Parquet":       ("a.parquet", parquet(v=[1, 1, -1]),                         "record 3"),
}  # fmt: skip


@pytest.mark.parametrize("name, content, place", FILES.values(), ids=list(FILES))
def test_a_place_is_what_the_files_own_program_shows(p, name, content, place):
    done = check(p, content, "--rows", "rows.parquet", name=name)
    assert any(line.strip().endswith(f" {place}") for line in done.text.splitlines())
    failed = pl.read_parquet(p.folder / "rows.parquet").filter(DataQualityEvaluationResult="Failed")
    assert failed["_dq_line"].to_list() == [int(place.split()[1])]


def test_the_files_of_a_folder_are_told_apart(p):
    for name, values in {"a": [1, -1], "b": [1], "c": [-1] * 6}.items():
        p.write(f"in/{name}.csv", table("id,v", enumerate(values)))
    done = check(p, None, "--rows", "rows.parquet", name="in")
    assert done.says("line 3 of a.csv; lines 2, 3, 4, 5 of c.csv and 2 more")
    rows = pl.read_parquet(p.folder / "rows.parquet").select("_dq_source_file", "_dq_line")
    assert rows.rows()[1:4] == [("in/a.csv", 3), ("in/b.csv", 2), ("in/c.csv", 2)]


@pytest.mark.parametrize("large", [False, True], ids=["kept", "read in one pass"])
@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_lines_are_counted_across_blocks(p, monkeypatch, suffix, large):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 1500)
    monkeypatch.setattr(limits, "PROOF_BYTES", 100)
    monkeypatch.setattr(blocks, "HELD_FILE_BYTES", 0 if large else blocks.HELD_FILE_BYTES)
    chance, is_csv = random.Random(7), suffix == "csv"
    text, lines = "id,line,note\n" * is_csv, []
    for number in range(600):
        rare = number > 200 and chance.random() < 0.05
        text += "\n" * (rare and chance.random() < 0.5)
        lines.append(line := text.count("\n") + 1)
        key, note = 5 if number == 590 else number, "a\nb" if rare else "c"
        row = json.dumps({"id": key, "line": line, "note": note})
        text += (f'{key},{line},"{note}"' if is_csv else row) + ",torn" * (number == 400) + "\n"
    options = "--json", "--rows", "rows.parquet"
    found = places(check(p, text, *options, name=f"a.{suffix}", rules='IsUnique "id"'))
    assert [each["Line"] for each in found["Rules"]["Rule_1"]] == [lines[5], lines[590]]
    assert [each["Line"] for each in found["RejectedRecords"]] == [lines[400]]
    rows = pl.read_parquet(p.folder / "rows.parquet")
    assert rows["_dq_line"].to_list() == lines
    assert rows["line"].to_list() == [*lines[:400], None, *lines[401:]]


def test_a_passing_check_does_not_count_lines(p, monkeypatch):
    monkeypatch.delattr("dq.ingest.csv.csv_reader.Delimited.numbers")
    rules = f"{POSITIVE} with threshold > 0.1"
    done = check(p, "id,v\n1,1\n2,-1\n", "--html", "c.html", "--junit", "c.xml", rules=rules)
    assert done.code == 0 and not done.says("Where")


def test_a_file_that_has_changed_is_given_no_lines(p):
    path = p.write("a.csv", "id,v\n1,-1\n")
    result = dq.evaluate(path, f"Rules = [{POSITIVE}]")
    path.write_text("id,v\n\n\n1,-1\n")
    assert result.first_failures.rules == [[]]


UNREADABLE = {
    "an open quote": ('id,v\n1,1\n2,"1\n3,1\n', POSITIVE,       "line 3"),
    "not UTF-8":     (b"id,v\n\xe9,1\n",        POSITIVE,       "--encoding"),
    "no file":       (None,                     POSITIVE,       "no such file"),
    "a typo":        ("id,v\n1,1\n",            "RowCont > 0",  "did you mean RowCount"),
}  # fmt: skip


@pytest.mark.parametrize("content, rules, cause", UNREADABLE.values(), ids=list(UNREADABLE))
def test_a_check_that_cannot_run_leaves_no_old_verdict(p, content, rules, cause):
    outputs = "--html", "c.html", "--junit", "c.xml"
    assert check(p, "id,v\n1,1\n", *outputs).code == 0
    (p.folder / "data.csv").unlink()
    assert check(p, content, *outputs, rules=rules).code == 2
    page = (p.folder / "c.html").read_text()
    assert cause in page and "Passed" not in page
    [error] = ElementTree.parse(p.folder / "c.xml").findall(".//testcase/error")
    assert cause in error.get("message")
