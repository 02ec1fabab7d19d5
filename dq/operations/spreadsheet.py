"""Text that a spreadsheet neither runs nor rewrites: a leading apostrophe guards it."""

import re

import polars as pl

MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
FORMULA = r"^[=+\-@'\s＝＋－＠]|\s$|^$"
# Numbers, dates, times and booleans, which would come back in another spelling.
CONVERTED = rf"(?i)^(?:(?:[\d\s.,:/+\-()%$€£¥etz]|[ap]m|(?:{MONTH})[a-z]*)+|true|false)$"
WHOLE = r"-?(?:0|[1-9]\d*)"
SHOWN_IN_FULL = 11
# A spreadsheet saves a boolean in its own language.
TRUE = ("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "sant", "sann", "sand",
        "tosi", "prawda", "pravda", "igaz", "doğru", "истина")  # fmt: skip
FALSE = ("false", "falsch", "faux", "falso", "onwaar", "falskt", "usann", "falsk", "epätosi",
         "fałsz", "nepravda", "hamis", "yanliş", "yanlış", "ложь")  # fmt: skip
NO = (*FALSE, "no", "n", "f", "nein", "non", "nee", "nej", "nei", "não", "nao", "nie", "ne", "nem",
      "ei", "hayır", "нет", "否", "いいえ", "아니요", "keep", "off", "none", "null", "nan", "na",
      "n/a", "#n/a", "#nv")  # fmt: skip


def guarded(text: pl.Expr, numeric: bool = False) -> pl.Expr:
    """In a numeric column 10.50 needs no guard, since 10.5 is the same value."""
    fraction = r"\.\d+" if numeric else r"\.\d*[1-9]"
    survives = text.str.contains(rf"^{WHOLE}(?:{fraction})?$")
    survives &= text.str.len_bytes() <= SHOWN_IN_FULL
    converted = text.str.contains(CONVERTED) & text.str.contains(r"(?i)\d|^true$|^false$")
    at_risk = (text.str.contains(FORMULA) | converted) & ~survives
    return pl.when(at_risk).then("'" + text).otherwise(text)


def needs_guard(text: str) -> bool:
    return bool(re.search(FORMULA, text) or re.search(CONVERTED, text))


def unguarded(text: pl.Expr) -> pl.Expr:
    return text.str.strip_prefix("'")


def truth_of(text: str) -> bool | None:
    word = text.strip().lower()
    return word in TRUE if word in (*TRUE, *FALSE) else None


def unless_no(answer: pl.Expr) -> pl.Expr:
    """NULL for a no, a zero, a dash or an empty check box."""
    word = answer.str.strip_chars().str.to_lowercase().str.strip_chars_end(".!")
    return pl.when(~word.is_in(NO) & ~word.str.contains(r"^[-\u2013\u2014.,0☐]*$")).then(answer)


def guarded_name(name: str) -> str:
    return pl.select(guarded(pl.lit(name))).item()
