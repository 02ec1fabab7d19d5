"""Rules work in the dataset's time zone."""

import random
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import polars as pl
import pytest
from support.command import OPEN, table

import dq
from dq.ingest import ReadOptions

CONDITIONS = [
    *("to_date(at) = current_date()", "at >= current_date()", "at >= sold", "hour(at) >= 12"),
    *("at < '{day} 12:00:00'", "at > now() - interval 1 day", "datediff(now(), at) = 1"),
    *("date_format(at, 'dd HH') = concat(substr(sold, 9), ' 18')", "date_trunc('day', at) = sold"),
    *("string(at) like '% 09:%'", "timestamp(concat(sold, ' 15:00')) < at", "dayofweek(at) = 1"),
]
RULES = [
    *('DataFreshness "sold" <= 24 hours', 'DataFreshness "at" <= 2 days'),
    *('ColumnValues "at" >= "{day}"', 'ColumnValues "sold" = "{day}"'),
    *('ColumnValues "sold" > (now() - 2 days)', 'ColumnValues "at" <= now()'),
    *('ColumnValues "at" > "12:00"', 'ColumnValues "sold" in ["{day}", "never"]'),
    'ReferentialIntegrity "sold" "days.start" = 1',
    *(f'ColumnValues "id" < 0 where "{condition}"' for condition in CONDITIONS),
]
ZONES = ["America/Los_Angeles", "Europe/Paris", "Pacific/Kiritimati", "Asia/Kathmandu"]
ZONES += random.Random(1).sample(
    sorted(z for z in available_timezones() if "Asia/" in z or "America/" in z), 3
)


def verdicts(folder, zone, day):
    chance, midnight = random.Random(7), datetime.combine(day, datetime.min.time())
    rows = [
        (
            number,
            midnight + timedelta(chance.randint(-2, 1), hours=chance.randint(4, 22), minutes=30),
            day + timedelta(chance.randint(-2, 1)),
        )
        for number in range(60)
    ]
    (folder / "a.csv").write_text(table("id,at,sold", rows))
    (folder / "days.csv").write_text(table("start", [[midnight], [midnight - timedelta(1)]]))
    rules = f"Rules = [{', '.join(RULES)}]".replace("{day}", str(day))
    now = datetime.combine(day, datetime.max.time(), ZoneInfo(zone))
    references, read = {"days": folder / "days.csv"}, ReadOptions(timezone=zone)
    result = dq.evaluate(folder / "a.csv", rules, references, now, read=read)
    found = pl.concat(batch.verdicts() for batch in result.evaluation.judged())
    return dict(zip(RULES, map(list, found), strict=True))


# The clocks go forward in America on the first, and back in Europe on the second.
@pytest.mark.parametrize("day", [date(2026, 3, 8), date(2025, 10, 26)], ids=str)
def test_moving_a_dataset_and_its_local_times_changes_no_verdict(tmp_path, day):
    in_utc = verdicts(tmp_path, "UTC", day)
    assert all(len(set(found)) > 1 for found in in_utc.values())
    for zone in ZONES:
        assert verdicts(tmp_path, zone, day) == in_utc, zone


def test_todays_date_is_fresh_west_of_utc(p):
    p.configure(rules='DataFreshness "sold" <= 24 hours', timezone="America/Los_Angeles", gate=OPEN)
    p.gate(1, "id,sold\n1,2026-03-01\n2,2026-02-20\n")
    assert p.rows("id") == [(1,)]


def test_a_local_time_falls_on_the_local_date(p):
    rule = "CONSTRAINT today EXPECT (to_date(at) = current_date()) ON VIOLATION DROP ROW"
    p.configure(rules=rule, gate=OPEN, timezone="America/Los_Angeles")
    p.gate(1, "id,at\n1,2026-03-01 09:00:00\n2,2026-03-01 18:00:00\n3,2026-02-28 18:00:00\n")
    assert p.rows("id") == [(1,), (2,)]
    options = "--rules", "d.dqdl", "--timezone", "America/Los_Angeles", "--now", "2026-03-01T01:00"
    assert p.dq("check", "raw/d/dt=2026-03-01/a.csv", *options).says("1 of 3 rows failed")
