"""Java's date patterns, such as `dd/MM/yyyy`, as Spark reads and writes them."""

import re
from collections.abc import Iterator

import polars as pl

from dq.sql.errors import SqlError
from dq.sql.instants import assemble, find_zone, from_utc

_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august"]
_MONTHS += ["september", "october", "november", "december"]
_TWO_DIGITS = {"M": "month", "L": "month", "d": "day", "H": "hour", "m": "minute", "s": "second"}
_TWO_DIGITS |= {"h": "clock12", "K": "hour12", "k": "clock24"}
_OFFSETS = {1: "[0-9]{2}(?:[0-9]{2})?", 2: "[0-9]{4}", 3: "[0-9]{2}:[0-9]{2}"}
_STRFTIME = {
    **{"yy": "%y", "y": "%-Y", "yyy": "%-Y", "yyyy": "%Y", "D": "%-j", "DDD": "%j", "a": "%p"},
    **{"M": "%-m", "MM": "%m", "MMM": "%b", "MMMM": "%B", "d": "%-d", "dd": "%d"},
    **{"L": "%-m", "LL": "%m", "LLL": "%b", "LLLL": "%B"},
    **{"H": "%-H", "HH": "%H", "h": "%-I", "hh": "%I", "m": "%-M", "mm": "%M"},
    **{"s": "%-S", "ss": "%S", "E": "%a", "EE": "%a", "EEE": "%a", "EEEE": "%A"},
    **{"Q": "%q", "QQ": "0%q", "QQQ": "Q%q", "q": "%q", "qq": "0%q"},
}
_OF_THE_ZONE = ("X", "XX", "XXX", "x", "xx", "xxx", "Z", "ZZ", "ZZZ", "z", "zzz", "VV")


def read(text: pl.Series, pattern: str, zone: str = "UTC") -> pl.Series:
    """Timestamps in UTC; NULL where the whole text does not fit the pattern."""
    shape = "".join(_shapes(pattern))
    try:
        fields = text.str.extract_groups(f"(?i)^(?<all>{shape})$").struct.unnest()
    except pl.exceptions.ComputeError:
        raise SqlError(f"the date pattern '{pattern}' repeats a field or leaves a [ open") from None
    matched = fields["all"].is_not_null()
    for name, last in {"clock12": 12, "hour12": 11, "clock24": 24}.items():
        if name in fields:
            hours = fields[name].cast(pl.Int64)
            matched &= hours.is_between(int(name != "hour12"), last).fill_null(True)
            fields = fields.with_columns(hour=hours % (24 if last == 24 else 12))
    if "noon" in fields:
        later = (fields["noon"].str.to_lowercase() == "pm").cast(pl.Int64) * 12
        hours = fields["hour"].cast(pl.Int64) if "hour" in fields else later
        if "clock12" in fields or "hour12" in fields:
            hours += later
        matched &= (hours // 12 * 12 == later).fill_null(True)
        fields = fields.with_columns(hour=hours)
    if "short_year" in fields:
        fields = fields.with_columns(year=pl.col("short_year").cast(pl.Int64) + 2000)
    if "name" in fields:
        numbers = {name[:3]: number for number, name in enumerate(_MONTHS, 1)}
        month = pl.col("name").str.head(3).str.to_lowercase()
        fields = fields.with_columns(month=month.replace_strict(numbers, default=None))
    return assemble(fields, matched, zone)


def write(instants: pl.Series, pattern: str, zone: str = "UTC") -> pl.Series:
    """`date_format`."""
    parts = [pl.lit("")]
    for token, literal in _tokens(pattern):
        if literal:
            parts.append(pl.lit(token))
        elif token in _STRFTIME:
            parts.append(pl.col("at").dt.strftime(_STRFTIME[token]))
        elif token in _OF_THE_ZONE:
            parts.append(_zone_text(token, zone))
        elif token[0] == "S" and len(token) <= 9:
            parts.append(pl.col("at").dt.strftime("%9f").str.head(len(token)))
        elif token not in "[]":
            raise _unsupported(token, pattern)
    written = pl.when(pl.col("at").is_not_null()).then(pl.concat_str(parts))
    times = pl.DataFrame({"at": from_utc(instants, find_zone(zone) or 0), "utc": instants})
    return times.select(written).to_series()


def _zone_text(token: str, zone: str) -> pl.Expr:
    if token[0] == "z" and isinstance(region := find_zone(zone), str):
        return pl.col("utc").dt.convert_time_zone(region).dt.strftime("%Z")
    if token[0] in "zV":
        return pl.lit(zone)
    east = (pl.col("at") - pl.col("utc")).dt.total_minutes()
    hours, minutes = (n.cast(pl.String).str.zfill(2) for n in (east.abs() // 60, east.abs() % 60))
    if token in ("X", "x"):
        minutes = minutes.replace("00", "")
    sign = pl.when(east < 0).then(pl.lit("-")).otherwise(pl.lit("+"))
    offset = pl.concat_str(sign, hours, pl.lit(":" * (token in ("XXX", "xxx"))), minutes)
    return pl.when(east == 0).then(pl.lit("Z")).otherwise(offset) if token[0] == "X" else offset


def _tokens(pattern: str) -> Iterator[tuple[str, bool]]:
    """Runs of one letter, brackets and literal text, with whether each is literal."""
    for found in re.finditer(r"(?s)'((?:[^']|'')*)'|(([a-zA-Z])\3*|[\[\]'#{}])|.", pattern):
        if found[1] is not None:
            yield found[1].replace("''", "'") or "'", True
        else:
            yield found[0], found[2] is None


def _shapes(pattern: str) -> Iterator[str]:
    for token, literal in _tokens(pattern):
        if literal:
            yield pl.escape_regex(token)
        elif shape := _shape(token[0], len(token)):
            yield shape
        else:
            raise _unsupported(token, pattern)


def _shape(letter: str, count: int) -> str | None:
    match letter, count:
        case "[", _:
            return "(?:"
        case "]", _:
            return ")?"
        case "y", 2:
            return "(?<short_year>[0-9]{2})"
        case "y", 1 | 3 | 4:
            return f"(?<year>[0-9]{{{count},{4 if count == 4 else 6}}})"
        case "M" | "L", 3 | 4:
            return f"(?<name>{'|'.join(name[:3] if count == 3 else name for name in _MONTHS)})"
        case _, 1 | 2 if letter in _TWO_DIGITS:
            return f"(?<{_TWO_DIGITS[letter]}>[0-9]{{{count},2}})"
        case "S", _ if count <= 9:
            return f"(?<fraction>[0-9]{{1,{count}}})"
        case "a", 1:
            return "(?<noon>am|pm)"
        case "X" | "x", 1 | 2 | 3:
            return f"(?<zone>{'Z|' if letter == 'X' else ''}[+-]{_OFFSETS[count]})"
        case "Z", 1 | 2 | 3:
            return f"(?<zone>[+-]{_OFFSETS[2]})"
        case ("V", 2) | ("z", 1 | 2 | 3):
            return "(?<zone>[a-z0-9_/:+-]+)"
    return None


def _unsupported(token: str, pattern: str) -> SqlError:
    hint = {"Y": ": a year is yyyy", "D": ": a day of the month is dd"}.get(token[0], "")
    return SqlError(f"{token} in the date pattern '{pattern}' is not supported{hint}")
