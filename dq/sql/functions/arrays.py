"""Functions of arrays and structs."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import polars as pl

from dq.sql.conversions import cast, implicit, unified
from dq.sql.errors import SqlError
from dq.sql.functions.signatures import function
from dq.sql.spark_types import BOOLEAN, INT, LONG, NULL, STRING, element, widest
from dq.sql.translated import Value, build, condition, listed, literal

HIGHER_ORDER = ("exists", "forall", "filter", "transform")
_DISTINCT = "list_filter({0}, lambda each, place: list_position({0}, each) = place)"


def higher_order(name: str, array: Value, parameters: str, body: Value) -> Value:
    if name not in HIGHER_ORDER:
        raise SqlError(f"{name} is not supported with a lambda")
    if name == "filter":
        return Value(f"list_filter({array}, {parameters}: {implicit(body, BOOLEAN)})", array.type)
    each = body if name == "transform" else implicit(body, BOOLEAN)
    results = Value(f"list_transform({array}, {parameters}: {each})", pl.List(each.type))
    if name == "transform":
        return results
    decisive = name == "exists"
    return condition(
        f"CASE WHEN list_contains({{0}}, {decisive}) THEN {decisive} "
        f"WHEN list_count({{0}}) = len({{0}}) THEN {not decisive} END",
        results,
    )


def as_array(value: Value) -> Value:
    """The argument, checked to be an array."""
    return cast(value, pl.List(NULL if value.type == NULL else element(value.type)))


def _with_member(array: Value, member: Value) -> tuple[Value, Value]:
    kinds = {element(as_array(array).type), member.type} - {NULL}
    if STRING in kinds and len(kinds) > 1:
        raise SqlError("the value must have the type of the array's elements")
    return cast(array, pl.List(widest(kinds))), cast(member, widest(kinds))


@function("array", "a*")
def _make(*members: Value) -> Value:
    return Value(f"[{listed(unified(members))}]", pl.List(widest(m.type for m in members)))


@function("named_struct", "saa*")
def _struct(*parts: Value) -> Value:
    names, members = [name.fixed(str, "a field's name") for name in parts[::2]], parts[1::2]
    if not len(set(names)) == len(names) == len(members):
        raise SqlError("each value needs a name of its own")
    packed = ", ".join(f"f{position} := {member}" for position, member in enumerate(members))
    dtype = pl.Struct({name: member.type for name, member in zip(names, members, strict=True)})
    return Value(f"struct_pack({packed})", dtype)


@function("struct", "aa*")
def row(*members: Value, names: Sequence[str] = ()) -> Value:
    given = [*names, *[""] * len(members)]
    pairs = ((literal(given[i] or f"col{i + 1}"), member) for i, member in enumerate(members))
    return _struct(*chain.from_iterable(pairs))


@function("array_contains", "aa")
def _contains(array: Value, member: Value) -> Value:
    return condition(
        "CASE WHEN list_contains({0}, {1}) THEN true "
        "WHEN {1} IS NOT NULL AND list_count({0}) = len({0}) THEN false END",
        *_with_member(array, member),
    )


@function("array_position", "aa")
def _position(array: Value, member: Value) -> Value:
    found = "CAST(coalesce(list_position({0}, {1}), 0) AS BIGINT)"
    present = "{0} IS NOT NULL AND {1} IS NOT NULL"
    return build(f"CASE WHEN {present} THEN {found} END", LONG, *_with_member(array, member))


@function("sort_array", "a ab")
def _sort(array: Value, ascending: Value | None = None) -> Value:
    rising = ascending is None or ascending.fixed(bool, "the direction")
    order = "'ASC', 'NULLS FIRST'" if rising else "'DESC', 'NULLS LAST'"
    return _apply(f"list_sort({{0}}, {order})", "array", array)


def _of_two(text: str, left: Value, right: Value) -> Value:
    left, right = unified([as_array(left), as_array(right)])
    present = "{0} IS NOT NULL AND {1} IS NOT NULL"
    return build(
        _DISTINCT, left.type, build(f"CASE WHEN {present} THEN {text} END", left.type, left, right)
    )


def _apply(text: str, gives: str | pl.DataType, array: Value, *rest: Value) -> Value:
    array = as_array(array)
    if isinstance(gives, str):
        gives = array.type if gives == "array" else element(array.type)
    return build(text, gives, array, *rest)


_SIMPLE: list[tuple[str, str, str | pl.DataType, str]] = [
    ("size cardinality", "a", INT, "CAST(coalesce(len({0}), -1) AS INT)"),
    ("array_size", "a", INT, "CAST(len({0}) AS INT)"),
    ("get", "ai", "element", "CASE WHEN {1} >= 0 THEN {0}[CAST({1} AS BIGINT) + 1] END"),
    (
        "element_at try_element_at",
        "ai",
        "element",
        "{0}[CASE WHEN {1} = 0 THEN error('index 0') ELSE {1} END]",
    ),
    ("array_min", "a", "element", "list_min({0})"),
    ("array_max", "a", "element", "list_max({0})"),
    ("array_distinct", "a", "array", _DISTINCT),
    ("array_compact", "a", "array", "list_filter({0}, lambda each: each IS NOT NULL)"),
    ("array_sort", "a", "array", "list_sort({0}, 'ASC', 'NULLS LAST')"),
]
for _names, _signature, _gives, _text in _SIMPLE:
    function(_names, _signature)(partial(_apply, _text, _gives))
for _names, _text in {
    "array_union": "list_concat({0}, {1})",
    "array_intersect": "list_filter({0}, lambda each: list_position({1}, each) IS NOT NULL)",
    "array_except": "list_filter({0}, lambda each: list_position({1}, each) IS NULL)",
}.items():
    function(_names, "aa")(partial(_of_two, _text))


@function("array_remove", "aa")
def _remove(array: Value, member: Value) -> Value:
    array, member = _with_member(array, member)
    others = "list_filter({0}, lambda each: each IS DISTINCT FROM {1})"
    return build(f"CASE WHEN {{1}} IS NOT NULL THEN {others} END", array.type, array, member)


@function("arrays_overlap", "aa")
def _overlap(left: Value, right: Value) -> Value:
    return condition(
        "CASE WHEN list_has_any({0}, {1}) THEN true WHEN len({0}) * len({1}) = 0 "
        "OR list_count({0}) + list_count({1}) = len({0}) + len({1}) THEN false END",
        *unified([as_array(left), as_array(right)]),
    )


@function("slice", "aii")
def _slice(array: Value, start: Value, length: Value) -> Value:
    first, count = start.fixed(int, "the start"), length.fixed(int, "the length")
    if first == 0 or count < 0:
        raise SqlError("the start counts from 1, and the length cannot be negative")
    rest = f"CASE WHEN len({{0}}) < {-first} THEN [] ELSE {{0}}[{first}:] END"
    return _apply(f"({rest})[:{count}]", "array", array)
