"""One table, saved in every way that should make no difference."""

import bz2
import gzip
import io
import json
import lzma
from datetime import UTC, date, datetime

import fastavro
import openpyxl
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from support.exports import zipped
from support.project import Project
from support.reading import as_if_large, read_files, write

from dq.cli import main

TABLE = pl.DataFrame(
    {
        "id": [1, 2, 3],
        "zip": ["00123", "10001", None],
        "name": ['Zoë "Z", Jr', "NA", "two\nlines"],
        "amount": [1234.5, -0.25, None],
        "paid": [True, False, None],
        "day": [date(2026, 6, 26), date(2026, 3, 4), None],
        "at": [datetime(2026, 6, 26, 13, 5, tzinfo=UTC), datetime(2026, 3, 4, tzinfo=UTC), None],
    }
)
CELLS = {
    "id": ["1", "2", "3"],
    "zip": ["00123", "10001", ""],
    "name": TABLE["name"].to_list(),
    "amount": ["1234.5", "-0.25", ""],
    "paid": ["true", "false", ""],
    "day": ["2026-06-26", "2026-03-04", ""],
    "at": ["2026-06-26T13:05:00Z", "2026-03-04T00:00:00Z", ""],
}


def lines(sep=",", quote_all=False, names=str, order=list, **changed):
    def field(text):
        needed = quote_all or any(mark in text for mark in (sep.strip(" "), '"', "\n"))
        return '"' + text.replace('"', '""') + '"' if needed else text

    columns = order([names(name), *cells] for name, cells in (CELLS | changed).items())
    return [sep.join(map(field, row)) for row in zip(*columns, strict=True)]


def csv(*arguments, end="\n", **changed):
    return "".join(line + end for line in lines(*arguments, **changed))


def backwards(items):
    return list(items)[::-1]


def workbook(above=(), margin=0):
    book = openpyxl.Workbook()
    naive = TABLE.with_columns(pl.col("at").dt.replace_time_zone(None))
    for row in [*above, TABLE.columns, *naive.rows()]:
        book.active.append([None] * margin + list(row))
    book.create_sheet("Notes").append(["Exported on Friday"])
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def avro():
    types = ["long", "string", "string", "double", "boolean"]
    types += [{"type": "int", "logicalType": "date"}]
    types += [{"type": "long", "logicalType": "timestamp-micros"}]
    fields = [{"name": n, "type": ["null", t]} for n, t in zip(TABLE.columns, types, strict=True)]
    schema = {"type": "record", "name": "row", "fields": fields}
    fastavro.writer(saved := io.BytesIO(), schema, TABLE.to_dicts(), codec="snappy")
    return saved.getvalue()


HEAD, *BODY = lines()
RECORDS = json.loads(json.dumps(TABLE.to_dicts(), default=lambda value: value.isoformat()))
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)
SPARSE = [{k.upper(): v for k, v in record.items() if v is not None} for record in RECORDS]

