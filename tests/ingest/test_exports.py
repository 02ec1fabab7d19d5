"""Files with two plausible readings stop and name a setting, which then gives the right rows."""

import bz2
import gzip
import json
import tarfile
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from support.exports import saved, workbook, zipped
from support.project import OPEN_GATE, Project
from support.reading import as_if_large, read_files

from dq.cli import main
from dq.core.errors import DataFault, DqError
from dq.ingest import ColumnSpec, JsonOptions, limits

TWO = [{"id": 1}, {"id": 2}]
ORDERED = {"more": {"key": ("id",), "order_by": ("ts",)}}


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    if request.param == "large":
        as_if_large(monkeypatch, 16)


def at(*parts):
    return datetime(*parts, tzinfo=UTC)


def records(path):
    return {"more": {"json": JsonOptions(path)}}


def as_json(*values, name="a.json", **style):
    return {name: "\n".join(json.dumps(value, **style) for value in values)}


def merged_sheet():
    frame = pd.DataFrame({"r": list("aab"), "id": [1, 2, 3], "v": [4, None, 6]})
    return {"a.xlsx": saved(frame.set_index(["r", "id"]).to_excel)}


def from_pandas(**columns):
    return {"a.parquet": saved(pd.DataFrame(columns).to_parquet)}


def described(ids):
    return {"a.json": pd.DataFrame({"id": ids}).to_json(orient="table", index=False)}


BILL, BILLED = "n,item,sum\n1,tea,2\n2,jam,4\n", [(1, "tea", 2), (2, "jam", 4)]
TAXED = BILL + ",Subtotal,6\n,VAT 20%,1\n,Tip,1\n,Total,8\n"
BANK = '"Konto:";"secret";\n\n"Von:";"01.06.2026";\n"Kontostand:";"1.234,56 EUR";\n\n"Nr";"Text";"Betrag";\n"1";"A";"-1.200,00";\n"2";"B";"3,5";\n'

