"""Damaged and odd files: every record ends as a row or a reject, or the file is refused."""

import csv
import gzip
import io
import json
import pickle
import subprocess
import sys

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.project import OPEN_GATE, Project
from support.reading import as_if_large, options, read, read_files, write

from dq.cli import main
from dq.core.errors import DataFault, UnreadableFile
from dq.ingest import ColumnSpec, open_files
from dq.ingest.values import json_text
from dq.lake.quarantine import RECORD
from dq.lake.quarantine import ROW as ROW_NUMBER


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    if request.param == "large":
        as_if_large(monkeypatch, 16)


def jsonl(*lines):
    return {"a.jsonl": "\n".join(lines)}


# The file, its rows, and its rejects by position.
CASES = {
    "short and long": ("a,b\n1,x\n2\n\n3,y,z\n4,w\n", [(1, "x"), (4, "w")], {2: "2", 3: "3,y,z"}),
    "every row long": ("a,b\n1,2,3\n4,5,6\n", [], {1: "1,2,3", 2: "4,5,6"}),
    "every row of words long": ("a,b\nx,y,z\nu,v,w\n", [], {1: "x,y,z", 2: "u,v,w"}),
    "shifted by a comma": ("a,b\n1,x\n2,y,\n3,z\n", [(1, "x"), (3, "z")], {2: "2,y,"}),
    "a value under no name": ("a,b,\n1,x,\n2,y,z\n3,w\n", [(1, "x"), (3, "w")], {2: "2,y,z"}),
    "inch marks": ('a,b\n1,5" x\n2,"y"\n3,7"\n', [(1, '5" x'), (2, "y"), (3, '7"')], {}),
    "text after a quote": ('a,b\n1,"x"y\n2,z\n', [(2, "z")], {1: '1,"x"y'}),
    "line ends in quotes": ('a,b\r\n1,"x\r\n\r\ny"\r\n2,"z\r"\r\n', [(1, "x\r\n\r\ny"), (2, "z\r")], {}),
    "looks like an archive": ("a,b\nx^,1\n", [("x^", 1)], {}),
    "one column": ('a\nx; y\n""\n\nz\n', [("x; y",), (None,), ("z",)], {}),
    "an index column": (",a\nx,y\nu,v\n", [("x", "y"), ("u", "v")], {}),
    "header only": ("a,b\n", [], {}),
    "corrupt JSON": (jsonl('{"a":1}', '{"a":', "", "[1]", '{"a":1,"a":2}', '{"a":"\\ud800"}', '{"a":5}'), [(1,), (5,)], {2: '{"a":', 3: "[1]", 4: '{"a":1,"a":2}', 5: '{"a":"\\ud800"}'}),
    "a late field": (jsonl(*['{"a":1}'] * 3, '{"b":"x"}'), [(1, None)] * 3 + [(None, "x")], {}),
    "JSON strings": (jsonl('{"a":"1","b":""}', '{"a":"2","b":"NA"}'), [("1", ""), ("2", "NA")], {}),
    "JSON numbers in quotes": (jsonl('{"a":"1"}', '{"a":"2"}', '{"a":3}'), [(1,), (2,), (3,)], {}),
    "JSON ids": (jsonl('{"a":1}', '{"a":12345678901234567890}'), [("1",), ("12345678901234567890",)], {}),
    "JSON numbers as text": (jsonl('{"a":1.50}', *['{"a":"x"}'] * 4), [("1.50",)] + [("x",)] * 4, {}),
    "nested JSON": (jsonl('{"a":{"b":[1]},"e":{}}', '{"a":{"b":[]}}', '{"a":{"c":"é\\"","b":[2.5,null]}}', '{"a":null}'), [({"b": [1], "c": None}, "{}"), ({"b": [], "c": None}, None), ({"b": [2.5, None], "c": 'é"'}, None), (None, None)], {}),
    "nested NULLs": (jsonl('{"a":{"b":null,"c":[]}}'), [({"b": None, "c": []},)], {}),
    "not a record in an array": ({"a.json": '[{"a":1},\n 1234567890123456789012 ,{"a":2}]'}, [(1,), (2,)], {2: "1234567890123456789012"}),
}  # fmt: skip


