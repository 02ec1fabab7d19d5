"""LIKE, and the functions that take a Java regular expression."""

import re

import polars as pl

from dq.sql import kernels
from dq.sql.conversions import as_written, implicit
from dq.sql.errors import SqlError
from dq.sql.functions.signatures import function
from dq.sql.functions.strings import change_case
from dq.sql.spark_types import INT, STRING
from dq.sql.translated import Value, build, condition, literal

_FIRST_GROUP = literal(1, INT)
_NO_LIMIT = literal(-1, INT)


@function("like", "ws")
def like(value: Value, pattern: Value, escape: str = "\\", fold_case: bool = False) -> Value:
    sides = [as_written(value), implicit(pattern, STRING)]
    if len(escape) != 1:
        raise SqlError("ESCAPE takes one character")
    if isinstance(pattern.constant, str):
        escaped = re.findall(f"(?s){re.escape(escape)}(.?)", pattern.constant)
        if not set(escaped) <= {"%", "_", escape}:
            raise SqlError(f"in a LIKE pattern, {escape} may only come before %, _ or itself")
    if fold_case:
        sides = [change_case("lower", side) for side in sides]
    return condition("{0} LIKE {1} ESCAPE {2}", *sides, literal(escape))


@function("ilike", "ws")
def _ilike(value: Value, pattern: Value) -> Value:
    return like(value, pattern, fold_case=True)


def _regex(pattern: Value) -> str:
    return pattern.fixed(str, "the regex")


@function("rlike regexp regexp_like", "ws")
def _rlike(text: Value, pattern: Value) -> Value:
    return kernels.call("search", text, _regex(pattern))


@function("regexp_extract", "ws wsi")
def _extract(text: Value, pattern: Value, group: Value = _FIRST_GROUP) -> Value:
    found = kernels.call("extract", text, _regex(pattern), group.fixed(int, "the group"))
    return build("CASE WHEN {0} IS NOT NULL THEN coalesce({1}, '') END", STRING, text, found)


@function("regexp_substr", "ws")
def _substr(text: Value, pattern: Value) -> Value:
    return build("nullif({0}, '')", STRING, kernels.call("extract", text, _regex(pattern), 0))


@function("regexp_extract_all", "ws wsi")
def _extract_all(text: Value, pattern: Value, group: Value = _FIRST_GROUP) -> Value:
    return kernels.call("extract_all", text, _regex(pattern), group.fixed(int, "the group"))


@function("regexp_count", "ws")
def _count(text: Value, pattern: Value) -> Value:
    return build("CAST(len({0}) AS INT)", INT, _extract_all(text, pattern, literal(0, INT)))


@function("regexp_replace", "wss")
def _replace(text: Value, pattern: Value, replacement: Value) -> Value:
    return kernels.call("replace", text, _regex(pattern), replacement.fixed(str, "the replacement"))


@function("split", "ws wsi")
def _split(text: Value, pattern: Value, limit: Value = _NO_LIMIT) -> Value:
    regex, most = _regex(pattern), limit.fixed(int, "the limit")
    if not regex:
        if most > 0:
            raise SqlError("an empty regex cannot have a limit here")
        letters = "CASE WHEN {0} = '' THEN [''] ELSE string_split({0}, '') END"
        return build(letters, pl.List(STRING), text)
    if most <= 0 and re.fullmatch(r"(?:[\w ,;:/@#=-]|\\[.|*+?$^])+", regex):
        return build(
            "string_split({0}, {1})", pl.List(STRING), text, literal(regex.replace("\\", ""))
        )
    return kernels.call("split", text, regex, most)
