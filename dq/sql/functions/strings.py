"""Functions of text."""

import json
import re
from functools import partial

import polars as pl

from dq.sql import kernels
from dq.sql.conversions import as_written, cast, implicit, unified
from dq.sql.errors import unsupported
from dq.sql.functions.signatures import function, template
from dq.sql.spark_types import BINARY, BOOLEAN, INT, LONG, STRING
from dq.sql.translated import Value, build, listed, literal

_SPACE = literal(" ")
_TO_THE_END = literal(2**31 - 1, INT)
_STRINGS = pl.List(STRING)
# A key after a dot, a key in quotes, or an index. A star would stand for every key.
_JSON_STEP = r"\.(?!\*(?:$|[.\[]))([^.\[]+)(?![^.\[])|\['(?!\*')([^']+)'\]|\[([0-9]+)\]"


def _capped(length: str) -> str:
    return f"CASE WHEN {length} > 1000000 THEN error('too long to build') ELSE {length} END"


for _name in ("trim", "ltrim", "rtrim"):
    template(_name, "s", STRING, f"{_name}({{0}}, ' ')")
    template(_name, "ss", STRING, f"{_name}({{1}}, {{0}})")
template("btrim", "s", STRING, "trim({0}, ' ')")
template("btrim", "ss", STRING, "trim({0}, {1})")
template("octet_length", "s", INT, "strlen({0})")
template("bit_length", "s", INT, "strlen({0}) * 8")
template("left", "si", STRING, "left({0}, CASE WHEN {1} < 0 THEN 0 ELSE {1} END)")
template("right", "si", STRING, "right({0}, CASE WHEN {1} < 0 THEN 0 ELSE {1} END)")
template("contains", "ws", BOOLEAN, "contains({0}, {1})")
template("startswith", "ws", BOOLEAN, "starts_with({0}, {1})")
template("endswith", "ws", BOOLEAN, "ends_with({0}, {1})")
template("instr", "ss", INT, "instr({0}, {1})")
template("locate", "ss", INT, "instr({1}, {0})")
template(
    "locate",
    "ssi",
    INT,
    "CASE WHEN {2} IS NULL THEN 0 WHEN {0} IS NULL OR {1} IS NULL THEN NULL WHEN {2} < 1 THEN 0 "
    "WHEN {0} = '' THEN 1 ELSE coalesce(nullif(instr(substr({1}, {2}), {0}), 0) + {2} - 1, 0) END",
)
template("replace", "ss", STRING, "replace({0}, {1}, '')")
template(
    "replace",
    "sss",
    STRING,
    "CASE WHEN strlen({2}) > strlen({1}) AND (strlen({0}) - strlen(replace({0}, {1}, ''))) "
    "* (strlen({2}) / strlen({1}) - 1) BETWEEN 1e6 AND 1e99 THEN error('too long to build') "
    "ELSE replace({0}, {1}, {2}) END",
)
template("translate", "sss", STRING, "translate({0}, {1}, {2})")
template(
    "repeat",
    "si",
    STRING,
    f"repeat({{0}}, {_capped('{1} * length({0})')} // greatest(length({{0}}), 1))",
)
template("space", "i", STRING, f"repeat(' ', {_capped('{0}')})")
template("ascii", "s", INT, "ascii({0})")
template("chr char", "l", STRING, "CASE WHEN {0} < 0 THEN '' ELSE chr(CAST({0} % 256 AS INT)) END")
template("md5", "s", STRING, "md5({0})")
template("sha sha1", "s", STRING, "sha1({0})")
template(
    "split_part",
    "ssi",
    STRING,
    "CASE WHEN {0} IS NULL OR {1} IS NULL OR {2} IS NULL THEN NULL "
    "WHEN {2} = 0 THEN error('index 0') "
    "WHEN {1} <> '' THEN split_part({0}, {1}, {2}) WHEN abs({2}) = 1 THEN {0} ELSE '' END",
)
template(
    "substring_index",
    "ssi",
    STRING,
    "CASE WHEN {0} IS NULL OR {1} IS NULL OR {2} IS NULL THEN NULL "
    "WHEN {2} = 0 OR {1} = '' THEN '' "
    "WHEN {2} > 0 THEN array_to_string(string_split({0}, {1})[:{2}], {1}) "
    "ELSE array_to_string(string_split({0}, {1})[{2}:], {1}) END",
)
template(
    "find_in_set",
    "ss",
    INT,
    "CASE WHEN {0} || {1} IS NOT NULL "
    "THEN coalesce(list_position(string_split({1}, ','), {0}), 0) END",
)
# DuckDB counts bytes, so other text is refused.
template(
    "levenshtein",
    "ss",
    INT,
    "CASE WHEN strlen({0} || {1}) > length({0} || {1}) THEN error('only ASCII') "
    "ELSE levenshtein({0}, {1}) END",
)


@function("length len char_length character_length", "a")
def _length(value: Value) -> Value:
    if value.type == BINARY:
        return build("CAST(octet_length({0}) AS INT)", INT, value)
    return build("CAST(length({0}) AS INT)", INT, as_written(value))


def change_case(name: str, text: Value) -> Value:
    """Beyond ASCII, one letter can become two, which DuckDB does not do."""
    rest = f"{kernels.PREFIX}{name}({{0}}, [])"
    return build(
        f"CASE WHEN strlen({{0}}) > length({{0}}) THEN {rest} ELSE {name}({{0}}) END", STRING, text
    )


function("upper ucase", "s")(partial(change_case, "upper"))
function("lower lcase", "s")(partial(change_case, "lower"))


