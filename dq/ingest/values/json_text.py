"""JSON whose numbers keep their digits, and patterns that prove a text's shape without parsing."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import islice, pairwise
from typing import Any

import polars as pl

from dq.core.dtypes import leaves
from dq.ingest.limits import MAX_COLUMNS
from dq.ingest.options import folded
from dq.ingest.type_syntax import MAX_NESTING
from dq.ingest.types import field_types, item_type, leaf_count, spelled_like

# In a shape, stands for whole numbers that a double holds too. No column has this type.
SMALL_WHOLE = pl.UInt128()
_UNKNOWN = pl.Null()


class JsonNumber(str):
    """A JSON number, as it was written."""

    __slots__ = ()


class RepeatedKey(ValueError):
    pass


def distinct_members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise RepeatedKey
    return members


_ENCODER = json.JSONEncoder(ensure_ascii=False)
_DECODER = json.JSONDecoder(
    parse_int=lru_cache(4096)(JsonNumber),  # A long list of digits would take 50 times its text.
    parse_float=JsonNumber,
    parse_constant=JsonNumber,
    object_pairs_hook=distinct_members,
)


def load(text: str) -> Any:
    """Raises ValueError for bad JSON, and RecursionError past the limit on nesting."""
    value = _DECODER.decode(text)
    if text.count("[") + text.count("{") > MAX_NESTING or "\\ud" in text or "\\uD" in text:
        dump(value).encode()  # Checks the depth, and that no surrogate stands alone.
    return value


def dump(value: Any, depth: int = 0) -> str:
    if isinstance(value, JsonNumber):
        return str(value)
    if not isinstance(value, dict | list):
        return _ENCODER.encode(value)
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, list):
        return f"[{','.join(dump(item, depth + 1) for item in value)}]"
    return f"{{{','.join(f'{_ENCODER.encode(k)}:{dump(v, depth + 1)}' for k, v in value.items())}}}"


def as_cell(value: Any) -> str | None:
    """A string's own text; anything else as JSON."""
    return value if value is None or isinstance(value, str) else dump(value)


def shape_of(
    values: Iterable[Any], prevailing: bool = False, stored: pl.DataType = _UNKNOWN
) -> pl.DataType:
    """The type that holds all the values. Mixed kinds are text, unless the commonest prevails.

    What cannot be the struct or list that is `stored` has no say: it would hide others' new fields.
    """
    present = [value for value in values if value is not None]
    if isinstance(stored, pl.Struct):
        present = [value for value in present if type(value) is dict and _may_be_struct(value)]
    elif isinstance(stored, pl.List):
        present = [value for value in present if type(value) is list]
    kinds = set(map(type, present))
    if prevailing and len(kinds) > 1:
        kinds = {Counter(map(type, present)).most_common(1)[0][0]}
        present = [value for value in present if type(value) in kinds]
    if kinds == {dict}:
        return _shape_of_objects(present, prevailing, stored)
    if kinds == {list}:
        inner = item_type(stored) if isinstance(stored, pl.List) else _UNKNOWN
        return pl.List(shape_of((item for value in present for item in value), prevailing, inner))
    if kinds == {JsonNumber}:
        shape = _shape_of_numbers(set(present))
        return pl.Int64() if prevailing and shape == SMALL_WHOLE else shape
    if kinds == {bool}:
        return pl.Boolean()
    return pl.String() if kinds else pl.Null()


def _may_be_struct(value: dict[str, Any]) -> bool:
    """No struct holds both `a` and `A`, or a name with a NUL."""
    return len(set(map(folded, value))) == len(value) and "\0" not in "".join(value)