# The file, what the stop names, the settings that settle it, and the rows then.
DOUBTS = {
    "numbers for a header": ("1,20.5\n2,21.5\n", "csv.header", {"header": ["a", "b"]}, [(1, 20.5), (2, 21.5)]),
    "one record": ("7,secret\n", "csv.header", {"header": False}, [(7, "secret")]),
    "equal cells": ("1,1\n2,3\n", "csv.header", {"header": ["a", "b"]}, [(1, 1), (2, 3)]),
    "addresses": ("secret@a.org,x\nb@b.org,y\n", "csv.header", {"header": ["a", "b"]}, [("secret@a.org", "x"), ("b@b.org", "y")]),
    "codes": ("SKU-1,bolt\nSKU-22,nut\n", "csv.header", {"header": ["a", "b"]}, [("SKU-1", "bolt"), ("SKU-22", "nut")]),
    "a word that recurs": ("DE,Bonn\nDE,Ulm\n", "csv.header", {"header": ["a", "b"]}, [("DE", "Bonn"), ("DE", "Ulm")]),
    "a sparse first record": ("1,,,\n2,a,b,c\n", "csv.header", {"header": list("abcd")}, [(1, None, None, None), (2, "a", "b", "c")]),
    "years": ("land,2024,2025\nDE,1,2\n", "csv.header", {"header": True}, [("DE", 1, 2)]),
    "a sheet with no header": (workbook([1, "x"], [2, "y"]), "csv.header", {"header": ["a", "b"]}, [(1, "x"), (2, "y")]),
    "quotes that swallow a row": ('a\tb\n1\t"x\n2\ty\n3\t12"\n', "csv.quote", {"quote": "none"}, [(1, '"x'), (2, "y"), (3, '12"')]),
    "and that are meant to": ('a\tb\n1\t"x\n2\ty"\n', "csv.quote", {"quote": '"'}, [(1, "x\n2\ty")]),
    "the same with commas": ('a,b,c\n1,"x,5\n22,12",6\n', "csv.quote", {"quote": "none"}, [(1, '"x', 5), (22, '12"', 6)]),
    "a quoted word in a TSV": ('a\tb\n1\t"Al" Y\n', "csv.quote", {"quote": "none"}, [(1, '"Al" Y')]),
    "a lone quote": ('a|b\n1|"x\n2|y\n', "csv.quote", {"quote": "none"}, [(1, '"x'), (2, "y")]),
    "an escaped quote": ('a,b\n1,"x \\"y\\", C:\\new \\\\"\n2,p\\,q\n', "csv.escape", {"escape": "\\"}, [(1, 'x "y", C:\\new \\'), (2, "p,q")]),
    "one at a field's end": ('a,b\n1,"12\\""\n2,\\N\n', "csv.escape", {"escape": "\\"}, [(1, '12"'), (2, None)]),
    "totals": ("a,b\nx,1\ny,2\nGrand Total:,3\n", "skip-footer\\) to 1 ", {"skip_footer": 1}, [("x", 1), ("y", 2)]),
    "totals and a note": ("a,b,c\nx,1,1\nSumme,1,1\n\nsecret note\n", "skip-footer\\) to 2 ", {"skip_footer": 2}, [("x", 1, 1)]),
    "a firm called Total": ("a,b\nShell,1\nTotal,2\n", "csv.skip_footer", {"skip_footer": 0}, [("Shell", 1), ("Total", 2)]),
    "totals with no label": ("a;b\nx;1,5\ny;2\n;3,5\n", "csv.skip_footer", {"skip_footer": 1}, [("x", 1.5), ("y", 2)]),
    "a trailer": ("a,b\nx,5\nTRAILER,1\n", "csv.skip_footer", {"skip_footer": 1}, [("x", 5)]),
    "a sheet's totals": (workbook(["a", "b"], ["x", 1], ["y", 2], ["All shops", 3]), "csv.skip_footer", {"skip_footer": 1}, [("x", 1), ("y", 2)]),
    "a closing balance": (BILL + ",Closing balance,1596.50\n", "footer\\) to 1 ", {"skip_footer": 1}, BILLED),
    "one with every cell": (BILL + "3,Ending Balance,9.50 EUR\n", "footer\\) to 1 ", {"skip_footer": 1}, BILLED),
    "tax among totals": (TAXED, "footer\\) to 4 ", {"skip_footer": 4}, BILLED),
    "a footer longer than is set": ((TAXED, {"skip_footer": 1}), "footer\\) to 4 ", {"skip_footer": 4}, BILLED),
    "tax above totals, and a payment below": (BILL + "Tax,,1\nTotal,,7\nPaid,,7\n", "footer\\) to 3 ", {"skip_footer": 3}, BILLED),
    "an item called Shipping": ("a,b\ntea,1\nShipping,2\nTotal,3\n", "footer\\) to 1 ", {"skip_footer": 1}, [("tea", 1), ("Shipping", 2)]),
    "a group named only once": ("a,b,c\nEU,x,1\n,y,2\n,Total,3\n", "footer\\) to 1 ", {"skip_footer": 1}, [("EU", "x", 1), (None, "y", 2)]),
    "words from Hive": ("ann\x01x\nbob\x01y\n", "csv.header", {"header": ["a", "b"]}, [("ann", "x"), ("bob", "y")]),
    "a NULL for a name": ("ann\t\\N\nbob\ty\n", "csv.header", {"header": ["a", "b"], "null_values": ["\\N"]}, [("ann", None), ("bob", "y")]),
    "a bank's titles": (BANK, "skip-rows\\) to 5 ", {"skip_rows": 5}, [(1, "A", -1200), (2, "B", 3.5)]),
    "titles as wide as the header": ("Shop:,secret\n\nitem,n\ntea,1\n", "skip-rows\\) to 2 ", {"skip_rows": 2}, [("tea", 1)]),
    "a sheet's wide titles": (workbook(["Shop", "secret"], ["a", "b", "c"], [1, 2, 3]), "skip-rows\\) to 1 ", {"skip_rows": 1}, [(1, 2, 3)]),
    "merged labels": (merged_sheet(), "row 3 .*csv.merged", {"merged": "repeat"}, [("a", 1, 4), ("a", 2, None), ("b", 3, 6)]),
    "merged values that count once": (merged_sheet(), "csv.merged", {"merged": "first"}, [("a", 1, 4), (None, 2, None), ("b", 3, 6)]),
    "a manifest in a zip": ({"a.zip": zipped({"a.csv": BILL, "manifest.json": '{"n":2}'})}, "raw_format", {"more": {"format": "csv"}}, BILLED),
    "a list of files in a zip": ({"a.zip": zipped({"a.jsonl": '{"n":2}', "files.csv": "n\n1\n"})}, "raw_format", {"more": {"format": "json"}}, [(2,)]),
    "pandas' table": (described([1, 2]), "as in data,", records("data"), [(1,), (2,)]),
    "and an empty one": (described([]), "as in data,", records("data"), []),
    "two lists": (as_json({"users": TWO, "orders": TWO[:1]}), "as in users or orders,", records("orders"), [(1,)]),
    "carets": ("a^b\n1^x\n", "csv.delimiter", {"delimiter": "^"}, [(1, "x")]),
    "spaces": ("a b\n1 x\n2 y\n", "csv.delimiter", {"delimiter": " "}, [(1, "x"), (2, "y")]),
    "a unit separator": ("a\x1fb\n1\x1fx\n", "csv.delimiter", {"delimiter": "\\x1f"}, [(1, "x")]),
    "an envelope": (as_json({"n": 2, "data": {"items": TWO}, "z": [1]}, indent=1), "as in data.items", records("data.items"), [(1,), (2,)]),
    "envelopes on lines": (as_json({"Records": TWO, "v": 1}, {"Records": []}, {"Records": TWO[:1]}, name="a.jsonl"), "json.records", records("Records"), [(1,), (2,), (1,)]),
    "an empty envelope": (as_json({"value": []}), "json.records", records("value"), []),
    "one order": (as_json({"n": 7, "items": TWO}), "json.records", records("."), [(7, TWO)]),
    "columns as lists": (as_json({"a": [1], "b": [2]}), "unsupported", records("."), [([1], [2])]),
    "lists or decimals": ('a,b\n1,2\n2,"2,2"\n', "csv.decimal.*b: string", {"decimal": ","}, [(1, 2), (2, 2.2)]),
    "lists among stored longs": (('a,b\n1,2\n2,"2,2"\n', {"stored": {"b": pl.Int64}}), "b: string", {"columns": {"b": "string"}}, [(1, "2"), (2, "2,2")]),
    "ids or dates": (("a,b\n20230415,20260601\n", {"date_format": "%Y%m%d"}), "a: date", {"columns": {"b": "date"}}, [(20230415, date(2026, 6, 1))]),
    "an order of words": (("id,ts\n1,v9\n", ORDERED), "order_by.*ts: string", {"columns": {"ts": "string"}}, [(1, "v9")]),
    "an order of strings": (({"a.parquet": pl.DataFrame({"id": [1], "ts": ["10"]})}, ORDERED), "order_by", {"columns": {"ts": "long"}}, [(1, 10)]),
    "nanoseconds after microseconds": (("a,ts\n1,2026-01-02T03:04:05.123456789Z\n", {"stored": {"ts": pl.Datetime("us", "UTC")}}), "truncate: true", {"columns": {"ts": ColumnSpec("timestamp", truncate=True)}}, [(1, at(2026, 1, 2, 3, 4, 5, 123456))]),
    "two currencies": (("a,b\n1,$1\n" + "2,$2\n" * 5 + "3,€3\n", {"columns": {"b": ColumnSpec("long", format="currency")}}), "currencies", {"columns": {"b": "string"}}, [(1, "$1"), *[(2, "$2")] * 5, (3, "€3")]),
}  # fmt: skip


