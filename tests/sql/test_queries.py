"""What a query may read, how it fails, and where it is stopped."""

import contextlib
import socket
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.sql_tables import NOW, mask, query, recorded, source

from dq import sql
from dq.core.errors import UnreadableFile
from dq.core.source import Batch, Outgrown, Source
from dq.sql import SqlError, database, functions, transfer
from dq.sql.patterns import PatternError, matching

ROWS = pl.DataFrame({"n": range(3000), "s": "secret", "unused": 0})
ESCAPES = [
    "select * from read_csv('{file}')",
    "select * from read_text('{file}')",
    "select * from '{file}'",
    "select * from csv.`{file}`",
    "select * from glob('{folder}/*')",
    "select * from read_csv('{url}')",
    "copy (select 1) to '{folder}/out.csv'",
    "select 1; copy (select 1) to '{folder}/out.csv'",
    "insert overwrite directory '{folder}/out' select 1",
    "attach '{folder}/out.db'",
    "install '{url}'",
    "set enable_external_access = true",
]


@pytest.fixture
def outside(tmp_path):
    """A file and a listener that must both stay untouched."""
    (tmp_path / "in.csv").write_text("a\n1\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.csv"
        yield {"file": tmp_path / "in.csv", "folder": tmp_path, "url": url}
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize("text", ESCAPES)
def test_neither_translator_nor_database_lets_sql_out(text, outside):
    text = text.format(**outside)
    with pytest.raises(SqlError):
        query(text, ROWS)
    with pytest.raises(SqlError):
        mask(f"exists ({text})", ROWS)
    with pytest.raises(SqlError), database.session(text) as cursor:
        cursor.execute(text).fetchall()


@pytest.mark.parametrize(
    "text",
    [
        "select 1; select 2",
        "drop table primary",
        "select * into other from primary",
        "select * from duckdb_settings()",
        "select * from information_schema.tables",
        "select * from t0",
        "select current_setting('temp_directory')",
        "select * from range(1000000000000)",
        "with recursive r(n) as (select 1 union all select n + 1 from r) select max(n) from r",
        "select * from primary tablesample (1 percent)",
        "select n from primary qualify row_number() over (order by n) = 1",
        "select repeat(s, 2000000000) from primary",
        "select replace(repeat('a', 9999), 'a', repeat('a', 9999))",
    ],
)
def test_refused(text):
    with pytest.raises(SqlError):
        query(text, ROWS)


def test_text_stays_text():
    assert query(r"select 'a\'); select (\'\0{0}'", ROWS).item() == "a'); select ('\0{0}"


@pytest.mark.parametrize(
    "text",
    [
        "(" * 5000 + "n > 1" + ")" * 5000,
        "- " * 5000 + "n > 1",
        "n" + " + 1" * 5000 + " > 1",
        "date(" * 30 + "s" + ")" * 30 + " is null",
        "string(double(" * 4 + "round(" * 20 + "n / 2" + ")" * 28 + " = s",
    ],
    ids=["brackets", "signs", "sums", "guesses", "rewrites"],
)
def test_absurd_nesting_is_refused(text):
    with pytest.raises(SqlError, match="nested|complex"):
        mask(text, ROWS)


@pytest.mark.parametrize(
    "text",
    [
        "upper(" * 8 + "s" + ")" * 8 + " = 'SECRET'",
        "int(n)" + " + 1" * 60 + " >= 60",
        "round(" * 6 + "n / 2" + ", 1)" * 6 + " >= 0",
        " or ".join(f"n = {i}" for i in range(500)),
    ],
    ids=["calls", "sums", "rounds", "alternatives"],
)
def test_long_expressions_run(text):
    assert mask(text, ROWS.head(2)) == [True, True]


def test_runaway_join_is_stopped(monkeypatch):
    monkeypatch.setattr(transfer, "TIME_LIMIT_SECONDS", 0.1)
    tables = "primary a, primary b, primary c, primary d"
    with pytest.raises(SqlError, match="takes too long"):
        query(f"select max(a.n + b.n * c.n - d.n) from {tables}", ROWS)
    assert query("select count(*) from primary", ROWS).item() == 3000


def test_runaway_result_is_stopped():
    with pytest.raises(SqlError, match="far more rows"):
        query("select a.n from primary a, primary b, primary c", ROWS)


def test_regex_timeout_comes_out_as_itself(monkeypatch):
    monkeypatch.setattr(matching, "TIME_LIMIT_SECONDS", 0.05)
    with pytest.raises(PatternError, match="takes too long"):
        mask(r"s rlike '(?=a)(a|aa)+\\1$'", pl.DataFrame({"s": ["a" * 80 + "!"]}))


def test_values_are_only_in_the_detail():
    with pytest.raises(SqlError, match="overflowed") as raised:
        query("select n * n from primary", pl.DataFrame({"n": [987654321987]}))
    assert "987654321987" in raised.value.detail
    assert "987654321987" not in str(raised.value)


def test_only_what_is_named_is_read_as_often_as_needed():
    tables = {"primary": source(ROWS), "other": source(ROWS)}
    text = "select count(*) from primary a join primary b on a.n = b.n + 1"
    assert sql.query(text, tables, NOW).item() == 2999
    assert {tuple(columns) for columns in tables["primary"].shards[0].requests} == {("n",)}
    assert tables["other"].shards[0].requests == []


def test_empty_table_and_empty_result_keep_their_types():
    assert query("select count(*), max(s) from primary", ROWS.clear()).rows() == [(0, None)]
    assert query("select * from primary where n < 0", ROWS).schema == ROWS.schema


@pytest.mark.parametrize("error", [Outgrown(lambda source: source), UnreadableFile("torn")])
def test_a_shard_s_exception_comes_out_as_itself(error):
    class Failing:
        def read(self, columns=None):
            yield Batch(ROWS.select(columns), "")
            raise error

    with pytest.raises(type(error)) as raised:
        sql.query("select sum(n) from primary", {"primary": Source(ROWS.schema, [Failing()])}, NOW)
    assert raised.value is error


def test_process_ends_cleanly_after_an_unfinished_scan_without_pandas():
    program = """
import sys, polars as pl
from support.sql_tables import query
rows = pl.select(n=pl.int_range(2_000_000))
assert query("select n from primary where n rlike '7' limit 1", rows).item() == 7
assert "pandas" not in sys.modules
"""
    subprocess.run(
        [sys.executable, "-c", program], check=True, timeout=60, cwd=Path(__file__).parents[1]
    )


WORDS = sorted(
    {word for case in recorded("queries") for word in case[0].replace("(", " ( ").split()}
)
STATEMENTS = [f"select {case[0]} from primary" for case in recorded("expressions")]
STATEMENTS += [case[0] for case in recorded("queries")]
VARIED = pl.DataFrame({name: [1, None] for name in ["id", *"ilfmnwdtbgkv"]}).with_columns(
    s=pl.lit("x"), a=pl.lit([1]), d=pl.lit(NOW).dt.date(), t=NOW, b=True, f=0.5
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(STATEMENTS), st.integers(0, 30), st.sampled_from(["", *WORDS]))
def test_a_garbled_statement_gives_rows_or_an_sql_error(text, position, word):
    words = text.replace("(", "( ").replace(")", " )").split()
    words[position % len(words)] = word
    with contextlib.suppress(SqlError):
        assert query(" ".join(words), VARIED, ref=VARIED).width > 0


def test_every_function_is_documented():
    manual = (Path(__file__).parents[2] / "docs/reference/sql.md").read_text(encoding="utf-8")
    assert [name for name in functions.names() if f"`{name}`" not in manual] == []
