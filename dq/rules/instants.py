"""Date operands as exact seconds since 1970."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from fractions import Fraction

from dq.dqdl.literals import date_or_time
from dq.dqdl.model import Now, Operand, Text
from dq.rules.errors import RuleError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def seconds(moment: datetime) -> Fraction:
    return Fraction((moment - EPOCH) // timedelta(microseconds=1), 10**6)


def instant(operand: Operand, now: datetime, zone: tzinfo = UTC) -> Fraction:
    """`now()` is cut to the minute, a date is midnight UTC, and a time is today's in `zone`."""
    if isinstance(operand, Now):
        # A backfill's clock is its date's last instant, which no row of the date may be after.
        cut = now if now.time() == time.max else now.replace(second=0, microsecond=0)
        return seconds(cut) + operand.offset
    literal = date_or_time(operand.value) if isinstance(operand, Text) else None
    if literal is None:
        raise RuleError(f"{operand.text} is not a date or a time")
    if isinstance(literal, time):
        return seconds(datetime.combine(now.astimezone(zone).date(), literal, zone))
    return seconds(datetime.combine(literal, time(), UTC))