@pytest.mark.parametrize("files, naming, settings, rows", DOUBTS.values(), ids=list(DOUBTS))
def test_a_doubt_stops_and_its_setting_settles_it(files, naming, settings, rows, size, tmp_path):
    files, given = files if isinstance(files, tuple) else (files, {})
    with pytest.raises(DataFault, match=naming) as raised:
        read_files(tmp_path, files, **given)
    assert "secret" not in str(raised.value)
    found = read_files(tmp_path, files, **given | settings)
    assert (found.rows.rows(), found.rejects, found.misfits) == (rows, [], [])
    assert found.positions == list(range(1, len(rows) + 1))


def miscounted(rows):
    """Seven rows, under a footer that claims `rows`."""
    content = saved(lambda out: pq.write_table(pa.table({"x": range(7)}), out, row_group_size=4))
    before, _, after = content.rpartition(b"\x16\x0e\x19")
    return {"a.parquet": before + bytes([0x16, 2 * rows, 0x19]) + after}


def indexed(index):
    return {"a.parquet": saved(pd.DataFrame({"x": ["p", "q"]}, index).to_parquet)}


PLAIN = {
    "a known name settles years": ("land,2025\nDE,1\n", {"stored": {"land": pl.String}}, [("DE", 1)]),
    "a word over numbers": ("type,n\ntype,1\n", {}, [("type", 1)]),
    "prose with commas": ('a,b\n1,"x\ny, z"\n', {}, [(1, "x\ny, z")]),
    "a last row that only adds up": ("a,b\nx,1\ny,2\nz,3\n", {}, [("x", 1), ("y", 2), ("z", 3)]),
    "one column of names": ("full name\nAda Byron\n", {}, [("Ada Byron",)]),
    "a dump with escapes": ("1\tx\\ty\\\\n\\\nz\n2\t\\N\n", {"header": ["a", "b"], "quote": "none", "escape": "\\"}, [(1, "x\ty\\n\nz"), (2, None)]),
    "a code with an E": ("a\n4000\n4001\n12E3\n", {}, [("4000",), ("4001",), ("12E3",)]),
    "an exponent among fractions": ("a\n0.5\n1.5\n12E3\n", {}, [(0.5,), (1.5,), (12000,)]),
    "prices": ('a,b\n1,"7,25"\n', {}, [(1, 7.25)]),
    "orders on lines": (as_json(*[{"n": 1, "items": TWO}] * 2), {}, [(1, TWO)] * 2),
    "joined on some lines": ({"a.jsonl": '{"a":1}\n{"a":2}{"a":3} {"a":"}{"}\n'}, {"columns": {"a": "string"}}, [("1",), ("2",), ("3",), ("}{",)]),
    "a stepped index": (indexed(pd.RangeIndex(10, 0, -5, name="id")), {}, [(10, "p"), (5, "q")]),
    "row numbers": (indexed(None), {}, [("p",), ("q",)]),
    "a footer of no rows": (miscounted(0), {}, [(n,) for n in range(7)]),
    "escapes in a sheet": (workbook(["a"], ["x_x000D_y _x005F_x000D_ _xD83D__xDE00_"]), {}, [("x\ry _x000D_ 😀",)]),
    "JSON in a zip": ({"a.json.zip": zipped({"x": '{"a":1}', "y.jsonl": '{"a":2}'})}, {}, [(1,), (2,)]),
    "ORC": ({"a.orc": saved(lambda out: pyarrow.orc.write_table(pa.table({"a.b": [1], "t": [at(2026, 1, 2)], "s": [{"x": [1]}]}), out))}, {"for_lake": True}, [(1, at(2026, 1, 2), {"x": [1]})]),
    "euros in JSON": (as_json({"a": "1.250,00 €"}, {"a": 1.125}), {"columns": {"a": ColumnSpec("double", format="currency")}, "decimal": ","}, [(1250,), (1.125,)]),
    "a last row with no id": (BILL + ",oil,6\n", {}, [*BILLED, (None, "oil", 6)]),
    "a firm called Total above a footer": ("a,b\nShell,1\nTotal,2\nTotal,3\n", {"skip_footer": 1}, [("Shell", 1), ("Total", 2)]),
    "periods": (from_pandas(m=pd.PeriodIndex(["2026-01", None], freq="M"), q=pd.period_range("2026", periods=2, freq="Q")), {"for_lake": True}, [("2026-01", "2026Q1"), (None, "2026Q2")]),
    "intervals": (from_pandas(i=pd.interval_range(0, 2, closed="left"), f=pd.arrays.IntervalArray.from_tuples([(0.5, 1), None])), {}, [("[0, 1)", "(0.5, 1.0]"), ("[1, 2)", None)]),
    "intervals of time": (from_pandas(i=pd.interval_range(pd.Timestamp("2026", tz="UTC"), periods=1)), {}, [("(2026-01-01 00:00:00+00:00, 2026-01-02 00:00:00+00:00]",)]),
    "a codec in the name": ({"a.parquet.snappy": pl.DataFrame({"x": [1]})}, {}, [(1,)]),
}  # fmt: skip