def _shape_of_objects(
    objects: list[dict[str, Any]], prevailing: bool, stored: pl.DataType
) -> pl.DataType:
    members: dict[str, tuple[str, list[Any]]] = {}
    for value in objects:
        if not _may_be_struct(value):
            return pl.String()
        for name, member in value.items():
            members.setdefault(folded(name), (name, []))[1].append(member)
        if len(members) > MAX_COLUMNS:  # That there are too many is all that matters.
            return pl.Struct(dict.fromkeys(islice(members, MAX_COLUMNS + 1), _UNKNOWN))
    fields = field_types(stored) if isinstance(stored, pl.Struct) else {}
    known = {folded(name): dtype for name, dtype in fields.items()}
    return pl.Struct(
        {
            members[key][0]: shape_of(members[key][1], prevailing, known.get(key, _UNKNOWN))
            for key in _in_order(list(members), objects)
        }
    )


def _shape_of_numbers(numbers: set[str]) -> pl.DataType:
    wholes = {number for number in numbers if number.lstrip("-").isdigit()}

    def within(limit: int) -> bool:
        return all(len(number) < 21 and -limit <= int(number) < limit for number in wholes)

    if fractions := numbers - wholes:
        return pl.Float64() if within(2**53) and all(map(_in_range, fractions)) else pl.String()
    return SMALL_WHOLE if within(2**53) else pl.Int64() if within(2**63) else pl.String()


def _in_range(fraction: str) -> bool:
    if value := float(fraction):
        return not math.isinf(value) or fraction.endswith("Infinity")
    return not re.match("[-0.]*[1-9]", fraction)


def _in_order(keys: list[str], objects: list[dict[str, Any]]) -> list[str]:
    """The order that every object keeps, though some leave keys out; else as first seen."""
    pairs = {
        pair: None
        for names in dict.fromkeys(map(tuple, objects))
        for pair in pairwise(map(folded, names))
    }
    rank = {key: number for number, key in enumerate(keys)}
    if all(rank[a] < rank[b] for a, b in pairs):
        return keys
    sorter = TopologicalSorter[str](dict.fromkeys(keys, ()))
    for earlier, later in pairs:
        sorter.add(later, earlier)
    try:
        return list(sorter.static_order())
    except CycleError:
        return keys


def holds(dtype: pl.DataType, shape: pl.DataType) -> bool:
    """Whether the type is the shape, but for more fields and their order."""
    if isinstance(dtype, pl.List) and isinstance(shape, pl.List):
        return holds(item_type(dtype), item_type(shape))
    if isinstance(dtype, pl.Struct) and isinstance(shape, pl.Struct):
        fields = field_types(dtype)
        return all(n in fields and holds(fields[n], t) for n, t in field_types(shape).items())
    return shape in (dtype, pl.Null)


def keeps_values(shape: pl.DataType, dtype: pl.DataType) -> bool:
    """Whether values that were decoded as `shape` give what their own text would as `dtype`."""
    if isinstance(dtype, pl.List) and isinstance(shape, pl.List):
        return keeps_values(item_type(shape), item_type(dtype))
    if isinstance(dtype, pl.Struct) and isinstance(shape, pl.Struct):
        fields = field_types(dtype)
        return all(
            n in fields and keeps_values(t, fields[n]) for n, t in field_types(shape).items()
        )
    if shape.is_float():
        return dtype.scale <= 6 if isinstance(dtype, pl.Decimal) else dtype.is_numeric()
    return not shape.is_nested()


def merged(a: pl.DataType, b: pl.DataType, keep_first: bool = False) -> pl.DataType:
    """The shape of both. Where they clash it is text, or with `keep_first` the first."""
    if a == b or pl.Null in (a, b):
        return b if a == pl.Null else a
    if isinstance(a, pl.List) and isinstance(b, pl.List):
        return pl.List(merged(item_type(a), item_type(b), keep_first))
    if isinstance(a, pl.Struct) and isinstance(b, pl.Struct):
        x, null = field_types(a), pl.Null()
        y = spelled_like(x, field_types(b))
        names = islice(x | y, MAX_COLUMNS + 1)
        return pl.Struct({n: merged(x.get(n, null), y.get(n, null), keep_first) for n in names})
    if SMALL_WHOLE in (a, b) and (other := b if a == SMALL_WHOLE else a) in (pl.Int64, pl.Float64):
        return other
    if keep_first and {a, b} == {pl.Int64(), pl.Float64()}:
        return pl.Float64()
    return a if keep_first else pl.String()


