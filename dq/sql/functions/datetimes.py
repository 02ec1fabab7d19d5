"""Functions of dates and timestamps. They work in the session's zone, whose clock stands still."""

from functools import partial

import polars as pl

from dq.sql import arithmetic, kernels, zones
from dq.sql.constants import UNITS
from dq.sql.conversions import cast, implicit
from dq.sql.errors import unknown
from dq.sql.functions.signatures import function, template
from dq.sql.spark_types import DATE, DOUBLE, INT, LONG, MONTHS, STRING, TIMESTAMP
from dq.sql.translated import CLOCK, NOTHING, NOW, TODAY, ZONE, Value, build, literal

_DEFAULT_PATTERN = literal("yyyy-MM-dd HH:mm:ss")
_PARTS = {
    "year": ("y years yr yrs", "year({0})"),
    "yearofweek": ("", "isoyear({0})"),
    "quarter": ("qtr", "quarter({0})"),
    "month": ("mon mons months", "month({0})"),
    "weekofyear": ("week w weeks", "weekofyear({0})"),
    "day": ("d days", "day({0})"),
    "dayofweek": ("dow", "dayofweek({0}) + 1"),
    "dayofweek_iso": ("dow_iso", "isodow({0})"),
    "dayofyear": ("doy", "dayofyear({0})"),
    "hour": ("h hours hr hrs", "hour({0})"),
    "minute": ("m min mins minutes", "minute({0})"),
}
_DATE_UNITS = {"year": "year", "yyyy": "year", "yy": "year", "quarter": "quarter", "week": "week"}
_DATE_UNITS |= {"month": "month", "mon": "month", "mm": "month"}
_TIME_UNITS = _DATE_UNITS | {"dd": "day"} | {unit: unit for unit in UNITS}
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]

for _name in ("year", "quarter", "month", "weekofyear", "day", "dayofweek", "dayofyear"):
    template(_name, "d", INT, _PARTS[_name][1])
for _name in ("hour", "minute", "second"):
    template(_name, "t", INT, f"{_name}({zones.local(Value('{0}', TIMESTAMP))})")
template("dayofmonth", "d", INT, "day({0})")
template("weekday", "d", INT, "isodow({0}) - 1")
template("now current_timestamp localtimestamp", "", TIMESTAMP, CLOCK)
template("current_date curdate", "", DATE, TODAY)
template("current_timezone", "", STRING, ZONE)
template("date_add dateadd", "di", DATE, "{0} + {1}")
template("date_sub", "di", DATE, "{0} - {1}")
template("datediff date_diff", "dd", INT, "{0} - {1}")
template("add_months", "di", DATE, "CAST({0} + to_months({1}) AS DATE)")
template("last_day", "d", DATE, "last_day({0})")
template("make_date", "iii", DATE, "TRY_CAST(printf('%04d-%d-%d', {0}, {1}, {2}) AS DATE)")
template("unix_date", "d", INT, "{0} - DATE '1970-01-01'")
template("date_from_unix_date", "i", DATE, "DATE '1970-01-01' + {0}")
template("unix_seconds", "t", LONG, "floor(epoch_us({0}) / 1e6)")
template("unix_millis", "t", LONG, "floor(epoch_us({0}) / 1e3)")
template("unix_micros", "t", LONG, "epoch_us({0})")
template("timestamp_millis", "l", TIMESTAMP, "make_timestamp({0} * 1000)")
template("timestamp_micros", "l", TIMESTAMP, "make_timestamp({0})")
function("timestamp_seconds", "n")(partial(cast, target=TIMESTAMP))


def _read(target: pl.DataType, value: Value, pattern: Value | None = None) -> Value:
    if pattern and value.type not in (DATE, TIMESTAMP):
        written = pattern.fixed(str, "the pattern")
        value = kernels.call("parse", implicit(value, STRING), written, zoned=True)
    elif target == DATE and value.type.is_numeric():
        value = cast(value, STRING)
    return cast(value, target)


function("to_date", "a as")(partial(_read, DATE))
function("to_timestamp try_to_timestamp", "a as")(partial(_read, TIMESTAMP))


@function("unix_timestamp", " a as")
@function("to_unix_timestamp", "a as")
def _unix_timestamp(value: Value = NOW, pattern: Value = _DEFAULT_PATTERN) -> Value:
    return build("epoch_us({0}) // 1000000", LONG, _read(TIMESTAMP, value, pattern))


@function("date_format", "ts")
def _format(instant: Value, pattern: Value) -> Value:
    return kernels.call("format", instant, pattern.fixed(str, "the pattern"), zoned=True)


@function("from_unixtime", "l ls")
def _from_unixtime(seconds: Value, pattern: Value = _DEFAULT_PATTERN) -> Value:
    return _format(cast(seconds, TIMESTAMP), pattern)


def _change_zone(kernel: str, instant: Value, zone: Value) -> Value:
    return kernels.call(kernel, instant, zone.fixed(str, "the zone"))