@function("initcap", "s")
def _initcap(text: Value) -> Value:
    first = "CASE WHEN word[1] = 'ß' THEN word[1] ELSE upper(word[1]) END"
    words = f"list_transform(string_split({{0}}, ' '), lambda word: {first} || word[2:])"
    return build(f"array_to_string({words}, ' ')", STRING, change_case("lower", text))


@function("substring substr", "si sii")
def _substring(text: Value, position: Value, length: Value = _TO_THE_END) -> Value:
    """Position 0 is 1. A start before the text still uses up the length."""
    if (position.constant or 0) > 0 and (length.constant or 0) > 0:
        return build("substr({0}, {1}, {2})", STRING, text, position, length)
    start = "CASE WHEN {1} < 0 THEN length({0}) + {1} WHEN {1} = 0 THEN 0 ELSE {1} - 1 END"
    piece = "substr({0}, greatest({1}, 0) + 1, greatest({2} + least({1}, 0), 0))"
    offset = build(start, INT, text, position)
    return build(
        f"CASE WHEN {{1}} + {{2}} IS NOT NULL THEN {piece} END", STRING, text, offset, length
    )


@function("overlay", "ssi ssii")
def _overlay(text: Value, new: Value, position: Value, length: Value | None = None) -> Value:
    removed = build(
        "CASE WHEN {0} < 0 THEN {1} ELSE {0} END", INT, length or _length(new), _length(new)
    )
    before = _substring(text, literal(1, INT), build("{0} - 1", INT, position))
    return _concat(before, new, _substring(text, build("{0} + {1}", INT, position, removed)))


def _pad(name: str, text: Value, length: Value, padding: Value = _SPACE) -> Value:
    size = build(f"CASE WHEN {{0}} < 0 THEN 0 ELSE {_capped('{0}')} END", INT, length)
    padded = f"CASE WHEN {{2}} = '' THEN left({{0}}, {{1}}) ELSE {name}({{0}}, {{1}}, {{2}}) END"
    return build(padded, STRING, text, size, padding)


function("lpad", "si sis")(partial(_pad, "lpad"))
function("rpad", "si sis")(partial(_pad, "rpad"))


@function("concat", "aa*")
def _concat(*parts: Value) -> Value:
    if all(isinstance(part.type, pl.List) for part in parts):
        alike = unified(parts)
        present = " AND ".join(f"{part} IS NOT NULL" for part in alike)
        return Value(f"(CASE WHEN {present} THEN flatten([{listed(alike)}]) END)", alike[0].type)
    if all(isinstance(part.constant, str) and part.type == STRING for part in parts):
        return literal("".join(part.constant for part in parts))
    return Value(f"({' || '.join(implicit(part, STRING).sql for part in parts)})", STRING)


@function("concat_ws", "saa*")
def _concat_ws(separator: Value, *parts: Value) -> Value:
    if not any(isinstance(part.type, pl.List) for part in parts):
        return Value(
            f"concat_ws({separator}, {listed(cast(part, STRING) for part in parts)})", STRING
        )
    lists = (
        cast(part, _STRINGS)
        if part.type.is_nested()
        else build("[{0}]", _STRINGS, cast(part, STRING))
        for part in parts
    )
    return join(Value(f"flatten([{listed(lists)}])", _STRINGS), separator)


@function("array_join", "as ass")
def join(array: Value, separator: Value, for_null: Value | None = None) -> Value:
    array = cast(array, _STRINGS)
    if for_null:
        array = build(
            "list_transform({0}, lambda part: coalesce(part, {1}))", _STRINGS, array, for_null
        )
    joined = "coalesce(array_to_string(list_filter({0}, lambda part: part IS NOT NULL), {1}), '')"
    return build(
        f"CASE WHEN {{0}} IS NOT NULL AND {{1}} IS NOT NULL THEN {joined} END",
        STRING,
        array,
        separator,
    )


@function("reverse", "a")
def _reverse(value: Value) -> Value:
    if isinstance(value.type, pl.List):
        return build("{0}[:-:-1]", value.type, value)
    # By code point: DuckDB's own reverse keeps accents with their letters.
    return build(
        "array_to_string(string_split({0}, '')[:-:-1], '')", STRING, implicit(value, STRING)
    )


@function("sha2", "si")
def _sha2(text: Value, bits: Value) -> Value:
    if bits.constant not in (0, 256):
        raise unsupported("a length other than 256")
    return build("sha256({0})", STRING, text)


@function("elt", "iss*")
def _elt(position: Value, *choices: Value) -> Value:
    return build(
        "CASE WHEN {0} > 0 THEN {1}[{0}] END",
        STRING,
        position,
        Value(f"[{listed(choices)}]", _STRINGS),
    )


@function("hex", "a")
def _hex(value: Value) -> Value:
    return build("hex({0})", STRING, implicit(value, LONG if value.type.is_numeric() else STRING))


@function("get_json_object", "ss")
def _json(document: Value, path: Value) -> Value:
    written = path.fixed(str, "the path")
    if not re.fullmatch(rf"\$(?:{_JSON_STEP})*", written):
        raise unsupported("a path that is not like $.a['b.c'][0]")
    steps = (
        f"[{index}]" if index else "." + json.dumps(bare or quoted, ensure_ascii=False)
        for bare, quoted, index in re.findall(_JSON_STEP, written)
    )
    found = "CASE WHEN json_valid({0}) THEN json_extract_string({0}, {1}) END"
    return build(found, STRING, document, literal("$" + "".join(steps)))
