"""What is inside Polars' nested types."""

from collections.abc import Callable, Iterator

import polars as pl


def instance(dtype: pl.DataType | type[pl.DataType] | pl.datatypes.DataTypeClass) -> pl.DataType:
    return dtype if isinstance(dtype, pl.DataType) else dtype()


def item_type(dtype: pl.List | pl.Array) -> pl.DataType:
    return instance(dtype.inner)


def field_types(dtype: pl.Struct) -> dict[str, pl.DataType]:
    return {field.name: instance(field.dtype) for field in dtype.fields}


def leaves(dtype: pl.DataType) -> Iterator[pl.DataType]:
    """The types within its structs and lists, or else itself."""
    if isinstance(dtype, pl.Struct):
        yield from (leaf for inner in field_types(dtype).values() for leaf in leaves(inner))
    else:
        yield from leaves(item_type(dtype)) if isinstance(dtype, pl.List | pl.Array) else [dtype]


def with_leaves(dtype: pl.DataType, change: Callable[[pl.DataType], pl.DataType]) -> pl.DataType:
    if isinstance(dtype, pl.Struct):
        return pl.Struct({n: with_leaves(inner, change) for n, inner in field_types(dtype).items()})
    if isinstance(dtype, pl.List):
        return pl.List(with_leaves(item_type(dtype), change))
    return change(dtype)
