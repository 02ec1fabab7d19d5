import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.sql_tables import NOW, mask, query

from dq import sql
from dq.sql import casts

ROWS = pl.DataFrame(
    {
        "i": pl.Series([0, -1, 5, 127, None, 5], dtype=pl.Int8),
        "l": [0, 2**53 + 1, 5, -1, 300, None],
        "k": [0, 2**53, None, 7, 300, None],
        "f": [-0.0, float("nan"), 0.1, float("inf"), None, 5.0],
        "m": pl.Series(["0", "0.10", "-1", "5", "300", None]).cast(pl.Decimal(6, 2)),
        "s": ["", "a", "A", "é", None, "a "],
        "d": [date(2024, 2, 29), date(2024, 3, 1), None, date(1, 1, 1), date(2025, 1, 1), None],
        "b": [True, False, None, True, False, None],
    }
)
NUMBERS = ["0", "-1", "5", "5.0", "0.1", "300", "0.105", "k", "f"]
OPERANDS = dict.fromkeys("ilfm", NUMBERS) | {
    "s": ["''", "'a'", "'B'", "'é'", "`S`"],
    "d": ["'2024-02-29'", "'2024-03-01'", "'2024-02-30'"],
    "b": ["true", "FALSE", "b"],
}


@st.composite
def conditions(draw):
    name = draw(st.sampled_from(list(OPERANDS)))
    a, b = (draw(st.sampled_from(OPERANDS[name])) for _ in range(2))
    tests = [f"{operator} {a}" for operator in ("=", "==", "!=", "<>", "<", "<=", ">", ">=", "<=>")]
    tests += [
        f"{no}{test}" for no in ("", "NOT ") for test in (f"in ({a}, {b})", f"between {a} and {b}")
    ]
    return f"{name} {draw(st.sampled_from([*tests, 'is null', 'IS NOT NULL']))}"


def combined(parts):
    shapes = st.sampled_from(
        ["{} and {}", "{} OR {}", "not {} and {}", "not ({} or {})", "b or {}"]
    )
    return st.builds(str.format, shapes, parts, parts)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.recursive(conditions(), combined, max_leaves=3))
def test_polars_and_duckdb_agree(text):
    assert mask(text, ROWS) == query(f"select {text} from primary", ROWS).to_series().to_list()


@pytest.mark.parametrize(
    "text, is_simple",
    [
        ("f > 0", True),
        ("S in ('a', 'b') and not (l between 1 and 5 or d >= '2024-01-01')", True),
        ("m <= 0.5 or b or k is null", True),
        ("s > 7", False),
        ("l = '5'", False),
        ("l + 1 > 2", False),
        (r"s = 'a\n'", False),
    ],
)
def test_only_plain_predicates_stay_in_polars(text, is_simple):
    assert (sql.predicate(text, ROWS.schema, NOW).expr is not None) == is_simple


