"""What is proven regular is read quickly. That must change nothing, wherever it is kept."""

import gzip
import json
import os
import pickle
import threading
from dataclasses import replace

import polars as pl
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.project import Project
from support.reading import as_if_large, options, read, read_files, write

import dq
from dq.core.errors import DqError
from dq.core.executor import Executor
from dq.ingest import limits, open_data, open_files, opening
from dq.ingest.csv import csv_reader, regular
from dq.ingest.json import json_reader as json_lines
from dq.ingest.values import numbers, times
from dq.ingest.values.convert import from_text
from dq.ingest.values.notation import Notation

EXAMPLES = int(os.environ.get("DQ_TEST_EXAMPLES", 60))
ODD = ["", " ", "NA", "007", "+1", "-0", "1.50", "1e3", "x", "é", "\ufeff", "x^", "2026-02-30"]
QUOTED = ['""', '"1"', '"x,y"', '"x""y"', '"x\ny"', '"x\r\n"', '"\n2,3,"', '" "']
BROKEN = ['"', 'x"', '"x"y', ' "x"', "\r", ",", "\n", "\n\n", "\\", '\\"']
COLUMNS = [["1", "22", "-3"], ["0.5", "12.25"], ["p", "too long to be inline"]]


def mostly(usual, odd):
    return st.sampled_from([*usual * (6 * len(odd) // len(usual)), *odd])


@st.composite
def delimited(draw):
    odd = draw(st.sampled_from([ODD, ODD + QUOTED, QUOTED, ODD + QUOTED + BROKEN]))
    rows = draw(st.lists(st.tuples(*(mostly(each, odd) for each in COLUMNS)), max_size=10))
    end, delimiter = draw(st.sampled_from(["\n", "\r\n"])), draw(st.sampled_from(",\t"))
    ends = mostly([end], draw(st.sampled_from([[end], ["\n", "\r\n", "\r"]])))
    text = "".join(",".join(row) + draw(ends) for row in [("a", "b", "c"), *rows])
    return "a.csv", text.replace(",", delimiter)


LITERALS = [
    "null",
    "true",
    '"1"',
    '""',
    "1.50",
    "1e3",
    "-0",
    "9" * 19,
    "0." + "1" * 20,
    '"a,b"',
    '"\\n"',
]
INVALID = ["01", "1.", "x", '"', '"a"b"', '"\t"', "", '1,"a":2', "1}", '"\\ud83d"', "NaN"]
NESTED = [
    '{"x":1,"y":[1.50]}',
    '{"y":[]}',
    '{"y":null,"x":2}',
    "{}",
    '{"x":"\\ud83d\\ude00"}',
    "[1]",
]


@st.composite
def json_text(draw):
    odd = draw(st.sampled_from([LITERALS[:7], LITERALS, LITERALS + INVALID + NESTED]))
    last = draw(st.sampled_from([['"p"', '"q"'], NESTED[:2]]))
    values = st.tuples(*(mostly(each, odd) for each in [*COLUMNS[:2], last]))
    keys = mostly(["abc"], draw(st.sampled_from([["abc"], ["ac", "bc", "cba", "abd", "aBc"]])))
    comma, colon, end = draw(st.sampled_from([(",", ":", "\n"), (", ", ": ", "\r\n")]))
    lines = [
        "{" + comma.join(f'"{name}"{colon}{row["abc".find(name.lower())]}' for name in names) + "}"
        for names, row in draw(st.lists(st.tuples(keys, values), max_size=10))
    ]
    ends = mostly([end], draw(st.sampled_from([[end], ["\n", "\r\n", " \n"]])))
    return "a.jsonl", "".join(line + draw(ends) for line in lines)


def outcome(files, declared):
    try:
        found = read(open_files(files, options(declared)))
    except DqError as error:
        return type(error), str(error)
    # As JSON, NaN equals itself, and the order of fields plays no part.
    rows = json.dumps(found.rows.to_dicts(), default=str, sort_keys=True)
    return rows, found.positions, found.misfits, found.rejects


@settings(max_examples=2 * EXAMPLES)
@given(
    delimited() | json_text(),
    st.sampled_from([{}, {"a": "long", "b": "double"}, dict.fromkeys("abc", "string")]),
    st.sampled_from([24, 48, 1000]),
    st.booleans(),
    st.booleans(),
)
def test_the_quick_and_the_careful_reading_agree(
    tmp_path_factory, file, declared, block, packed, staged
):
    name, text = file
    content = {f"{name}.gz": gzip.compress(text.encode())} if packed else {name: text}
    files = write(tmp_path_factory.mktemp("generated"), content)
    with pytest.MonkeyPatch.context() as patch:
        as_if_large(patch, block)
        patch.setattr(opening, "STAGED_BYTES", 0 if staged else 1 << 30)
        quick = outcome(files, declared)
        patch.setattr(opening, "STAGED_BYTES", 1 << 30)
        patch.setattr(limits, "PROOF_BYTES", 1 << 30)
        patch.setattr(regular, "read", lambda *_: None)
        patch.setattr(csv_reader.Delimited, "_regular", lambda *_: pl.lit(False))
        assert quick == outcome(files, declared)


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.csv", "a,b,c\n1,2,p\r\n3,4\n5,6,q\n"),
        ("a.csv", "a,b,c\r\n1,2,p\r\n3\r,4,q\n5,6,r\r\n"),
        ("a.jsonl", '{"a":"x","b":1}\n{"a":"y,"b":2}\r\n'),
        ("a.jsonl", '{"a":"x","b":1}\r\n{"a":"y\t","b":2}\n'),
        ("a.jsonl", '{"a":"x","b":1}\r\n{"a":"y"z","b":2}\n'),
    ],
)
def test_two_faults_cannot_cancel_in_a_proof(name, text, tmp_path, monkeypatch):
    as_if_large(monkeypatch, 1000)
    assert read_files(tmp_path, {name: text}).rejects


@pytest.mark.parametrize("pad", range(0, 70, 7))
def test_a_quote_that_swallows_rows_is_found_among_real_line_breaks(pad, tmp_path, monkeypatch):
    as_if_large(monkeypatch, 10_000)
    sound = "".join(f'{n}\tx\t"two\nlines"\n' for n in range(70))
    text = f'id\ta\tb\n{sound}70\t{"x" * pad}\t"open\n71\ty\tclosed"\n{sound}'
    with pytest.raises(DqError, match=r"line 142: .* set csv.quote"):
        read_files(tmp_path, {"a.tsv": text})


@pytest.mark.parametrize("declared", [{}, {"a": "double"}])
@pytest.mark.parametrize("usual", ["1", "0.5"])
@pytest.mark.parametrize("beside", ['"p"', '{"x":1}'], ids=["flat", "nested"])
@pytest.mark.parametrize("zero", ["-0", "-0.0", "-0e0"])
def test_a_negative_zero_keeps_its_sign(zero, beside, usual, declared, tmp_path, monkeypatch):
    lines = [f'{{"a":{value},"b":{beside}}}\n' for value in [*[usual] * 9, zero, usual, "2.5"]]
    files = write(tmp_path, {"a.jsonl": "".join(lines)})
    as_if_large(monkeypatch, 64)
    for least in (1, 1 << 30):
        monkeypatch.setattr(limits, "PROOF_BYTES", least)
        assert str(read(open_files(files, options(declared))).rows["a"][9]) == "-0.0"


DIGITS = st.text("0019.-+eE ", max_size=7) | st.sampled_from(["inf", "1e400", "0.1e-400", "1" * 16])


@given(st.lists(DIGITS), st.sampled_from([pl.Int64(), pl.Float64(), pl.Decimal(9, 2)]))
def test_a_number_is_as_plain_among_many_as_among_few(texts, dtype):
    few, many = (pl.Series([*texts, None, *["7"] * more], dtype=pl.String) for more in (0, 1000))
    alone, among = (numbers.read_plain(text, dtype, Notation()) for text in (few, many))
    assert among.head(len(few)).to_list() == alone.to_list()


@given(st.lists(DIGITS), st.sampled_from([pl.Int64(), pl.Float64(), pl.Decimal(9, 2)]))
def test_a_plain_number_is_what_the_tolerant_reading_gives(texts, dtype):
    text = pl.Series(texts, dtype=pl.String)
    plain, tolerant = (each(text, dtype, Notation()) for each in (numbers.read_plain, numbers.read))
    for written, ours, theirs in zip(texts, plain, tolerant, strict=True):
        assert ours is None or ours == theirs
        assert ours is None or not written.lstrip("-").startswith(("00", "01", "09", "+"))


CLOCKS = ["T03:04:05", " 03:04:05.12", "T03:04", "T03", "T23:59:60", "T03:04:05.1234567", ""]
TIMES = st.tuples(
    st.sampled_from(["2026-01-02"] * 9 + ["2026-02-30", "x"]),
    st.sampled_from(CLOCKS[:2] * 9 + CLOCKS),
).map("".join)


@settings(max_examples=EXAMPLES)
@given(
    st.lists(TIMES, min_size=1, max_size=4), st.sampled_from(["", "Z", "+05:30", "-0800", "+01"])
)
def test_arrow_reads_times_as_the_tolerant_reading_does(texts, zone):
    text, notation = pl.Series([each + zone for each in texts]), Notation(timezone="Asia/Seoul")
    expected = times.read(text, dtype := pl.Datetime("us", "UTC"), notation).to_list()
    with pytest.MonkeyPatch.context() as patch:
        for least in (1, 100):
            patch.setattr(times, "ARROW_VALUES", least)
            assert from_text(text, dtype, notation).values.to_list() == expected


ROWS = pl.DataFrame({"id": [n % 290 for n in range(300)], "x": [0.5, None, 7.0] * 100, "s": "é"})
NOTES = ROWS.with_columns(s=pl.lit('say "a",\nthen b'))
REGULAR = {
    "a.csv": ROWS.write_csv(),
    "windows.csv": ROWS.write_csv(line_terminator="\r\n"),
    "quoted.csv": NOTES.write_csv(quote_style="always"),
    "a.jsonl": ROWS.write_ndjson(),
    "spaced.jsonl": "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS.to_dicts()),
}


@pytest.mark.parametrize("name", REGULAR)
def test_regular_files_need_no_care(name, tmp_path, monkeypatch):
    as_if_large(monkeypatch, 1000)
    monkeypatch.delattr(csv_reader.Delimited, "_with_care")
    monkeypatch.delattr(json_lines.JsonRecords, "_records")
    found = read_files(tmp_path, {name: REGULAR[name]})
    assert found.rows.equals(NOTES if name == "quoted.csv" else ROWS)


class Elsewhere(Executor):
    buffer_bytes = 0


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.jsonl", "a.jsonl.gz"])
@pytest.mark.parametrize("kept", ["spooled", "pickled", "until the spool is full", "nowhere"])
def test_rows_are_the_same_wherever_they_are_kept(name, kept, tmp_path, monkeypatch):
    as_if_large(monkeypatch, 1000)
    if kept.endswith("full"):
        monkeypatch.setattr(limits, "MAX_SPOOL_BYTES", 5000)
    content = (
        REGULAR[name.removesuffix(".gz")] + ("" if "json" in name else "1,2,3\n" * 200)
    ).encode()
    files = write(tmp_path, {name: gzip.compress(content) if "gz" in name else content})
    executor = Elsewhere() if kept == "nowhere" else None
    source = open_files(files, options(skip_footer=200), None, executor)
    if kept == "pickled":
        source = replace(source, shards=pickle.loads(pickle.dumps(source.shards)))
    found = read(source)
    assert found.rows.equals(ROWS) and found.positions == list(range(1, 301))


def spools():
    folder = f"/proc/{os.getpid()}/fd"
    links = [os.path.realpath(f"{folder}/{n}") for n in os.listdir(folder)]
    return sum(link.endswith("(deleted)") for link in links)


@pytest.fixture
def parsed(monkeypatch):
    """The sizes of the blocks that have been parsed."""
    as_if_large(monkeypatch, 500)
    sizes, real = [], csv_reader.Delimited.parse
    monkeypatch.setattr(
        csv_reader.Delimited, "parse", lambda *a: sizes.append(len(a[2])) or real(*a)
    )
    return sizes


@pytest.mark.skipif(not psutil.LINUX, reason="it looks in /proc")
@pytest.mark.parametrize("rules, outcome", [("RowCount > 0", "published"), ("RowCount = 0", "blocked"), ("RowCount > 0", "error")])  # fmt: skip
def test_the_gate_parses_once_and_leaves_no_spool(rules, outcome, parsed, tmp_path):
    before = spools()
    project = Project(tmp_path, rules, key=["typo" if outcome == "error" else "id"])  # fmt: skip
    project.deliver("2026-06-26", REGULAR["a.csv"])
    project.configure(gate={"max_quarantined": 1})
    assert [attempt.outcome for attempt in project.run()] == [outcome]
    assert sum(parsed) == len(REGULAR["a.csv"].encode()) - len("id,x,s\n")
    assert spools() == before


KEYED = """Rules = [ IsUnique "id", Uniqueness "x" "s" > 0.5 where "id > 5", IsComplete "x",
    (IsPrimaryKey "id") or (ColumnValues "x" > 1), UniqueValueRatio "id" > 0, DuplicateRowCount = 0 ]"""


def test_a_check_parses_once_and_finds_the_same(parsed, tmp_path):
    [file] = write(tmp_path, REGULAR["a.csv"] + "oops,1,é\n1,2\n")
    once = dq.evaluate(file.url, KEYED)
    assert sum(parsed) < file.size + 1200  # The first records are also a sample.
    twice = dq.evaluate(open_data(file.url), KEYED)
    assert once.metrics == twice.metrics and once.rules[0].failed == 20
    assert once.column_scores == twice.column_scores
    assert once.evaluation.failed_rows == twice.evaluation.failed_rows
    assert (once.evaluation.misfit_rows, once.evaluation.rejects) == (1, 1)
    assert once.rows().equals(twice.rows())


def test_the_gate_quotes_the_whole_numbers_that_it_spooled(tmp_path, monkeypatch):
    as_if_large(monkeypatch, 500)
    project = Project(tmp_path, 'ColumnValues "id" != 289, ColumnValues "id" matches "[0-9]+"')
    project.deliver("2026-06-26", REGULAR["a.csv"])
    project.configure(gate={"min_score": 0}, key=[])
    project.run()
    assert project.quarantine()["_dq_reasons"].to_list() == [["id is 289, expected != 289"]]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl.gz"])
def test_a_reading_that_is_given_up_leaves_no_thread(name, tmp_path, monkeypatch):
    as_if_large(monkeypatch, 100)
    monkeypatch.setattr(opening, "STAGED_BYTES", 0)
    monkeypatch.setattr(limits, "MAX_SPOOL_BYTES", 0)  # So JSON is parsed again too.
    content = gzip.compress(REGULAR["a.jsonl"].encode()) if "gz" in name else REGULAR[name]
    [file], before = write(tmp_path, {name: content}), set(threading.enumerate())
    [shard] = open_data(file.url, once=True).shards
    next(batches := shard.read())
    assert set(threading.enumerate()) > before
    del batches
    assert set(threading.enumerate()) <= before


def test_a_check_finds_a_column_that_comes_late(tmp_path, monkeypatch):
    as_if_large(monkeypatch, 500)
    [file] = write(tmp_path, {"a.jsonl": REGULAR["a.jsonl"] + '{"late":5}\n'})
    assert dq.evaluate(file.url, 'Rules = [ Sum "late" = 5, ColumnCount = 4 ]').passed


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "quoted.csv", "a.jsonl"])
@pytest.mark.parametrize("line", [2, 290])
def test_a_byte_that_is_no_text_is_named_by_its_line(name, line, tmp_path, monkeypatch):
    as_if_large(monkeypatch, 500)
    monkeypatch.setattr(limits, "MIB", 333)
    lines = REGULAR[name.removesuffix(".gz")].encode().split(b"\n")
    lines[line - 1] = lines[line - 1][:-2] + b"\xff" + lines[line - 1][-1:]
    content = b"\n".join(lines)
    with pytest.raises(DqError, match=f"{name}, line {line}: it is not utf-8 text"):
        read_files(tmp_path, {name: gzip.compress(content) if "gz" in name else content})
