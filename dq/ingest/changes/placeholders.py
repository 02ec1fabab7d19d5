"""What Debezium sends in place of a large value that a change has left alone."""

import base64
import hashlib
import uuid

import polars as pl

from dq.ingest.raw import VALUE
from dq.ingest.types import item_type
from dq.ingest.values.render import rendered

TEXT = "__debezium_unavailable_value"
BYTES = TEXT.encode()
SPELLINGS = [TEXT, base64.b64encode(BYTES).decode(), BYTES.hex()]
_UUID = str(uuid.UUID(bytes=hashlib.md5(BYTES, usedforsecurity=False).digest(), version=3))
_SHAPES = [  # A geometry's and a geography's.
    base64.b64encode(bytes.fromhex("0101000020E6100000" + point)).decode()
    for point in ("000000FC83D797C1000000FC83D797C1", "0C21E7FDFF7F66401842CEFBFF7F5640")
]
_MEMBERS = [f'"{each}"' for each in (*SPELLINGS, _UUID, *_SHAPES)]
# As JSON text: a list of text, a list of numbers, and an hstore.
_WHOLE = [*SPELLINGS, *(f"[{each}]" for each in _MEMBERS), str(list(BYTES)).replace(" ", "")]
_WHOLE += [f'{{"{TEXT}":{space}"{TEXT}"}}' for space in ("", " ")]


def may_hold(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Binary) or dtype.is_nested()


def among(values: pl.Series) -> pl.Series:
    values = values.alias(VALUE)
    if values.dtype == pl.String:
        return values.is_in(_WHOLE).fill_null(False)
    if values.dtype == pl.Binary:
        return values.is_in([BYTES]).fill_null(False)
    if not values.dtype.is_nested():
        return pl.repeat(False, len(values), eager=True)
    if isinstance(values.dtype, pl.List) and (
        (item := item_type(values.dtype)).is_numeric() or item.is_temporal()
    ):  # Each item is one of its bytes, in whatever unit the items have.
        counts = pl.element().to_physical().cast(pl.Float64)
        ratios = values.list.eval((counts / counts.first() * BYTES[0]).round())
        return (ratios == pl.Series([list(map(float, BYTES))])).fill_null(False)
    return rendered(values).str.contains_any(_MEMBERS).fill_null(False)
