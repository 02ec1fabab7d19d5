"""Manifests, dashes, totals and comments are never published, and no record is taken for one."""

import gzip
import json
import os

import pytest
from support.command import lines, parquet, table
from support.exports import workbook
from support.reading import as_if_large, read_files

from dq.core.errors import DataFault, DqError

TWO, ROWS = [(1, "tea"), (2, "jam")], "id,name\n1,tea\n2,jam\n"
RECORDS = lines({"id": 1, "name": "tea"}, {"id": 2, "name": "jam"})
QUERY = "0f3a9c21-be17-4c1d-9a2b-5d6e7f8a9b0c"


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    if request.param == "large":
        as_if_large(monkeypatch, 16)


PLAIN = {
    "sqlcmd": ("id,name\n--,----\n1,tea\n2,jam\n\n(2 rows affected)\n", TWO),
    "padded": ("id   ,name \n-----,-----\n    1,tea  \n    2,jam  \n\n(2 rows affected)\n\nCompletion time: 2026-03-01\n", TWO),
    "psql": (" id | name \n----+------\n  1 | tea\n  2 | jam\n(2 rows)\n\n", TWO),
    "its quotes are text": (' id | name \n----+------\n  1 | "tea"\n(1 row)\n', [(1, '"tea"')]),
    "psql unaligned": ("id|name\n1|tea\n2|jam\n(2 rows)\n", TWO),
    "one column": (" id \n----\n  1\n  2\n(2 rows)\n", [(1,), (2,)]),
    "no rows": (" id | name \n----+------\n(0 rows)\n", []),
    "Markdown": ("| id | name |\n|---:|:-----|\n|  1 | tea  |\n| 2 | jam |\n", TWO),
    "mysql": ("+----+------+\n| id | name |\n+----+------+\n|  1 | tea  |\n|  2 | jam  |\n+----+------+\n2 rows in set (0.00 sec)\n", TWO),
    "a sheet's dashes": (workbook(["id", "name"], ["--", "----"], [1, "tea"], [2, "jam"]), TWO),
    "dashes for no value": ("x,y\n-,-\n-,-\n", [("-", "-"), ("-", "-")]),
    "a header behind a hash": ("# id,name\n1,tea\n2,jam\n", TWO),
    "a column of numbers": ("#,name\n1,tea\n2,jam\n", TWO),
    "a kind of record": ("kind,n\ntotal,3\ntotal,5\ncash,4\n", [("total", 3), ("total", 5), ("cash", 4)]),
    "a name with All in it": ("shop,n\nAll Saints,9\na,1\nb,2\n", [("All Saints", 9), ("a", 1), ("b", 2)]),
}  # fmt: skip


@pytest.mark.parametrize("file, rows", PLAIN.values(), ids=list(PLAIN))
def test_only_the_records_are_read(file, rows, size, tmp_path):
    found = read_files(tmp_path, file)
    assert (found.rows.rows(), found.rejects, found.misfits) == (rows, [], [])


def test_the_dashes_keep_their_number_so_that_earlier_repairs_find_their_records(tmp_path):
    assert read_files(tmp_path, PLAIN["sqlcmd"][0]).positions == [2, 3]


ONES = [("a", 1)] * 99
DOUBTS = {
    "totals": ("c,n\nTotal,3\na,1\nb,2\n", "totals.*header\\) to 1", {"skip_under_header": 1}, [("a", 1), ("b", 2)]),
    "a firm called Total": ("c,n\nTotal,3\nBP,1\n", "to 0 if it is data", {"skip_under_header": 0}, [("Total", 3), ("BP", 1)]),
    "the sum of a long file": (table("c,n", [("All shops", 99), *ONES]), "totals", {"skip_under_header": 1}, ONES),
    "with no label, under dashes": ("ab,cd\n--,--\n,3\na,1\nb,2\n", "header\\) to 2", {"skip_under_header": 2}, [("a", 1), ("b", 2)]),
    "a sheet's totals": (workbook(["c", "n"], ["Summe", 1], ["a", 1]), "totals", {"skip_under_header": 1}, [("a", 1)]),
    "short dashes": ("id,name\n-,-\n1,tea\n2,jam\n", "skip_under_header", {"skip_under_header": 1}, TWO),
    "dashes that recur": ("a,b\n--,--\nx,--\n", "skip_under_header", {"skip_under_header": 0}, [("--", "--"), ("x", "--")]),
    "a note of dashes": ("note\n---\nx\n", "skip_under_header", {"skip_under_header": 0}, [("---",), ("x",)]),
    "a wrong count": (ROWS + "(3 rows)\n", "missing.*footer\\) to 1", {"skip_footer": 1}, TWO),
    "comments and no header": ("#Software: web\n#Fields: id name\n1\ttea\n2\tjam\n", "comment.*such as 2", {"skip_rows": 2, "header": ["id", "name"]}, TWO),
    "a comment with a comma": ("# by Ann, today\n" + ROWS, "comment", {"skip_rows": 1}, TWO),
    "above one column": ("// export\nid\n1\n", "comment", {"skip_rows": 1}, [(1,)]),
    "many comments": ("# note\n" * 30 + ROWS, "such as 30", {"skip_rows": 30}, TWO),
    "a sheet's comment": (workbook(["# export"], ["id"], [1]), "comment", {"skip_rows": 1}, [(1,)]),
}  # fmt: skip


