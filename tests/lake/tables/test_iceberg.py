"""`format: iceberg`, read back by pyiceberg and by Polars."""

import json
import shutil
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pyiceberg.catalog import load_catalog
from support.iceberg import rows_of, table_of
from support.project import OPEN_GATE, Project
from support.servers import s3_bucket

from dq import storage
from dq.core.errors import Conflict
from dq.lake import Lake
from dq.lake.maintenance import maintain
from dq.lake.tables.table import Change

pytestmark = pytest.mark.filterwarnings("ignore:Iceberg scan planning")

D1, D2, D3, D4 = (f"2026-06-0{day}" for day in (1, 2, 3, 4))
POSITIVE = 'ColumnValues "v" > 0 with threshold > 0.5'


def iceberg(folder, rules="RowCount > 0", **settings):
    return Project(folder, rules, format="iceberg", **settings)


def gate(project, day, content, name="part.csv"):
    project.deliver(day, content, name)
    return project.reprocess(day)


def same(found, expected):
    assert_frame_equal(found.sort("id", "dt"), expected.sort("id", "dt"), check_dtypes=False)


def test_incoming_rows_are_staged_and_main_is_fast_forwarded_to_those_that_pass(tmp_path):
    project = iceberg(tmp_path, POSITIVE, gate=OPEN_GATE)
    assert gate(project, D1, "id,v\n1,5\n2,6\n3,-1\n").outcome == "published"
    table = table_of(project.dataset)
    assert sorted(rows_of(table, "staging_2026_06_01_1")["id"]) == [1, 2, 3]
    assert sorted(rows_of(table)["id"]) == [1, 2]
    assert table.refs()["audit_2026_06_01_1"].snapshot_id == table.current_snapshot().snapshot_id
    assert project.open_rows()["id"].to_list() == ["3"]


def test_blocked_rows_stay_on_their_branch_until_it_expires(tmp_path):
    project = iceberg(tmp_path, POSITIVE)
    assert gate(project, D1, "id,v\na,-5\nb,-6\nc,1\n").outcome == "blocked"
    assert project.curated().is_empty()
    assert gate(project, D2, "id,v\n1,5\n").outcome == "published"
    head = table_of(project.dataset).current_snapshot()
    assert gate(project, D3, "id,v,extra\n2,-5.5,x\n").outcome == "blocked"
    assert table_of(project.dataset).current_snapshot() == head

    assert maintain(Lake(project.dataset)).branches_expired == 0
    table = table_of(project.dataset)
    assert rows_of(table).rows() == [(1, 5, D2)]
    first = rows_of(table, "staging_2026_06_01_1")
    assert first.rows() == [("a", -5, D1), ("b", -6, D1), ("c", 1, D1)]
    assert rows_of(table, "audit_2026_06_01_1").rows() == [("c", 1, D1)]
    assert rows_of(table, "staging_2026_06_03_1").rows() == [(2, -5.5, "x", D3)]

    table.manage_snapshots().create_branch(head.snapshot_id, "mine").commit()
    assert maintain(Lake(project.dataset), timedelta(0)).branches_expired == 5
    assert set(table.refresh().refs()) == {"main", "mine"}
    assert len(list(tmp_path.glob("lake/curated/d/data/*/*"))) == 1
    assert project.curated().rows() == [(1, 5, D2)]
    assert Lake(project.dataset).curated.published_attempt(D2) == 1


def test_added_widened_and_renamed_columns_read_as_on_delta_at_every_snapshot(tmp_path):
    steps = [
        (D1, "id,v,zip,empty\n1,10,12345,\n2,20,54321,\n", {}),
        (D2, "id,v,zip,empty,new.one\n3,30,11111,7,x\n", {}),
        (D3, "id,v,zip,empty,new.one\n4,10.5,02134,8,y\n", {}),
        (D4, "id,w,zip,empty,new.one\n1,1.5,00001,9,z\n", {"columns": {"w": {"aliases": ["v"]}}}),
    ]
    ours, delta = iceberg(tmp_path / "i", key="id"), Project(tmp_path / "d", key="id")
    past = {}
    for day, text, changes in steps:
        for project in (ours, delta):
            project.configure(**changes)
            assert (attempt := gate(project, day, text)).outcome == "published", attempt.causes
        table, expected = table_of(ours.dataset), delta.curated()
        past[table.current_snapshot().snapshot_id] = expected
        same(rows_of(table), expected)
        same(pl.scan_iceberg(table).collect(), expected)
        assert table.scan(f"dt = '{day}' and id > 0").to_arrow().num_rows == text.count("\n") - 1
        assert not ours.reprocess(day).curated_changed
    for snapshot, expected in past.items():
        same(pl.DataFrame(table.scan(snapshot_id=snapshot).to_arrow()), expected)
        same(pl.scan_iceberg(table, snapshot_id=snapshot).collect(), expected)


def test_every_type_survives(tmp_path):
    rows = pl.DataFrame(
        {
            "id": pl.Series([1, 2], dtype=pl.Int16),
            "a b": [Decimal("1.25"), None],
            "at": [datetime(2026, 6, 1, 1, 2, 3, 456789, UTC), None],
            "on": [date(2026, 6, 1), None],
            "bytes": [b"\x00", None],
            "real": pl.Series([0.5, None], dtype=pl.Float32),
            "nested": [{"xs": [{"y": 1}], "s": "t"}, None],
            "flag": [True, None],
        }
    )
    project = iceberg(tmp_path, key="id", order_by="id")
    assert gate(project, D1, rows, "p.parquet").outcome == "published"
    table, expected = table_of(project.dataset), rows.with_columns(dt=pl.lit(D1))
    for branch in ("main", "staging_2026_06_01_1"):
        same(rows_of(table, branch), expected)
        same(
            pl.scan_iceberg(table, snapshot_id=table.refs()[branch].snapshot_id).collect(), expected
        )
    [file] = Lake(project.dataset).curated.table.files(["id", "at", "on"])
    assert file.bounds == {"id": (1, 2), "at": (rows["at"][0],) * 2, "on": (rows["on"][0],) * 2}


