"""A column's text in; its type and values out. `BAD` marks a misfit."""

from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from support.reading import as_if_large, read_files

from dq.core.errors import DataFault
from dq.ingest import ColumnSpec
from dq.ingest.types import parse_type, type_name, widened

BAD = object()
SAME = None
TENS = ["10"] * 12


def at(*parts):
    return datetime(*parts, tzinfo=UTC)


def declared(name, **more):
    return {"columns": {"x": name}, **more}


def stored(name):
    return {"stored": {"X": parse_type(name)}}


CASES = {
    "leading zeros": ([*TENS, "00123"], {}, "string", SAME),
    "20-digit ids": ([*TENS, "12345678901234567890"], {}, "string", SAME),
    "19-digit ids": (["9223372036854775807", "-1"], {}, "long", [2**63 - 1, -1]),
    "telephone numbers": (["+15551234567", "+442071234567"], {}, "string", SAME),
    "IP addresses": (["192.168.100.200", "172.217.100.101"], {}, "string", SAME),
    "stray junk": ([*TENS, "oops"], {}, "long", [10] * 12 + [BAD]),
    "stray junk in a short file": (["1", "x", "3"], {}, "long", [1, BAD, 3]),
    "codes, some of digits": ([*TENS, *["A1"] * 6], {}, "string", SAME),
    "a late fraction": ([*TENS, "10.5"], {}, "double", [10] * 12 + [10.5]),
    "a late .0": ([*TENS, "10.0"], {}, "double", [10] * 13),
    "a late first value": ([""] * 12 + ["7"], {}, "long", [None] * 12 + [7]),
    "no values": (["", ""], {}, "null", [None, None]),
    "Namibia": (["NA", "NO", "NULL"], {}, "string", SAME),
    "Norway": (["NO", "NO"], {}, "string", SAME),
    "maybe": (["yes", "no"] * 6 + ["maybe"], {}, "string", SAME),
    "spaces in text": ([" a ", " "], {}, "string", SAME),
    "infinity": (["1.5", "-inf"], {}, "double", [1.5, float("-inf")]),
    "17 digits": (["0.10000000000000001", "0.30000000000000004"], {}, "double", [0.1, 0.1 + 0.2]),
    "past a double": (["99999999999999.99", "1"], {}, "decimal(38,2)", [Decimal("99999999999999.99"), 1]),
    "past 2**53 with fractions": (["9007199254740993", "0.5"], {}, "decimal(38,1)", [2**53 + 1, 0.5]),
    "a later value decides": (["1,234"] * 12 + ["1,5"], {}, "double", [1.234] * 12 + [1.5]),
    "grouping decides": (["1,234"] * 12 + ["1,234,567"], {}, "long", [1234] * 12 + [1234567]),
    "decimal setting": (["1,234"], {"decimal": ","}, "double", [1.234]),
    "thousands setting": (["1.234"], {"thousands": "."}, "long", [1234]),
    "a stray comma": (["1.5"] * 12 + ["1,5"], {}, "double", [1.5] * 12 + [BAD]),
    "a later date decides": (["03/04/2026"] * 12 + ["03/14/2026"], {}, "date", [date(2026, 3, 4)] * 12 + [date(2026, 3, 14)]),
    "either order": (["01/01/2026"], {}, "date", [date(2026, 1, 1)]),
    "no such day": (["2026-02-28", "2026-02-30"], {}, "date", [date(2026, 2, 28), BAD]),
    "a late time": (["2026-01-02"] * 12 + ["2026-01-02 03:04"], {}, "timestamp", [at(2026, 1, 2)] * 12 + [at(2026, 1, 2, 3, 4)]),
    "fractions of a second": (["2026-01-02T03:04:05.12Z", "2026-01-02T03:04:05.123456000Z"], {}, "timestamp", [at(2026, 1, 2, 3, 4, 5, 120000), at(2026, 1, 2, 3, 4, 5, 123456)]),
    "nanoseconds": (["2026-01-02T03:04:05.123456789Z"], {}, "string", SAME),
    "time zone": (["2026-07-01 12:00:00", "2026-07-01 12:00:00Z", "2026-03-29 02:30:00", "2026-10-25 02:30:00"], {"timezone": "Europe/Berlin"}, "timestamp", [at(2026, 7, 1, 10), at(2026, 7, 1, 12), BAD, BAD]),
    "timestamp_format": (["20260102-0304"], {"timestamp_format": "%Y%m%d-%H%M"}, "timestamp", [at(2026, 1, 2, 3, 4)]),
    "day before month, year first": (["2026-03-04"], {"date_format": "%Y-%d-%m"}, "date", [date(2026, 4, 3)]),
    "long": (["1.9", "2.0", "1e3", "007", "0x1F", "1_0", "9223372036854775808"], declared("long"), "long", [BAD, 2, 1000, 7, BAD, BAD, BAD]),
    "int": (["2147483647", "2147483648"], declared("int"), "int", [2**31 - 1, BAD]),
    "decimal": (["1.239", "1.230", "1234567", "-5", "1e-2"], declared("decimal(8,2)"), "decimal(8,2)", [BAD, Decimal("1.23"), BAD, -5, Decimal("0.01")]),
    "double": (["9007199254740993", "1e400", "3.14159265358979323846"], declared("double"), "double", [BAD, BAD, 3.141592653589793]),
    "boolean": (["Y", "0", "t", "2"], declared("boolean"), "boolean", [True, False, True, BAD]),
    "date": (["20260102", "2026-01-02 00:00:00", "2026-01-02 00:00:01", "epoch"], declared("date"), "date", [date(2026, 1, 2)] * 2 + [BAD] * 2),
    "timestamp": (["2026-01-02T23:59:60Z", "2026-01-02T03:04:05.1234567Z"], declared("timestamp"), "timestamp", [BAD, BAD]),
    "string": (["1", "NA"], declared("string"), "string", SAME),
    "list": (["[1, 2]", "[]", "[1.5]", "["], declared("list<long>"), "list<long>", [[1, 2], [], BAD, BAD]),
    "kept as text": ([*TENS, "x"], declared(ColumnSpec(mixed="text")), "string", SAME),
    "stored long stays": (["1.0", "2"], stored("long"), "long", [1, 2]),
    "stored long, all junk": (["a", "b"], stored("long"), "long", [BAD, BAD]),
    "stored long to double": ([*TENS, "10.5"], stored("long"), "double", [10] * 12 + [10.5]),
    "stored long to string": ([*TENS, "02134"], stored("long"), "string", SAME),
    "stored int to long": ([*TENS, "3000000000"], stored("int"), "long", [10] * 12 + [3e9]),
    "stored double stays": (["1"], stored("double"), "double", [1]),
    "stored string stays": (["1"], stored("string"), "string", SAME),
    "stored type, no values": ([""], stored("date"), "date", [None]),
    "stored decimal to string": (["007"], stored("decimal(20,0)"), "string", SAME),
    "stored decimal grows": (["1.239"], stored("decimal(8,2)"), "decimal(38,3)", [Decimal("1.239")]),
}  # fmt: skip


