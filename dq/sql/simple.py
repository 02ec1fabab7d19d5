"""Predicates so plain that Polars means the same by them. They need neither sqlglot nor DuckDB.

This reader gives up on anything else, including every mistake: the full translation reports it.
"""

import operator
import re
from collections.abc import Callable, Mapping
from datetime import date
from decimal import Decimal

import polars as pl

from dq.core.columns import column

_MAX_TOKENS = 2_000
_MAX_CONDITIONS = 50
_TOKEN = re.compile(r"'[^'\\]*'|`[^`]+`|-?[\w.]+|<=>|[<>=!]=|<>|[^ \t\r\n]", re.ASCII)
_COMPARISONS: dict[str, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "<=>": pl.Expr.eq_missing,
}
_KEYWORDS = re.compile(
    "and|or|not|in|is|between|null|true|false|case|select|interval|distinct|current_.*|like"
)
_WHOLE = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32)
_ORDERED = (*_WHOLE, pl.Float64, pl.String, pl.Boolean, pl.Date)

Constant = str | bool | Decimal


class _NotSimple(Exception):
    pass


def translate(text: str, schema: Mapping[str, pl.DataType]) -> tuple[pl.Expr, list[str]] | None:
    """The predicate and the columns that it reads, if it is simple."""
    return _read(_TOKEN.findall(text), schema)


def is_well_formed(text: str) -> bool:
    """Whether it is simple but for its types. To find out, every value counts as a boolean."""
    tokens = [token if _constant(token) is None else "true" for token in _TOKEN.findall(text)]
    return bool(_read(tokens, {token.strip("`").lower(): pl.Boolean() for token in tokens}))


def _read(tokens: list[str], schema: Mapping[str, pl.DataType]) -> tuple[pl.Expr, list[str]] | None:
    reader = _PredicateReader(tokens, schema)
    if len(reader.tokens) > _MAX_TOKENS:
        return None
    try:
        expr = reader.disjunction()
    except _NotSimple:
        return None
    return None if reader.tokens else (expr, list(reader.read))


class _PredicateReader:
    def __init__(self, tokens: list[str], schema: Mapping[str, pl.DataType]) -> None:
        self.tokens, self.schema = tokens[::-1], schema
        self.read: dict[str, None] = {}
        self.conditions = 0

    def accept(self, word: str) -> bool:
        return bool(self.tokens and self.tokens[-1].lower() == word and self.tokens.pop())

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise _NotSimple

    def next(self) -> str:
        if not self.tokens:
            raise _NotSimple
        return self.tokens.pop()

    def disjunction(self) -> pl.Expr:
        expr = self.conjunction()
        while self.accept("or"):
            expr |= self.conjunction()
        return expr

    def conjunction(self) -> pl.Expr:
        expr = self.negation()
        while self.accept("and"):
            expr &= self.negation()
        return expr

    def negation(self) -> pl.Expr:
        self.conditions += 1
        if self.conditions > _MAX_CONDITIONS:
            raise _NotSimple
        if self.accept("not"):
            return ~self.negation()
        if self.accept("("):
            expr = self.disjunction()
            self.expect(")")
            return expr
        return self.condition(self.name(self.next()))

    def condition(self, name: str) -> pl.Expr:
        value = column(name)
        if self.accept("is"):
            negated = self.accept("not")
            self.expect("null")
            return value.is_not_null() if negated else value.is_null()
        if self.tokens and self.tokens[-1] in _COMPARISONS:
            return _COMPARISONS[self.next()](value, self.operand(name))
        negated = self.accept("not")
        if self.accept("in"):
            expr = self.membership(name)
        elif self.accept("between"):
            expr = value >= self.operand(name)
            self.expect("and")
            expr &= value <= self.operand(name)
        elif self.schema[name] == pl.Boolean and not negated:
            expr = value
        else:
            raise _NotSimple
        return ~expr if negated else expr

    def membership(self, name: str) -> pl.Expr:
        self.expect("(")
        members = [_typed(_constant(self.next()), self.schema[name])]
        while self.accept(","):
            members.append(_typed(_constant(self.next()), self.schema[name]))
        self.expect(")")
        dtype = pl.Int64() if self.schema[name] in _WHOLE else self.schema[name]
        return column(name).cast(dtype).is_in(pl.Series(members, dtype=dtype).implode())

    def operand(self, compared_with: str) -> pl.Expr:
        token, dtype = self.next(), self.schema[compared_with]
        if (constant := _constant(token)) is not None:
            literal_type = pl.Int64 if dtype in _WHOLE else dtype
            return pl.lit(_typed(constant, dtype), literal_type)
        other = self.name(token)
        if dtype not in _ORDERED or self.schema[other] != dtype:
            raise _NotSimple
        return column(other)

    def name(self, token: str) -> str:
        word = token.strip("`").lower()
        bare = re.fullmatch("[a-z_][a-z0-9_]*", token.lower()) and not _KEYWORDS.fullmatch(word)
        names = [name for name in self.schema if name.lower() == word]
        if len(names) != 1 or not (bare or token[0] == "`"):
            raise _NotSimple
        self.read[names[0]] = None
        return names[0]


def _constant(token: str) -> Constant | None:
    if len(token) > 1 and token[0] == "'":
        return token[1:-1]
    if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]{1,15})?", token) and len(token) <= 16:
        return Decimal(token)
    return {"true": True, "false": False}.get(token.lower())


def _typed(constant: Constant | None, dtype: pl.DataType) -> object:
    """A constant as a value of the column's type, if it is exactly one."""
    match constant:
        case bool() if dtype == pl.Boolean:
            return constant
        case str() if dtype == pl.String and constant.isprintable():
            return constant
        case str() if dtype == pl.Date and re.fullmatch(r"\d{4}-\d\d-\d\d", constant):
            try:
                return date.fromisoformat(constant)
            except ValueError:
                raise _NotSimple from None
        case Decimal() if dtype == pl.Float64:
            return float(constant)
        case Decimal() if dtype in _WHOLE and constant == int(constant):
            return int(constant)
        case Decimal() if isinstance(dtype, pl.Decimal) and _fits(constant, dtype):
            return constant
    raise _NotSimple


def _fits(number: Decimal, dtype: pl.Decimal) -> bool:
    whole_digits = (dtype.precision or 38) - dtype.scale
    return (scaled := number.scaleb(dtype.scale)) == int(scaled) and abs(number) < 10**whole_digits
