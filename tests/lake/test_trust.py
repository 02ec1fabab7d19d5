"""The lake after a restore, another writer, or an owner's settings on its tables."""

import json
import os
import shutil
import time
from datetime import timedelta

import polars as pl
import pytest
from deltalake import DeltaTable
from support.iceberg import table_of
from support.project import OPEN_GATE, Project
from support.servers import s3_bucket

from dq.core.errors import Conflict
from dq.lake import Lake
from dq.lake.agreement import out_of_step
from dq.lake.maintenance import maintain
from dq.lake.tables.delta.delta_table import Delta

ONE, TWO, THREE = "2026-06-01", "2026-06-02", "2026-06-03"


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, key=["id"], gate=OPEN_GATE)
    project.deliver(ONE, "id,v\n1,a\n2,a\n")
    project.run()
    return project


def rows(project):
    return sorted(project.curated().select("id", "v").rows())


def said(attempts):
    return " ".join(cause.message for attempt in attempts for cause in attempt.causes)


def curated(project):
    return DeltaTable(project.dataset.curated_url)


@pytest.mark.parametrize("part", ["curated", "audit", "versions", "quarantine"])
def test_a_restored_part_stops_runs_until_the_named_dates_are_reprocessed(project, part):
    folder, backup = project.folder / "lake" / part, project.folder / "backup"
    project.deliver(TWO, "id,v\n1,b\n")
    project.run()
    shutil.copytree(folder, backup)
    project.deliver(TWO, "id,v\n1,c\n2,c\n")
    project.run()
    shutil.rmtree(folder)
    shutil.copytree(backup, folder)

    project.deliver(THREE, "id,v\n3,d\n")
    named = [str(day) for day in out_of_step(Lake(project.dataset))]
    assert TWO in named and f"dq reprocess d {named[0]}" in said(project.run())
    for day in named:
        assert project.reprocess(day).outcome == "published"
    project.run()
    assert rows(project) == [(1, "c"), (2, "c"), (3, "d")]
    project.deliver(TWO, "id,v\n4,e\n")
    project.run()
    assert rows(project) == [(1, "a"), (2, "a"), (3, "d"), (4, "e")]


def test_deltas_own_restore_is_noticed_until_each_date_is_back(project):
    version = curated(project).version()
    project.deliver(TWO, "id,v\n1,b\n")
    project.run()
    curated(project).restore(version)
    assert list(map(str, out_of_step(Lake(project.dataset)))) == [ONE, TWO]
    project.reprocess(ONE)
    assert list(map(str, out_of_step(Lake(project.dataset)))) == [TWO]
    project.reprocess(TWO)
    assert not out_of_step(Lake(project.dataset)) and rows(project) == [(1, "b"), (2, "a")]


def test_an_iceberg_rollback_is_noticed(tmp_path):
    project = Project(tmp_path, format="iceberg")
    project.deliver(ONE, "id\n1\n")
    project.run()
    first = table_of(project.dataset).current_snapshot()
    project.deliver(TWO, "id\n2\n")
    project.run()
    table = table_of(project.dataset)
    table.manage_snapshots().set_current_snapshot(first.snapshot_id).commit()
    assert list(map(str, out_of_step(Lake(project.dataset)))) == [TWO]
    project.reprocess(TWO)
    assert project.curated().height == 2 and not out_of_step(Lake(project.dataset))


def test_compaction_by_another_writer_is_no_change(project):
    project.deliver(TWO, "id,v\n1,b\n")
    project.run()
    project.deliver(TWO, "id,v\n3,b\n")
    project.run()
    assert curated(project).optimize.compact()["numFilesRemoved"] == 2
    assert not out_of_step(Lake(project.dataset))


def test_a_swap_that_is_always_lost_ends(project, monkeypatch):
    def lost(*_):
        raise Conflict

    monkeypatch.setattr("dq.lake.tables.retries.MOST_TRIES", 2)
    monkeypatch.setattr(Delta, "commit", lost)
    project.deliver(TWO, "id,v\n3,b\n")
    assert "another writer got there first" in said(project.run())


def test_a_constraint_blocks_by_name_and_comments_follow_a_rename(project):
    curated(project).alter.add_constraint({"small": "id < 10"})
    curated(project).alter.set_column_metadata("v", {"comment": "a letter"})
    project.configure(columns={"w": {"aliases": ["v"]}})
    project.deliver(TWO, "id,w\n3,b\n")
    project.deliver(THREE, "id,w\n12345,b\n")
    _, blocked = project.run()
    assert "constraint small (id < 10)" in said([blocked]) and "12345" not in said([blocked])
    assert [f.metadata for f in curated(project).schema().fields][1] == {"comment": "a letter"}


def test_retention_outlasts_the_checkpoints_memory(project):
    [old] = project.folder.glob("lake/curated/d/dt=*/*.parquet")
    os.utime(old, (time.time() - 90 * 86400,) * 2)
    project.deliver(ONE, "id,v\n1,b\n")
    project.run()
    for commit in project.folder.glob("lake/curated/d/_delta_log/*.json"):
        actions = list(map(json.loads, commit.read_text().splitlines()))
        for action in actions:
            for kind, field in (("commitInfo", "timestamp"), ("remove", "deletionTimestamp")):
                if kind in action:
                    action[kind][field] -= 10 * 86400_000
        commit.write_text("".join(json.dumps(action) + "\n" for action in actions))
    curated(project).create_checkpoint()
    maintain(Lake(project.dataset), timedelta(days=45))
    assert old.exists()
    maintain(Lake(project.dataset), timedelta(days=9))
    assert not old.exists() and rows(project) == [(1, "b")]


def test_odd_characters_in_an_s3_prefix(tmp_path):
    with s3_bucket("odd") as bucket:
        project = Project(tmp_path, top={"lake": f"{bucket}/a#b c?"}, key=["id"])
        for day, text in ((ONE, "id\n1\n"), (TWO, "id\n1\n2\n")):
            project.deliver(day, text)
        assert [attempt.outcome for attempt in project.run()] == ["published"] * 2
        maintain(Lake(project.dataset), timedelta(0))
        stored = pl.concat(file.read() for file in Lake(project.dataset).curated.table.files())
        assert sorted(stored["id"]) == [1, 2]