@pytest.mark.parametrize("files, rows, rejects", CASES.values(), ids=list(CASES))
def test_records(files, rows, rejects, size, tmp_path):
    found = read_files(tmp_path, files)
    assert (found.rows.rows(), found.misfits) == (rows, [])
    assert {position: text for position, text, _ in found.rejects} == rejects
    assert sorted([*found.positions, *rejects]) == list(range(1, len(rows) + len(rejects) + 1))
    for columns in ([], found.rows.columns[-1:]):
        shards = pickle.loads(pickle.dumps(found.source.shards))
        batches = [batch for shard in shards for batch in shard.read(columns)]
        assert [at for batch in batches for at in batch.numbered()] == found.positions
        assert all(batch.rows.columns == columns for batch in batches)


def test_a_reason_names_the_line(size, tmp_path):
    found = read_files(tmp_path, 'Title\n\na,b\n1,"x\ny"\n\n2,z\n3,w\n4\n')
    assert found.rejects == [(4, "4", "line 9 has 1 field(s) where the header has 2")]


def test_bad_records_fail_check_and_are_quarantined(size, tmp_path):
    project = Project(tmp_path, key=["id"], columns={"n": "long"}, gate=OPEN_GATE)
    text = "id,n,x\n1,1,10\n2,1.9,10\n3,3\n" + "4,4,10\n" * 9 + "5,5,10.5\n"
    url = project.deliver("2026-06-26", text)
    assert main(["check", url, "--rules", str(tmp_path / "rules.dqdl"), "--column", "n=long"]) == 1
    [attempt] = project.run()
    assert (attempt.rows.read, attempt.rows.superseded, attempt.rows.quarantined) == (13, 8, 2)
    assert project.curated().sort("id")["x"].to_list() == [10, 10, 10.5]
    failed = project.open_rows().sort(ROW_NUMBER).select(ROW_NUMBER, "n", RECORD)
    assert failed.rows() == [(2, "1.9", None), (3, None, "3,3")]


LONG = b"a,b\n" + b"".join(b"%d,secret\n" % n for n in range(200))
FAULTS = {
    "unclosed quote": ('a,b\n1,x\n2,"secret\n3,y\n', DataFault, "line 3: a quote"),
    "closed by a later field": ('a,b\n1,"secret\n2,"y"\n', DataFault, "line 2: a quote"),
    "unclosed in the header": ('a,"secret\n1,2\n', DataFault, "unclosed quote"),
    "repeated header": ("secret,b,Secret \n1,2,3\n", DataFault, "columns 1 and 3"),
    "cut-off gzip": ({"a.csv.gz": gzip.compress(LONG)[:-9]}, DataFault, "cut off"),
    "cut-off zstd": ({"a.csv.zst": pa.compress(LONG, "zstd", asbytes=True)[:-9]}, DataFault, "cut off"),
    "cut-off array": ({"a.json": '[{"a":"secret"},{"a":2}'}, DataFault, "after record 2"),
    "cp1252": ("a\nsecreté\n".encode("cp1252"), UnreadableFile, "csv.encoding"),
    "late bad bytes": (LONG * 40 + b"1,\xff\n", UnreadableFile, "csv.encoding"),
    "UTF-16": ("a,b\n1,2\n".encode("utf-16-le"), UnreadableFile, "csv.encoding"),
    "JSON in cp1252": ({"a.jsonl": '{"a":"é"}'.encode("cp1252")}, UnreadableFile, "csv.encoding"),
    "Parquet": ({"a.parquet": "secret"}, UnreadableFile, "Parquet"),
    "empty Parquet": ({"a.parquet": ""}, UnreadableFile, "Parquet"),
    "Avro": ({"a.avro": "secret"}, UnreadableFile, "Avro"),
    "xlsx": ({"a.xlsx": "secret"}, UnreadableFile, "xlsx"),
    "unknown format": ({"a.pdf": "secret"}, UnreadableFile, "format"),
}  # fmt: skip


@pytest.mark.parametrize("files, error, words", FAULTS.values(), ids=list(FAULTS))
def test_fault(files, error, words, tmp_path):
    with pytest.raises(error, match=words) as raised:
        read_files(tmp_path, files)
    assert str(tmp_path) in str(raised.value)
    assert "secret" not in str(raised.value).lower()