def column_file(texts):
    return "n,x\n" + "".join(f'{n},"{text}"\n' for n, text in enumerate(texts))


@pytest.mark.parametrize("way", ["small", "large", "large, backwards"])
@pytest.mark.parametrize("texts, settings, name, values", CASES.values(), ids=list(CASES))
def test_column(texts, settings, name, values, way, tmp_path, monkeypatch):
    values = values or texts
    if way != "small":
        as_if_large(monkeypatch, 32)
    if way.endswith("backwards"):
        texts, values = texts[::-1], values[::-1]
    found = read_files(tmp_path, column_file(texts), **settings)
    column = found.rows.to_series(1)
    assert type_name(column.dtype) == name
    assert column.to_list() == [None if value is BAD else value for value in values]
    assert [at for at, _ in found.misfits] == [n for n, v in enumerate(values, 1) if v is BAD]
    assert found.text.to_series(1).to_list() == [text or None for text in texts]


REFUSED = {
    "1,234": (column_file([*TENS, "1,234"]), {}, "csv.decimal"),
    "1.234 among semicolons": ("n;x\n" + "1;10\n" * 12 + "1;1.234\n", stored("double"), "csv.decimal"),
    "both marks": (column_file(["1.5", "1,5"] * 6), declared("double"), "csv.decimal"),
    "03/04/2026": (column_file(["03/04/2026"]), {}, "csv.date_format"),
    "03/04/2026, declared": (column_file(["2026-01-01"] * 12 + ["03/04/2026"]), declared("date"), "csv.date_format"),
    "both orders": (column_file(["13/04/2026", "04/13/2026"] * 3), {}, "csv.date_format"),
    "two-digit years": (column_file(["03/04/26"]), declared("date"), "csv.date_format"),
    "no wider type": (column_file(["1.5"] * 12 + ["007"]), stored("double"), "X: string"),
}  # fmt: skip


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("text, settings, fix", REFUSED.values(), ids=list(REFUSED))
def test_refusal_names_the_fix(text, settings, fix, large, tmp_path, monkeypatch):
    if large:
        as_if_large(monkeypatch, 32)
    with pytest.raises(DataFault, match=fix) as raised:
        read_files(tmp_path, text, **settings)
    assert not any(map(str.isdigit, str(raised.value)))


def test_another_column_decides(tmp_path):
    found = read_files(tmp_path, "a;b;c;d\n1.234;0,5;03/04/2026;13/04/2026\n")
    assert found.rows.row(0)[:3] == (1234, 0.5, date(2026, 4, 3))


@pytest.mark.parametrize(
    "name", ["long", "decimal(8,2)", "null", "binary", 'struct<a:list<timestamp>,"b, c":date>']
)
def test_type_names_round_trip(name):
    assert type_name(parse_type(name)) == name


@pytest.mark.parametrize("name", ["lng", "decimal", "decimal(40,2)", "list<", "long x", ""])
def test_bad_type_names(name):
    with pytest.raises(ValueError, match="is not a type"):
        ColumnSpec(name)


@pytest.mark.parametrize(
    "a, b, both",
    [
        ("int", "long", "long"),
        ("long", "double", "double"),
        ("long", "decimal(8,2)", "decimal(21,2)"),
        ("uint64", "byte", "decimal(20,0)"),
        ("null", "date", "date"),
        ("list<int>", "list<long>", "list<long>"),
        ("double", "string", None),
        ("double", "decimal(8,2)", None),
        ("boolean", "long", None),
    ],
)
def test_widening(a, b, both):
    expected = both and parse_type(both)
    assert (
        widened(parse_type(a), parse_type(b)) == widened(parse_type(b), parse_type(a)) == expected
    )


def test_each_type_in_a_struct(tmp_path):
    lines = "".join(f'{{"x": {value}}}\n' for value in ["1", "1.5", "true", '"1"', "[1]", "null"])
    found = read_files(tmp_path, {"a.jsonl": lines}, **declared(ColumnSpec(mixed="struct")))
    assert (
        found.rows["x"]
        .struct.unnest()
        .equals(
            pl.DataFrame(
                {
                    "long": [1, None, None, None, None, None],
                    "double": [None, 1.5, None, None, None, None],
                    "boolean": [None, None, True, None, None, None],
                    "string": [None, None, None, "1", "[1]", None],
                }
            )
        )
    )
