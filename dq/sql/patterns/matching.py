"""Applies Java regular expressions to columns of text."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import polars as pl

from dq.sql.patterns import templates
from dq.sql.patterns.java import PatternError, Use, quoted, translate

if TYPE_CHECKING:
    import regex

# Backtracking may take this long over a batch, plus an allowance for each character in it.
TIME_LIMIT_SECONDS = 1.0
SECONDS_PER_CHARACTER = 5e-6


@lru_cache(maxsize=4096)
def compile(java_regex: str) -> regex.Pattern[str]:
    """A Python pattern that means the same. Give its methods a `timeout`."""
    import regex

    try:
        return regex.compile(translate(java_regex, "spans").text, regex.VERSION1)
    except regex.error as error:
        raise PatternError(f"{quoted(java_regex)} is not valid: {error.msg}") from None


def full_match(expr: pl.Expr, java_regex: str) -> pl.Expr:
    """Whether the whole of each value matches; NULL for NULL."""
    matcher: Callable[[pl.Series], pl.Series]
    if fast := _for_polars(java_regex, "whole"):
        atoms = translate(java_regex, "whole").atoms
        matcher = templates.Matcher(fast, atoms)
    else:
        compile(java_regex)
        matcher = partial(_full_match_slowly, java_regex=java_regex)
    # Not marked elementwise: Polars would cut it up, and each call has a fixed cost.
    return expr.map_batches(matcher, pl.Boolean)


def search(values: pl.Series, java_regex: str) -> pl.Series:
    """Whether a part of each value matches."""
    if fast := _for_polars(java_regex, "search"):
        return values.str.contains(fast)
    find = compile(java_regex).search
    return _each(values, java_regex, pl.Boolean(), lambda v, s: bool(find(v, timeout=s)))


def extract(values: pl.Series, java_regex: str, group: int) -> pl.Series:
    """A group of each value's first match: empty if it took no part, NULL without a match."""
    _check_group(java_regex, group)
    if fast := _for_polars(java_regex, "spans"):
        return values.str.extract(fast, group).fill_null("").set(~values.str.contains(fast), None)
    find = compile(java_regex).search

    def first(value: str, seconds: float) -> str | None:
        return (found[group] or "") if (found := find(value, timeout=seconds)) else None

    return _each(values, java_regex, pl.String(), first)


def extract_all(values: pl.Series, java_regex: str, group: int) -> pl.Series:
    """A group of every match in each value."""
    _check_group(java_regex, group)

    def every(value: str, seconds: float) -> list[str]:
        return [found[group] or "" for found in _matches(java_regex, value, seconds)]

    return _each(values, java_regex, pl.List(pl.String), every)


def replace(values: pl.Series, java_regex: str, replacement: str) -> pl.Series:
    """Java's `replaceAll`."""
    parts = _replacement_parts(java_regex, replacement)
    fast = _for_polars(java_regex, "spans")
    # The engines disagree on where an empty match may fall.
    if fast and not pl.Series([""]).str.contains(fast).item():
        template = (f"${{{p}}}" if isinstance(p, int) else p.replace("$", "$$") for p in parts)
        return values.str.replace_all(fast, "".join(template))

    def replaced(value: str, seconds: float) -> str:
        pieces, start = [], 0
        for found in _matches(java_regex, value, seconds):
            pieces.append(value[start : found.start()])
            pieces += [(found[p] or "") if isinstance(p, int) else p for p in parts]
            start = found.end()
        return "".join(pieces) + value[start:]

    return _each(values, java_regex, pl.String(), replaced)


def split(values: pl.Series, java_regex: str, limit: int) -> pl.Series:
    """Java's `split`, keeping empty pieces at the end."""
    compile(java_regex)

    def pieces(value: str, seconds: float) -> list[str]:
        parts: list[str] = []
        start = 0
        for found in _matches(java_regex, value, seconds):
            if len(parts) + 1 == limit:
                break
            if found.end():
                parts.append(value[start : found.start()])
                start = found.end()
        return [*parts, value[start:]]

    return _each(values, java_regex, pl.List(pl.String), pieces)


@lru_cache(maxsize=4096)
def _for_polars(java_regex: str, use: Use) -> str | None:
    translation = translate(java_regex, use)
    if translation.backtracks:
        return None
    text = rf"\A(?:{translation.text})\z" if use == "whole" else f"(?:{translation.text})"
    try:
        pl.Series([""]).str.contains(text)
    except pl.exceptions.ComputeError:  # Too large for Polars, or a Unicode block.
        return None
    return text


def _full_match_slowly(values: pl.Series, java_regex: str) -> pl.Series:
    match = compile(java_regex).fullmatch
    return _each(values, java_regex, pl.Boolean(), lambda v, s: bool(match(v, timeout=s)))


def _each(
    values: pl.Series, java_regex: str, dtype: pl.DataType, work: Callable[[str, float], Any]
) -> pl.Series:
    """Do `work` once for each distinct value, telling it the seconds that it may take."""
    distinct = values.drop_nulls().unique()
    characters = distinct.str.len_bytes().cast(pl.Int64).sum() + 4 * len(distinct)
    deadline = time.thread_time() + TIME_LIMIT_SECONDS + SECONDS_PER_CHARACTER * float(characters)
    answers = []
    try:
        for index, value in enumerate(distinct.to_list()):
            if index % 4 == 0 and time.thread_time() > deadline:
                raise TimeoutError
            answers.append(work(value, TIME_LIMIT_SECONDS))
    except (TimeoutError, MemoryError):
        raise PatternError(
            f"{quoted(java_regex)} takes too long: remove repeats inside repeats, as in (a+)+"
        ) from None
    known = pl.DataFrame({"value": distinct, "answer": pl.Series(answers, dtype=dtype)})
    found = values.to_frame("value").join(known, on="value", how="left", maintain_order="left")
    return found["answer"].alias(values.name)


def _matches(java_regex: str, value: str, seconds: float) -> Iterator[regex.Match[str]]:
    """Java's `find` loop, which moves on by a character after an empty match."""
    pattern, start, deadline = compile(java_regex), 0, time.thread_time() + seconds
    while start <= len(value) and (found := pattern.search(value, start, timeout=seconds)):
        if time.thread_time() > deadline:
            raise TimeoutError
        yield found
        start = found.end() + (found.start() == found.end())


def _check_group(java_regex: str, group: int) -> int:
    if not 0 <= group <= translate(java_regex, "spans").groups:
        raise PatternError(f"{quoted(java_regex)} has no group {group}; 0 is the whole match")
    return group


def _replacement_parts(java_regex: str, replacement: str) -> list[str | int]:
    """Literal text and group numbers."""
    translation = translate(java_regex, "spans")
    parts: list[str | int] = []
    for found in re.finditer(r"(?s)\\(.)|\$([0-9]{1,9})|\$\{(\w+)\}|([^\\$]+)|.", replacement):
        escaped, digits, name, plain = found.groups()
        if digits:
            fitting = (
                n for n in range(len(digits), 1, -1) if int(digits[:n]) <= translation.groups
            )
            length = next(fitting, 1)
            parts += [_check_group(java_regex, int(digits[:length])), digits[length:]]
        elif name in translation.names:
            parts.append(translation.names[name])
        elif escaped or plain:
            parts.append(escaped or plain)
        else:
            raise PatternError(f"the replacement for {quoted(java_regex)} has a stray $ or \\")
    return parts