@pytest.mark.parametrize("files, settings, rows", PLAIN.values(), ids=list(PLAIN))
def test_one_plausible_reading(files, settings, rows, size, tmp_path):
    found = read_files(tmp_path, files, **settings)
    assert (found.rows.rows(), found.rejects, found.misfits) == (rows, [], [])


@pytest.mark.parametrize(
    "files", ['a,b\n1,x\n\ufeff"a",b\n2,y\n', workbook(["a", "b"], [1, "x"], ["a", "b"], [2, "y"])]
)
def test_a_repeated_header_is_a_reject(files, size, tmp_path):
    found = read_files(tmp_path, files)
    assert (found.rows.rows(), found.positions) == ([(1, "x"), (2, "y")], [1, 3])
    assert [(at, why) for at, _, why in found.rejects] == [(2, "it repeats the header")]


TEN = at(2026, 6, 1, 10, 0, 0, 123000)
FORMATS = {
    "epoch_s": ("timestamp", ["1780308000.123", "1780308000123", "x"], [TEN, None, None]),
    "epoch_ms": ("timestamp", ["1780308000123", "-1000"], [TEN, at(1969, 12, 31, 23, 59, 59)]),
    "epoch_us": ("timestamp", [1780308000123000], [TEN]),
    "epoch_ns": ("timestamp", [1780308000123000000, 1780308000123000001], [TEN, None]),
    "%d-%b-%y": ("date", ["30-SEP-26", "06/25/2026", "2026-06-01"], [date(2026, 9, 30), None, date(2026, 6, 1)]),
    "%Y%m%d": ("date", [20260601, 20261301], [date(2026, 6, 1), None]),
    "currency": ("decimal(8,2)", ["$1,234.56", "($5.00)", "-$1", "$ 2-", "3", "$1.239", "$"], [Decimal("1234.56"), -5, -1, -2, 3, None, None]),
}  # fmt: skip


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
@pytest.mark.parametrize("form", FORMATS)
def test_a_columns_format_reads_files_and_their_repairs(form, name, tmp_path):
    dtype, given, values = FORMATS[form]
    frame = pl.DataFrame({"n": range(len(given)), "x": given})
    files = {name: {"a.csv": frame.write_csv(), "a.jsonl": frame.write_ndjson()}.get(name, frame)}
    columns = {"x": ColumnSpec(dtype, format=form)}
    found = read_files(tmp_path, files, columns=columns)
    assert found.rows["x"].to_list() == values
    assert [at for at, _ in found.misfits] == [n for n, v in enumerate(values, 1) if v is None]
    repairs = dict(enumerate(found.text.to_dicts(), 1))
    assert read_files(tmp_path, files, repairs, columns=columns).rows["x"].to_list() == values


