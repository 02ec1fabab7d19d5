"""Proposes what a feed is gated by, from its files' paths and times."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date, timedelta

from dq.config.raw_pattern import RawPattern
from dq.core.partition import Partition
from dq.storage import FileInfo

MANY_FILES, APART = 3, timedelta(minutes=30)
# What follows the date in a pattern, what takes its place, and whether that says it is an hour.
HOURS = [
    *(("/", f"/{name}={{date:%H}}/", True) for name in ("hour", "hr", "hh", "HOUR", "Hour")),
    ("/", "/{date:%H}/", False),
    ("*", "T{date:%H}*", False),
]


def by_hour(
    raw: str, files: Mapping[FileInfo, date]
) -> tuple[str, dict[FileInfo, Partition]] | None:
    """A pattern that gives each file's hour, unless the dates have only one each."""
    head, brace, tail = raw.rpartition("}")
    for old, new, is_named in HOURS:
        rest = tail.removeprefix(old)
        for below in (rest.removeprefix("**/"), rest) if tail.startswith(old) else ():
            hourly = head + brace + new + below
            if (found := hours_by(hourly, files)) and _are_hours(found, is_named):
                return hourly, found
    found = hours_by(raw, files)
    return (raw, found) if found and _are_hours(found, is_named=True) else None


def hours_by(raw: str, files: Mapping[FileInfo, date]) -> dict[FileInfo, Partition]:
    """Nothing unless every file has one."""
    pattern, found = RawPattern(raw), {}
    for file, day in files.items():
        hour = pattern.hour_of(file.url.removeprefix(pattern.base).lstrip("/"))
        if hour is None or hour > 23 or pattern.is_monthly:
            return {}
        found[file] = Partition.of(day, hour)
    return found


def _are_hours(found: Mapping[FileInfo, Partition], is_named: bool) -> bool:
    """Folders that count up from 1 are more likely parts or stores."""
    hours, dates = set(found.values()), {at.date for at in found.values()}
    if is_named:
        return len(hours) > len(dates) or len(dates) == 1
    numbers = {at.hour for at in hours}
    return len(hours) > len(dates) and numbers != set(range(1, len(numbers) + 1))


def come_singly(files: Mapping[FileInfo, date]) -> bool:
    """Whether most dates have many files that came at different times."""
    times = defaultdict(list)
    for file, day in files.items():
        times[day].append(file.modified)
    spread = (len(each) >= MANY_FILES and max(each) - min(each) >= APART for each in times.values())
    return 2 * sum(spread) >= len(times)
