"""Whatever a raw file holds, its date ends in a named outcome, and later dates go on."""

import gzip
import io
import json
import os
import tempfile

import polars as pl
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
    delimiter = draw(st.sampled_from(",,;\t|"))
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
def files(draw):
    name, content = draw(
        st.one_of(
            st.tuples(st.just("a.csv"), delimited()),
            st.tuples(
                st.just("a.jsonl"), RECORDS.map(lambda r: "\n".join(map(json.dumps, r)).encode())
            ),
            st.tuples(st.just("a.json"), (RECORDS | VALUES).map(lambda r: json.dumps(r).encode())),
            st.tuples(st.just("a.parquet"), parquet()),
            st.tuples(
                st.sampled_from(["a.csv", "a.json", "a.avro", "a.xlsx", "a.parquet"]), st.binary()
            ),
        )
    )
    if draw(st.integers(0, 7)) == 7:
        name, content = name + ".gz", gzip.compress(content, mtime=0)
    if draw(st.integers(0, 3)) == 3:
        at = draw(st.integers(0, len(content)))
        content = (
            content[:at] + draw(st.binary(max_size=2)) + content[at + draw(st.integers(0, 3)) :]
        )
    return name, content


SETTINGS = st.sampled_from([{}, {"key": ["id"]}, {"key": ["id"], "order_by": "v"}])


@settings(max_examples=int(os.environ.get("DQ_TEST_EXAMPLES", 100)))
@given(
    st.lists(st.lists(files(), min_size=1, max_size=2), min_size=1, max_size=3),
    SETTINGS,
    st.booleans(),
)
def test_every_date_ends_in_a_named_outcome(dates, keys, lenient):
    with tempfile.TemporaryDirectory() as folder:
        gate = {"gate": OPEN_GATE, "schema": "NONE"} if lenient else {}
        project = Project(folder, **keys, **gate)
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
