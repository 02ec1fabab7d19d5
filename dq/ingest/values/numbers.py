"""Numbers as people write them. A number that its type cannot hold exactly is NULL."""

import math
from collections.abc import Callable
from decimal import Decimal

import polars as pl

from dq.ingest.values.notation import Evidence, Notation, count, only, patched

WHOLE = r"-?(?:0|[1-9][0-9]*)"
NOT_FINITE = r"(?i)^[-+]?(?:nan|inf|infinity)$"
SAFE_DIGITS = 15  # Any decimal number of this many digits survives a double.
FEW = 20  # One value in so many.

_MARKS = {",": ",", ".": r"\.", " ": "[ \u00a0\u202f]", "'": "['\u2019]"}
# Fractions whose point cannot be a thousands mark.
_PLAIN_FRACTION = rf"^(?:{WHOLE}\.(?:[0-9]{{1,2}}|[0-9]{{4,}})|-?0\.[0-9]{{3}})$"
# A leading zero, or the plus of a telephone number, would be lost in a number.
_CODE = r"^(?:[-+]?0[0-9]+|\+[0-9]{7,})$"
# These may be grouped digits, but on their own are likelier IP addresses and telephone numbers.
_DOUBTFUL = r"^(?:[0-9]{1,3}(?:\.[0-9]{3}){3}|\+?[0-9]{1,3}(?: [0-9]{3})+)$"
_NUMERIC = "^[-+\u2212]?[.,]?[0-9][^:/]*$"
_LETTERED = "^[0-9]+[eE][0-9]+$"  # As much a code as a number.
# Of the numbers with a decimal comma, these cannot be two items of a list.
_NO_LIST = r"^[^,]*[^,0-9][0-9]{3},|,0[0-9]|[eE]"
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|[A-Z]{3}|kr\.?|zł|Kč|Ft|Fr\.|円|元|원"


def without_currency(text: pl.Series) -> pl.Series:
    """Amounts as bare numbers. Brackets, or a minus at the end, make one negative."""
    bare = text.str.replace(rf"\s*(?:{_CURRENCY})\s*", "").str.strip_chars()
    return bare.str.replace(r"^\(([^-+].*)\)$|^([^-+].*)-$", "-${1}${2}")


def currencies(text: pl.Series) -> Evidence:
    amounts = text.filter(without_currency(text).str.contains("^[-+\u2212]?[.,]?[0-9][^A-Za-z]*$"))
    return Evidence(
        ("currency", sign) for sign in amounts.str.extract(_CURRENCY, 0).drop_nulls().unique()
    )


def read_plain(text: pl.Series, dtype: pl.DataType, notation: Notation) -> pl.Series:
    """The values that are written as a program would write them."""
    values = text.cast(dtype, strict=False)
    if dtype.is_integer():
        return only(values, _starts_plainly(text, "-1"))
    if dtype.is_float() and notation.decimal == ".":
        # An exponent may have taken it past the type's range.
        ranged = _or_else(values.abs().is_between(1e-30, 1e30), text, _is_zero)
        plain = _starts_plainly(text, "-0.") & ranged
    else:
        scale = dtype.scale if isinstance(dtype, pl.Decimal) and notation.decimal == "." else 0
        plain = text.str.contains(rf"^{WHOLE}(?:\.[0-9]{{1,{scale}}})?$" if scale else f"^{WHOLE}$")
    if dtype.is_float():
        short = text.str.len_bytes() <= (SAFE_DIGITS if dtype == pl.Float64 else 6)
        plain &= short if short.all() else short | (values.cast(pl.String) == text)
    return only(values, plain)


def _starts_plainly(text: pl.Series, least_negative: str) -> pl.Series:
    """With no plus, bare point or needless zero. Comparing is ten times as fast as a regex."""
    plain = _or_else(text >= "1", text, lambda rest: (rest >= "0") & (rest < "0/"))

    def negative(rest: pl.Series) -> pl.Series:
        return (rest >= least_negative) & (rest < ".") & ((rest >= "-1") | (rest < "-0/"))

    return _or_else(plain, text, negative)


def _is_zero(text: pl.Series) -> pl.Series:
    return (text <= "0." + "0" * SAFE_DIGITS) & (text >= "0")


