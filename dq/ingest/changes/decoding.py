"""Debezium's coded numbers and times as the values that they stand for."""

from datetime import date
from decimal import Context, Decimal

import polars as pl

from dq.ingest.changes.connect_schemas import SCALED, Field
from dq.ingest.raw import VALUE, frame_of
from dq.ingest.type_syntax import MAX_PRECISION
from dq.ingest.values.convert import from_text
from dq.ingest.values.nested import regrouped
from dq.ingest.values.notation import Notation, only, patched
from dq.ingest.values.render import rendered

FIRST_DAY, LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))
DAY = 86_400
WIDTH = 16  # The bytes of the widest whole number that Polars has.
_PADDING = pl.Series([byte * count for byte in (b"\0", b"\xff") for count in range(WIDTH + 1)])
_EXACT = Context(prec=200_000)  # PostgreSQL's numbers have fewer digits.
LONGEST_SCALE = 16_383


def decoded(values: pl.Series, field: Field, coded: pl.Series | None = None) -> pl.Series:
    """Typed if all of them are. Otherwise text, in which what cannot be decoded stays as it came.

    `coded` marks the values to decode, if some are not to be.
    """
    assert field.wire
    values = values.alias(VALUE)
    wire = _as(values if coded is None else only(values, coded), field.wire)
    found = _values(wire, field).alias(VALUE)
    if found.null_count() == values.null_count():
        return found
    return rendered(found).fill_null(rendered(values))


def _as(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """NULL for what is not of that type."""
    if values.dtype == dtype or values.dtype.is_integer() and dtype.is_integer():
        return values.cast(dtype, strict=False)
    if dtype == pl.String:
        return rendered(values)
    if dtype == SCALED:
        text = pl.Struct({"scale": pl.Int64, "value": pl.String})  # It is the quick one to read.
        if values.dtype != text:
            values = from_text(rendered(values), text, Notation()).values
        scale, value = values.struct.unnest()
        return pl.DataFrame([scale, value.str.decode("base64", strict=False)]).to_struct()
    return from_text(rendered(values), dtype, Notation()).values


def _values(wire: pl.Series, field: Field) -> pl.Series:
    """NULL for what stands for no value, such as an infinite date."""
    match field.coding:
        case "decimal":
            return _decimals(wire, field.digits, field.dtype)
        case "scaled":
            return _of_any_scale(wire)
        case "days":
            return only(wire, wire.is_between(FIRST_DAY, LAST_DAY)).cast(pl.Int32).cast(pl.Date)
        case "epoch":
            days = wire // 10**field.digits // DAY
            known = only(wire, days.is_between(FIRST_DAY, LAST_DAY))
            return (known * 10 ** max(6 - field.digits, 0)).cast(field.dtype)
        case "time":
            return _times(wire, field.digits)
        case "iso":  # The Z is there for the format's sake: the column has no zone.
            return wire.str.strip_suffix("Z")
        case "list":
            items = wire.explode(empty_as_null=False, keep_nulls=False)
            found, lengths = _values(items, field.members["item"]), wire.list.len().fill_null(0)
            lost = regrouped(found.is_null() & items.is_not_null(), lengths).list.any()
            return only(regrouped(found, lengths), wire.is_not_null() & ~lost)
        case "struct":
            members, whole = [], wire.is_not_null()
            for given, member in zip(wire.struct.unnest(), field.members.values(), strict=True):
                members.append(found := _values(given.alias(VALUE), member).alias(given.name))
                whole &= found.is_null() == given.is_null()
            return only(frame_of(members, len(wire)).to_struct(), whole)
    return wire


def _decimals(unscaled: pl.Series, scale: int, dtype: pl.DataType) -> pl.Series:
    """Of big-endian two's complements. As exact text, if the type does not hold them all."""
    sizes = unscaled.bin.size().cast(pl.Int64)
    unscaled, sizes = only(unscaled, sizes > 0), only(sizes, sizes > 0)
    if 0 <= scale <= MAX_PRECISION and (sizes <= WIDTH).all():
        is_negative = (unscaled >= pl.Series([b"\x80"])).cast(pl.Int64)
        padded = _PADDING.gather(WIDTH - sizes + is_negative * (WIDTH + 1)) + unscaled
        whole = padded.bin.reinterpret(dtype=pl.Int128, endianness="big")
        digits = whole.cast(pl.Decimal(MAX_PRECISION, 0), strict=False)
        if digits.null_count() == unscaled.null_count():
            unit = pl.Series([Decimal(1).scaleb(-scale)], dtype=pl.Decimal(MAX_PRECISION, scale))
            exact = digits * unit
            typed = exact.cast(dtype, strict=False)
            return typed if typed.null_count() == exact.null_count() else rendered(exact)
    return pl.Series([_spelled(each, scale) for each in unscaled], dtype=pl.String)


def _spelled(unscaled: bytes | None, scale: int) -> str | None:
    if unscaled is None or abs(scale) > LONGEST_SCALE:
        return None
    return f"{Decimal(int.from_bytes(unscaled, 'big', signed=True)).scaleb(-scale, _EXACT):f}"


def _of_any_scale(wire: pl.Series) -> pl.Series:
    """As text, which keeps each value's own digits."""
    parts = wire.struct.unnest().with_row_index().drop_nulls()
    found = pl.Series(dtype=pl.String).clear(len(wire))
    groups = [
        some.select("index", text=_decimals(some["value"], scale, pl.String()))
        for (scale,), some in parts.partition_by("scale", as_dict=True).items()
    ]
    if not groups:
        return found
    every = pl.concat(groups).sort("index")
    return patched(found, every["index"], every["text"])


def _times(counts: pl.Series, digits: int) -> pl.Series:
    """As 21:54:17.028861. One that is no time of day has a sign, or more hours."""
    seconds, fractions = counts.abs() // 10**digits, counts.abs() % 10**digits
    nanoseconds = seconds % DAY * 10**9 + fractions * 10 ** (9 - digits)
    text = rendered(nanoseconds.cast(pl.Time))
    if ((counts >= 0) & (seconds < DAY)).all():
        return text
    sign = (counts < 0).replace_strict({True: "-", False: ""}, default=None)
    return sign + (seconds // 3600).cast(pl.String).str.zfill(2) + text.str.slice(2)
