"""Cron lines, read as Prefect reads them, since it is Prefect that starts the runs.

Importing Prefect would slow every command, so cronsim does the work. Where the two differ, a
line is respelled for cronsim or refused. A test compares them.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator

EXAMPLE = 'expected five cron fields, such as "0 6 * * *"'
LAST = ("59", "23", "31|L", "12|DEC", r"\w+")  # Of each field; the week's end is itself disputed.
EVERY_DAY = r"(?:^|,)(?:\*/1|1/1|1-31(?:/1)?)(?:,|$)"
EVERY_WEEKDAY = r"(?:^|,)(?:\*/1|(?:0-[67]|1-7|SUN-SAT)(?:/1)?)(?:,|$)"


def ticks(cron: str, start: datetime, zone: str, reverse: bool = False) -> Iterator[datetime]:
    """Those after `start`, or with `reverse` those before it, in the zone's time."""
    from cronsim import CronSim

    minute, hour, day, month, weekday = cron.upper().split()
    if "*" not in (day, weekday):  # Either may match. For cronsim, a star would ask for both.
        day, weekday = day.replace("*", "1-31"), weekday.replace("*", "0-6")
    line = " ".join([minute, hour, day, month, re.sub(r"L(\d)", r"\1L", weekday)])
    wall_time = start.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
    return (tick.replace(tzinfo=ZoneInfo(zone)) for tick in CronSim(line, wall_time, reverse))


def unambiguous(cron: str) -> str:
    from cronsim import CronSimError

    if len(fields := cron.upper().split()) != len(LAST):
        raise ValueError(EXAMPLE)
    if doubt := next(_doubts(fields), None):
        raise ValueError(doubt)
    try:
        next(ticks(cron, datetime.now(UTC), "UTC"))
    except (CronSimError, StopIteration):
        raise ValueError(EXAMPLE) from None
    return cron


def _doubts(fields: list[str]) -> Iterator[str]:
    day, weekday = fields[2], fields[4]
    for field, last in zip(fields, LAST, strict=True):
        for term in field.split(","):
            if re.match(rf"0*(\w+)-0*\1\b|0*({last})/", term) or (term == "*" != field):
                yield f'schedulers disagree on "{term}" here; list the values, as in 1,3,5'
    if found := re.search(r"(\d)L", weekday):
        yield f'write the last such weekday of a month as "L{found[1]}"'
    if "W" in day:
        yield 'Prefect has no "W"; the last day of a month is "L"'
    if "*" not in (day, weekday) and (
        re.search(EVERY_DAY, day) or re.search(EVERY_WEEKDAY, weekday)
    ):
        yield 'schedulers disagree on a day field that spells out every day; write "*"'
    if re.search("[L#]", weekday) and (day != "*" or "," in weekday):
        yield f'"{weekday}" must stand alone, with "*" as the day of the month'


Cron = Annotated[str, AfterValidator(unambiguous)]
CronOrOff = Annotated[str, AfterValidator(lambda s: s if s == "off" else unambiguous(s))]