function("to_utc_timestamp", "ts")(partial(_change_zone, "to_utc"))
function("from_utc_timestamp", "ts")(partial(_change_zone, "from_utc"))


@function("date_part datepart", "st")
def _part(field: Value, instant: Value) -> Value:
    name, instant = field.fixed(str, "the field").lower(), zones.local(instant)
    if name in ("second", "s", "sec", "seconds", "secs"):
        seconds = "CAST(CAST(microsecond({0}) AS DECIMAL(8,0)) * 0.000001 AS DECIMAL(8,6))"
        return build(seconds, pl.Decimal(8, 6), instant)
    for part, (synonyms, text) in _PARTS.items():
        if name in (part, *synonyms.split()):
            return build(f"CAST({text} AS INT)", INT, instant)
    raise unknown("field of a date called", name, _PARTS)


def _truncate(value: Value, unit: Value, units: dict[str, str]) -> Value:
    name = units.get(unit.fixed(str, "the unit").lower())
    if not name:
        return cast(NOTHING, value.type)
    if value.type == DATE:
        return build(f"CAST(date_trunc('{name}', {{0}}) AS DATE)", DATE, value)
    shown = zones.local(value)
    start = build(f"CAST(date_trunc('{name}', {{0}}) AS TIMESTAMP)", TIMESTAMP, shown)
    if name in _DATE_UNITS or name == "day":
        return zones.instant(start)
    return build("{0} - ({1} - {2})", TIMESTAMP, value, shown, start)  # An hour may come twice.


function("trunc", "ds")(lambda day, unit: _truncate(day, unit, _DATE_UNITS))
function("date_trunc", "st")(lambda unit, instant: _truncate(instant, unit, _TIME_UNITS))


@function("next_day", "ds")
def _next_day(day: Value, weekday: Value) -> Value:
    name = weekday.fixed(str, "the day of the week").lower()
    for number, full in enumerate(_WEEKDAYS, 1):
        if name in (full, full[:2], full[:3]):
            return build(f"{{0}} + CAST(({number + 6} - isodow({{0}})) % 7 + 1 AS INT)", DATE, day)
    return cast(NOTHING, DATE)


@function("months_between", "tt ttb")
def _months_between(end: Value, start: Value, rounded: Value | None = None) -> Value:
    end, start = zones.local(end), zones.local(start)
    months = "date_diff('month', {1}, {0})"
    whole = "day({0}) = day({1}) OR day({0}) = day(last_day({0})) AND day({1}) = day(last_day({1}))"
    into_month = "date_diff('second', date_trunc('month', {0}), {0})"
    exact = f"{months} + ({into_month} - {into_month.format('{1}')}) / {31 * 86_400}"
    if rounded is None or rounded.fixed(bool, "whether to round"):
        exact = f"round({exact}, 8)"
    return build(f"CASE WHEN {whole} THEN {months} ELSE {exact} END", DOUBLE, end, start)


def _unit(unit: Value) -> tuple[pl.DataType, int]:
    units = UNITS | {"quarter": (MONTHS, 3)}
    name = unit.fixed(str, "the unit").lower()
    if name not in units:
        raise unknown("unit", name, units)
    return units[name]


@function("timestampadd dateadd date_add", "sit")
def _add(unit: Value, amount: Value, instant: Value) -> Value:
    dtype, size = _unit(unit)
    return arithmetic.apply("+", instant, build(f"CAST({{0}} AS BIGINT) * {size}", dtype, amount))


@function("timestampdiff datediff date_diff", "stt")
def _difference(unit: Value, start: Value, end: Value) -> Value:
    """Whole units that have passed, on the zone's clocks."""
    start, end = zones.local(start), zones.local(end)
    dtype, size = _unit(unit)
    if dtype != MONTHS:
        return build(f"(epoch_us({{1}}) - epoch_us({{0}})) // {size}", LONG, start, end)
    # Java's way: drop an unfinished last day, then count with months of 32 days.
    last = build(
        "CAST({1} AS DATE) + CASE WHEN {1} > {0} AND CAST({1} AS TIME) < CAST({0} AS TIME) THEN -1 "
        "WHEN {1} < {0} AND CAST({1} AS TIME) > CAST({0} AS TIME) THEN 1 ELSE 0 END",
        DATE,
        start,
        end,
    )
    days = "date_diff('month', CAST({0} AS DATE), {1}) * 32 + day({1}) - day({0})"
    return build(f"({days}) // {32 * size}", LONG, start, last)


@function("make_timestamp", "iiiiif")
def _make_timestamp(*parts: Value) -> Value:
    day = "TRY_CAST(printf('%04d-%d-%d', {0}, {1}, {2}) AS DATE)"
    valid = "{3} BETWEEN 0 AND 23 AND {4} BETWEEN 0 AND 59 AND {5} BETWEEN 0 AND 60"
    time = "to_microseconds(CAST(round(({3} * 3600 + {4} * 60 + {5}) * 1e6) AS BIGINT))"
    return zones.instant(build(f"CASE WHEN {valid} THEN {day} + {time} END", TIMESTAMP, *parts))