def _or_else(mask: pl.Series, text: pl.Series, test: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`mask | test(text)`, but if few values need the test, only those get it."""
    if not (left := count(~mask)):
        return mask
    if left * FEW > len(mask):
        return mask | test(text)
    return mask.scatter(rest := (~mask).arg_true(), test(text.gather(rest)))


def read(text: pl.Series, dtype: pl.DataType, notation: Notation) -> pl.Series:
    digits = _normalized(text, notation.decimal or ".", notation.thousands)
    if dtype.is_float():
        not_finite = only(text, text.str.contains(NOT_FINITE)).cast(dtype)
        return _floats(digits, dtype, notation.rounds).fill_null(not_finite)
    digits = _each(digits, digits.str.contains("e"), lambda number: f"{Decimal(number):f}")
    digits = digits.str.replace(r"(\.[0-9]*[1-9])0+$|\.0*$", "${1}")
    scale = dtype.scale if isinstance(dtype, pl.Decimal) else 0
    return only(digits, _scale(digits) <= scale).cast(dtype, strict=False)


def survey(text: pl.Series, thousands: str | None) -> Evidence:
    """Tally the numbers under either decimal mark, and the values that tell which it is."""
    small = text.str.contains(r"^-?(?:0|[1-9][0-9]{0,14})$")
    found = Evidence({(mark, "whole"): count(small) for mark in ".,"})
    if small.all():
        return found
    if (text := text.filter(~small & text.str.contains(_NUMERIC))).is_empty():
        return found
    plain = text.str.contains(_PLAIN_FRACTION) & (text.str.len_bytes() <= SAFE_DIGITS)
    if plain.any():
        found += _plain_fractions(text.filter(plain))
        text = text.filter(~plain)
    if text.is_empty():
        return found
    doubtful = text.str.contains(_DOUBTFUL)
    found["lettered"] = count(text.str.contains(_LETTERED))
    digits = {mark: _normalized(text, mark, thousands) for mark in ".,"}
    for mark, other in (".,", ",."):
        fits = digits[mark].is_not_null()
        found["vote", mark] += count(fits & digits[other].is_null() & ~doubtful)
        found["ambiguous", mark] = count(
            fits & digits[other].is_not_null() & text.str.contains(mark, literal=True)
        )
        found[mark, "doubtful"] = count(fits & doubtful)
        for sort, tally in _sorts(digits[mark].filter(fits & ~doubtful)).items():
            found[mark, sort] += tally
    commas = text.filter(digits[","].is_not_null() & text.str.contains(",", literal=True))
    found["no list"] = count(commas.str.contains(_NO_LIST))
    found["cents"] = count(commas.str.contains(",[0-9]{2}"))
    return found


def _plain_fractions(digits: pl.Series) -> Evidence:
    rounds = count(digits.str.contains(r"\.0+$"))
    sorts = Evidence({"round": rounds, "fraction": len(digits) - rounds}) + _sizes(digits)
    sorts["written as fraction"] = len(digits)
    return Evidence({("vote", "."): len(digits)} | {(".", sort): n for sort, n in sorts.items()})


def _sizes(digits: pl.Series) -> Evidence:
    scale = _scale(digits)
    return Evidence([("scale", scale.max()), ("digits", (digits.str.len_bytes() - scale).max())])


def _sorts(digits: pl.Series) -> Evidence:
    if digits.is_empty():
        return Evidence()
    whole = ~digits.str.contains("[.e]")
    code = digits.str.contains(_CODE) | (whole & digits.cast(pl.Int64, strict=False).is_null())
    inexact = _floats(digits, pl.Float64(), rounds=False).is_null()
    is_round = ~whole & read(digits, pl.Int64(), Notation()).is_not_null()
    return _sizes(digits) + Evidence(
        {
            "code": count(code),
            "whole": count(whole & ~code),
            "round": count(is_round),
            "fraction": count(~whole & ~is_round),
            "beyond double": count(inexact & ~code),
            "written as fraction": count(~whole & ~digits.str.contains(_LETTERED)),
            "exponent": count(digits.str.contains("e")),
        }
    )


def _scale(digits: pl.Series) -> pl.Series:
    point = digits.str.find(".", literal=True)
    return (digits.str.len_bytes() - point - 1).fill_null(0)


def _normalized(text: pl.Series, decimal: str, thousands: str | None) -> pl.Series:
    """Each number with a decimal point and no grouping; NULL for anything else."""
    marks = [mark for mark in _MARKS if mark != decimal and thousands in (None, mark)]
    wholes = ["[0-9]+", *(f"[1-9][0-9]{{0,2}}(?:{_MARKS[mark]}[0-9]{{3}})+" for mark in marks)]
    if "," in marks:
        wholes.append("[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")  # Lakhs and crores.
    point = _MARKS[decimal]
    number = f"(?:(?:{'|'.join(wholes)})(?:{point}[0-9]+)?|{point}[0-9]+)"
    text = only(text, text.str.contains(f"^[-+\u2212]?{number}(?:[eE][-+]?[0-9]{{1,3}})?$"))
    swaps = dict.fromkeys(".,' \u00a0\u202f\u2019", "") | {decimal: ".", "\u2212": "-", "E": "e"}
    return text.str.replace_many(swaps).str.replace(r"^(-?)\+?\.", "${1}0.")


def _floats(digits: pl.Series, dtype: pl.DataType, rounds: bool) -> pl.Series:
    values = digits.cast(dtype, strict=False)
    short = digits.str.len_bytes() <= (SAFE_DIGITS if dtype == pl.Float64 else 6)
    safe = (short & ~digits.str.contains("e")) | (values.cast(pl.String) == digits)
    doubts = (~safe).arg_true()
    pairs = zip(digits.gather(doubts), values.gather(doubts), strict=True)
    rounds |= dtype != pl.Float64
    kept = [value if _survives(number, value, rounds) else None for number, value in pairs]
    return patched(values, doubts, pl.Series(kept, dtype=dtype))


def _survives(number: str, value: float, rounds: bool) -> bool:
    exact = Decimal(number)
    if not math.isfinite(value) or (exact and not value):
        return False
    if rounds and ("." in number or "e" in number):
        return True
    written = len("".join(map(str, exact.as_tuple().digits)).rstrip("0"))
    # Programs print doubles with up to 17 digits, of which the last may be noise.
    if written <= 17 and abs(value) < 1e9:
        return True
    return Decimal(f"{value:.{max(written - 1, 0)}e}") == exact


def _each(text: pl.Series, where: pl.Series, change: Callable[[str], str]) -> pl.Series:
    indices = where.arg_true()
    return patched(text, indices, pl.Series(map(change, text.gather(indices)), dtype=pl.String))