@pytest.mark.parametrize("encoding, word", [("cp949", "이름"), ("shift_jis", "表ソ")])
def test_encodings(encoding, word, size, tmp_path):
    found = read_files(tmp_path, f"{word}|b\n{word}|1\n".encode(encoding), encoding=encoding)
    assert found.rows.to_dicts() == [{word: word, "b": 1}]


def test_names_are_matched_and_gaps_noticed(tmp_path):
    files = {"a.csv": "ORDER , Old,x\n1,a,p\n", "b.csv": "new,order\nb,2\n"}
    columns = {"New": ColumnSpec(aliases=("old",)), "absent": "long"}
    found = read_files(tmp_path, files, columns=columns, stored={"Order": pl.Int64, "no": pl.Date})
    assert found.rows.to_dict(as_series=False) == {
        "Order": [1, 2],
        "New": ["a", "b"],
        "x": ["p", None],
    }
    assert found.source.partial == {"x"}


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_awkward_names(name, size, tmp_path):
    frame = pl.DataFrame({n: [1, None, 3] for n in ["*", "^a.*$", 'a"b', "a.b", "名前", "line"]})
    frame.insert_column(0, pl.Series("text", ["x", "y", "z"]))
    content = {"a.csv": frame.write_csv(), "a.jsonl": frame.write_ndjson()}.get(name, frame)
    found = read_files(tmp_path, {name: content}, columns={"*": "double"})
    assert found.rows.to_dicts() == frame.to_dicts()


def test_small_files_keep_their_own_positions(tmp_path):
    files = write(tmp_path, {f"{n}.csv": f"a\n1\n{'x' if n == 3 else n}\n" for n in range(5)})
    [shard] = open_files(files, options()).shards
    batches = list(shard.read())
    assert [(b.file, b.numbered().to_list()) for b in batches] == [(f.url, [1, 2]) for f in files]
    assert [b.misfits is not None and b.misfits["index"].item() for b in batches] == [0, 0, 0, 1, 0]


def test_corrections(size, tmp_path):
    fixes = {2: {"a": "2,5", "b": "y"}, 3: None, 4: {"a": "4", "b": None}, 5: {"a": "still bad"}}
    text = "a;b\n1,5;x\n2\n3;z\nbad;w\nbad;v\n6;u\n"
    found = read_files(tmp_path, text, fixes, columns={"a": "double"})
    assert dict(zip(found.positions, found.rows.rows(), strict=True)) == {
        1: (1.5, "x"), 2: (2.5, "y"), 4: (4, None), 5: (None, None), 6: (6, "u")
    }  # fmt: skip
    assert (found.misfits, found.rejects) == ([(5, "a")], [])


TEXT = st.text(st.sampled_from('ab ,;"\n\r\té名\\'), max_size=6).map("w{}".format)
ROW = st.tuples(st.integers(-(2**63), 2**63 - 1), st.none() | TEXT,
                st.none() | st.floats(allow_nan=False), st.none() | st.dates())  # fmt: skip


