"""From tallies of a column's text to its notation and type. The order of values plays no part."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from dq.core.errors import DataFault
from dq.ingest.advice import columns_line, type_line
from dq.ingest.json import typing_rules
from dq.ingest.options import ReadOptions, Role
from dq.ingest.raw import Style
from dq.ingest.type_syntax import MAX_PRECISION
from dq.ingest.types import TIMESTAMP, type_label, widened
from dq.ingest.values.notation import Evidence, Notation

EXACT_ORDER = pl.Decimal(MAX_PRECISION, 18)  # It holds every long too.
STRAY_SHARE = 0.2
STRAY_COUNT = 2  # However short the column.


def configured(style: Style, options: ReadOptions) -> Notation:
    """What the settings and the format say before any value is seen."""
    csv = options.csv
    order = re.match(r"%-?([dem])", csv.date_format or csv.timestamp_format or "")
    dates = Notation(
        day_first=order[1] != "m" if order else None,
        date_format=csv.date_format,
        timestamp_format=csv.timestamp_format,
        timezone=options.timezone,
    )
    if style.marks_strings:
        return dates
    implied = {".": ",", ",": "."}.get(csv.thousands or "")
    return replace(dates, decimal=csv.decimal or implied, thousands=csv.thousands)


def notation_of(
    found: Evidence, beside: Evidence, style: Style, given: Notation, remembered: Collection[str]
) -> Notation:
    """The column's own values decide; failing that, earlier dates or the columns `beside` it."""
    marks = remembered if style.has_own_marks else ()
    decimal = given.decimal or _choice(found, beside, marks, ".", ",")
    if not given.decimal:
        commas = found["ambiguous", ","] or found["vote", ","] or "," in marks
        if style is Style.SHEET and (found["vote", "."] or found["ambiguous", "."]):
            # Cells that hold real numbers are rendered with a point, so a comma must not win.
            decimal = None if decimal == "," and found["vote", ","] else "."
        elif not (decimal or style is Style.SEMICOLONS or commas or beside["vote", ","]):
            decimal = "."
    order = _choice(found, beside, remembered, "day", "month")
    day_first = order == "day" if given.day_first is None and order else given.day_first
    currency = max((key[1] for key in found if key[0] == "currency"), default=None)
    return replace(given, decimal=decimal, day_first=day_first, currency=currency)


def lessons(found: Evidence, beside: Evidence, style: Style) -> set[str]:
    """What later dates are to remember."""
    marks = _winner(found, beside, ".", ",") if style.has_own_marks else None
    return set(filter(None, [marks, _winner(found, beside, "day", "month")]))


def _choice(
    found: Evidence, beside: Evidence, remembered: Collection[str], *choices: str
) -> str | None:
    """Where the dates disagree, only values that have one reading are read."""
    today, earlier = _winner(found, beside, *choices), set(choices).intersection(remembered)
    voted = any(found["vote", choice] for choice in choices)
    doubts = ("date",) if "day" in choices else choices
    if earlier <= {today} or (voted and not any(found["ambiguous", each] for each in doubts)):
        return today
    return earlier.pop() if len(earlier) == 1 and not (today or voted) else None


def _winner(found: Evidence, beside: Evidence, *choices: str) -> str | None:
    for votes in (found, beside):
        loser, winner = sorted(choices, key=lambda choice: votes["vote", choice])
        if lead := votes["vote", winner]:
            return winner if _stray(votes["vote", loser], lead) else None
    return None


def _stray(few: int, many: int) -> bool:
    return few < many and few <= max(STRAY_COUNT, STRAY_SHARE * (few + many))


def check_decided(name: str, dtype: pl.DataType, found: Evidence, notation: Notation) -> None:
    def torn(a: str, b: str) -> bool:
        return bool(found["vote", a] and found["vote", b])

    unsure = found["ambiguous", "."] or found["ambiguous", ","] or torn(".", ",")
    if dtype.is_numeric() and unsure and notation.decimal is None:
        raise DataFault(
            f'column "{name}": nothing says whether its point or comma marks decimals or'
            ' thousands; set csv.decimal (--decimal) to "." or ","'
        )
    if sum(key[0] == "currency" for key in found) > 1:
        raise DataFault(
            f'column "{name}": its amounts are in several currencies, which a number would not'
            f" tell apart; add {type_line(name, pl.String())}"
        )
    unsure = found["ambiguous", "date"] or torn("day", "month")
    unread = found["short year"] * 2 > found["values"] and not notation.date_format
    if dtype in (pl.Date, pl.Datetime) and (unread or (unsure and notation.day_first is None)):
        raise DataFault(
            f'column "{name}": nothing says in which order its dates give day, month and year;'
            ' set csv.date_format (--date-format) to a pattern such as "%d/%m/%Y" or "%m/%d/%y",'
            " or give the column a format"
        )


def check_no_lists(name: str, found: Evidence, beside: Evidence) -> None:
    """2,4 may be two numbers, above all among values such as 2."""
    priced = found["cents"] and not found[",", "whole"]
    if not (priced or found["no list"] or beside["no list"]):
        raise DataFault(
            f'column "{name}": its commas may mark decimals or separate the items of lists; set'
            f' csv.decimal (--decimal) to ",", or add {type_line(name, pl.String())}'
        )


