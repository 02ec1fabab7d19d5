"""A backfill that is decided in groups ends as one that is decided a partition at a time."""

import os
import random
from contextlib import suppress
from datetime import date, timedelta

import polars as pl
import pytest
from support.faults import Killed, at_write, raising
from support.project import Project, around

from dq.lake import Lake
from dq.lake.ledger.attempts import Ledger
from dq.lake.maintenance import maintain
from dq.operations.verify import verify
from dq.pipeline import run
from dq.pipeline.targets import grouping

RULES = """ColumnValues "v" >= 0 with threshold > 0.5,
    RowCount > avg(last(3)) * 0.5 labels=["on_fail"="block"]"""
MERGE = {"key": ["id"], "order_by": "ts", "delete_when": "v = 9"}
FEEDS = {
    "changes": MERGE,
    "hours": MERGE | {"raw": "raw/{date:%Y/%m/%d/%H}/*", "unit": "hour"},
    # With no history rule, these are also judged ahead.
    "upserts": MERGE,
    "vectors": MERGE | {"deletion_vectors": True},
    "snapshots": {"key": ["id"], "mode": "snapshot"},
    "appends": {},
}
LIMITS = {"min_score": 0, "max_quarantined": 0.5, "max_withdrawn": 1, "max_deleted": 1}
VARYING = {"started", "finished", "curated_version", "files"}


def delivered(folder, feed, numbers, project=None):
    """The fifth and the eleventh are too small, and the ninth brings a column."""
    rules = RULES if feed in ("changes", "hours") else RULES.replace("avg(last(3)) * 0.5", "8")
    project = project or Project(folder, rules, gate=LIMITS, **FEEDS[feed])
    for number in numbers:
        rng, more = random.Random(number), ",note" * (number >= 8)
        keys = rng.sample(range(30), 2 if number in (4, 10) else 16)
        rows = "".join(f"{k},{rng.randrange(3)},{rng.randint(-1, 9)}{more}\n" for k in keys)
        day = date(2026, 6, 1) + timedelta(number)
        place = f"2026/06/0{1 + number // 8}/{number:02}" if feed == "hours" else f"dt={day}"
        (path := folder / "raw" / place / "a.csv").parent.mkdir(parents=True)
        path.write_text(f"id,ts,v{more}\n{rows}")
    return project


def contents(project, with_ledger=True):
    tables = project.curated(), project.open_rows()
    rows = [each.select(pl.exclude("_dq_attempt")) for each in tables]
    attempts = [a for each in Ledger(project.dataset).by_partition().values() for a in each]
    records = [attempt.model_dump(exclude=VARYING) for attempt in attempts] if with_ledger else []
    assert not verify(project.dataset)
    return [sorted(map(str, each.select(sorted(each.columns)).rows())) for each in rows], records


def commits(project):
    return Lake(project.dataset).curated.version


@pytest.mark.parametrize(
    "feed",
    [pytest.param(f, marks=[pytest.mark.slow] * (f not in ("changes", "upserts"))) for f in FEEDS],
)
def test_groups_and_single_partitions_give_the_same_lake(tmp_path, monkeypatch, feed):
    found = {}
    for name, most_alone in (("together", 0), ("alone", 100)):
        monkeypatch.setattr(run, "MOST_ALONE", most_alone)
        project = delivered(tmp_path / name, feed, [0, 1, 2, 12, 13])
        project.run()
        maintain(Lake(project.dataset), timedelta(0))
        attempts = delivered(tmp_path / name, feed, range(3, 12), project).run()
        assert [a.outcome for a in attempts].count("blocked") == 2
        assert all(attempt.state == "done" for attempt in attempts)
        found[name] = contents(project), commits(project)
    assert found["together"][0] == found["alone"][0]
    assert found["together"][1] < found["alone"][1]


@pytest.mark.parametrize("raw", ["raw/{date}/*", "raw/*/*"])
def test_a_file_that_repeats_another_of_its_group_is_found(tmp_path, monkeypatch, raw):
    monkeypatch.setattr(run, "MOST_ALONE", 0)
    project = Project(tmp_path, "RowCount > 0", raw=raw, unit="file")
    (folder := tmp_path / "raw/2026-06-01").mkdir(parents=True)
    for name, first in {"a": 0, "b": 100, "c": 200, "d": 100, "e": 300, "f": 301}.items():
        (path := folder / f"{name}.csv").write_text(
            "\n".join(["id", *map(str, range(first, first + 50))])
        )
        os.utime(path, (1_780_000_000, 1_780_000_000))
    outcomes = [attempt.outcome for attempt in project.run()]
    assert outcomes == [*["published"] * 3, "skipped", "published", "blocked"]
    assert project.curated().height == 200


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """Of seven dates with no block, gated one at a time."""
    project = delivered(tmp_path / "alone", "changes", [0, 1, 2, 3, 5, 6, 7])
    project.run()
    monkeypatch.setattr(run, "MOST_ALONE", 0)
    return contents(project, with_ledger=False)


@pytest.mark.slow
def test_a_kill_at_any_write_loses_at_most_the_group(tmp_path, expected):
    for write in range(1, 1000, 19):
        project = delivered(tmp_path / str(write), "changes", [0, 1, 2, 3, 5, 6, 7])
        with suppress(Killed), at_write(write, raising(Killed())) as killed:
            project.run()
        project.run()
        assert contents(project, with_ledger=False) == expected, write
        if not killed:
            return
    pytest.fail("the run never ended")


@pytest.mark.parametrize("rival", ["maintenance", "a changed file"])
def test_a_group_that_is_overtaken_is_gated_again(tmp_path, monkeypatch, expected, rival):
    project = delivered(tmp_path / "p", "changes", [0, 1, 2, 3, 5, 6, 7])
    path = tmp_path / "p/raw/dt=2026-06-03/a.csv"
    right, decide = path.read_text(), grouping.decide
    path.write_text(right.replace(",0,", ",1,") if rival == "a changed file" else right)

    def meddle(publish):
        maintain(
            Lake(project.dataset), timedelta(0)
        ) if rival == "maintenance" else path.write_text(right)
        monkeypatch.setattr(grouping, "decide", decide)
        return publish()

    def at_the_sixth(target, partition):
        is_time = partition.id == "2026-06-06"
        return decide(target, partition, *[around("publish", meddle)] * is_time)

    monkeypatch.setattr(grouping, "decide", at_the_sixth)
    assert {attempt.outcome for attempt in project.run()} == {"published"}
    assert [attempt.state for attempt in project.attempts("2026-06-03")] == ["abandoned", "done"]
    assert contents(project, with_ledger=False) == expected
