"""A project with `dask:` ends with the ledger and the tables that it has without."""

import gzip
import os
from pathlib import Path

import polars as pl
import pytest
from support.cluster import contents, orders, orders_project, recorded
from support.project import OPEN_GATE, Project

from dq.lake.merge import withdrawals
from dq.lake.merge.merge_strategy import MergeStrategy
from dq.lake.shape import Shape
from dq.lake.tables.staging import Staging
from dq.pipeline import evaluate
from dq.pipeline.rows.split import Splitter

DYNAMIC = """Rules = [
    RowCount > avg(last(2)) * 0.5 labels=["on_fail"="block"],
    Completeness "note" >= min(last(3)),
    ColumnValues "n" < 100 with threshold > 0.5,
    IsUnique "id"
]
Analyzers = [ Distribution "n", Mean "n" ]"""


def both_ways(tmp_path, cluster, rules, **settings):
    alone = Project(tmp_path / "alone", rules, **settings)
    return alone, Project(tmp_path / "spread", rules, {"dask": cluster.address}, **settings)


def deliver_shard(project, day, text, name):
    """A compressed file is a shard of its own, however small."""
    project.deliver(day, gzip.compress(text.encode()), f"{name}.gz")


def assert_same(alone, spread):
    expected, found = alone.run(), spread.run()
    assert recorded(found) == recorded(expected)
    assert contents(spread) == contents(alone)
    assert not list((spread.folder / "lake" / "staging").rglob("*.parquet"))
    return found


def day_of(number):
    size = 2 if number == 7 else 8
    rows = pl.DataFrame({"id": range(number * 5, number * 5 + size)})
    rows = rows.with_columns(n=pl.col("id") % 8 * 15, note=pl.when(pl.col("id") % 7 > 0).then(1))
    if number == 9:
        return rows.with_columns(n=pl.col("n") + 0.5, extra=pl.lit("new"))
    return rows.drop("id") if number == 11 else rows


@pytest.mark.slow
def test_many_dates_keep_their_order(tmp_path, cluster):
    projects = both_ways(tmp_path, cluster, DYNAMIC, key="id", gate=OPEN_GATE)
    for project in projects:
        for number in range(1, 15):
            project.deliver(f"2026-01-{number:02}", day_of(number))
        project.deliver("2026-01-13", 'id,n,note\n1,"unclosed')
    outcomes = [attempt.outcome for attempt in assert_same(*projects)]
    assert [n for n, outcome in enumerate(outcomes, 1) if outcome == "blocked"] == [7, 11, 13]


@pytest.mark.slow
def test_anomalies_are_found_as_on_one_machine(tmp_path, cluster, in_pieces):
    projects = both_ways(tmp_path, cluster, 'DetectAnomalies "RowCount"')
    for project in projects:
        for number, size in enumerate([50, 50, 50, 50, 5, 50], 1):
            project.deliver(f"2026-01-0{number}", pl.DataFrame({"x": range(size)}))
    assert [attempt.partition.date.day for attempt in assert_same(*projects) if attempt.causes] == [
        5
    ]


def test_orders_with_keys_repeated_across_shards(tmp_path, cluster, in_pieces):
    orders(tmp_path, 20_000, "2026-06-27", seed=2)  # The same keys, so the MERGE has contests.
    alone = orders(tmp_path, 260_000)  # Two shards.
    spread = orders_project(tmp_path / "spread", tmp_path, dask=cluster.address)
    expected, found = alone.run(), spread.run()
    assert [attempt.outcome for attempt in found] == ["published"] * 2
    assert recorded(found) == recorded(expected)
    assert alone.curated().sort("order_id").equals(spread.curated().sort("order_id"))