@settings(max_examples=60)
@given(
    rows=st.lists(
        st.tuples(ROW, st.sampled_from(["whole"] * 4 + ["short", "long", "blank"])),
        min_size=1,
        max_size=12,
    ),
    delimiter=st.sampled_from([",", ";", "\t", "|", "json"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block=st.sampled_from([None, 40, 200]),
)
def test_every_record_is_accounted_for(rows, delimiter, quoting, block, tmp_path_factory):
    names, text = ["n", "s", "f", "d"], io.StringIO()
    if delimiter != "json":
        writer = csv.writer(text, delimiter=delimiter, quoting=quoting)
        writer.writerow(names)
    for row, state in rows:
        if delimiter == "json":
            line = json.dumps(dict(zip(names, row, strict=True)), default=str)
            text.write({"short": line[:-2], "long": line + "}"}.get(state, line) + "\n")
        else:
            writer.writerow({"short": row[:-1], "long": [*row, "more"]}.get(state, row))
        text.write("\n" * (state == "blank"))
    name = "a.jsonl" if delimiter == "json" else "a.csv"
    files = write(tmp_path_factory.mktemp("generated"), {name: text.getvalue()})
    with pytest.MonkeyPatch.context() as patch:
        if block:
            as_if_large(patch, block)
        found = read(open_files(files, options(decimal=".", stored={"f": pl.Float64})))
    whole = {n: row for n, (row, state) in enumerate(rows, 1) if state in ("whole", "blank")}
    assert dict(zip(found.positions, found.rows.rows(), strict=True)) == whole
    assert [at for at, _, _ in found.rejects] == [
        n for n in range(1, len(rows) + 1) if n not in whole
    ]
    assert found.misfits == []


UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
from dq.cli import main
from dq.core.errors import DataFault
from dq.ingest import open_data
for path in sys.argv[1:]:
    try:
        print([batch for shard in open_data(path).shards for batch in shard.read()] and "read")
    except DataFault as fault:
        print(fault)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_limits_refuse_under_a_memory_cap(tmp_path):
    endless = gzip.compress(b"x" * (1 << 24)) * 256  # 4 GiB
    refusals = {
        "header.csv.gz": (endless, "limit of 16 MiB"),
        "line.csv.gz": (gzip.compress(b"a,b\n" * 100) + endless, "line 101: a record is longer"),
        "line.jsonl.gz": (gzip.compress(b'{"a":"') + endless, "limit of 16 MiB"),
        "array.json.gz": (gzip.compress(b'[{"a":"') + endless, "the limit of"),  # Of either.
        "wide.csv": (",".join(f"c{n}" for n in range(200_000)), "10,000 columns"),
        "wide.jsonl": ("".join(f'{{"c{n}":1}}\n' for n in range(20_000)), "10,000 columns"),
        "deep.jsonl": ('{"a":' + "[" * 40 + "]" * 40 + "}", "32 levels"),
        "deeper.jsonl": ('{"a":' * 500_000, "32 levels"),
        "deep.json": ("[" + '{"a":' * 500_000, "32 levels"),
    }
    files = write(tmp_path, {name: content for name, (content, _) in refusals.items()})
    command = [sys.executable, "-c", UNDER_A_CAP, *(file.url for file in files)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for line, (_, words) in zip(printed.splitlines(), refusals.values(), strict=True):
        assert words in line


def test_heavy_libraries_stay_unloaded(tmp_path):
    write(tmp_path, {"a.csv": "a,b\n1,2026-01-02\n", "b.parquet": pl.DataFrame({"a": [1]})})
    script = f"""
import sys, dq.ingest, dq.cli.read_options
assert "polars" not in sys.modules
[batch for shard in dq.ingest.open_data({str(tmp_path)!r}).shards for batch in shard.read()]
assert not {{"pyarrow", "pandas", "numpy"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("other", ["note", 'say "id', "nested"])
def test_one_member_is_read_as_it_is_among_all(other, tmp_path, monkeypatch):
    as_if_large(monkeypatch, 10_000)
    decoys = (
        [{"id": 9}] if other == "nested" else ['"id": 9,', '{"id":9}', "id", "\\", 'x\\"', None]
    )
    texts = ["a,b", '"}', "\\", " é\n", "", None]
    records = [
        {other: decoys[n % len(decoys)], "id": n or None, "text": texts[n % 6], "f": n + 0.5}
        for n in range(40)
    ]
    del records[7]["id"], records[8]["text"]
    lines = [
        json.dumps(r, separators=(" , ", " : ") if n % 2 else None) for n, r in enumerate(records)
    ]
    source = open_files(write(tmp_path, {"a.jsonl": "\n".join(lines)}), options())
    for name in ("id", "text", "f"):
        found = [v for shard in source.shards for b in shard.read([name]) for v in b.rows[name]]
        assert found == [record.get(name) for record in records]


@pytest.mark.parametrize(
    "number, short",
    [
        *(("0." + "0" * 19 + "1" * 17, True), ("0." + "1" * 18, False), ("0." + "0" * 20, False)),
        *(("-1." + "2" * 16, True), ("1." + "2" * 17, False), ("123456789.12345678", True)),
        *(("123456789.123456789", False), ("1234567890", False), ("0", True), ("01", False)),
    ],
)
def test_only_doubles_that_keep_their_digits_have_the_shape(number, short):
    shape = pl.Struct({"a": pl.Float64})
    assert json_text.has_shape(pl.Series([f'{{"a": {number}}}']), shape).item() is short
