"""The session's time zone, which is that of its clock.

A timestamp is an instant, held in UTC. A translation marks where it needs the zone, and is kept
for any; the marks are filled in when it runs, and cost nothing in UTC.
"""

from datetime import UTC, datetime

from dq.sql.instants import find_zone, zone_name
from dq.sql.kernels import PREFIX
from dq.sql.spark_types import TIMESTAMP
from dq.sql.translated import CLOCK, TODAY, ZONE, Value, literal, mark

_LOCAL, _INSTANT, _END = mark("local"), mark("instant"), mark("end")


def local(instant: Value) -> Value:
    """What the zone's clocks show at an instant."""
    return Value(f"{_LOCAL}({instant}{_END})", TIMESTAMP)


def instant(shown: Value) -> Value:
    """When the zone's clocks show a time: the first time, if they show it twice."""
    return Value(f"{_INSTANT}({shown}{_END})", TIMESTAMP)


def filled(sql: str, now: datetime) -> str:
    """A translation that is ready to run on this clock."""
    zone = literal(name := zone_name(now)).sql
    utc = now.astimezone(UTC).replace(tzinfo=None) if now.tzinfo else now
    marks = {CLOCK: literal(utc, TIMESTAMP).sql, TODAY: f"DATE '{now.date()}'", ZONE: zone}
    shifts = {_LOCAL: f"{PREFIX}from_utc", _INSTANT: f"{PREFIX}to_utc", _END: f", [{zone}]"}
    marks |= dict.fromkeys(shifts, "") if find_zone(name) == 0 else shifts
    for each, text in marks.items():
        sql = sql.replace(each, text)
    return sql
