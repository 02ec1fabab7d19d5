"""A tally of the sorts of value in a column's text."""

import re
from collections.abc import Sequence
from itertools import accumulate

import polars as pl

from dq.ingest.options import CURRENCY
from dq.ingest.values import nested, numbers, times
from dq.ingest.values.convert import NULL_WORDS
from dq.ingest.values.notation import Evidence, Notation, count

# How every number, date, boolean and nested value begins, with any usual spelling.
_MAY_BE_TYPED = (
    r"^\s*(?:[-+\u2212.,0-9{\[]|[A-Za-z]{3,9}\.? [0-9]|(?i:true|false|yes|no|nan|inf|infinity)\s*$)"
)
_NULL = rf"^\s*(?:{'|'.join(map(re.escape, NULL_WORDS))})\s*$"


def maybe_typed(texts: Sequence[pl.Series], notation: Notation) -> list[int]:
    """How many values of each may be more than words. They are matched end to end."""
    if notation.date_format or notation.timestamp_format or not texts:
        return [text.count() for text in texts]
    found = pl.concat(texts).str.contains(rf"{_MAY_BE_TYPED}|{_NULL}").rechunk()
    starts = accumulate(map(len, texts), initial=0)
    return [count(found.slice(at, len(text))) for text, at in zip(texts, starts, strict=False)]


def plainly_text(text: pl.Series, notation: Notation) -> bool:
    """A quick proof, where there is one, that most values are of no other type."""
    return maybe_typed([text], notation)[0] * 2 < len(text)


def survey(
    text: pl.Series, bare: pl.Series | None, notation: Notation, stored: pl.DataType | None = None
) -> Evidence:
    """`bare` marks the values that a format such as JSON says are not strings."""
    found = Evidence()
    if bare is not None and bare.any():
        found["bare"] = count(bare)
        found += nested.survey(text.filter(bare), stored or pl.Null())
    may_be_words = len(text) and not (text[0] or "")[:1].isdigit() and notation.format != CURRENCY
    if may_be_words and maybe_typed([text], notation) == [0]:
        return found + Evidence(values=text.count())
    text = (text.drop_nulls() if text.has_nulls() else text).str.strip_chars()
    null = text.is_in(NULL_WORDS)
    text = text.filter(~null)
    found.update({"values": len(text), "null words": count(null)})
    if notation.format == CURRENCY:
        found += numbers.currencies(text)
        text = numbers.without_currency(text)
    if not (notation.date_format or notation.timestamp_format):
        text = text.filter(text.str.contains(_MAY_BE_TYPED))
    has_digit = text.str.contains("[0-9]")
    if has_digit.any():
        digits = text.filter(has_digit)
        found += numbers.survey(digits, notation.thousands)
        if found[".", "whole"] < len(digits) or notation.date_format or notation.timestamp_format:
            found += times.survey(digits, notation)
    if not has_digit.all():
        words = text.filter(~has_digit).str.to_lowercase()
        found["not finite"] = count(words.str.contains(numbers.NOT_FINITE))
        found["boolean"] = count(words.is_in(["true", "false"]))
        found.update({word: count(words == word) for word in ("yes", "no")})
    return +found
