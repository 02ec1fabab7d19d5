"""From the shapes of a column's JSON values to its type.

An object whose keys are values, such as ids, is a map. As a struct it would take a field for each
key in every row, so it stays JSON text.
"""

from functools import reduce

import polars as pl

from dq.core.errors import DataFault
from dq.ingest.advice import type_line
from dq.ingest.limits import MAX_COLUMNS, MAX_SPARSE_KEYS
from dq.ingest.types import field_types, item_type, leaf_count
from dq.ingest.values import json_text
from dq.ingest.values.notation import Evidence

SPARSE = 10  # No value has more than one in so many of the keys.
FEW_NEW_FIELDS = 100  # A stored struct may gain these on one date, however wide it is.


class TooManyFields(DataFault):
    """A stored struct turns out to be a map."""


def inferred(found: Evidence, kind: str) -> pl.DataType:
    return _storable("", _shape(found, kind), pl.Null(), _most_fields(found))


def grown(name: str, stored: pl.DataType, found: Evidence) -> pl.DataType:
    shape = _shape(found, "struct" if stored == pl.Struct else "list")
    both = json_text.merged(stored, shape, keep_first=True)
    return _storable(name, both, stored, _most_fields(found))


def _shape(found: Evidence, kind: str) -> pl.DataType:
    shapes = [key[1] for key in found if key[0] == kind]
    return reduce(json_text.merged, shapes) if shapes else pl.Null()


def _most_fields(found: Evidence) -> int:
    keys = max((key[1] for key in found if key[0] == "most keys"), default=0)
    return min(max(MAX_SPARSE_KEYS, SPARSE * keys), MAX_COLUMNS)


def _storable(name: str, shape: pl.DataType, stored: pl.DataType, most: int) -> pl.DataType:
    """No format stores a struct without fields, so that stays JSON text too."""
    if isinstance(shape, pl.List):
        item = item_type(stored) if isinstance(stored, pl.List) else pl.Null()
        return pl.List(_storable(name, item_type(shape), item, most))
    if not isinstance(shape, pl.Struct):
        return pl.Int64() if shape == json_text.SMALL_WHOLE and shape != stored else shape
    known = field_types(stored) if isinstance(stored, pl.Struct) else {}
    fields = field_types(shape).items()
    struct = pl.Struct({n: _storable(name, t, known.get(n, pl.Null()), most) for n, t in fields})
    count = leaf_count(struct)
    if not known:
        return struct if 0 < count <= most else pl.String()
    if len(fields) > MAX_COLUMNS or count > max(most, leaf_count(stored) + FEW_NEW_FIELDS):
        raise TooManyFields(
            f'column "{name}" would have more than {most:,} fields, as when an object is keyed by'
            f" ids; to keep it as JSON text, add {type_line(name, pl.String())}"
        )
    return struct
