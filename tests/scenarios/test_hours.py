"""Hours: the clocks, deadlines, markers, a change of unit, references, and what `dq init` finds."""

from datetime import UTC, date, datetime, timedelta

import pytest
from support.command import OPEN, day, table

from dq import config
from dq.core.partition import Partition

HOURS = "raw/d/{date:%Y/%m/%d/%H}/*.csv"


def numbered(first, count=3, v=1):
    return table("id,v", [(n, v) for n in range(first, first + count)])


@pytest.fixture
def hourly(p):
    p.configure(raw=HOURS, unit="hour")

    def deliver(hour, content=None, on="2026-03-01", name="a.csv"):
        folder = f"raw/d/{str(on).replace('-', '/')}/{hour:02}"
        return p.write(f"{folder}/{name}", numbered(hour * 10) if content is None else content)

    return deliver


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/London", "Australia/Lord_Howe"])
@pytest.mark.parametrize("cron", ["0 * * * *", "10 * * * *"])
def test_each_hour_is_expected_before_its_deadline_as_the_clocks_change(p, hourly, zone, cron):
    p.configure(timezone=zone, schedule=cron)
    dataset = config.load(p.folder).dataset("d")
    for month, number in ((3, 8), (3, 29), (4, 5), (10, 4), (10, 25), (11, 1)):
        hours = Partition.hours_of(on := date(2026, month, number), zone)
        whole = Partition.of(on)
        ends = [whole.start(zone), *(each.end(zone) for each in hours)]
        assert ends == [*(each.start(zone) for each in hours), whole.end(zone)]
        for each in hours[:5]:
            end, deadline = each.end(zone), dataset.deadline_of(each)
            assert end < deadline <= end + timedelta(hours=3), each
            assert dataset.expected_at(end - timedelta(seconds=2)) < each
            assert dataset.expected_at(deadline) >= each


def test_nobody_waits_for_an_hour_that_the_clocks_skip(p, hourly):
    p.configure(timezone="America/New_York", ready={"deadline": "1h"})
    for hour in (1, 3):
        hourly(hour, on=day(8))
    done = p.dq("run", "d", "--to", day(8), "--dry-run")
    assert done.says(f"{day(8)}T04") and not done.says(f"{day(8)}T02")
    done = p.dq("wait", "d", f"{day(8)}T02")
    assert done.code == 2 and done.says("the clocks skip")


def test_missing_hours_alert_once_and_recover_once(p, alerts, hourly):
    p.configure(ready={"deadline": "0s"})
    now = datetime.now(UTC)
    # Five hours ago, it is one date from then until now in one of these zones.
    zone, shift = ("UTC", 0) if 6 <= now.hour < 23 else ("Etc/GMT-12", 12)
    p.configure(timezone=zone)
    now += timedelta(hours=shift)
    hourly(now.hour - 4, on=now.date())
    hourly(now.hour, on=now.date())
    p.dq("notify", "watch")
    assert p.dq("run", "d").code == 1 and len(alerts) == 1
    for back in (3, 2, 1):
        hourly(now.hour - back, on=now.date())
        p.dq("run", "d")
    assert len(alerts) == 2 and "recovered" in alerts[1]


def test_each_hour_has_its_own_marker_and_manifest(p, hourly):
    p.configure(ready={"marker": "_SUCCESS", "manifest": "m.json"})
    for hour, rows in ((1, 3), (2, 3), (3, 4)):
        hourly(hour)
        hourly(hour, f'{{"rows": {rows}}}', name="m.json")
    for hour in (1, 3):
        hourly(hour, "", name="_SUCCESS")
    assert p.dq("run", "d").says("the marker", "promises 4 rows")
    assert set(p.rows("_dq_partition")) == {(f"{day(1)}T01",)}


@pytest.mark.slow
def test_a_date_keeps_the_unit_that_it_has_had(p, hourly):
    p.configure(unit="day")
    for unit, number in (("day", 1), ("hour", 2), ("day", 3), ("file", 4)):
        p.configure(unit=unit)
        for earlier in range(1, number + 1):
            hourly(number, on=day(earlier))
        assert p.dq("run", "d").code == 0
    late = [f"{day(n)}/04/a.csv" for n in (1, 3, 4)]
    hours = [f"{day(2)}T0{hour}" for hour in (2, 3, 4)]
    assert {at for (at,) in p.rows("_dq_partition")} == {None, *late, *hours}
    assert len(p.rows()) == 30 and p.dq("verify", "d").code == 0


def test_a_date_waits_for_the_last_hour_of_its_reference(p, hourly):
    rule, references = 'ReferentialIntegrity "id" "d.id" = 1', {"d": {"dataset": "d"}}
    p.configure("e", rule, references=references, unit="file", gate=OPEN)
    hourly(1)
    p.deliver(1, "id\n10\n230\n7\n", dataset="e")
    assert p.dq("run").says(f"waits for d to publish {day(1)}T23")
    hourly(23)
    assert p.dq("run").code == 0 and p.rows("id", dataset="e") == [(10,), (230,)]


def test_rules_and_schemas_are_learnt_from_hours(p, hourly):
    for hour, count in ((3, 10), (12, 100)):
        hourly(hour, numbered(hour * 1000, count))
    assert p.dq("profile", "d").says("2 hours")
    assert p.dq("recommend", "d").says("10 to 100 rows an hour", '> 5 labels=["on_fail"="warn"]')
    p.dq("run", "d")
    hourly(13, "id\n1\n")
    checks = [p.dq("schema", "check", "d", "--date", day(1) + h).code for h in ("T12", "T13", "")]
    assert checks == [0, 1, 1]


LAYOUTS = {
    "named folders": ("dt=2026-03-01/hour={:02}/a.csv", (9, 10), "hour"),
    "bare folders": ("2026/03/01/{:02}/a.csv", (9, 10), "hour"),
    "other folders below": ("dt=2026-03-01/hr={}/shop=a/a.csv", (9, 10), "hour"),
    "names": ("sales_2026-03-01T{:02}.csv", (9, 10), "hour"),
    "parts": ("dt=2026-03-01/{}/a.csv", (1, 2), None),
    "shops": ("dt=2026-03-01/{}/a.csv", (9, 31), None),
    "one hour a day": ("dt=2026-03-0{}/hour=03/a.csv", (1, 2), None),
}


@pytest.mark.parametrize("path, numbers, unit", LAYOUTS.values(), ids=list(LAYOUTS))
def test_init_finds_hours(p, path, numbers, unit):
    for number in numbers:
        p.write("raw/d/" + path.format(number), numbered(number * 10))
    for name in ("dq.yaml", "d.dqdl"):
        (p.folder / name).unlink()
    assert p.dq("init", ".", "--from", "raw/d").code == 0
    [dataset] = config.load(p.folder).datasets.values()
    assert dataset.given_unit == unit
    assert p.dq("run").code == 0 and len(p.rows(dataset=dataset.name)) == 6
