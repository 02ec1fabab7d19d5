"""Dates and timestamps as people write them."""

import re

import polars as pl

from dq.core.errors import ConfigError
from dq.ingest.options import EPOCHS
from dq.ingest.values import numbers
from dq.ingest.values.notation import Evidence, Notation, count, only

_DAY = "(?:0?[1-9]|[12][0-9]|3[01])"
_MONTH = "(?:0?[1-9]|1[0-2])"
_YEAR = "[0-9]{4}"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = (
    "(?i-u:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_YEAR_FIRST = f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}"
_YEAR_LAST = f"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}"
_DAY_NAME = rf"{_DAY}\.?[- /]{_NAME}\.?[- /]{_YEAR}"
_NAME_DAY = rf"{_NAME}\.? {_DAY},? {_YEAR}"
_DATE = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_DAY_NAME}|{_NAME_DAY}"
_ZONE = "[Zz]|UTC|GMT|[-+](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?"
_CLOCK = (
    "(?:(?:[Tt]|,? +)(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    "(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)?"
    f"(?:[ \u202f]?(?<half>[AaPp])[Mm])? ?(?<zone>{_ZONE})?)?"
)
_SHORT_YEAR = f"^[0-9]{{1,2}}[-/. ](?:{_DAY}|{_NAME})[-/. ][0-9]{{2}}{_CLOCK}$"
_ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO = _ISO_DATE + r"[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?"
_ISO_ZONE = "(?:Z|[-+](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?)"
_MICROS_A_DAY = 86_400_000_000
_YEARS = (-719_162 * _MICROS_A_DAY, 2_932_897 * _MICROS_A_DAY - 1)
ARROW_VALUES = 20_000  # Fewer do not repay its import.

_text = pl.col("text")


def read_plain(text: pl.Series, dtype: pl.DataType, notation: Notation) -> pl.Series:
    """ISO 8601: with offsets if the first value has one, and otherwise without."""
    if any(not written.startswith("%Y-%m-%d") for written in _formats(notation)):
        return pl.Series(text.name, dtype=dtype).clear(len(text))
    if dtype == pl.Date:
        iso = only(text, text.str.contains(f"^{_ISO_DATE}$"))
        return iso.str.to_date("%Y-%m-%d", strict=False)
    zoned = bool(re.fullmatch(_ISO + _ISO_ZONE, str(text.first(ignore_nulls=True))))
    large = len(text) >= ARROW_VALUES
    if not large or (micros := _by_arrow(text, zoned)) is None:
        iso = only(text, text.str.contains(f"^{_ISO}{_ISO_ZONE * zoned}$"))
        if not large or (micros := _by_arrow(iso, zoned)) is None:
            spaced = iso.str.replace("T", " ", literal=True).str.replace("Z", "+00", literal=True)
            pattern = "%Y-%m-%d %H:%M:%S%.f" + "%#z" * zoned
            micros = spaced.str.to_datetime(pattern, time_unit="us", strict=False).to_physical()
    return _instants(micros, pl.Series([0]) if zoned else None, dtype, notation)


def _by_arrow(text: pl.Series, zoned: bool) -> pl.Series | None:
    """Eight times as fast as Polars, but all or nothing."""
    import pyarrow as pa

    if (text.str.len_bytes() < len("2026-06-26T13:05:07") + zoned).any():  # It takes a bare hour.
        return None
    try:
        values = text.to_arrow(compat_level=pl.CompatLevel.oldest())
        return pl.Series(values.cast(pa.timestamp("us", "UTC" if zoned else None))).to_physical()
    except pa.ArrowInvalid:
        return None


def truncated(text: pl.Series) -> pl.Series:
    return text.str.replace(r"(:?[0-9]{2}[.,][0-9]{6})[0-9]+", "${1}")


