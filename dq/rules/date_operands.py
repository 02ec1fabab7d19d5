"""Date operands as exact seconds since 1970."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from fractions import Fraction

from dq.dqdl.literals import date_or_time
from dq.dqdl.ruleset import Now, Operand, Text
from dq.rules.errors import RuleError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECONDS_PER_DAY = 86400


def seconds(moment: datetime) -> Fraction:
    return Fraction((moment - EPOCH) // timedelta(microseconds=1), 10**6)


def shifted(now: datetime, offset: Fraction) -> Fraction:
    """As in Spark, whole days go by the calendar: when the clocks go back, one is 25 hours."""
    days = int(offset / SECONDS_PER_DAY)
    try:
        return seconds(now + timedelta(days) if days else now) + offset - days * SECONDS_PER_DAY
    except OverflowError:
        return seconds(now) + offset


def instant(operand: Operand, now: datetime, zone: tzinfo | None = None) -> Fraction:
    """`now()` is cut to the minute, a date is midnight on its clock, and a time is today's.

    `zone` is for a time that is on another clock.
    """
    if isinstance(operand, Now):
        # A backfill's clock is its date's last instant, which no row of the date may be after.
        cut = now if now.time() == time.max else now.replace(second=0, microsecond=0)
        return shifted(cut, operand.offset)
    literal = date_or_time(operand.value) if isinstance(operand, Text) else None
    if literal is None:
        raise RuleError(f"{operand.text} is not a date or a time")
    if isinstance(literal, time):
        zone = zone or now.tzinfo
        return seconds(datetime.combine(now.astimezone(zone).date(), literal, zone))
    return seconds(datetime.combine(literal, time(), now.tzinfo))
