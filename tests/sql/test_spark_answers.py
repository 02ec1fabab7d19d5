"""Our answers against those recorded from Spark. An answer of null is an error in Spark."""

import json
import math
from datetime import date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from support.sql_tables import NOW, query, recorded, source

from dq import sql
from dq.sql import SqlError, casts, date_patterns

TYPES = {
    **{"tinyint": pl.Int8, "smallint": pl.Int16, "int": pl.Int32, "bigint": pl.Int64},
    **{"float": pl.Float32, "double": pl.Float64, "string": pl.String, "boolean": pl.Boolean},
    **{"date": pl.Date, "timestamp": pl.Datetime("us", "UTC"), "void": pl.Null},
}
CAST_TO = ["int", "bigint", "double", "boolean", "decimal(5,2)", "date", "timestamp"]

# Spark runs these. We refuse them rather than answer differently.
REFUSED = {
    *("m * m * m * m", "floor(m, 1)", "s rlike g", "typeof(i)", "base64(s)", "factorial(id)"),
    *("format_number(f, 1)", "format_string('%d-%s', id, g)", "width_bucket(f, 0, 10, 5)"),
    *("shiftleft(id, 2)", "shiftright(i, 1)"),
    *("date_format(t, 'kk KK')", "to_date('2024-060', 'yyyy-DDD')"),
    "select percentile(id, array(0.25, 0.5))[1] from primary",
}
# Spark refuses these, though they can mean only one thing.
ACCEPTED = {
    "(i, l) = (5, 10L)": [(True,), *[(False,)] * 6],
    "select distinct upper(g) from primary order by upper(g)": [(None,), ("X",), ("Y",)],
    "select g, sum(l) as l from primary group by g order by sum(l)": [
        ("y", 2),
        ("x", 7),
        (None, 3_000_000_000),
    ],
}


def dtype(name):
    if name.startswith("array<"):
        return pl.List(dtype(name[6:-1]))
    return TYPES.get(name) or pl.Decimal(*map(int, name[8:-1].split(",")))


def table(data):
    read = {"date": date.fromisoformat, "timestamp": datetime.fromisoformat, "double": float}
    read["decimal(10,2)"] = Decimal
    return pl.DataFrame(
        pl.Series(
            name,
            [v if v is None or kind not in read else read[kind](v) for v in values],
            dtype(kind),
        )
        for (name, kind), values in zip(
            data["schema"].items(), zip(*data["rows"], strict=True), strict=True
        )
    )


TABLES = {data["name"]: table(data) for data in recorded("tables")}


def plain(value):
    """A value as it is recorded."""
    match value:
        case list() | tuple():
            return [plain(each) for each in value]
        case float():
            return pytest.approx(value, rel=1e-12) if math.isfinite(value) else str(value)
        case Decimal():
            return format(value, "f")
        case datetime():
            return str(value.replace(tzinfo=None))
        case date() | timedelta():
            return str(value)
    return value


def check(case, text, types, rows):
    if case in ACCEPTED:
        assert query(text, **TABLES).rows() == ACCEPTED[case]
    elif types is None or case in REFUSED:
        with pytest.raises(SqlError):
            query(text, **TABLES)
    else:
        result = query(text, **TABLES)
        assert plain(result.rows()) == rows
        assert result.dtypes == [dtype(name) for name in types]


@pytest.mark.parametrize("case", recorded("expressions"), ids=lambda case: case[0])
def test_expression(case):
    text, kind, values = case
    check(text, f"select {text} from primary", kind and [kind], [[v] for v in values or []])


@pytest.mark.parametrize("case", recorded("queries"), ids=lambda case: case[0])
def test_query(case):
    check(case[0], *case)


@pytest.mark.parametrize("position, target", list(enumerate(CAST_TO)))
def test_text_is_cast_alike_in_sql_and_in_polars(position, target):
    answers = {text: casted[position] for text, casted in recorded("casts")}
    answers["１"] = None  # Java reads other scripts' digits, but only as decimals. We never do.
    texts = pl.DataFrame({"x": list(answers)})
    found = query(f"select x, string(cast(x as {target})) from primary", texts)
    assert dict(found.rows()) == answers
    fits = texts.with_columns(fits=casts.castable(pl.col("x"), pl.String(), target))
    assert dict(fits.rows()) == {text: answer is not None for text, answer in answers.items()}


@pytest.mark.parametrize(
    "convert, target, read",
    [
        (casts.to_double, "double", float),
        (casts.to_timestamp, "timestamp", lambda text: datetime.fromisoformat(text + "Z")),
    ],
)
def test_converted_values(convert, target, read):
    answers = {text: casted[CAST_TO.index(target)] for text, casted in recorded("casts")}
    found = pl.DataFrame({"x": list(answers)}).with_columns(y=convert(pl.col("x")))
    assert {x: str(y) for x, y in found.rows()} == {
        x: str(y and read(y)) for x, y in answers.items()
    }


@pytest.mark.parametrize("pattern, text, answer", recorded("date_patterns"))
def test_date_pattern(pattern, text, answer):
    found = date_patterns.read(pl.Series([text, None]), pattern).to_list()
    assert found == [answer and datetime.fromisoformat(answer), None]


AROUND_CLOCK_CHANGES = pl.DataFrame(
    [
        (datetime(2018, 3, 11, 9, 30), date(2018, 3, 11), "2018-03-11 02:30:00"),
        (datetime(2018, 11, 4, 9, 30), date(2018, 11, 4), "2018-11-04 01:30:00"),
        (datetime(2018, 11, 3, 8, 30), date(2018, 2, 18), "2018-02-17T23:30:00"),
        (datetime(2019, 1, 1, 1, 15), date(2018, 12, 31), "2018-12-31 20:00:00+02:00"),
    ],
    {"t": pl.Datetime("us", "UTC"), "d": pl.Date, "s": pl.String},
    orient="row",
)


@pytest.mark.parametrize("zone", sorted({case[0] for case in recorded("zones")}))
def test_a_session_in_another_zone(zone):
    answers = {text: values for own, text, values in recorded("zones") if own == zone}
    items = ", ".join(f"string({text})" for text in answers)
    tables, now = {"primary": source(AROUND_CLOCK_CHANGES)}, NOW.astimezone(ZoneInfo(zone))
    found = sql.query(f"select {items} from primary", tables, now)
    assert dict(zip(answers, map(list, found), strict=True)) == answers


@pytest.mark.parametrize(
    "path, answer",
    [
        *[("$._id.$oid", "ab"), ("$.a['$date']", "5"), ("$.a['b.c']", "6"), ("$.a.x y", "7")],
        *[("$.a.é", "8"), ('$.a.q"r', "9"), ("$['a']['u-v'][1]", "2"), ("$.a.u-v[0]", "1")],
        *[("$.a.0", "3"), ("$.a.b\\c", "4"), ("$.a.b.c", None)],
    ],
)
def test_a_json_path_may_have_any_key(path, answer):
    inner = {"$date": 5, "b.c": 6, "x y": 7, "é": 8, 'q"r': 9, "u-v": [1, 2], "0": 3, "b\\c": 4}
    rows = pl.DataFrame({"x": [json.dumps({"_id": {"$oid": "ab"}, "a": inner})]})
    written = path.replace("\\", "\\\\").replace("'", "\\'")
    assert query(f"select get_json_object(x, '{written}') from primary", rows).item() == answer
