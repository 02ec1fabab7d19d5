"""A time that the clocks skip or repeat is one bad row, whatever the format."""

from datetime import datetime

import pytest
from support.command import OPEN, lines, parquet, table

TIMES = [datetime(2025, 10, 26, 10), datetime(2025, 10, 26, 2, 30), datetime(2025, 3, 30, 2, 30)]
FILES = {
    "a.csv": table("id,at", enumerate(TIMES)),
    "a.jsonl": lines(*({"id": n, "at": at.isoformat()} for n, at in enumerate(TIMES))),
    "a.parquet": parquet(id=[0, 1, 2], at=TIMES),
    "nested.parquet": parquet(id=[0, 1, 2], at=[{"times": [at]} for at in TIMES]),
}


@pytest.mark.parametrize("name", FILES)
def test_it_is_one_bad_row_with_its_reason(p, name):
    p.configure(timezone="Europe/Paris", gate=OPEN)
    p.gate(1, FILES[name], name)
    assert p.rows("id") == [(0,)]
    assert ["skip or repeat" in row["_dq_reasons"][0] for row in p.open_rows()] == [True, True]


@pytest.mark.parametrize("name", list(FILES)[:3])
def test_check_takes_times_without_a_zone_as_local(p, name):
    p.write(name, FILES[name])
    p.configure(rules="CONSTRAINT ten EXPECT (hour(at) = 10)")
    done = p.dq("check", name, "--rules", "d.dqdl", "--timezone", "Europe/Paris")
    assert done.says("2 of 3 rows failed")
