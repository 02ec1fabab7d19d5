"""Which changes of a key's type keep every key one key."""

import polars as pl

from dq.core.errors import DataFault
from dq.ingest.advice import type_line
from dq.ingest.types import type_label
from dq.ingest.values.convert import from_text
from dq.ingest.values.notation import Notation
from dq.lake.shape import Shape
from dq.lake.tables.table import DataFile, Files


def require_same_keys(
    name: str, old: pl.DataType, shape: Shape, stored: Files, new: Files, declared: bool
) -> None:
    """As text, 250 and 250.0 are two keys, and a stored number does not say which it was."""
    if shape.types[name] != pl.String:
        return
    is_whole = old.is_integer() or (isinstance(old, pl.Decimal) and old.scale == 0)
    if is_whole and not _is_respelled(name, old, shape, stored, new, declared):
        return
    raise DataFault(
        f'key column "{name}" cannot go from {type_label(old)} to string: a stored key may be '
        f"spelled otherwise in the files, and would be doubled; add {type_line(name, old)} to "
        "quarantine what does not fit, or build the dataset again with `dq rebuild`"
    )


def _is_respelled(
    name: str, old: pl.DataType, shape: Shape, stored: Files, new: Files, declared: bool
) -> bool:
    def keys(file: DataFile) -> pl.Series:
        rows = file.scan()
        value = shape.expressions(rows.collect_schema())[name]
        return rows.select(value.alias("key")).collect().to_series()

    others = [pl.Series(dtype=pl.String)]
    for text in map(keys, new):
        plain = from_text(text, old, Notation(thousands=None)).values.cast(pl.String)
        # Only a declaration can have made a number of a code with a leading zero.
        others.append(plain.filter((plain != text) & (~text.str.contains("^0[0-9]") | declared)))
    respelled = pl.concat(others)
    return len(respelled) > 0 and any(keys(f).is_in(respelled.implode()).any() for f in stored)