def read(text: pl.Series, dtype: pl.DataType, notation: Notation) -> pl.Series:
    """A date may come with a midnight, and a timestamp without a time."""
    if notation.format:
        # A typed file's values come back from a repair in ISO 8601.
        iso = only(text, text.str.contains(f"^{_ISO_DATE}") & ("%Y-%d" not in notation.format))
        own = _instants(*_by_format(text, notation.format, notation.truncates), dtype, notation)
        return (
            own.fill_null(read(iso, dtype, Notation(timezone=notation.timezone)))
            if iso.count()
            else own
        )
    pattern = f"^(?<text>{_DATE}|[0-9]{{8}}){_CLOCK}$"
    parts = text.str.extract_groups(pattern).struct.unnest()
    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null())
        .then(hour.fill_null(0))
        .when(hour.is_between(1, 12))
        .then(hour % 12 + 12 * (half == "p").cast(pl.Int64))
    )
    minute, second, fraction = (pl.col(n).fill_null("0") for n in ("minute", "second", "fraction"))
    fraction = fraction.str.strip_chars_end("0")
    local = _micros(_day(notation.day_first), hour, minute, second, fraction)
    micros = parts.select(pl.when(fraction.str.len_bytes() <= 6).then(local)).to_series()
    values = _instants(micros, _offset(parts["zone"]), dtype, notation)
    for written in _formats(notation):
        values = _instants(*_by_format(text, written), dtype, notation).fill_null(values)
    return values


def survey(text: pl.Series, notation: Notation) -> Evidence:
    """Tally dates and timestamps, and the values that tell whether the day comes first."""
    found = Evidence()
    for written in _formats(notation):
        fits = _by_format(text, written)[0].is_not_null()
        found["timestamp" if re.search("%[-_]?[HIRTXcs+]", written) else "date"] += count(fits)
        text = text.filter(~fits)
    found["short year"] = count(text.str.contains(_SHORT_YEAR))
    text = text.filter(text.str.contains(f"^(?:{_DATE}){_CLOCK}$"))
    if text.is_empty():
        return found
    timed = text.str.contains(":", literal=True)
    midnight = text.str.contains(r"[T ](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)$")
    found["date"] += count(~timed)
    found["midnight"] = count(midnight)
    found["timestamp"] += count(timed & ~midnight)
    found["beyond microseconds"] = count(text.str.contains(r":[0-9]{2}[.,][0-9]{6}0*[1-9]"))
    if (text := text.filter(text.str.contains(f"^{_YEAR_LAST}"))).is_empty():
        return found
    first, second = (text.str.extract("^([0-9]+).([0-9]+)", n).cast(pl.Int8) for n in (1, 2))
    found["vote", "day"] = count((first > 12) & (second <= 12))
    found["vote", "month"] = count((first <= 12) & (second > 12))
    unsure = (first <= 12) & (second <= 12) & (first != second)
    found["ambiguous", "date"] = count(unsure & ~text.str.contains(r"^[0-9]+\."))
    return found


def _formats(notation: Notation) -> list[str]:
    every = (
        [notation.format] if notation.format else [notation.date_format, notation.timestamp_format]
    )
    return [written for written in every if written]


