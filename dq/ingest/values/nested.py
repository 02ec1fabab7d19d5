"""Structs and lists, from JSON text."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from dq.ingest.raw import frame_of
from dq.ingest.types import field_types, item_type, spelled_like
from dq.ingest.values import json_text
from dq.ingest.values.notation import Evidence, only

ReadLeaves = Callable[[pl.Series, pl.DataType], pl.Series]
_INVALID = object()


def read_plain(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    if not json_text.is_shape(dtype):
        return pl.Series(dtype=dtype).clear(len(text))
    return only(text, json_text.has_shape(text, dtype)).str.json_decode(dtype)


def read(text: pl.Series, dtype: pl.DataType, read_leaves: ReadLeaves) -> pl.Series:
    """NULL for a value of which any part does not fit."""
    values, lost = _built([_loaded(value) for value in text], dtype, read_leaves)
    return only(values, ~lost)


def survey(text: pl.Series, stored: pl.DataType) -> Evidence:
    found = Evidence([("most keys", text.str.count_matches('":', literal=True).max() or 0)])
    for kind, opening in (("struct", "{"), ("list", "[")):
        rest = text.filter(text.str.starts_with(opening))
        found[kind] = len(rest)
        found.update({(kind, shape): 1 for shape in shapes_of(rest, stored=stored)})
    return found


def shapes_of(text: pl.Series, **choices: Any) -> Iterator[pl.DataType]:
    """A few values suggest a shape; only those that it does not cover are parsed as well."""
    for limit in (100, 1000, len(text)):
        if text.is_empty():
            return
        loaded = (value for value in map(_loaded, text.head(limit)) if value is not _INVALID)
        yield (shape := json_text.shape_of(loaded, **choices))
        text = text.slice(limit)
        text = text.filter(~json_text.has_shape(text, shape))


def _loaded(text: str | None) -> Any:
    try:
        return None if text is None else json_text.load(text)
    except (ValueError, RecursionError):
        return _INVALID


def _built(
    values: list[Any], dtype: pl.DataType, leaves: ReadLeaves
) -> tuple[pl.Series, pl.Series]:
    """The typed values, and where something was lost."""
    present = pl.Series([value is not None for value in values], dtype=pl.Boolean)
    if isinstance(dtype, pl.Struct):
        built, lost = _structs(values, field_types(dtype), leaves)
    elif isinstance(dtype, pl.List):
        built, lost = _lists(values, item_type(dtype), leaves)
    else:
        built = leaves(pl.Series(map(json_text.as_cell, values), dtype=pl.String), dtype)
        lost = built.is_null()
    return only(built, present), lost & present


def _structs(
    values: list[Any], fields: dict[str, pl.DataType], leaves: ReadLeaves
) -> tuple[pl.Series, pl.Series]:
    """The work follows the members that are there, which may be few of the fields."""
    members: dict[str, dict[int, Any]] = {name: {} for name in fields}
    unfit = []
    for row, given in enumerate(values):
        if isinstance(value := _respelled(given, fields), dict) and value.keys() <= fields.keys():
            for name, member in value.items():
                members[name][row] = member
        else:
            unfit.append(row)
    by_type = defaultdict(list)
    for name, dtype in fields.items():
        by_type[dtype].append(name)
    columns = {}
    for dtype, names in by_type.items():
        built, lost = _built([m for name in names for m in members[name].values()], dtype, leaves)
        rows = pl.Series([row for name in names for row in members[name]], dtype=pl.UInt32)
        unfit += rows.filter(lost).to_list()
        start = 0
        for name in names:
            count = len(members[name])
            own = spread(built.slice(start, count), rows.slice(start, count), len(values))
            columns[name], start = own.alias(name), start + count
    structs = frame_of([columns[name] for name in fields], len(values)).to_struct()
    return structs, structs.is_null().scatter(sorted(set(unfit)), True)


def spread(values: pl.Series, rows: pl.Series, length: int) -> pl.Series:
    """The values at these rows, which ascend, and NULL at the others."""
    if len(values) == length:
        return values
    if values.dtype in (pl.Int64, pl.Float64, pl.Boolean, pl.String):  # Several times as fast.
        return values.clear(length).scatter(rows, values)
    places = pl.Series(range(len(rows)), dtype=pl.UInt32)
    return values.gather(places.clear(length).scatter(rows, places))


def _respelled(value: Any, fields: dict[str, pl.DataType]) -> Any:
    if not isinstance(value, dict) or value.keys() <= fields.keys():
        return value
    respelled = spelled_like(fields, value)
    return respelled if len(respelled) == len(value) else value


def _lists(
    values: list[Any], dtype: pl.DataType, leaves: ReadLeaves
) -> tuple[pl.Series, pl.Series]:
    lists = [value if isinstance(value, list) else [] for value in values]
    items, lost = _built([item for found in lists for item in found], dtype, leaves)
    lengths = pl.Series(map(len, lists), dtype=pl.Int64)
    wrong = pl.Series([not isinstance(value, list) for value in values], dtype=pl.Boolean)
    return regrouped(items, lengths), wrong | regrouped(lost, lengths).list.any()


def regrouped(items: pl.Series, lengths: pl.Series) -> pl.Series:
    """Consecutive items, as lists of the given lengths."""
    rows = pl.DataFrame({"length": lengths}).with_row_index("row")
    owners = rows.select(pl.col("row").repeat_by("length").explode(empty_as_null=False)).to_series()
    lists = pl.DataFrame({"row": owners, "items": items}).group_by("row").agg("items")
    found = rows.join(lists, on="row", how="left", maintain_order="left")["items"]
    return found.zip_with(found.is_not_null(), items.clear().implode())
