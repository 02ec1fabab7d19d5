"""A condition on each value of a column."""

from datetime import date, datetime
from fractions import Fraction
from functools import partial

import polars as pl

from dq.dqdl.literals import NUMERAL, date_or_time
from dq.dqdl.ruleset import EMPTY, NULL, WHITESPACES_ONLY, Condition, Kind, Number, Operand, Text
from dq.rules.comparisons import TICKS_PER_SECOND, as_instants, as_numbers, compare
from dq.rules.context import Data
from dq.rules.date_operands import instant
from dq.rules.errors import RuleError
from dq.rules.fields import Field
from dq.sql import casts, patterns


def meets(data: Data, field: Field, condition: Condition) -> pl.Expr:
    """A NULL fails, but passes `!=` and `not in`. Naming NULL reverses that."""
    operands = [operand for operand in condition.operands if operand != NULL]
    names_null = len(operands) < len(condition.operands)
    if names_null and condition.test != "in":
        raise RuleError("NULL goes with =, !=, in and not in", "", condition.span)
    if not operands:
        return field.present if condition.negated else ~field.present
    subject, test = _test(data, field, condition, operands)
    passes = ~test if condition.negated else test
    null_passes = condition.test == "in" and condition.negated != names_null
    if not null_passes:
        return passes
    return passes | subject.is_null()


def _test(
    data: Data, field: Field, condition: Condition, operands: list[Operand]
) -> tuple[pl.Expr, pl.Expr]:
    """The value tested, and the test without negation: NULL for NULL and for a failed cast."""
    texts = [operand.value for operand in operands if isinstance(operand, Text)]
    if condition.test == "matches":
        matches = partial(patterns.full_match, java_regex=texts[0])
        return field.coded_text(), data.by_distinct(field.coded_text(), matches)
    if condition.kind == Kind.NUMBER:
        numbers = [_literal(operand, condition) for operand in operands]
        return field.value, compare(as_numbers(field), condition.test, numbers)
    if condition.kind == Kind.STRING or _lists_times_of_day(field, condition, texts):
        return field.coded, _among(field, texts, operands, data.now)
    instants = [instant(operand, data.now) for operand in operands]
    return field.value, compare(as_instants(field, data.now), condition.test, instants)


def _literal(operand: Operand, condition: Condition) -> Fraction:
    if not isinstance(operand, Number):
        dated = operand.text.count(" - ") == 2
        hint = "a date goes in quotes" if dated else "Mean, Sum and the like take history"
        raise RuleError("each value can be compared only with plain literals", hint, condition.span)
    return operand.value


def _lists_times_of_day(field: Field, condition: Condition, texts: list[str]) -> bool:
    """`in ["09:00", "17:30"]` on text is surely about the text."""
    times = [text for text in texts if not isinstance(date_or_time(text), date)]
    return bool(times) and condition.test == "in" and field.dtype == pl.String


def _among(field: Field, texts: list[str], operands: list[Operand], now: datetime) -> pl.Expr:
    typed = field.dtype != pl.String and not field.untyped
    tests = [_among_typed(field, texts, now)] if typed else []
    if field.has_text:
        listed = pl.Series([*texts, *([""] if EMPTY in operands else [])], dtype=pl.String)
        tests.append(field.coded_text().is_in(listed.implode()))
        if WHITESPACES_ONLY in operands:
            tests.append(field.text().str.contains(r"\A +\z"))
    return pl.any_horizontal(tests)


def _among_typed(field: Field, texts: list[str], now: datetime) -> pl.Expr:
    """Quoted values are cast to the column's type. Those that do not cast match nothing."""
    if field.dtype == pl.Boolean:
        words = {text.strip().lower() for text in texts}
        truths = [
            n for n, spellings in enumerate([casts.FALSE, casts.TRUE]) if words & {*spellings}
        ]
        return compare(as_numbers(field), "in", list(map(Fraction, truths)))
    if field.dtype.is_numeric():
        doubles = _cast(texts, casts.to_double(pl.first()))
        numbers = [
            Fraction(text if NUMERAL.fullmatch(text) else repr(double))
            for text, double in zip(texts, doubles, strict=True)
            if double is not None and abs(double) < float("inf")
        ]
        return compare(field, "in", numbers)
    if field.dtype in (pl.Date, pl.Datetime):
        ticks = _cast(texts, casts.to_timestamp(pl.first(), now).to_physical()).drop_nulls()
        instants = [Fraction(tick, TICKS_PER_SECOND["us"]) for tick in ticks]
        return compare(as_instants(field, now), "in", instants)
    raise field.wrong_type("text, numbers, booleans or dates")


def _cast(texts: list[str], cast: pl.Expr) -> pl.Series:
    return pl.Series(texts, dtype=pl.String).to_frame().select(cast).to_series()