def text_order(name: str, found: Evidence) -> DataFault:
    fix = "{type: timestamp, truncate: true}"
    if not found["beyond microseconds"]:
        fix = '{type: date, format: "%d-%b-%y"}'
    return DataFault(
        f'order_by column "{name}" reads as text, in which 9 comes after 10; declare its type, as'
        f" in {columns_line(name, fix)}, or add {type_line(name, pl.String())} if it sorts as text"
    )


def lossy(name: str, dtype: pl.DataType) -> str:
    """One more way out, for times."""
    cut = columns_line(name, "{type: timestamp, truncate: true}")
    return f". To cut nanoseconds instead, add {cut}" if dtype == pl.Datetime else ""


def pooled(evidence: Mapping[Style, Evidence], notations: Mapping[Style, Notation]) -> Evidence:
    """One tally, with each style's numbers taken under its own decimal mark."""
    total = Evidence()
    for style, found in evidence.items():
        mark = notations[style].decimal or max(".,", key=lambda mark: found["vote", mark])
        total["unmarked"] += not style.marks_strings
        for key, tally in found.items():
            total[key[1] if isinstance(key, tuple) and key[0] == mark else key] += tally
    return total


def inferred(found: Evidence) -> pl.DataType:
    """The type of most values, if the others are strays; otherwise text."""
    values = found["values"]
    if not values:
        return pl.String() if found["null words"] else pl.Null()

    def prevails(tally: int) -> bool:
        # Where the format itself marks values as typed, half of them are enough.
        return _stray(values - tally, tally) or min(found["bare"], tally) * 2 >= values

    if prevails(found["date"] + found["midnight"] + found["timestamp"]):
        if found["beyond microseconds"]:
            return pl.String()
        return TIMESTAMP if found["timestamp"] or found["midnight"] else pl.Date()
    if not (found["bare"] or found["unmarked"]):
        return pl.String()
    numbers = sum(found[sort] for sort in ("whole", "round", "fraction", "code"))
    if numbers and prevails(numbers + found["doubtful"] + found["not finite"]):
        return _number(found, fractional=bool(found["round"] or found["fraction"]))
    # NO alone is Norway, and a "maybe" among yes and no is an answer.
    answers = found["boolean"] + found["yes"] + found["no"]
    if prevails(found["boolean"]) or (answers >= values and answers > found["no"]):
        return pl.Boolean()
    kind = max(("struct", "list"), key=lambda kind: found[kind])
    return typing_rules.inferred(found, kind) if prevails(found[kind]) else pl.String()


def exact(dtype: pl.DataType, found: Evidence, role: Role) -> pl.DataType:
    """A key keeps its spelling, so that 250.1 and 250.10 stay apart, and an order its digits."""
    if role == "value" or not (dtype.is_float() or dtype.is_decimal()):
        return dtype
    if not found["fraction"]:
        return pl.Int64()
    return pl.String() if role == "key" else EXACT_ORDER


def grown(name: str, start: pl.DataType, found: Evidence, role: Role) -> pl.DataType:
    """`start`, widened for the well-formed values that it cannot hold."""
    if start.is_nested():
        return typing_rules.grown(name, start, found)
    needed = _needed(start, found)
    if start.is_integer():
        needed = exact(needed, found, role)
    if needed == start:
        return needed
    if (wider := widened(start, needed)) is None:
        fix = type_line(name, needed if role == "value" else start)
        raise DataFault(
            f'column "{name}" is stored as {type_label(start)}, which cannot hold its new values'
            f" without loss; add {fix}{'' if role == 'value' else ' to quarantine them'}"
            + lossy(name, start)
        )
    return wider


def _needed(start: pl.DataType, found: Evidence) -> pl.DataType:
    if start in (pl.Date, pl.Datetime):
        if found["beyond microseconds"]:
            return pl.String()
        return TIMESTAMP if found["timestamp"] and start == pl.Date else start
    if isinstance(start, pl.Decimal) and not found["code"]:
        scale = _most(found, "scale") if found["fraction"] else 0
        return start if scale <= start.scale else _decimal(found)
    if start.is_numeric() and any(found[sort] for sort in ("whole", "round", "fraction", "code")):
        return _number(found, start.is_float() or bool(found["fraction"]), not start.is_integer())
    return start


def _number(found: Evidence, fractional: bool, stored_fraction: bool = False) -> pl.DataType:
    # 12E3 is a number only among numbers that need a point or an exponent.
    doubles = stored_fraction or found["written as fraction"]
    if found["code"] or (found["lettered"] and not found["bare"] and not doubles):
        return pl.String()
    if not fractional:
        return pl.Int64()
    return _decimal(found) if found["beyond double"] else pl.Float64()


def _decimal(found: Evidence) -> pl.DataType:
    scale = _most(found, "scale")
    whole = max(_most(found, "digits"), 15)
    if found["exponent"] or whole + scale > MAX_PRECISION:
        return pl.String()
    return pl.Decimal(MAX_PRECISION, scale)


def _most(found: Evidence, measure: str) -> int:
    return max((key[1] for key in found if key[0] == measure), default=0)
