"""Whatever a raw file holds, its date ends in a named outcome, and later dates go on."""

import bz2
import gzip
import io
import json
import lzma
import os
import tempfile
import zipfile

import fastavro
import polars as pl
import pyarrow.orc
from hypothesis import given, settings
from hypothesis import strategies as st
from support.project import OPEN_GATE, Project

NAMES = st.sampled_from(
    ["id", "v", "ID", "V", "", " ", "*", "^a$", "a.b", "é", "1", "\0", 'q"', "_dq_x"]
)
WORDS = st.sampled_from(
    [
        "",
        "1",
        "2",
        "-0",
        "01",
        "1.5",
        "1,5",
        "1e400",
        "NaN",
        "true",
        "NULL",
        "x",
        '"',
        '""',
        "é",
        "\0",
    ]
    + ["9" * 19, "9" * 40, "0." + "1" * 40, "2026-06-01", "9999-12-31", "0000-01-01", "01/02/2026"]
    + ["2026-06-01 10:00:00", "2026-06-01T10:00:00.123456789Z", "[1]", '{"a":1}', "\r", "\ufeff"]
    + ["id", "v", "Total", "\\", '\\"', "\\N", "$1", "(€2)", "12E3", "1780308000123"]
)
LEAVES = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), WORDS)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)
RECORDS = st.lists(
    st.dictionaries(st.sampled_from(["id", "v"]) | NAMES, VALUES, max_size=3), max_size=4
)
DTYPES = [
    pl.Null,
    pl.Int8,
    pl.UInt64,
    pl.Float32,
    pl.String,
    pl.Binary,
    pl.Boolean,
    pl.Date,
    pl.Time,
]
DTYPES += [
    pl.Datetime("ns"),
    pl.Duration("ms"),
    pl.Decimal(5, 2),
    pl.List(pl.Int64),
    pl.List(pl.Null),
]


@st.composite
def delimited(draw):
    header = draw(st.just(["id", "v"]) | st.lists(NAMES, max_size=3))
    rows = draw(
        st.lists(st.lists(WORDS, min_size=2, max_size=2) | st.lists(WORDS, max_size=3), max_size=4)
    )
    delimiter = draw(st.sampled_from(",,;\t|\x01~"))
    return "\n".join(map(delimiter.join, [header, *rows])).encode()


@st.composite
def parquet(draw):
    columns = {}
    for name in draw(st.just(["id", "v"]) | st.lists(NAMES, min_size=1, max_size=2)):
        numbers = pl.Series(
            draw(st.lists(st.none() | st.integers(0, 9), min_size=2, max_size=2)), dtype=pl.Int64
        )
        dtype = draw(st.sampled_from(DTYPES))
        nothing = dtype in (pl.Null, pl.List(pl.Null))
        numbers = numbers.reshape((2, 1)) if dtype == pl.List(pl.Int64) else numbers
        columns[name] = (
            pl.Series([None, None], dtype=dtype) if nothing else numbers.cast(dtype, strict=False)
        )
    pl.DataFrame(columns).write_parquet(out := io.BytesIO())
    return out.getvalue()


@st.composite
def orc_or_avro(draw):
    rows = draw(st.lists(st.fixed_dictionaries({"id": st.integers(0, 9), "v": WORDS}), max_size=3))
    out = io.BytesIO()
    if draw(st.booleans()):
        frame = pl.DataFrame(rows, {"id": pl.Int64, "v": pl.String})
        pyarrow.orc.write_table(frame.to_arrow(compat_level=pl.CompatLevel.oldest()), out)
        return "a.orc", out.getvalue()
    fields = [{"name": "id", "type": "long"}, {"name": "v", "type": "string"}]
    schema = {"type": "record", "name": "r", "fields": fields}
    fastavro.writer(out, schema, rows, "snappy", sync_marker=b"0123456789abcdef")
    return "a.avro", out.getvalue()


def zipped(name, content):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for folder in "xy":
            archive.writestr(zipfile.ZipInfo(f"{folder}/{name}"), content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


PACKERS = {
    ".gz": lambda _, content: gzip.compress(content, mtime=0),
    ".bz2": lambda _, content: bz2.compress(content),
    ".xz": lambda _, content: lzma.compress(content, preset=0),
    ".zip": zipped,
    ".lz4": lambda _, content: content,
}


@st.composite
def files(draw):
    name, content = draw(
        st.one_of(
            st.tuples(st.just("a.csv"), delimited()),
            st.tuples(
                st.just("a.jsonl"), RECORDS.map(lambda r: "\n".join(map(json.dumps, r)).encode())
            ),
            st.tuples(st.just("a.json"), (RECORDS | VALUES).map(lambda r: json.dumps(r).encode())),
            st.tuples(
                st.just("a.json"), RECORDS.map(lambda r: "".join(map(json.dumps, r)).encode())
            ),
            st.tuples(st.just("a.json"), RECORDS.map(lambda r: json.dumps({"v": r}).encode())),
            st.tuples(st.just("a.parquet"), parquet()),
            orc_or_avro(),
            st.tuples(
                st.sampled_from(
                    ["a.csv", "a.json", "a.avro", "a.xlsx", "a.parquet", "a.orc", "a.zip"]
                ),
                st.binary(),
            ),
        )
    )
    if draw(st.integers(0, 7)) >= 6:
        suffix = draw(st.sampled_from(list(PACKERS)))
        name, content = name + suffix, PACKERS[suffix](name, content)
    if draw(st.integers(0, 3)) == 3:
        at = draw(st.integers(0, len(content)))
        content = (
            content[:at] + draw(st.binary(max_size=2)) + content[at + draw(st.integers(0, 3)) :]
        )
    return name, content


SETTINGS = st.sampled_from([{}, {"key": ["id"]}, {"key": ["id"], "order_by": "v"}])
READING = st.just({}) | st.sampled_from(
    [
        {"csv": {"header": ["id", "v"], "skip_footer": 1}},
        {"csv": {"header": False, "quote": "none", "escape": "\\"}},
        {"csv": {"header": True, "escape": "\\"}, "json": {"records": "v"}},
        {"columns": {"v": {"type": "decimal(12,2)", "format": "currency"}}},
        {"columns": {"v": {"type": "timestamp", "format": "epoch_ms", "truncate": True}}},
        {"columns": {"v": {"type": "timestamp", "truncate": True}}},
        {"columns": {"v": {"type": "date", "format": "%d/%m/%Y"}}},
    ]
)


@settings(max_examples=int(os.environ.get("DQ_TEST_EXAMPLES", 50)))
@given(
    st.lists(st.lists(files(), min_size=1, max_size=2), min_size=1, max_size=3),
    SETTINGS,
    READING,
    st.booleans(),
)
def test_every_date_ends_in_a_named_outcome(dates, keys, reading, lenient):
    with tempfile.TemporaryDirectory() as folder:
        gate = {"gate": OPEN_GATE, "schema": "NONE"} if lenient else {}
        project = Project(folder, **keys, **reading, **gate)
        for day, delivery in enumerate(dates, 1):
            for number, (name, content) in enumerate(delivery):
                project.deliver(f"2026-06-0{day}", content, f"{number}{name}")
        attempts = project.run()
        assert len(attempts) == len(dates)
        for attempt in attempts:
            said = " ".join(cause.message for cause in attempt.causes)
            assert "unexpected" not in said and "/lake/" not in said
            assert attempt.outcome == "published" or said
            assert attempt.rows.accounted_for
        published = [attempt for attempt in attempts if attempt.outcome == "published"]
        assert project.curated().height == sum(attempt.added for attempt in published)
