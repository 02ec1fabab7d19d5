"""How a column is coded where no schema says: by its declared type, and the look of its values."""

import polars as pl

from dq.core.errors import DataFault
from dq.ingest.advice import columns_line, yaml_text
from dq.ingest.changes import connect_schemas
from dq.ingest.changes.decoding import decoded
from dq.ingest.changes.placeholders import SPELLINGS
from dq.ingest.options import BASE64, EPOCHS, HEX, PLAIN, ColumnSpec
from dq.ingest.types import field_types, parse_type
from dq.ingest.values.notation import only
from dq.ingest.values.render import rendered

IS_BASE64 = r"^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)$"
IS_NUMBER = r"^(?:-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|(?i:nan|-?infinity))$"
IS_HEX = r"^(?:[0-9a-f]{2})+$"
_SCALE, _VALUE = '"scale":-?[0-9]+', '"value":"[A-Za-z0-9+/=]*"'
IS_SCALED = rf"^\{{(?:{_SCALE},{_VALUE}|{_VALUE},{_SCALE})\}}$"


def has_own_scales(values: pl.Series, bare: pl.Series | None = None) -> bool:
    """Whether they are decimals that each say their scale, which takes no declaration."""
    if isinstance(values.dtype, pl.Struct):
        members = field_types(values.dtype)
        return sorted(members) == ["scale", "value"] and members["value"] in (pl.String, pl.Binary)
    if values.dtype != pl.String or bare is None or not bare.any():
        return False
    return values.filter(bare).str.contains(IS_SCALED).all()


def by_declaration(
    url: str, name: str, values: pl.Series, bare: pl.Series | None, spec: ColumnSpec
) -> pl.Series | None:
    """None if they need no decoding. `bare` marks the text that stands for a JSON number."""
    dtype = parse_type(spec.type) if spec.type else None
    if dtype is None or not values.count():
        return None
    if isinstance(dtype, pl.Decimal):
        coded = _coded_decimals(url, name, values, bare, spec)
        field = connect_schemas.decimal(dtype.precision, dtype.scale)
        return decoded(values, field, coded) if coded.any() else None
    if dtype == pl.Binary:
        return as_base64(url, name, values, spec)
    is_text = values.dtype == pl.String
    counts = values.is_not_null() & values.dtype.is_integer() if bare is None else bare
    if dtype == pl.Date and not spec.format and (is_text or values.dtype.is_integer()):
        days = decoded(values, connect_schemas.DAYS, counts)
        return days.str.strip_suffix("Z") if days.dtype == pl.String else days
    if dtype == pl.Time and counts.any():
        if spec.format not in EPOCHS:
            raise _unclear(url, name, spec, "count milliseconds or less", "epoch_ms", "epoch_us")
        return decoded(values, connect_schemas.time_of_day(EPOCHS[spec.format]), counts)
    return None


def as_base64(url: str, name: str, values: pl.Series, spec: ColumnSpec) -> pl.Series | None:
    """Bytes that were sent as text, under any `binary.handling.mode`."""
    if values.dtype != pl.String:
        return None
    known = values.filter((values != "") & ~values.is_in(SPELLINGS))
    if not spec.format and len(known) and known.str.contains(IS_HEX).all():
        raise _unclear(url, name, spec, "be hex or base64", HEX, BASE64)
    if spec.format == HEX:  # The mark keeps what is not hex from being read as base64.
        unread = values.zip_with(values.is_in(SPELLINGS), "0x:" + values)
        return rendered(values.str.decode("hex", strict=False)).fill_null(unread)
    return values.str.replace_many(["-", "_"], ["+", "/"]).zip_with(
        ~values.is_in(SPELLINGS).fill_null(True), values
    )


def _coded_decimals(
    url: str, name: str, values: pl.Series, bare: pl.Series | None, spec: ColumnSpec
) -> pl.Series:
    """1234 is base64 too, so the column's other values have to tell."""
    if values.dtype != pl.String or spec.format not in (None, BASE64):
        return values.is_not_null() & (values.dtype == pl.Binary)
    text = values if bare is None else only(values, ~bare)
    coded, plain = (text.str.contains(each).fill_null(False) for each in (IS_BASE64, IS_NUMBER))
    if spec.format or not (coded & plain).any():
        return coded
    if (is_coded := (coded & ~plain).any()) == (plain & ~coded).any():
        raise _unclear(url, name, spec, "be digits or base64", PLAIN, BASE64)
    return coded & is_coded


def _unclear(url: str, name: str, spec: ColumnSpec, doubt: str, *formats: str) -> DataFault:
    line = columns_line(name, f"{{type: {yaml_text(str(spec.type))}, format: {formats[0]}}}")
    return DataFault(
        f'{url}: no schema says how column "{name}" is written, and its values may {doubt};'
        f" add {line}, or the same with {formats[1]}"
    )