@pytest.mark.parametrize("file, naming, settings, rows", DOUBTS.values(), ids=list(DOUBTS))
def test_a_doubt_names_the_setting_that_settles_it(file, naming, settings, rows, size, tmp_path):
    with pytest.raises(DataFault, match=naming):
        read_files(tmp_path, file)
    found = read_files(tmp_path, file, **settings)
    assert (found.rows.rows(), found.rejects) == (rows, [])


@pytest.mark.parametrize("end", ['3,"half a quo', '3,"two\nlin', '3,"a\n4,b\n', '"3'])
def test_a_cut_off_file_is_called_cut_off(end, size, tmp_path):
    with pytest.raises(DataFault, match="cut off") as raised:
        read_files(tmp_path, 'id,name\n1,"a ""b"""\n2,x\n' + end)
    assert "none" not in str(raised.value)


def test_the_second_line_of_a_drawn_cell_is_no_record(tmp_path):
    with pytest.raises(DqError, match="several lines"):
        read_files(tmp_path, " id | name \n----+------\n  1 | a   +\n    | b\n")


EXPORTS = {
    "DynamoDB": {
        "k3x.json.gz": gzip.compress(RECORDS.encode()),
        "manifest-files.json": lines({"itemCount": 2, "dataFileS3Key": "k3x.json.gz"}),
        "manifest-summary.json": lines({"itemCount": 2}),
        "manifest-files.md5": "0f3a",
    },
    "Redshift": {
        "venue_0000_part_00.csv": ROWS,
        "venue_manifest": json.dumps({"entries": [{"url": "s3://b/venue_0000_part_00.csv"}]}),
    },
    "Athena": {
        f"{QUERY}.csv": ROWS,
        f"{QUERY}.csv.metadata": b"\x0a\x1b\x00",
        f"{QUERY}-manifest.csv": "s3://b/a.gz\ns3://b/b.gz\n",
    },
    "S3 Inventory": {
        "a.csv": ROWS,
        "manifest.json": lines({"sourceBucket": "b", "fileFormat": "CSV", "fileSchema": "Key"}),
        "manifest.checksum": "0f3a",
    },
    "RDS": {
        "a.parquet": parquet(id=[1, 2], name=["tea", "jam"]),
        "export_info_x.json": lines({"exportTaskIdentifier": "x", "sourceArn": "arn"}),
        "export_tables_info_x_from_1_to_1.json": lines({"perTableStatus": [{"target": "t"}]}),
    },
}


@pytest.mark.parametrize("files", EXPORTS.values(), ids=list(EXPORTS))
def test_an_exports_manifests_are_not_rows(p, files):
    for name, content in files.items():
        p.deliver(1, content, name)
    assert p.dq("run", "d").code == 0 and p.rows("id", "name") == TWO
    p.write("two.dqdl", "Rules = [ RowCount = 2, ColumnCount = 2 ]")
    assert p.dq("check", "raw/d/dt=2026-03-01", "--rules", "two.dqdl").code == 0


def test_nor_are_they_for_a_newcomer(p):
    p.deliver(1, RECORDS, "a.json")
    p.deliver(1, EXPORTS["S3 Inventory"]["manifest.json"], "manifest.json")
    assert p.as_a_newcomer().code == 0 and p.rows("id", "name") == TWO


def test_the_newest_file_is_not_the_manifest(p):
    p.configure(files="newest")
    os.utime(p.deliver(1, ROWS), (1e9, 1e9))
    p.gate(1, EXPORTS["S3 Inventory"]["manifest.json"], "manifest.json")
    assert p.rows("id", "name") == TWO


@pytest.mark.parametrize("about", [{"count": 2}, {"parts": [{"file": "a.csv"}]}])
def test_an_unknown_manifest_blocks_until_it_is_named(p, about):
    p.deliver(1, ROWS)
    assert p.stopped(p.gate(1, lines(about), "manifest.json"), "manifest.json", "ready.marker")
    p.configure(ready={"marker": "manifest.json"})
    assert p.dq("run", "d").code == 0 and p.rows("id", "name") == TWO


def test_a_ships_manifest_is_data(p):
    p.gate(1, "id,name\n1,tea\n", "manifest.csv")
    p.deliver(2, "id,name\n2,jam\n", "cargo_manifest.csv")
    p.gate(2, "id,name\n3,oil\n")
    assert p.rows("id", "name") == [*TWO, (3, "oil")]