def test_typed_nanoseconds_are_cut_on_request(tmp_path):
    files = {"a.parquet": pl.DataFrame({"x": pl.Series([1999]).cast(pl.Datetime("ns", "UTC"))})}
    with pytest.raises(DataFault, match="truncate: true"):
        read_files(tmp_path, files, for_lake=True)
    found = read_files(tmp_path, files, columns={"x": ColumnSpec("timestamp", truncate=True)})
    assert found.rows["x"].to_list() == [at(1970, 1, 1, 0, 0, 0, 1)]


def tarred(out):
    with tarfile.open(fileobj=out, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))


def encrypted():
    content = bytearray(zipped({"a.csv": "a\n1\n"}))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    return bytes(content)


def parquet(table):
    return saved(lambda out: pq.write_table(table, out))


FAR = pa.table({"x": [datetime(9999, 12, 31)]})
UNSUPPORTED = {
    "a.csv.lz4": b"x",
    "lz4.csv": pa.compress(b"a\n1\n", "lz4", asbytes=True),
    "a.xls": b"x",
    "old.xlsx": b"\xd0\xcf\x11\xe0" + bytes(100),
    "a.tar.gz": b"x",
    "tar.csv.gz": gzip.compress(saved(tarred)),
    "page.csv": b"<!DOCTYPE html><html>",
    "locked.zip": encrypted(),
    "parquet.zip": zipped({"a.parquet": b"x"}),
    "a.parquet.gz": gzip.compress(parquet(FAR)),
    "twice.parquet": parquet(pa.table([[1], [2]], ["a", "a"])),
    "far.orc": saved(lambda out: pyarrow.orc.write_table(FAR, out)),
    "split.json": json.dumps({"columns": [{"name": "id"}], "data": [[1], [2]]}),
    "long.csv": b"a~|~b\n1~|~2\n",
}


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_a_valid_file_is_unsupported_and_not_damaged(name, tmp_path):
    with pytest.raises(DqError, match=" unsupported; ") as raised:
        read_files(tmp_path, {name: UNSUPPORTED[name]})
    assert not any(word in str(raised.value) for word in ("cut off", "encoding", "raw_format"))


