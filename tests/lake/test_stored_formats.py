"""Lakes that earlier releases wrote must open whole. Never write these archives again.

format-1 is the sample project, run with a fourth date that takes 150 of the first one's keys, then
with a waiver and one repaired row on the second date.
format-2 has a change feed `d`, with a repair, a delete, a gzipped file, a retracted third date and
an erased address; and three snapshots `s`, from which key 3 was erased.
"""

import shutil
from datetime import date, timedelta
from pathlib import Path

import polars as pl
from support.project import read_delta
from support.search import files_with

from dq import config, pipeline
from dq.lake import Lake
from dq.lake.maintenance import maintain
from dq.operations.erase import erase
from dq.operations.rebuild import rebuild
from dq.operations.retract import retract
from dq.operations.verify import verify


def test_format_1(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.xz"), tmp_path)
    dataset = config.load(tmp_path).dataset("orders")

    def reprocess(day):
        return pipeline.gate_date(dataset, date(2026, 6, day), pipeline.Request("reprocess"))

    def rows_by_day():
        return dict(read_delta(dataset.curated_url)["dt"].str.tail(2).value_counts().rows())

    assert rows_by_day() == {"24": 50, "25": 198, "27": 150}
    assert pipeline.run_dataset(dataset) == []
    again = reprocess(25)
    assert (again.number, again.rows.published, len(again.waivers)) == (3, 198, 1)
    raw = tmp_path / "raw/orders/dt=2026-06-27/orders.csv"
    raw.write_text("".join(raw.read_text().splitlines(keepends=True)[:121]))
    assert reprocess(27).withdrawn == 30
    assert rows_by_day() == {"24": 80, "25": 198, "27": 120}
    opened = read_delta(dataset.quarantine_url).filter(_dq_status="held")
    assert opened.height == 100


def test_format_1_takes_deletes(tmp_path):
    """Its contract has one name as order_by, and its versions have no kind."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.xz"), tmp_path)
    path = tmp_path / "dq.yaml"
    path.write_text(
        path.read_text().replace("    key:", "    delete_when: status = 'GONE'\n    key:")
    )
    dataset = config.load(tmp_path).dataset("orders")
    before = read_delta(dataset.curated_url).sort("order_id")
    gone = before.filter(dt="2026-06-27").head(5).drop("dt").with_columns(status=pl.lit("GONE"))
    (raw := tmp_path / "raw/orders/dt=2026-06-28/deletes.csv").parent.mkdir()
    gone.write_csv(raw)
    assert [attempt.deleted for attempt in pipeline.run_dataset(dataset)] == [5]
    maintain(Lake(dataset), timedelta(0))
    pipeline.gate_date(dataset, date(2026, 6, 24), pipeline.Request("reprocess"))
    assert read_delta(dataset.curated_url).height == before.height - 5
    gone.with_columns(order_id=-pl.col("order_id")).write_csv(raw)
    [attempt] = pipeline.run_dataset(dataset)
    assert [cause.kind for cause in attempt.causes] == ["max_withdrawn"]
    assert (
        pipeline.gate_date(dataset, attempt.partition.date, pipeline.Request("reprocess")).added
        == 5
    )
    assert read_delta(dataset.curated_url).sort("order_id").equals(before)


def test_format_1_with_mixed_files_of_versions(tmp_path):
    """Each of days 2 to 5 took one of the first day's keys, and maintenance joined the displaced
    rows: before and after `a` became `b`, `v` widened, and `a` came back as another column."""
    shutil.unpack_archive(Path(__file__).with_name("format-1-mixed.tar.xz"), tmp_path)
    dataset = config.load(tmp_path).dataset("d")
    for day in (6, 5, 4, 3, 2):
        raw = tmp_path / f"raw/dt=2026-06-0{day}/part.csv"
        raw.write_text(f"id,b,v,a\n{day}0,new,1,new\n")
        pipeline.run_dataset(dataset)
        rows = read_delta(dataset.curated_url).select("id", "b", "v", "a").sort("id").rows()
        if day == 6:
            assert (4, "b5", 5, "a5") in rows
            maintain(Lake(dataset), timedelta(0))
    assert rows[:4] == [(n, f"first{n}", n, None) for n in (1, 2, 3, 4)]
    assert (tmp_path / "lake/audit/format.json").read_text() == '{"format": 2}'


def test_format_1_takes_an_erasure(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.xz"), tmp_path)
    dataset = config.load(tmp_path).dataset("orders")
    before = read_delta(dataset.curated_url)
    key = before.filter(dt="2026-06-27")["order_id"][0]
    removed = erase(dataset, [("order_id", str(key))], "tester", "a request")
    assert (removed.found["curated"], removed.found["versions"], removed.left) == (1, 1, [])
    assert read_delta(dataset.curated_url).height == before.height - 1 and verify(dataset) == []


def test_format_2_with_its_erasures_in_force(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-2.tar.xz"), tmp_path)
    changes, snapshots = map(config.load(tmp_path).dataset, "ds")

    def is_whole():
        assert sorted(read_delta(changes.curated_url).select("id", "n").rows()) == [(2, 2), (4, 4)]
        assert read_delta(snapshots.curated_url).select("id", "v").rows() == [(1, "b")]
        assert verify(changes) == verify(snapshots) == []
        assert files_with("gone@x.example", tmp_path / "lake") == []

    assert pipeline.run_dataset(changes) == pipeline.run_dataset(snapshots) == []
    is_whole()
    again = pipeline.Request("reprocess")
    attempts = [pipeline.gate_date(changes, date(2026, 3, day), again) for day in (1, 2)]
    assert [(each.rows.erased, each.rows.quarantined) for each in attempts] == [(1, 0), (2, 2)]
    assert pipeline.gate_date(snapshots, date(2026, 3, 3), again).rows.erased == 1
    is_whole()
    for dataset in (changes, snapshots):
        assert not rebuild(dataset, "tester").refused
        maintain(Lake(dataset), timedelta(0))
    is_whole()


def test_format_1_goes_on_by_file(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.xz"), tmp_path)
    path, marked = tmp_path / "dq.yaml", tmp_path / "lake/audit/format.json"
    path.write_text(path.read_text().replace("    key:", "    unit: file\n    key:"))
    dataset = config.load(tmp_path).dataset("orders")
    before = read_delta(dataset.curated_url).sort("order_id")
    shutil.rmtree(tmp_path / "raw")
    assert pipeline.run_dataset(dataset) == [] and "3" not in marked.read_text()
    changed = before.filter(dt="2026-06-27").drop("dt").head(20)
    new = before.drop("dt").with_columns(pl.col("order_id") + 10**6).head(130)
    (late := tmp_path / "raw/orders/dt=2026-06-27/late.csv").parent.mkdir(parents=True)
    pl.concat([changed, new]).write_csv(late)
    [attempt] = pipeline.run_dataset(dataset)
    assert (attempt.partition.id, attempt.causes, attempt.added) == ("2026-06-27/late.csv", [], 130)
    assert marked.read_text() == '{"format": 3}'
    maintain(Lake(dataset), timedelta(0))
    retract(dataset, attempt.partition, "tester", "a test")
    assert read_delta(dataset.curated_url).drop("_dq_partition").sort("order_id").equals(before)
    assert verify(dataset) == []
