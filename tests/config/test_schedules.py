"""Cron lines, and the deadlines that follow from them."""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from support.project import Project, as_partition

from dq.config.cron import ticks, unambiguous
from dq.operations.watch import watch

LINES = [
    "0 6 * * *", "30 2 * * *", "*/20 1-3 * * *", "0 6 */2 * 1-5", "0 6 1-7 * */2", "0 6 13 * 5",
    "0 6 L * *", "0 6 * * L5", "0 6 * * 1#2", "5/15 6 * jan-mar MON-FRI", "0 6 * * 7",
]  # fmt: skip


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
@pytest.mark.parametrize("line", LINES)
def test_a_line_ticks_when_prefect_starts_it(line, zone):
    from prefect.server.schemas.schedules import CronSchedule

    start = datetime(2026, 3, 27, 0, 0, 1, tzinfo=UTC)  # Just before the clocks change.
    theirs = asyncio.run(CronSchedule(cron=line, timezone=zone).get_dates(30, start))
    ours = {tick.timestamp() for tick in islice(ticks(unambiguous(line), start, zone), 40)}
    assert sorted(ours)[:30] == [tick.timestamp() for tick in theirs]


REFUSED = {
    "0 0 6 * * *": "five cron fields",
    "0 6 30 2 *": "five cron fields",
    "0 6 * * 5L": '"L5"',
    "0 6 LW * *": 'no "W"',
    "0 6 1-1 * *": "list the values",
    "0 23/12 * * *": "list the values",
    "0 6 */2 * 0-6": 'write "\\*"',
    "0 6 1 * 1#2": "must stand alone",
}


@pytest.mark.parametrize("line, fix", REFUSED.items())
def test_a_line_that_prefect_would_read_otherwise_is_refused(line, fix):
    with pytest.raises(ValueError, match=fix):
        unambiguous(line)


DAILY, MONDAYS = "0 6 * * *", "0 6 * * 1"
DEADLINES = {  # Of Monday, 2026-06-01.
    "no schedule": ({}, None),
    "daily": ({"schedule": DAILY}, "06-03T06:00"),
    "hourly": ({"schedule": "0 * * * *"}, "06-02T01:00"),
    "its own": ({"schedule": DAILY, "ready": {"deadline": "8h"}}, "06-02T08:00"),
    "a longer lag": ({"schedule": {"cron": DAILY, "lag_days": 3}}, "06-05T06:00"),
    "never before its end": ({"schedule": {"cron": "0 * * * *", "lag_days": 0}}, "06-02T00:00"),
    "in its zone": ({"schedule": DAILY, "timezone": "Asia/Seoul"}, "06-02T21:00"),
    "no tick expects it": ({"schedule": MONDAYS}, None),
    "but its calendar does": ({"schedule": MONDAYS, "calendar": "day"}, "06-15T06:00"),
    "monthly": ({"schedule": "0 6 3 * *", "raw": "{date:%Y%m}.csv"}, "08-03T06:00"),
}


@pytest.mark.parametrize("settings, expected", DEADLINES.values(), ids=list(DEADLINES))
def test_the_deadline_is_the_next_tick(tmp_path, settings, expected):
    found = Project(tmp_path, **settings).dataset.deadline_of(as_partition("2026-06-01"))
    assert found == (expected and datetime.fromisoformat(f"2026-{expected}Z"))


def test_a_scheduled_date_that_never_comes_is_missing(tmp_path):
    project, today = Project(tmp_path, schedule="0 0 * * *"), datetime.now(UTC).date()
    project.deliver(today - timedelta(3), "id\n1\n")
    [found] = watch(project.dataset.project)
    assert [(a.partition.date, a.outcome) for a in found.overdue] == [
        (today - timedelta(2), "missing")
    ]