LONG = b"a,b\n" + b"".join(b"%d,x\n" % n for n in range(200))
REFUSED = {
    "a.csv.bz2": (bz2.compress(LONG)[:-9], "cut off"),
    "a.csv.zip": (zipped({"a.csv": LONG})[:-9], "cut off"),
    "tables.zip": (zipped({"a.csv": "a,b\n", "b.csv": "a,c\n"}), "different columns"),
    "manifest.zip": (
        zipped({"a.jsonl": '{"id":1}', "manifest.json": '{"id":7}'}),
        "different columns",
    ),
    "objects.zip": (zipped({"a.jsonl": '{"id":1}', "b.json": '{"rows":1}'}), "different columns"),
    "parquet.csv": (parquet(FAR), "raw_format .* to parquet"),
    "book.csv": (workbook(["a"])["a.xlsx"], "raw_format .* to xlsx"),
    "few.parquet": (miscounted(2)["a.parquet"], "miscounts"),
    "bomb.csv.bz2": (bz2.compress(b"a,b\n" * 500_000), "inflates past the limit"),
    "bomb.zip": (zipped({"a.csv": b"a,b\n" * 500_000}), "inflates past the limit"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_INFLATION", limits.MIB)
    with pytest.raises(DqError, match=REFUSED[name][1]):
        read_files(tmp_path, {name: REFUSED[name][0]})


def test_a_repair_belongs_to_one_member_of_a_zip(size, tmp_path):
    files = {"a.zip": zipped({"a.csv": "n,x\n1,p\n2\n", "b.csv": "x,n\nr,3\ns,4\n"})}
    found = read_files(tmp_path, files, {2: {"n": "2", "x": "q"}, 4: None})
    assert sorted(zip(found.positions, found.rows.rows(), strict=True)) == [
        (1, (1, "p")), (2, (2, "q")), (3, (3, "r"))
    ]  # fmt: skip
    assert not found.rejects


def gated(folder, *deliveries, **settings):
    """Each date's outcome, or its first cause; and curated."""
    project = Project(folder, **settings)
    for day, content in enumerate(deliveries, 1):
        project.deliver(f"2026-06-0{day}", content)
    attempts = project.run()
    return [a.causes[0].message if a.causes else a.outcome for a in attempts], project


MEMORIES = {
    "a comma": (["7,25", "1.250"], {}, [7.25, 1250]),
    "a point, in a declared column": (["7.25", "1,250"], {"columns": {"x": "double"}}, [7.25, 1250]),
    "across a date that shows nothing": (["7,25", "7", "1.250"], {}, [7.25, 7, 1250]),
    "a change that is plain to see": (["7,25", "7.25"], {}, [7.25, 7.25]),
    "the day first": (["25/06/2026", "01/07/2026"], {}, [date(2026, 6, 25), date(2026, 7, 1)]),
}  # fmt: skip


@pytest.mark.parametrize("texts, settings, values", MEMORIES.values(), ids=list(MEMORIES))
def test_later_dates_remember(texts, settings, values, tmp_path):
    files = [f"id|x\n{n}|{text}\n" for n, text in enumerate(texts)]
    outcomes, project = gated(tmp_path, *files, **settings)
    assert set(outcomes) == {"published"}
    assert project.curated().sort("id")["x"].to_list() == values
    assert project.attempts(f"2026-06-0{len(texts)}")[-1].schema_version == 1


def test_dates_that_disagree_settle_nothing(tmp_path):
    outcomes, _ = gated(tmp_path, *(f"id|x\n1|{text}\n" for text in ("7,25", "7.25", "1.250")))
    assert outcomes[:2] == ["published"] * 2 and "csv.decimal" in outcomes[2]


def test_a_blocked_date_teaches_nothing(tmp_path):
    files = "id|x\n0|06/25/2026\n", "id|x\n1|07/01/2026\n"
    outcomes, _ = gated(tmp_path, *files, rules='ColumnValues "id" > 0')
    assert "score" in outcomes[0] and "csv.date_format" in outcomes[1]


def test_a_notation_follows_its_columns_new_name(tmp_path):
    _, project = gated(tmp_path, "id|x\n1|7,25\n")
    project.configure(columns={"y": {"aliases": ["x"]}})
    for day in (2, 3):
        project.deliver(f"2026-06-0{day}", f"id|y\n{day}|1.250\n")
    project.run()
    assert project.curated().sort("id")["y"].to_list() == [7.25, 1250, 1250]


@pytest.mark.parametrize("other", ["2026-06-01", ""])
def test_a_dt_column_goes_only_if_it_is_the_date(other, tmp_path):
    files = "id,DT\n1,2026-06-01\n", f"id,DT\n2,2026-06-02\n3,{other}\n"
    outcomes, project = gated(tmp_path, *files, gate=OPEN_GATE)
    assert outcomes[0] == "published" and "aliases: [DT]" in outcomes[1]
    project.configure(columns={"own": {"aliases": ["DT"], "type": "string"}})
    project.run()
    rows = project.curated().sort("id").select("id", "own").rows()
    assert rows == [(1, None), (2, "2026-06-02"), (3, other or None)]


def test_references_and_the_command_take_the_settings(tmp_path):
    (tmp_path / "ids.json").write_text(json.dumps({"data": TWO}))
    rules = 'ReferentialIntegrity "id" "r.id" = 1, Sum "x" = 5'
    references = {"r": {"path": "ids.json", "json": {"records": "data"}}}
    columns = {"x": {"type": "long", "format": "currency"}}
    outcomes, project = gated(
        tmp_path, "id,x\n2,$5\n", rules=rules, references=references, columns=columns
    )
    assert outcomes == ["published"]
    check = ["check", project.raw_url("2026-06-01"), "--rules", str(tmp_path / "rules.dqdl")]
    check += [
        "--ref",
        f"r={tmp_path / 'ids.json'}",
        "--column=x=long",
        "--column-format=x=currency",
    ]
    assert (main(check), main([*check, "--json-records", "data"])) == (2, 0)
