"""Text, or values of another type, as the type that a column has."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from dq.ingest.options import CURRENCY, EPOCHS
from dq.ingest.values import nested, numbers, times
from dq.ingest.values.notation import Notation, only, patched
from dq.ingest.values.render import rendered

NULL_WORDS = ["", "NA", "N/A", "n/a", "NULL", "null", "\\N"]
EACH_TYPE = pl.Struct(
    {"long": pl.Int64, "double": pl.Float64, "boolean": pl.Boolean, "string": pl.String}
)
_BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "1"], True)
_BOOLEANS |= dict.fromkeys(["false", "f", "no", "n", "0"], False)


@dataclass(frozen=True)
class Converted:
    values: pl.Series
    text: pl.Series | None = None  # The originals; NULL where they only spelled a NULL.
    unusual: pl.Series | None = None  # The indices of values that were not plainly of the type.

    def misfits(self) -> pl.Series | None:
        if self.text is None or self.values.null_count() == self.text.null_count():
            return None
        return (self.values.is_null() & self.text.is_not_null()).arg_true()


def from_text(text: pl.Series, dtype: pl.DataType, notation: Notation) -> Converted:
    """Most values take a quick, strict reading; only the rest take the tolerant one."""
    ready = times.truncated(text) if notation.truncates and notation.format not in EPOCHS else text
    values = _read_plain(ready, dtype, notation).alias(text.name)
    if values.null_count() == text.null_count():
        return Converted(values, text)
    unusual = (values.is_null() & text.is_not_null()).arg_true()
    rest = ready.gather(unusual).str.strip_chars()
    if (null := rest.is_in(NULL_WORDS)).any():
        text = patched(text, unusual.filter(null), rest.filter(null).clear(int(null.sum())))
        unusual, rest = unusual.filter(~null), rest.filter(~null)
    if rest.is_empty():
        return Converted(values, text)
    return Converted(patched(values, unusual, _read(rest, dtype, notation)), text, unusual)


def all_plain(
    texts: Mapping[str, pl.Series], dtype: pl.DataType, notation: Notation
) -> dict[str, Converted]:
    """As `from_text` would, for those of these columns that need only the strict reading."""
    every = _read_plain(pl.concat(texts.values(), rechunk=True), dtype, notation)
    found, start = {}, 0
    for name, text in texts.items():
        values, start = every.slice(start, len(text)), start + len(text)
        if values.null_count() == text.null_count():
            found[name] = Converted(values, text)
    return found


def from_typed(values: pl.Series, dtype: pl.DataType, notation: Notation) -> Converted:
    """Never rounds: a value that the type cannot hold is NULL, and keeps its text."""
    if dtype == pl.String and values.dtype == pl.Binary:  # Older writers do not mark text as such.
        return _decoded(values)
    if dtype == pl.String:
        return Converted(rendered(values))
    if values.null_count() == len(values):
        return Converted(nulls(values.name, dtype, len(values)))
    if notation.truncates and values.dtype == pl.Datetime:
        cast = _cast(values.dt.truncate("1us"), dtype, notation.timezone)
    else:
        cast = _cast(values, dtype, notation.timezone)
    if cast is not None and cast.null_count() == values.null_count():
        return Converted(cast)
    text = rendered(values)
    if cast is None:
        exact = Notation(timezone=notation.timezone, rounds=notation.rounds)
        exact = replace(exact, format=notation.format, truncates=notation.truncates)
        cast = from_text(text, dtype, exact).values
    return Converted(cast, text)


def at_clock_changes(text: pl.Series, dtype: pl.DataType, notation: Notation) -> pl.Series:
    """Of some misfits' text, that which is a time that the zone's clocks skip or repeat."""
    if notation.timezone == "UTC" or not (dtype == pl.Datetime or dtype.is_nested()):
        return pl.repeat(False, len(text), eager=True)
    return from_text(text, dtype, replace(notation, timezone="UTC")).values.is_not_null()


def misfit_reasons(
    text: pl.Series, dtype: pl.DataType, notation: Notation, usual: str
) -> pl.Series:
    unclear = (
        f"is a time that the clocks in {notation.timezone} skip or repeat, as for daylight saving;"
        " give it an offset, such as +01:00"
    )
    reasons = pl.Series("reason", [usual, unclear])
    return reasons.gather(at_clock_changes(text, dtype, notation).cast(pl.UInt32))


def _decoded(values: pl.Series) -> Converted:
    try:
        return Converted(values.cast(pl.String))
    except pl.exceptions.ComputeError:
        text = pl.Series([None if v is None else v.decode(errors="replace") for v in values])
        text = only(text, text.cast(pl.Binary) == values)
        return Converted(text, text.fill_null(rendered(values)))


def by_kind(text: pl.Series, bare: pl.Series | None) -> Converted:
    """Each value in the field of `EACH_TYPE` that suits it. Only bare values leave `string`."""
    rest, fields = text if bare is None else only(text, bare), {}
    number = only(rest, ~rest.str.contains("^[-+]?0[0-9]"))
    fields["long"] = numbers.read_plain(number, pl.Int64(), Notation())
    fields["double"] = numbers.read(
        only(number, number.str.contains("[.eE]")), pl.Float64(), Notation()
    )
    fields["boolean"] = _booleans(only(rest, rest.str.contains("^(?i:true|false)$")))
    untyped = fields["long"].is_null() & fields["double"].is_null() & fields["boolean"].is_null()
    struct = pl.DataFrame(fields | {"string": only(text, untyped)}).to_struct(text.name)
    return Converted(only(struct, text.is_not_null()), text)


def nulls(name: str, dtype: pl.DataType, length: int) -> pl.Series:
    return pl.Series(dtype=dtype).clear(length).alias(name)


def _read_plain(text: pl.Series, dtype: pl.DataType, notation: Notation) -> pl.Series:
    if text.null_count() == len(text):
        return nulls(text.name, dtype, len(text))
    if dtype.is_numeric():
        return numbers.read_plain(text, dtype, notation)
    if dtype in (pl.Date, pl.Datetime):
        return times.read_plain(text, dtype, notation)
    if dtype == pl.Boolean:
        return only(text == "true", text.is_in(["true", "false"]))
    if dtype.is_nested():
        return nested.read_plain(text, dtype)
    if dtype == pl.Binary:
        return text.str.decode("base64", strict=False)
    return nulls(text.name, dtype, len(text))


def _read(text: pl.Series, dtype: pl.DataType, notation: Notation) -> pl.Series:
    if dtype.is_numeric():
        bare = numbers.without_currency(text) if notation.format == CURRENCY else text
        return numbers.read(bare, dtype, notation)
    if dtype in (pl.Date, pl.Datetime):
        return times.read(text, dtype, notation)
    if dtype == pl.Boolean:
        return _booleans(text)
    if dtype == pl.Time:
        return text.str.to_time("%H:%M:%S%.f", strict=False)
    if dtype.is_nested():
        inside = Notation(timezone=notation.timezone, rounds=True)
        return nested.read(text, dtype, lambda leaves, leaf: _read_leaves(leaves, leaf, inside))
    return nulls(text.name, dtype, len(text))


def _read_leaves(text: pl.Series, dtype: pl.DataType, notation: Notation) -> pl.Series:
    return text if dtype == pl.String else from_text(text, dtype, notation).values


def _booleans(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().replace_strict(_BOOLEANS, default=None, return_dtype=pl.Boolean)


def _cast(values: pl.Series, dtype: pl.DataType, timezone: str) -> pl.Series | None:
    """The conversions that need no detour through text."""
    source = values.dtype
    if isinstance(source, pl.Datetime) and isinstance(dtype, pl.Datetime):
        if dtype.time_zone and not source.time_zone:
            values = times.in_utc(values, timezone)
    elif not (
        (source.is_integer() and dtype.is_numeric()) or (source.is_float() and dtype == pl.Float64)
    ):
        return None
    cast = values.cast(dtype, strict=False)
    if source.is_integer() and dtype.is_float():
        return only(cast, cast.cast(pl.Int128) == values.cast(pl.Int128))
    return only(cast, cast.cast(values.dtype, strict=False) == values)