@pytest.mark.parametrize(
    "text, absent",
    [("x > 0", ["duckdb", "sqlglot", "regex", "pandas"]), ("year(string(x)) > 0", ["pandas"])],
)
def test_heavy_libraries_wait_until_they_are_needed(text, absent):
    program = f"""
import sys, datetime, polars as pl
from dq import sql
from dq.sql import casts
frame = pl.DataFrame({{"x": [2024]}})
assert sql.predicate({text!r}, frame.schema, datetime.datetime.now()).mask(frame).item()
assert not set({absent}) & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "text, message",
    [
        ("l", "must be true or false"),
        ("l + 1", "must be true or false"),
        ("kk > 1", 'no column "kk": did you mean "k"'),
        ("lenght(s) > 1", 'did you mean "length"'),
        ("l >", "syntax error"),
        ("s = 'open", "quotes"),
        ("l in (1,)", "comma"),
        ("", "one statement"),
        ("b b", "one condition"),
        ("max(l) > 1", "aggregate"),
        ("l in (select 1)", "subquery"),
        ("rand() > 0", "not supported"),
        ("d > date 'soon'", "not a DATE"),
        ("date_format(d, 'YYYY') = ''", "a year is yyyy"),
        ("l | 1 & 2 = 0", "parentheses"),
    ],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(sql.SqlError, match=message):
        sql.predicate(text, ROWS.schema, NOW)


@pytest.mark.parametrize("name", ["*", "^a.*$", 'a"b', "a.b", "名前", "a b", "c0", "{0}", "a'b"])
@pytest.mark.parametrize("text", ["`{}` > 1", "`{}` + 0 > 1"])
def test_any_column_name(name, text):
    frame = pl.DataFrame({"ab": [9, 0], name: [1, 2]})
    test = text.replace("{}", name)
    assert sql.predicate(test, frame.schema, NOW).columns == (name,)
    assert mask(test, frame) == [False, True]
    assert query(f"select * from primary where {test}", frame).equals(frame[1])


@pytest.mark.parametrize(
    "values, text",
    [
        (pl.Series(["a"], dtype=pl.Categorical), "x = 'a'"),
        (pl.Series(["a"], dtype=pl.Enum(["b", "a"])), "x < 'b'"),
        (pl.Series([2**64 - 1], dtype=pl.UInt64), "x > 0"),
        (pl.Series([None]), "x + 1 is null and upper(x) is null and (x > 'a') is null"),
        (pl.Series([NOW]).dt.convert_time_zone("Asia/Seoul"), "hour(x) = 12 and x = now()"),
        (pl.Series([NOW]).cast(pl.Datetime("ns")), "x = '2024-03-10 12:30:00'"),
        (pl.Series([timedelta(hours=2)]), "x > interval 1 hour"),
        (pl.Series([{"City": "Oslo", "tags": ["a"]}]), "x.city = 'Oslo' and size(x.tags) = 1"),
        (pl.Series([[{"n": 1}, {"n": 2}]]), "x[1].n = 2 and array_max(x.n) = 2"),
        (pl.Series([b"ab"]), "length(x) = 2 and string(x) = 'ab'"),
        (pl.Series([Decimal("0.5")], dtype=pl.Decimal(1, 1)), "string(x) = '0.5'"),
        (pl.Series(["ab"]), "regexp_replace(x, '(?<n>a)', '<${n}>') = '<a>b'"),
    ],
)
def test_column_types(values, text):
    frame = values.to_frame("x")
    assert mask(text, frame) == [True]
    assert mask(text, frame.clear()) == []
    assert query(f"select count(*) from primary where {text}", frame).item() == 1


def test_clock_is_pinned_for_each_call():
    today = "d = current_date and d = 'today' and d = date(timestamp('10:00'))"
    seoul = datetime(2024, 3, 1, 8, tzinfo=timezone(timedelta(hours=9)))
    for text, now, row in (
        (today, seoul, 1),
        ("d = date(now())", seoul, 1),
        (today + " and d = date(now())", seoul.astimezone(UTC), 0),
    ):
        assert sql.predicate(text, ROWS.schema, now).mask(ROWS).arg_true().to_list() == [row]


def test_mask_keeps_order_across_threads_and_pickling():
    frame = pl.select(n=pl.int_range(150_000).shuffle(seed=1))
    texts = ["n % 10 = 7", "n rlike '7$'", "regexp_replace(n, '^.*(.)', '$1') = 7"] * 2
    tests = [pickle.loads(pickle.dumps(sql.predicate(t, frame.schema, NOW))) for t in texts]
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda test: test.mask(frame), tests):
            assert found.equals(frame["n"] % 10 == 7)


def test_predicate_without_columns_answers_for_every_row():
    assert mask("1 = 1", ROWS) == [True] * 6


@pytest.mark.parametrize(
    "text, names",
    [
        ("a > 1 and `b c`.d like e and exists(f, x -> x > 1)", ["a", "b c", "e", "f"]),
        ("select p.a, sum(b) as total from primary p group by 1 order by total", ["a", "b"]),
        ("select a from primary join other using (k)", []),
        ("timestampdiff(DAY, a, b) > 1", ["a", "b"]),
        ("a >", []),
    ],
)
def test_columns_of(text, names):
    assert sql.columns_of(text) == names


def test_syntax_error_needs_no_data():
    assert sql.syntax_error("a > 1", "predicate") is None
    assert sql.syntax_error("select a from b", "query") is None
    assert "SELECT" in sql.syntax_error("a > 1", "query")
    assert "condition" in sql.syntax_error("select true", "predicate")


@pytest.mark.parametrize(
    "values, target, expected",
    [
        ([2**31 - 1, 2**31, None], "INTEGER", [True, False, False]),
        ([1.9, float("nan"), 1e30], "Long", [True, False, False]),
        ([99.94, 99.96, float("inf")], "DECIMAL(3, 1)", [True, False, False]),
        ([True, None], "double", [True, False]),
        ([date(2024, 1, 1)], "timestamp", [True]),
        ([date(2024, 1, 1)], "integer", [False]),
        ([None], "date", [False]),
    ],
)
def test_castable_typed_columns(values, target, expected):
    frame = pl.DataFrame({"x": values})
    fits = casts.castable(pl.col("x"), frame["x"].dtype, target)
    assert frame.select(fits).to_series().to_list() == expected