def test_a_stale_handle_commits_nothing(tmp_path):
    project = iceberg(tmp_path)
    gate(project, D1, "id\n1\n")
    first, second = (Lake(project.dataset).curated.table.stored for _ in range(2))
    assert first.version == second.version == 1
    first.commit(Change(markers={"m": 1}))
    with pytest.raises(Conflict):
        second.commit(Change(markers={"m": 2}))
    assert first.marker("m") == second.marker("m") == 1
    first.put_on_branches({"one": []}, {"a": pl.Int64()}, "blocked")
    with pytest.raises(Conflict):
        second.put_on_branches({"two": []}, {"b": pl.Int64()}, "blocked")


def test_what_a_commit_rewrites_stays_bounded(tmp_path):
    project = iceberg(tmp_path, POSITIVE)
    gate(project, "2026-05-31", "id,v\n0,-1\n")
    table = table_of(project.dataset)
    table.transaction().set_properties({"dq.max-snapshots": "4"}).commit_transaction()
    for day in range(1, 21):
        project.deliver(f"2026-06-{day:02}", f"id,v\n{day},1\n")
    project.run()
    assert len(table.refresh().snapshots()) <= 7
    assert len(table.current_snapshot().manifests(table.io)) < 16
    assert sorted(rows_of(table)["id"]) == list(range(1, 21))
    assert rows_of(table, "staging_2026_05_31_1").height == 1
    assert Lake(project.dataset).curated.published_attempt(D1) == 1


@pytest.mark.parametrize("built, then", [("delta", "iceberg"), ("iceberg", "delta")])
def test_a_switch_of_format_is_refused(tmp_path, built, then):
    project = Project(tmp_path, format=built)
    gate(project, D1, "id\n1\n")
    project.configure(format=then)
    [cause] = gate(project, D2, "id\n2\n").causes
    assert f"curated was built with `format: {built}`" in cause.message


def test_a_copied_lake_or_a_lost_catalog_is_refused(tmp_path):
    project = iceberg(tmp_path / "a")
    gate(project, D1, "id\n1\n")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert "absolute paths" in gate(iceberg(tmp_path / "b"), D2, "id\n2\n").causes[0].message
    (tmp_path / "a/lake/catalog.db").unlink()
    assert "the catalog has no curated.d" in gate(project, D2, "id\n2\n").causes[0].message


def test_a_catalog_that_fails_gives_away_no_secret(tmp_path):
    catalog = {"type": "sql", "uri": "nodriver://me:hunter2@127.0.0.1/db", "token": "hunter2"}
    project = iceberg(tmp_path, top={"iceberg": {"catalog": catalog}})
    attempt = gate(project, D1, "id\n1\n")
    assert attempt.outcome == "error" and "the catalog" in attempt.causes[0].message
    assert "hunter2" not in attempt.model_dump_json() + repr(project.dataset.project.iceberg)


def test_commands_work_and_a_dry_run_writes_nothing(tmp_path, capsys):
    project = iceberg(tmp_path, key="id")
    project.deliver(D1, "id,v\n1,5\n")
    assert project.dq("run", "d", "--dry-run") == 0
    assert not (tmp_path / "lake").exists()
    project.run()
    gate(project, D2, "id,v\n1,6\n")
    capsys.readouterr()
    assert project.dq("explain", "d", "--key", "1", "--json") == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [(r["status"], r["values"]["v"]) for r in rows] == [("superseded", 5), ("published", 6)]
    for command, shown in [
        (["status", "d"], "published"),
        (["schema", "show", "d"], "long"),
        (["reprocess", "d", D2, "--dry-run"], "0 changed"),
        (["maintain", "d", "--older-than", "0s"], "branches expired 4"),
    ]:
        assert project.dq(*command) == 0
        assert shown in capsys.readouterr().out


@pytest.mark.slow
def test_a_lake_on_s3_with_a_sqlite_or_a_glue_catalog(tmp_path):
    with s3_bucket() as bucket:
        project = iceberg(tmp_path, key="id", top={"lake": f"{bucket}/lake"})
        gate(project, D1, "id,v\n1,5\n2,5\n")
        gate(project, D2, "id,v\n1,6.5\n")
        assert maintain(Lake(project.dataset), timedelta(0)).files_vacuumed
        assert sorted(project.curated().rows()) == [(1, 6.5, D2), (2, 5, D1)]

        endpoint = storage.at(bucket).client_options()["aws_endpoint_url"]
        glue = {"type": "glue", "glue.endpoint": endpoint, "glue.region": "us-east-1"}
        other = iceberg(tmp_path / "g", top={"lake": f"{bucket}/g", "iceberg": {"catalog": glue}})
        assert [gate(other, day, "id\n1\n").outcome for day in (D1, D2)] == ["published"] * 2
        table = load_catalog("dq", **glue, **{"s3.endpoint": endpoint}).load_table("curated.d")
        assert sorted(rows_of(table).rows()) == [(1, D1), (1, D2)]

        project.top["iceberg"] = {}
        project.configure()
        assert "cannot live in a bucket" in project.reprocess(D1).causes[0].message