@pytest.mark.slow
def test_large_dates_that_outgrow_clash_and_block(tmp_path, cluster, in_pieces):
    rules = 'ColumnValues "n" < 9 labels=["on_fail"="block"]'
    projects = both_ways(tmp_path, cluster, rules, key="id", order_by="at", gate=OPEN_GATE)
    for project in projects:
        deliver_shard(project, "2026-01-01", "id,at,n\n1,1,1\n2,1,2\n3,1,3\n4,9,4\n", "a.csv")
        deliver_shard(
            project, "2026-01-01", '{"id":1,"at":2,"n":1.5}\n{"id":2,"at":1,"n":7}\n', "b.jsonl"
        )
        project.deliver("2026-01-02", "id,at,n\n3,2,5\n4,2,6\n5,2,7\nragged\n")
        project.deliver("2026-01-03", "id,at,n\n6,1,1\n7,1,99\n8,1,1\n")
    assert [a.outcome for a in assert_same(*projects)] == ["published", "published", "blocked"]
    for project in projects:  # Key 3 falls back to its version of the first date.
        project.deliver("2026-01-02", "id,at,n\n4,2,6\n5,2,7\n")
    assert assert_same(*projects)[0].withdrawn == 1
    assert projects[1].curated().filter(id=3)["n"].item() == 3


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["merge", "snapshot"])
def test_deletes_and_snapshots_out_of_order(tmp_path, cluster, in_pieces, mode):
    settings = {"key": "id", "order_by": ["at", "n"], "delete_when": "n = 0", "mode": mode}
    settings |= {"select": "id, at, n + 0 as n", "gate": OPEN_GATE | {"max_deleted": 1}}
    projects = both_ways(tmp_path, cluster, 'ColumnValues "n" < 9', **settings)
    for day, rows in [(3, "1,3,0\n2,3,9\n3,3,1"), (1, "1,1,1\n2,1,1\n4,1,1"), (3, "2,3,9\n4,3,0")]:
        for project in projects:
            project.deliver(f"2026-01-0{day}", f"id,at,n\n{rows}\n")
        assert [attempt.outcome for attempt in assert_same(*projects)] == ["published"]
    assert sorted(projects[1].curated()["id"]) == {"merge": [1, 2], "snapshot": [2]}[mode]


@pytest.mark.slow
def test_withdrawn_keys_are_counted_across_workers(tmp_path, cluster):
    own, new = (
        Staging(str(tmp_path)).write(pl.DataFrame({"id": ids}), "d")
        for ids in (range(50), range(20, 90))
    )
    assert (
        withdrawals.withdrawn(
            new, own, Shape({"id": pl.Int64()}, MergeStrategy(), ("id",)), cluster
        )
        == 20
    )


@pytest.mark.slow
def test_the_driver_reads_no_rows_of_a_large_date(tmp_path, cluster, in_pieces, monkeypatch):
    rules = 'IsUnique "v", ReferentialIntegrity "id" "r.id" = 1'
    project = Project(tmp_path, rules, key="id", gate=OPEN_GATE, dask=cluster.address)
    project.configure(references={"r": "r.parquet"})
    pl.DataFrame({"id": range(9)}).write_parquet(tmp_path / "r.parquet")
    for day in "12":
        deliver_shard(project, f"2026-01-0{day}", "id,v\n1,a\n2,b\n3,c\n", "a.csv")
        deliver_shard(project, f"2026-01-0{day}", "id,v\n3,d\n4,b\n10,e\n", "b.csv")

    def forbidden(*_, **__):
        raise AssertionError("on the driver")

    with monkeypatch.context() as patch:
        for name in (
            "ingest.pieces.NamedPiece.read",
            "ingest.files.text.TextFile.opened",
            "lake.tables.table.DataFile.read",
            "lake.tables.staging.Staging.write",
        ):
            patch.setattr(f"dq.{name}", forbidden)
        assert [attempt.outcome for attempt in project.run()] == ["published"] * 2
        project.configure(gate={"min_score": 1})
        assert project.reprocess("2026-01-02").rows.held == 1


@pytest.mark.slow
def test_a_worker_killed_after_staging_loses_and_doubles_nothing(
    tmp_path, cluster, in_pieces, monkeypatch
):
    flag = str(tmp_path / "killed")

    class Fatal(Splitter):
        def __call__(self, verdicts):
            split = super().__call__(verdicts)
            if verdicts.order[0] == 3 and not os.path.exists(flag):
                Path(flag).touch()
                os.kill(os.getpid(), 9)
            return split

    alone, spread = both_ways(tmp_path, cluster, 'IsUnique "n"', key="id", gate=OPEN_GATE)
    for part in range(6):
        rows = pl.DataFrame({"id": range(part * 90, part * 90 + 100)}).with_columns(
            n=pl.col("id") * (part + 1)
        )
        for project in (alone, spread):
            deliver_shard(project, "2026-01-01", rows.write_csv(), f"{part}.csv")
    expected = alone.run()
    monkeypatch.setattr(evaluate, "Splitter", Fatal)
    assert recorded(spread.run()) == recorded(expected)
    assert os.path.exists(flag) and contents(spread) == contents(alone)
