from datetime import date

import pytest
from support.project import Project, as_partition

from dq.pipeline.raw.discovery import files_by_partition, files_of

DAY = date(2026, 6, 1)
CASES = {
    "r/dt={date}/*.csv": (
        ["r/dt=2026-06-01/a.csv", "r/dt=2026-06-01/B.CSV", "r/dt=2026-6-1/x[1].csv", "r/dt=2026-06-01/hour=07/a.csv"],
        ["r/dt=2026-06-01/a.txt", "r/dt=2026-06-01/old/a.csv", "r/dt=2026-06-01/.a.csv", "r/dt=2026-13-01/a.csv"],
    ),
    "r/{date:%Y/%m/%d}/*/*.csv": (["r/2026/06/01/07/a.csv"], ["r/2026/06/01/_temporary/a.csv"]),
    "r/{date}/**/*.csv": (["r/2026-06-01/a.csv", "r/2026-06-01/x/y/a.csv"], ["r/a.csv"]),
    "r/dt={date}": (["r/dt=2026-06-01/a.csv", "r/dt=2026-06-01/x/a.json"], ["r/dt=2026-06-01/_SUCCESS"]),
    "r/orders_{date:%Y%m%d}*.csv": (["r/orders_20260601.csv", "r/orders_20260601_2.csv"], ["r/orders_202661.csv"]),
    "_in/*/{date}.csv": (["_in/eu/2026-06-01.csv", "_in/us/2026-06-01.csv"], ["_in/2026-06-01.csv"]),
}  # fmt: skip


@pytest.mark.parametrize("pattern", CASES)
def test_both_searches_find_exactly_the_dates_files(tmp_path, pattern):
    named, others = CASES[pattern]
    for name in named + others:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x")
    dataset = Project(tmp_path, raw=pattern).dataset
    found = files_of(dataset, as_partition(DAY))
    assert [dataset.project.relative(file.url) for file in found] == sorted(named)
    assert files_by_partition(dataset) == {as_partition(DAY): found}
    assert files_of(dataset, as_partition("2026-06-11")) == []
