"""The rules that one column's profile supports.

A rule that quarantines says what a row must be, and needs strong evidence. Whatever describes a
distribution only warns.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from dq.operations.recommend.dqdl_text import (
    Proposal,
    down,
    listed,
    not_null,
    quoted,
    up,
    warn,
    where,
)
from dq.operations.recommend.keys import is_identifier
from dq.operations.recommend.personal import words_of
from dq.operations.recommend.profile import ColumnProfile, Stats

ENOUGH_ROWS = 100
# What a month of data says of these would not hold for the next.
CALENDAR = {"year": (1900, 2200), "quarter": (1, 4), "month": (1, 12), "week": (0, 53),
            "day": (1, 31), "weekday": (0, 7), "hour": (0, 23), "minute": (0, 59)}  # fmt: skip
NEVER_NEGATIVE = {"price", "qty", "quantity", "count", "distance", "duration", "weight", "size"}


def rules_for(column: ColumnProfile) -> Iterator[Proposal]:
    yield from completeness(column)
    if not column.total.measured or column.personal:
        return
    if column.is_text:
        yield from text_rules(column)
    elif column.dtype.is_numeric():
        yield from number_rules(column)


def values_rule(column: ColumnProfile, condition: str, kind: str = "ColumnValues") -> str:
    scope = finite(column) or (not_null(column.name) if column.total.nulls else "")
    return f"{kind} {quoted(column.name)} {condition}{scope}"


def finite(column: ColumnProfile) -> str:
    """The bounds were learnt without NaN and the infinities."""
    return where(column.name, "abs({}) < 1e308") if column.not_finite else ""


def completeness(column: ColumnProfile) -> Iterator[Proposal]:
    name = quoted(column.name)
    if column.total.nulls == column.misfits:
        yield warn(f"IsComplete {name}") if column.misfits else Proposal(f"IsComplete {name}")
        return
    days = [stats for stats in column.by_date.values() if stats.rows]
    shares = [stats.completeness for stats in days]
    chance = math.sqrt(min(shares) * (1 - min(shares)) / min(stats.rows for stats in days))
    least = max(min(shares) - max(0.05, max(shares) - min(shares), 4 * chance), min(shares) / 4)
    # Were it to quarantine, it would take every row with a NULL, and here those are normal.
    yield warn(f"Completeness {name} > {down(least)}")


def text_rules(column: ColumnProfile) -> Iterator[Proposal]:
    total = column.total
    if column.counts and total.measured >= 4 * len(column.counts) and not follows_the_date(column):
        yield value_list(column, sorted(column.counts))
        return
    sure = total.measured >= ENOUGH_ROWS
    grows = is_identifier(column.name) and "[0-9]+" in column.shapes
    if total.low == total.high and sure and not grows and not follows_the_date(column):
        yield Proposal(values_rule(column, f"= {total.low}", "ColumnLength"))
    else:
        shortest, longest = (total.low + 1) // 2, 2 * total.high + 2
        bounds = f"between {shortest - 1} and {longest + 1}"
        yield warn(values_rule(column, bounds, "ColumnLength") + " with threshold > 0.99")
    if column.shapes and sure:
        yield warn(values_rule(column, f"matches {quoted(column.shapes[0])}"))


def value_list(column: ColumnProfile, values: list[str]) -> Proposal:
    """A rare value suggests others not yet seen, whose rows must not be quarantined for it."""
    assert column.counts
    dates = len(column.by_date)
    closed = column.total.measured >= ENOUGH_ROWS and all(
        column.counts[value] >= 10 and 2 * len(column.seen_on[value]) >= dates for value in values
    )
    members = [*map(listed, values), *(["NULL"] if column.total.nulls else [])]
    rule = f"ColumnValues {quoted(column.name)} in [{', '.join(members)}]"
    return Proposal(rule) if closed and len(values) > 1 else warn(rule)


def follows_the_date(column: ColumnProfile) -> bool:
    """Named after the calendar, or with a new value on most dates, as a batch's label has."""
    dates = len(column.by_date)
    fleeting = sum(len(days) == 1 for days in column.seen_on.values())
    named = not CALENDAR.keys().isdisjoint(words_of(column.name)[-1:])
    return named or (dates > 1 and fleeting >= dates and column.counts is not None)


def number_rules(column: ColumnProfile) -> Iterator[Proposal]:
    total, words = column.total, words_of(column.name)
    days = [column.by_date[day] for day in sorted(column.by_date, key=str)]
    days = [stats for stats in days if stats.measured]
    if words and words[-1] in CALENDAR:
        first, last = CALENDAR[words[-1]]
        if first <= total.low and total.high <= last:
            yield warn(values_rule(column, f"between {first - 1} and {last + 1}"))
            return
    if is_identifier(column.name) or keeps_rising(days):
        return
    if total.low >= 0 and NEVER_NEGATIVE.intersection(words):
        yield Proposal(values_rule(column, ">= 0"))
    if total.low == total.high:
        return
    low, high = float(total.low), float(total.high)
    room = max(high - low, abs(high)) / 2
    lowest = max(low - room, -1) if low >= 0 else low - room
    bounds = f"between {down(lowest)} and {up(high + room)}"
    yield warn(values_rule(column, bounds) + " with threshold > 0.99")
    yield scale_rule(column, days)


def keeps_rising(days: Sequence[Stats]) -> bool:
    """As a sequence number or a time in seconds does: no bound on it would last."""
    return len(days) > 1 and all(a.high <= b.low and a.low < b.high for a, b in pairwise(days))


def scale_rule(column: ColumnProfile, days: Sequence[Stats]) -> Proposal:
    """Notices a change of unit. Where signs are mixed the mean may be near 0; the spread is not."""
    total, name = column.total, quoted(column.name)
    if total.low < 0 and total.mean < total.std:
        kind, seen, slack = "StandardDeviation", [stats.std for stats in days], 0.5
    else:
        kind, seen, slack = "Mean", [stats.mean for stats in days], 0.25
    chance = total.std / math.sqrt(min(stats.measured for stats in days))
    margin = max(max(seen) - min(seen), slack * max(seen), 5 * chance)
    lower, upper = max(min(seen) - margin, min(seen) / 5), max(seen) + margin
    if lower <= 0:
        return warn(f"{kind} {name} < {up(upper)}{finite(column)}")
    return warn(f"{kind} {name} between {down(lower)} and {up(upper)}{finite(column)}")
