from datetime import UTC, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
from deltalake import DeltaTable
from support.project import OPEN_GATE, Project
from support.servers import s3_bucket

from dq.lake import Lake
from dq.lake.maintenance import maintain

ONE, TWO, THREE = "2026-06-01", "2026-06-02", "2026-06-03"
STATES = 'ColumnValues "status" in ["NEW", "PAID"] with threshold >= 0'


@pytest.fixture(params=["disk", "s3"])
def anywhere(request, tmp_path):
    if request.param == "disk":
        yield Project(tmp_path, STATES, key=["id"], gate=OPEN_GATE)
        return
    with s3_bucket("merge") as bucket:
        raw = bucket + "/raw/dt={date}/*"
        yield Project(
            tmp_path, STATES, {"lake": f"{bucket}/lake"}, raw=raw, key=["id"], gate=OPEN_GATE
        )


def rows(project, *columns):
    return sorted(project.curated().select(columns).rows())


def test_an_old_date_never_overwrites_and_a_withdrawn_key_falls_back(anywhere):
    project = anywhere
    project.deliver(ONE, "id,status\n1,NEW\n")
    project.deliver(TWO, "id,status\n1,PAID\n2,PAID\n")
    project.run()
    again = project.reprocess(ONE)
    assert (again.rows.published, again.rows.superseded) == (0, 1)
    assert rows(project, "id", "status", "dt") == [(1, "PAID", TWO), (2, "PAID", TWO)]

    maintain(Lake(project.dataset), timedelta(0))
    project.deliver(TWO, "id,status\n1,LOST\n2,PAID\n")
    assert project.reprocess(TWO).withdrawn == 1
    assert rows(project, "id", "status", "dt") == [(1, "NEW", ONE), (2, "PAID", TWO)]
    assert project.open_rows().select("id", "status", "dt").rows() == [("1", "LOST", TWO)]
    assert project.run() == []


def test_order_by_beats_the_date(tmp_path):
    project = Project(tmp_path, key=["id"], order_by="seq")
    project.deliver(TWO, "id,seq\n1,5\n2,5\n3,5\n")
    project.run()
    project.deliver(ONE, "id,seq\n1,9\n2,5\n3,1\n")
    project.run()
    assert rows(project, "id", "seq", "dt") == [(1, 9, ONE), (2, 5, TWO), (3, 5, TWO)]


@pytest.mark.parametrize("key", [["id"], []])
def test_an_unchanged_rerun_touches_no_file(tmp_path, key):
    project = Project(tmp_path, key=key)
    project.deliver(ONE, "id,v\n1,a\n2,b\n2,b\n")
    project.run()
    files = DeltaTable(project.dataset.curated_url).file_uris()
    assert not project.reprocess(ONE).curated_changed
    assert DeltaTable(project.dataset.curated_url).file_uris() == files


def test_only_files_that_hold_a_contested_key_are_rewritten(tmp_path):
    project = Project(tmp_path, key=["id"])
    project.deliver(ONE, "id\n1\n5\n")
    project.deliver(TWO, "id\n2\n4\n")
    project.run()
    before = set(DeltaTable(project.dataset.curated_url).file_uris())
    project.deliver(THREE, "id\n3\n4\n")
    project.run()
    [kept] = before & set(DeltaTable(project.dataset.curated_url).file_uris())
    assert f"dt={ONE}" in kept


def test_versions_survive_a_widened_key_and_a_new_column(tmp_path):
    project = Project(tmp_path, key=["zip"], gate=OPEN_GATE)
    project.deliver(ONE, "zip,n\n12345,1\n")
    project.deliver(TWO, "zip,n\n12345,2\n")
    project.deliver(THREE, "zip,n,note\n12345,3.5,x\n02134,4,y\n")
    project.run()
    assert rows(project, "zip", "n") == [("02134", 4.0), ("12345", 3.5)]
    for day, expected in [(THREE, 2.0), (TWO, 1.0)]:
        project.deliver(day, f"zip,n\n9{day[-1]},0\n")
        assert project.reprocess(day).outcome == "published"
        assert project.curated().filter(zip="12345").select("n", "note").rows() == [
            (expected, None)
        ]


def test_a_widening_that_would_change_a_stored_value_blocks(tmp_path):
    project = Project(tmp_path)
    project.deliver(ONE, f"n\n{2**53 + 1}\n")
    project.deliver(TWO, "n\n1.5\n")
    _, second = project.run()
    assert (second.outcome, second.rows.held) == ("blocked", 1)
    assert "columns:" in second.causes[0].message
    assert rows(project, "n") == [(2**53 + 1,)]


KEYS = {
    "text": ["a", "ü"],
    "double": [0.5, float("inf")],
    "decimal": [Decimal("1.10"), Decimal("2.25")],
    "timestamp": [datetime(2026, 1, 1, 0, 0, 0, us, UTC) for us in (100, 900)],
    "date": [datetime(2026, 1, day).date() for day in (1, 2)],
    "boolean": [False, True],
}


@pytest.mark.parametrize("keys", KEYS.values(), ids=list(KEYS))
@pytest.mark.parametrize("name", ["k", "*", "^a.*$", 'a"b.c 名前'])
def test_any_key_type_under_any_name_merges(tmp_path, keys, name):
    project = Project(tmp_path, key=[name])
    project.deliver(ONE, pl.DataFrame({name: keys + keys[:1], "v": [1, 1, 1]}), "a.parquet")
    project.deliver(TWO, pl.DataFrame({name: keys[1:], "v": [2]}), "a.parquet")
    assert [attempt.outcome for attempt in project.run()] == ["published"] * 2
    curated = project.curated().sort("v")
    assert (curated[name].to_list(), curated["v"].to_list()) == (keys, [1, 2])


def test_statistics_never_hide_a_row_from_a_filtering_reader(tmp_path):
    project, moment = Project(tmp_path), datetime(2026, 1, 1, 0, 0, 0, 999, UTC)
    frame = pl.DataFrame({"t": [moment], "n": [7], "s": ["x"], "f": [1.5], "none": [None]})
    project.deliver(ONE, frame, "a.parquet")
    project.run()
    table = pl.scan_delta(project.dataset.curated_url)
    for wanted in [{"t": moment}, {"n": 7}, {"s": "x"}, {"f": 1.5}]:
        assert table.filter(**wanted).collect().height == 1
    assert table.filter(pl.col("none").is_null()).collect().height == 1


def test_a_changed_key_is_refused(tmp_path):
    project = Project(tmp_path, key=["id"])
    project.deliver(ONE, "id,v\n1,a\n2,a\n")
    project.run()
    project.configure(key=["v"])
    attempt = project.reprocess(ONE)
    assert attempt.outcome == "error"
    assert "built with key ['id']" in attempt.causes[0].message


def test_a_dates_marker_outlives_checkpoints(tmp_path):
    project = Project(tmp_path)
    project.deliver(ONE, "id\n1\n")
    project.run()
    DeltaTable(project.dataset.curated_url).create_checkpoint()
    for log in (tmp_path / "lake/curated/d/_delta_log").glob("*0.json"):
        log.unlink()
    assert Lake(project.dataset).curated.published_attempt(ONE) == 1


def test_a_newer_lake_format_is_refused(tmp_path, capsys):
    project = Project(tmp_path)
    project.deliver(ONE, "id\n1\n")
    project.run()
    (tmp_path / "lake/audit/format.json").write_text('{"format": 99}')
    assert project.dq("status") == 2
    assert "upgrade dq-gate" in capsys.readouterr().err