def _by_epoch(text: pl.Series, digits: int, truncates: bool) -> pl.Series:
    """NULL past the years 1 to 9999, which is where a wrong unit lands."""
    whole = numbers.read_plain(text, pl.Int64(), Notation())
    if whole.null_count() == text.null_count():
        count = whole.cast(pl.Decimal(38, 9)).to_physical()
    else:
        count = numbers.read(text, pl.Decimal(38, 9), Notation()).to_physical()
    unit = pl.Series([10 ** (digits + 3)], dtype=pl.Int128)
    micros = (count // unit).cast(pl.Int64, strict=False)
    exact = micros if truncates else only(micros, (count % unit).cast(pl.Int64) == 0)
    return only(exact, micros.is_between(*_YEARS))


def _by_format(
    text: pl.Series, written: str, truncates: bool = False
) -> tuple[pl.Series, pl.Series | None]:
    """Microseconds on the clock, and their offsets from UTC if the format has them."""
    if written in EPOCHS:
        return _by_epoch(text, EPOCHS[written], truncates), pl.Series([0])
    pattern = written.replace(".%f", "%.f")  # Python's spelling of a fraction.
    try:
        if re.search("%[-_]?[HIRTXcs+]", pattern):
            parsed = text.str.to_datetime(pattern, time_unit="us", strict=False)
        else:
            parsed = text.str.to_date(pattern, strict=False).cast(pl.Datetime("us"))
    except pl.exceptions.PolarsError as error:
        raise ConfigError(f'"{written}" is not a usable pattern for dates or times') from error
    # %Y would take the 26 of 03/04/26 for a year in antiquity.
    exact = (parsed.dt.year() >= 1000) & ~text.str.contains(r"\.[0-9]{6}0*[1-9]")
    zoned = "%s" in pattern or getattr(parsed.dtype, "time_zone", None)
    return only(parsed, exact).to_physical(), pl.Series([0]) if zoned else None


def _day(day_first: bool | None) -> pl.Expr:
    numbered = _text.str.to_lowercase().str.replace("([a-z]{3})[a-z]*", "${1}")
    numbered = numbered.str.replace_many(_MONTHS, [str(n) for n in range(1, 13)])
    dashed = numbered.str.replace_all("[-/., ]+", "-")
    orders = {
        _YEAR_FIRST: "%Y-%m-%d",
        _YEAR_LAST: "%m-%d-%Y" if day_first is False else "%d-%m-%Y",
        _DAY_NAME: "%d-%m-%Y",
        _NAME_DAY: "%m-%d-%Y",
        "[0-9]{8}": "%Y%m%d",
    }
    day = pl.coalesce(
        pl.when(_text.str.contains(f"^{shape}$")).then(dashed).str.to_date(order, strict=False)
        for shape, order in orders.items()
    )
    if day_first is not None:
        return day
    # Dots put the day first. Otherwise, with nothing to go by, the two orders must not disagree.
    either = _text.str.contains(f"^{_YEAR_LAST}$") & ~_text.str.contains(".", literal=True)
    other = pl.when(either).then(dashed).str.to_date("%m-%d-%Y", strict=False)
    return pl.when(other.is_null() | (other == day)).then(day)


def _micros(day: pl.Expr, *clock: pl.Expr) -> pl.Expr:
    *whole, fraction = clock
    hour, minute, second = (part.cast(pl.Int64) for part in whole)
    micros = fraction.str.head(6).str.pad_end(6, "0").cast(pl.Int64)
    seconds = (hour * 60 + minute) * 60 + second
    return day.cast(pl.Int64) * _MICROS_A_DAY + seconds * 1_000_000 + micros


def _offset(zone: pl.Series) -> pl.Series:
    known = {}
    for name in zone.drop_nulls().unique():
        digits = re.sub(r"\D", "", name).ljust(4, "0")
        minutes = int(digits[:2]) * 60 + int(digits[2:])
        known[name] = minutes * 60_000_000 * (-1 if name[0] == "-" else 1)
    if len(zone) == 1:
        return pl.Series([known.get(zone[0])], dtype=pl.Int64)
    return zone.replace_strict(known, default=None, return_dtype=pl.Int64)


def _instants(
    micros: pl.Series, offsets: pl.Series | None, dtype: pl.DataType, notation: Notation
) -> pl.Series:
    if not isinstance(dtype, pl.Datetime):
        return only(micros // _MICROS_A_DAY, micros % _MICROS_A_DAY == 0).cast(pl.Date)
    clock = micros.cast(pl.Datetime("us"))
    bare = in_utc(clock, notation.timezone) if dtype.time_zone else clock
    if offsets is None:
        return bare.cast(dtype)
    return (micros - offsets).fill_null(bare.to_physical()).cast(pl.Datetime("us")).cast(dtype)


def in_utc(clock: pl.Series, timezone: str) -> pl.Series:
    """NULL for a time that a change of the clocks skips or repeats."""
    local = clock.dt.replace_time_zone(timezone, ambiguous="null", non_existent="null")
    return local.dt.convert_time_zone("UTC")