_SPACE = "[ \t]*"
_HEX = "[0-9a-fA-F]"
_PAIR = rf"u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"  # Of surrogates.
_ESCAPE = rf'\\(?:["\\/bfnrt]|u(?:[0-9a-cefA-CEF]{_HEX}|[dD][0-7]){_HEX}{{2}}|{_PAIR})'
# No more digits than `numbers.read` takes for a double without a closer look: 17, and below 1e9.
_SHORT_NUMBERS = [
    r"0\.(?:0{1,19}|0{0,19}[1-9][0-9]{0,16})",
    *(rf"[1-9][0-9]{{{more}}}(?:\.[0-9]{{1,{16 - more}}})?" for more in range(9)),
]
_LEAVES = {
    pl.String(): rf'"(?:[^"\\\x00-\x1f]|{_ESCAPE})*"',
    pl.Int64(): "0|-?[1-9][0-9]{0,17}",
    SMALL_WHOLE: "0|-?[1-9][0-9]{0,14}",
    pl.Float64(): f"0|-?(?:{'|'.join(_SHORT_NUMBERS)})",
    pl.Boolean(): "true|false",
}
_MOST_OPTIONAL = 40  # Matching slows with the square of the keys that may be left out.
_MOST_LEADING = 5  # Keys that may be an object's first. Each is in the pattern twice.
_NOTHING = r"[^\s\S]"


def is_shape(dtype: pl.DataType) -> bool:
    """Whether the type is made only of JSON's own."""
    return all(leaf == pl.Null or leaf in _LEAVES for leaf in leaves(dtype))


def has_shape(text: pl.Series, shape: pl.DataType) -> pl.Series:
    """True only for valid JSON that Polars decodes as `shape` without loss."""
    if leaf_count(shape) > MAX_COLUMNS:
        return text.is_null() & text.is_not_null()
    try:
        matches = pl.first().str.contains(f"^{_SPACE}{_pattern(shape)}{_SPACE}$")
        return text.to_frame().lazy().select(matches).collect().to_series()
    except pl.exceptions.ComputeError:  # The pattern is too large to compile.
        return text.is_null() & text.is_not_null()


def _pattern(shape: pl.DataType) -> str:
    if isinstance(shape, pl.List):
        item = _or_null(item_type(shape))
        # One mention of the item would allow a stray comma; two double the size at each level.
        if len(item) > 100_000:
            return _NOTHING
        return rf"\[(?:{item}(?:,{item})*|{_SPACE})\]"
    if isinstance(shape, pl.Struct) and shape.fields:
        # In a fixed order no key can be repeated.
        members = [
            f"{_SPACE}{_key(name)}{_SPACE}:{_or_null(inner)}"
            for name, inner in field_types(shape).items()
        ]
        optional = "?" if len(members) <= _MOST_OPTIONAL else ""
        pattern = members[0]
        for number, member in enumerate(members[1:], 1):
            pattern += f"(?:,{member}){optional}"
            if optional and number < _MOST_LEADING and len(member) < 10_000:
                pattern = f"(?:{pattern}|{member})"
        return rf"\{{(?:{pattern}){optional}\}}"
    return _LEAVES.get(shape, _NOTHING)


def _or_null(shape: pl.DataType) -> str:
    return f"{_SPACE}(?:{_pattern(shape)}|null){_SPACE}"


def _key(name: str) -> str:
    spellings = {json.dumps(name), json.dumps(name, ensure_ascii=False)}
    escaped = (re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", spelling) for spelling in spellings)
    return f"(?:{'|'.join(sorted(escaped))})"