FORMS = {
    "clean": csv(),
    "BOM": "\ufeff" + csv(quote_all=True),
    "CRLF": csv(end="\r\n"),
    "CR": csv(end="\r"),
    "mixed line ends": f"{HEAD}\r\n{BODY[0]}\n{BODY[1]}\r\n{BODY[2]}",
    "semicolons": csv(";"),
    "tabs": csv("\t"),
    "pipes": csv("|"),
    "TSV": {"a.tsv": csv("\t")},
    "sep line": "sep=;\r\n" + csv(";"),
    "space after separators": csv(", "),
    "but not before quotes": csv(", ").replace(', "', ',"'),
    "everything quoted": csv(quote_all=True),
    "blank rows": "\n" + csv(end="\n\n") + "  \n,,,,,,\n",
    "title": "Orders, June 2026\n\n" + csv(),
    "padded title": "Orders;;;;;;\n;;;;;;\n" + csv(";"),
    "comments": "# Exported: Friday\n# Source: shop\n" + csv(),
    "skip_rows": ("a,b,c,d,e,f,g\n" + csv(), {"skip_rows": 1}),
    "trailing empty columns": csv(end=",,\n"),
    "trailing separator in rows only": f"{HEAD}\n" + ",\n".join([*BODY, ""]),
    "spaces around numbers": csv(id=[" 1", "2 ", " 3 "], amount=[" 1234.5 ", "-0.25", " "]),
    "decimal commas": csv(";", amount=["1234,5", "-0,25", ""]),
    "thousands points": csv(";", amount=["1.234,50", "-0,25", ""]),
    "thousands commas": csv(amount=["1,234.50", "-.25", ""]),
    "thousands spaces": csv(";", amount=["1\u00a0234,5", "\u22120,25", ""]),
    "exponents": csv(amount=["1.2345E+03", "-2.5e-1", ""]),
    "NULL words": csv(amount=["1234.5", "-0.25", "NA"], paid=["true", "false", "N/A"],
                      day=[*CELLS["day"][:2], "NULL"], at=[*CELLS["at"][:2], "\\N"]),
    "listed NULL": (csv(zip=["00123", "10001", "-"]), {"null_values": ["-"]}),
    "TRUE": csv(paid=["TRUE", "False", ""]),
    "yes": csv(paid=["Yes", "no", ""]),
    "day first": csv(day=["26/06/2026", "04/03/2026", ""], at=["26/06/2026 13:05", "4/3/2026 0:00", ""]),
    "month first": csv(day=["6/26/2026", "3/4/2026", ""], at=["6/26/2026 1:05 PM", "3/4/2026 12:00:00 AM", ""]),
    "dotted dates": csv(day=["26.06.2026", "04.03.2026", ""]),
    "year slashes": csv(day=["2026/06/26", "2026/3/4", ""]),
    "month names": csv(day=["26 Jun 2026", "March 4, 2026", ""]),
    "date_format": (csv(day=["26-06-26", "04-03-26", ""]), {"date_format": "%d-%m-%y"}),
    "offsets": csv(at=["2026-06-26 18:35:00+05:30", "2026-03-03T19:00:00.000-0500", ""]),
    "bare times": csv(at=["2026-06-26 13:05:00", "2026-03-04 00:00", ""]),
    "cp1252": (csv().encode("cp1252"), {"encoding": "cp1252"}),
    "UTF-16": (csv("\t", end="\r\n").encode("utf-16"), {"encoding": "utf-16"}),
    "gzip": {"a.csv.gz": gzip.compress(csv().encode())},
    "zstd": {"a.csv.zst": pa.compress(csv().encode(), "zstd", asbytes=True)},
    "bz2": {"a.csv.bz2": bz2.compress(csv().encode())},
    "xz": {"a.csv.xz": lzma.compress(csv().encode())},
    "zip": {"a.zip": zipped({"b.csv": f"{HEAD}\n{BODY[2]}", "a.csv": f"{HEAD}\n{BODY[0]}\n{BODY[1]}", "README.txt": "Hello", "__MACOSX/._a.csv": "\0"})},
    "Ctrl-A": csv("\x01", zip=["00123", "10001", "\\N"]),
    "no header": ("\n".join(BODY), {"header": TABLE.columns}),
    "a header that is also given": (csv(), {"header": TABLE.columns}),
    "a footer": (csv() + "6,,Total,1234.25,,,\n\n3 rows\n", {"skip_footer": 2}),
    "backslashes": (csv().replace('""', '\\"'), {"escape": "\\"}),
    "single quotes": (csv().replace('""', "\0").replace('"', "'").replace("\0", '"'), {"quote": "'"}),
    "JSON with no line ends": {"a.json": "".join(map(json.dumps, RECORDS))},
    "JSON Lines": {"a.jsonl": JSONL},
    "JSON Lines from Windows": {"a.json": "\ufeff" + JSONL.replace("\n", "\r\n\r\n")},
    "gzipped JSON Lines": {"a.ndjson.gz": gzip.compress(JSONL.encode())},
    "JSON array": {"a.json": json.dumps(RECORDS, indent=2)},
    "sparse JSON": {"a.json": json.dumps([RECORDS[0], *SPARSE[1:]])},
    "Parquet": {"a.parquet": TABLE},
    "Avro": {"a.avro": avro()},
    "xlsx": {"a.xlsx": workbook()},
    "xlsx with a title and a margin": {"a.xlsx": workbook([["Orders"], []], margin=1)},
    "many files": {
        "a.csv": f"{HEAD}\n{BODY[0]}\n",
        "b.csv": "\n".join(lines(";", names=lambda n: f" {n.upper()} ", order=backwards,
                                 amount=["", "-0,25", ""])[::2]),
        "c.csv": "",
        "d.parquet": TABLE.tail(1),
    },
}  # fmt: skip
RULES = """RowCount = 3, ColumnCount = 7, Sum "amount" = 1234.25, IsUnique "id",
    ColumnValues "zip" in ["00123", "10001", NULL], IsComplete "name" """


@pytest.fixture(params=FORMS.values(), ids=list(FORMS))
def form(request):
    files, settings = request.param if isinstance(request.param, tuple) else (request.param, {})
    return files if isinstance(files, dict) else {"a.csv": files}, settings


@pytest.mark.parametrize("large", [False, True])
def test_reading(form, large, tmp_path, monkeypatch):
    if large:
        as_if_large(monkeypatch)
    found = read_files(tmp_path, form[0], **form[1])
    assert_frame_equal(found.rows, TABLE)
    assert (found.misfits, found.rejects, found.source.partial) == ([], [], set())
    assert found.positions == ([1, 2, 3] if len(form[0]) == 1 else [1, 1, 1])


def test_check(form, tmp_path):
    write(tmp_path / "data", form[0])
    (tmp_path / "rules.dqdl").write_text(f"Rules = [{RULES}]")
    flags = [
        f"--{key.removesuffix('_values').replace('_', '-')}="
        + (",".join(value) if isinstance(value, list) else str(value))
        for key, value in form[1].items()
    ]
    paths = [
        tmp_path / "data",
        "--rules",
        tmp_path / "rules.dqdl",
        "--rows",
        tmp_path / "o.parquet",
    ]
    assert main(["check", *map(str, paths), *flags]) == 0
    assert_frame_equal(pl.read_parquet(tmp_path / "o.parquet").select(TABLE.columns), TABLE)


def test_gate(form, tmp_path):
    project = Project(tmp_path, RULES, key=["id"], csv=form[1])
    write(tmp_path / "raw/dt=2026-06-26", form[0])
    [attempt] = project.run()
    assert attempt.outcome == "published", attempt
    assert_frame_equal(project.curated().select(TABLE.columns).sort("id"), TABLE)
