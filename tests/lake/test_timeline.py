"""Curated as of each date, against a model that knows only the deliveries."""

import random
from datetime import date, timedelta

import polars as pl
import pytest
from support.command import LOOSE, day, p, table  # noqa: F401
from support.project import as_partition

from dq import config
from dq.core.executor import Executor
from dq.lake import Lake, stored_rows, timeline
from dq.lake.maintenance import maintain

FEEDS = {
    "keyless": {},
    "merge": {"key": ["id"], "order_by": "ts", "delete_when": "op = 'd'"},
    "snapshot": {"key": ["id"], "mode": "snapshot", "delete_when": "op = 'd'"},
}


def expected(feed, delivered, last):
    """Rows as (id, v, dt). One with a negative `v` has failed."""
    days, won = sorted(n for n in delivered if n <= last), {}
    if feed == "keyless":
        return sorted((r[0], r[3], day(n)) for n in days for r in delivered[n] if r[3] >= 0)
    for n in days:
        if feed == "snapshot":
            won = {key: won[key] for key, _, op, v in delivered[n] if v < 0 and key in won}
        for key, ts, op, v in delivered[n]:
            if v >= 0 and (key not in won or ts >= won[key][0]):
                won[key] = ts, op, v, day(n)
    return sorted((key, v, dt) for key, (_, op, v, dt) in won.items() if op != "d")


def rows_of(source):
    frames = [batch.rows for shard in source.shards for batch in shard.read()]
    assert all(frame.schema == source.schema for frame in frames)
    return sorted(pl.concat(frames).select("id", "v", "dt").rows()) if frames else []


@pytest.mark.parametrize(
    "seed, table_format", [(0, "delta"), pytest.param(1, "iceberg", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("feed", FEEDS)
def test_any_history(p, monkeypatch, feed, seed, table_format):  # noqa: F811
    monkeypatch.setattr(stored_rows, "SHARD_ROWS", 4)
    monkeypatch.setattr(timeline, "RANKS_AT_ONCE", 20)
    p.configure(rules='ColumnValues "v" >= 0', gate=LOOSE, format=table_format, **FEEDS[feed])
    draw, delivered = random.Random(seed), {}
    for step in range(12):
        number = draw.randint(1, 7)
        if number in delivered and len(delivered) > 1 and draw.random() < 0.4:
            assert p.dq("retract", "d", day(number), "--reason", "wrong").code == 0
            del delivered[number]
        else:
            kinds = [("u", 0), ("u", 0), ("u", 1), ("u", -1), ("d", 0)]
            keys = draw.sample(range(8), 6)
            delivered[number] = [(k, draw.randint(1, 2), *draw.choice(kinds)) for k in keys]
            delivered[number].append((100 + step, 1, "u", 0))
            assert p.gate(number, table("id,ts,op,v", delivered[number])).code == 0
        lake = Lake(config.load(p.folder).dataset("d"))
        if step == 8:
            maintain(lake, timedelta(0))
        days = {n: date.fromisoformat(day(n)) for n in sorted(delivered)}
        past = timeline.Timeline(lake, list(map(as_partition, days.values())), Executor())
        for n, each in days.items():
            assert rows_of(past.on(*[as_partition(each)] * 2)) == expected(feed, delivered, n), (
                step,
                n,
            )
