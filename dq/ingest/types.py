"""Type names as users write them, and which types hold which others without loss."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

import polars as pl

from dq.core.dtypes import field_types, instance, item_type, with_leaves
from dq.ingest.options import folded
from dq.ingest.type_syntax import MAX_PRECISION, TypeName, read_type_name, spell_field

T = TypeVar("T")
TIMESTAMP = pl.Datetime("us", "UTC")

_BY_NAME: dict[str, pl.DataType] = {
    "string": pl.String(), "boolean": pl.Boolean(), "binary": pl.Binary(), "null": pl.Null(),
    "byte": pl.Int8(), "short": pl.Int16(), "int": pl.Int32(), "long": pl.Int64(),
    "uint8": pl.UInt8(), "uint16": pl.UInt16(), "uint32": pl.UInt32(), "uint64": pl.UInt64(),
    "float": pl.Float32(), "double": pl.Float64(),
    "date": pl.Date(), "timestamp": TIMESTAMP, "timestamp_ntz": pl.Datetime("us"),
    "time": pl.Time(), "duration": pl.Duration("us"),
}  # fmt: skip
_NAMES = {dtype.base_type(): name for name, dtype in _BY_NAME.items()}
_NAMES |= {pl.Categorical: "string", pl.Enum: "string"}

# The most digits that a value of each integer type has.
_DIGITS: dict[object, int] = {
    pl.Int8: 3, pl.UInt8: 3, pl.Int16: 5, pl.UInt16: 5,
    pl.Int32: 10, pl.UInt32: 10, pl.Int64: 19, pl.UInt64: 20,
}  # fmt: skip


def parse_type(text: str) -> pl.DataType:
    """Raises ValueError for text that names no type."""
    return _built(read_type_name(text))


def _built(name: TypeName) -> pl.DataType:
    if name.kind == "decimal":
        return pl.Decimal(*name.digits)
    fields = {field: _built(inner) for field, inner in name.fields}
    if name.kind == "list":
        return pl.List(fields["item"])
    return pl.Struct(fields) if name.kind == "struct" else _BY_NAME[name.kind]


def type_name(dtype: pl.DataType) -> str:
    """The name that `parse_type` reads back, for every type that the lake stores."""
    dtype = instance(dtype)
    if isinstance(dtype, pl.Decimal):
        return f"decimal({dtype.precision},{dtype.scale})"
    if isinstance(dtype, pl.List | pl.Array):
        return f"list<{type_name(item_type(dtype))}>"
    if isinstance(dtype, pl.Struct):
        fields = (f"{spell_field(name)}:{type_name(t)}" for name, t in field_types(dtype).items())
        return f"struct<{','.join(fields)}>"
    if isinstance(dtype, pl.Datetime):
        return "timestamp" if dtype.time_zone else "timestamp_ntz"
    return _NAMES.get(dtype.base_type()) or str(dtype).lower()


def type_label(dtype: pl.DataType | str) -> str:
    """For messages. A struct's fields are left out: the keys of a JSON map are values."""
    name = dtype if isinstance(dtype, str) else type_name(dtype)
    lists, struct, _ = name.partition("struct<")
    return f"{lists}struct{'>' * lists.count('<')}" if struct else name


def leaf_count(dtype: object) -> int:
    """How many plain columns it takes to hold the type."""
    if isinstance(dtype, pl.Struct):
        return sum(leaf_count(field.dtype) for field in dtype.fields)
    return leaf_count(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else 1


def widened(a: pl.DataType, b: pl.DataType) -> pl.DataType | None:
    """The type that holds both, or None.

    Two answers depend on the values, so whoever converts them must check: a double holds a long
    only up to 2**53, and a timestamp holds a date as its midnight in some time zone.
    """
    a, b = instance(a), instance(b)
    if a == b or b == pl.Null:
        return a
    if a == pl.Null:
        return b
    if isinstance(a, pl.List) and isinstance(b, pl.List):
        item = widened(item_type(a), item_type(b))
        return None if item is None else pl.List(item)
    if isinstance(a, pl.Struct) and isinstance(b, pl.Struct):
        return _widened_struct(field_types(a), field_types(b))
    if a.is_numeric() and b.is_numeric():
        return _widened_number(a, b)
    if {a.base_type(), b.base_type()} == {pl.Date, pl.Datetime}:
        return b if a == pl.Date else a
    # Whole numbers have one spelling, so 12345 can join 02134 as text.
    if pl.String in (a, b) and any(t.is_integer() or _is_whole_decimal(t) for t in (a, b)):
        return pl.String()
    return None


def _is_whole_decimal(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Decimal) and dtype.scale == 0


def spelled_like(known: Iterable[str], fields: Mapping[str, T]) -> dict[str, T]:
    """Delta tells no two fields by their letter case, so the first spelling stands."""
    spellings = {folded(name): name for name in known}
    return {spellings.get(folded(name), name): value for name, value in fields.items()}


def _widened_struct(a: dict[str, pl.DataType], b: dict[str, pl.DataType]) -> pl.DataType | None:
    fields, b = {}, spelled_like(a, b)
    for name in a | b:
        if (dtype := widened(a.get(name, pl.Null()), b.get(name, pl.Null()))) is None:
            return None
        fields[name] = dtype
    return pl.Struct(fields)


def _widened_number(a: pl.DataType, b: pl.DataType) -> pl.DataType | None:
    if a.is_float() or b.is_float():
        return None if a.is_decimal() or b.is_decimal() else pl.Float64()
    if a.is_integer() and b.is_integer():
        common = pl.concat([pl.DataFrame(schema={"": t}) for t in (a, b)], how="vertical_relaxed")
        if common.dtypes[0].base_type() in _DIGITS:
            return common.dtypes[0]
    (whole_a, scale_a), (whole_b, scale_b) = _digits(a), _digits(b)
    whole, scale = max(whole_a, whole_b), max(scale_a, scale_b)
    return pl.Decimal(whole + scale, scale) if whole + scale <= MAX_PRECISION else None


def _digits(dtype: pl.DataType) -> tuple[int, int]:
    """How many digits a type has before and after the point."""
    if isinstance(dtype, pl.Decimal):
        return (dtype.precision or MAX_PRECISION) - dtype.scale, dtype.scale
    return _DIGITS.get(dtype.base_type(), MAX_PRECISION + 1), 0


def storable(dtype: pl.DataType) -> pl.DataType:
    """With text for the type of NULL alone, which many Delta readers refuse."""
    return with_leaves(dtype, lambda leaf: pl.String() if leaf == pl.Null else leaf)
