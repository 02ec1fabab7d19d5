"""Spark's reading of text as dates and timestamps. Results are in UTC and carry no zone."""

import re
from datetime import date, datetime
from functools import lru_cache

import polars as pl

# What Spark trims before a cast: spaces and control characters.
BLANKS = "".join(map(chr, [*range(33), 127]))
INSTANT = pl.Datetime("us")
DAY = 86_400_000_000

_DATE = (
    r"(?s)^(?<year>[+-]?[0-9]{4,7})(?:-(?<month>[0-9]{1,2})(?:-(?<day>[0-9]{1,2})(?:[ T].*)?)?)?$"
)
_TIMESTAMP = (
    r"^(?<year>[+-]?[0-9]{4,6})(?:-(?<month>[0-9]{1,2})(?:-(?<day>[0-9]{1,2})"
    r"(?:[ T](?<hour>[0-9]{1,2})(?::(?<minute>[0-9]{1,2})(?::(?<second>[0-9]{1,2})"
    r"(?:\.(?<fraction>[0-9]*))?(?<zone>[^0-9.].*)?)?)?)?)?)?$"
)
_OFFSET = re.compile(r"(?:UTC|GMT|UT)?([+-])(\d\d?)(?::?(\d\d)(?::?(\d\d))?|:(\d))?", re.ASCII)
_SHORT_ZONES = {
    "Z": "UTC",
    "UT": "UTC",
    "PST": "America/Los_Angeles",
    "CST": "America/Chicago",
    "AST": "America/Anchorage",
    "JST": "Asia/Tokyo",
    "IST": "Asia/Kolkata",
    "CTT": "Asia/Shanghai",
    "BST": "Asia/Dhaka",
    "ECT": "Europe/Paris",
    "BET": "America/Sao_Paulo",
    "AET": "Australia/Sydney",
    "NST": "Pacific/Auckland",
}
_DEFAULTS = {"year": 1970, "month": 1, "day": 1, "hour": 0, "minute": 0, "second": 0}


def read_dates(text: pl.Series) -> pl.Series:
    """`CAST(text AS DATE)`."""
    fields = text.str.strip_chars(BLANKS).str.extract_groups(_DATE).struct.unnest()
    return assemble(fields, fields["year"].is_not_null()).cast(pl.Date)


def read_timestamps(text: pl.Series, today: date, zone: str = "UTC") -> pl.Series:
    """`CAST(text AS TIMESTAMP)`. `today` and `zone` are for text that does not give its own."""
    dated = text.str.strip_chars(BLANKS).str.replace(r"^(?:T|([0-9]{1,2}:))", f"{today} $1")
    fields = dated.str.extract_groups(_TIMESTAMP).struct.unnest()
    return assemble(fields, fields["year"].is_not_null(), zone)


def assemble(fields: pl.DataFrame, matched: pl.Series, zone: str = "UTC") -> pl.Series:
    """Instants from columns of `_DEFAULTS`, `fraction` and `zone`; NULL where there is none."""
    numbers = fields.lazy().with_columns(
        **{
            name: pl.col(name).cast(pl.Int64).fill_null(default) if name in fields else default
            for name, default in _DEFAULTS.items()
        }
    )
    year, month, day, hour, minute, second = (pl.col(name).cast(pl.Int64) for name in _DEFAULTS)
    days = _month_start(year, month) + day - 1
    valid = month.is_between(1, 12) & (day >= 1) & (days < _month_start(year, month + 1))
    valid &= (year.abs() < 262_000) & (hour < 24) & (minute < 60) & (second < 60)
    micros = days * DAY + (hour * 3600 + minute * 60 + second) * 1_000_000
    if "fraction" in fields:
        micros += pl.col("fraction").fill_null("").str.pad_end(6, "0").str.head(6).cast(pl.Int64)
    local = numbers.with_columns(at=pl.when(valid & matched).then(micros).cast(INSTANT))
    instants = local.select("at").collect().to_series()
    if "zone" in fields and fields["zone"].count():
        return _from_zones(instants, fields["zone"].fill_null(zone))
    return to_utc(instants, find_zone(zone) or 0)


def _month_start(year: pl.Expr, month: pl.Expr) -> pl.Expr:
    """Days since 1970, counting years from March so that the leap day comes last."""
    years = year + (month - 3) // 12
    leap_days = years // 4 - years // 100 + years // 400
    return years * 365 + leap_days + (153 * ((month - 3) % 12) + 2) // 5 - 719_468


def _from_zones(local: pl.Series, zones: pl.Series) -> pl.Series:
    rows = pl.DataFrame({"at": local, "zone": zones}).with_row_index()
    instants = local.clear(len(local))
    for (name,), part in rows.group_by("zone"):
        if (zone := find_zone(name.strip())) is not None:
            instants.scatter(part["index"], to_utc(part["at"], zone))
    return instants


def zone_name(now: datetime) -> str:
    """The zone of a clock, as `find_zone` takes it."""
    return getattr(now.tzinfo, "key", None) or (f"{now:%z}" if now.utcoffset() else "UTC")


@lru_cache(maxsize=1024)
def find_zone(name: str) -> int | str | None:
    """A Java zone id as seconds east of UTC or as a region, if it is valid."""
    if found := _OFFSET.fullmatch(name):
        hours, minutes, seconds = int(found[2]), int(found[3] or found[5] or 0), int(found[4] or 0)
        total = hours * 3600 + minutes * 60 + seconds
        valid = minutes < 60 and seconds < 60 and total <= 18 * 3600
        return (-total if found[1] == "-" else total) if valid else None
    region = _SHORT_ZONES.get(name, name)
    if region in ("UTC", "GMT"):
        return 0
    try:
        pl.Series(dtype=INSTANT).dt.replace_time_zone(region)
    except pl.exceptions.ComputeError:
        return None
    return region if region[:1].isalpha() else None


def to_utc(local: pl.Series, zone: int | str) -> pl.Series:
    """Clock times in a zone as instants. A time that was skipped uses the offset before it."""
    if isinstance(zone, int):
        return _shifted(local, -zone * 1_000_000)

    def placed(times: pl.Series) -> pl.Series:
        return times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").cast(
            INSTANT
        )

    if (found := placed(local)).null_count() == local.null_count():
        return found
    return found.fill_null(_shifted(placed(_shifted(local, -DAY)), DAY))


def from_utc(instants: pl.Series, zone: int | str) -> pl.Series:
    """Instants as clock times in a zone."""
    if isinstance(zone, int):
        return _shifted(instants, zone * 1_000_000)
    return instants.dt.convert_time_zone(zone).dt.replace_time_zone(None)


def _shifted(times: pl.Series, micros: int) -> pl.Series:
    return (times.cast(pl.Int64) + micros).cast(INSTANT)
