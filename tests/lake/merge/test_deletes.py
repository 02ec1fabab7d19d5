"""Deletes and snapshots in the lake. The state machine covers their orders of arrival."""

import json
from datetime import date, timedelta

import polars as pl
import pytest
from deltalake import DeltaTable
from support.project import OPEN_GATE, Project, around, as_partition, read_delta

from dq import pipeline
from dq.lake import Lake, versions
from dq.lake.agreement import out_of_step
from dq.lake.maintenance import maintain
from dq.notify import events
from dq.operations import backlog, repair, waive
from dq.operations.explain import explain_key
from dq.operations.gating import dry_run
from dq.report.days import days_of
from dq.report.panel import details_of

LOOSE = OPEN_GATE | {"max_deleted": 1}
CHANGES = {"key": "id", "order_by": "ts", "delete_when": "op = 'D'", "gate": LOOSE}
SNAPSHOTS = {"key": "id", "mode": "snapshot", "gate": LOOSE}


def day(number):
    return date(2026, 6, number)


def gate(project, number, text, name="part.csv"):
    project.deliver(day(number), text, name)
    return pipeline.gate_date(project.dataset, day(number))


def rows(project, *names):
    return sorted(project.curated().select(names).rows())


def story(project, key):
    found = explain_key(Lake(project.dataset), [key])["rows"]
    return [(int(row["partition"][-2:]), row["status"]) for row in found]


def test_deletes_need_no_other_column_and_meet_no_rule(tmp_path):
    project = Project(tmp_path, 'IsComplete "v", RowCount > 1', columns={"v": "long"}, **CHANGES)
    gate(project, 1, "op,id,ts,v\nI,1,1,1\nI,2,1,1\nI,3,1,1\nI,4,1,1\n")
    alone = gate(project, 2, "op,id,ts\nD,1,2\nD,,2\n")
    assert (alone.outcome, alone.rules, alone.metrics) == ("published", [], {})
    assert (alone.rows.deleted, alone.rows.quarantined, alone.deleted) == (1, 1, 1)

    project.deliver(day(3), "op,id,ts\nD,2,3\n", "deletes.csv")
    mixed = gate(project, 3, "op,id,ts,v\nD,3,3,junk\nI,5,3,1\nI,6,3,1\n")
    assert (mixed.outcome, mixed.score, mixed.deleted, mixed.rows.quarantined) == (
        "published",
        1,
        2,
        0,
    )
    assert rows(project, "id") == [(4,), (5,), (6,)]
    assert story(project, "3") == [(1, "superseded"), (3, "deleted")]
    assert gate(project, 4, "op,id,ts\nI,7,4\nD,4,4\n").causes[0].kind == "schema"


def test_a_feed_in_order_reads_no_old_delete_however_wide(tmp_path, monkeypatch):
    project = Project(tmp_path, **CHANGES)
    header, pad = "op,id,ts," + ",".join(f"c{n}" for n in range(40)), ",1" * 40
    for number in (1, 2):
        gate(project, number, f"{header}\nD,1,{number}{pad}\nI,2,{number}{pad}\n")
    maintain(Lake(project.dataset), timedelta(0))
    read, scan = [], versions.VersionReader.scan
    monkeypatch.setattr(versions.VersionReader, "scan", lambda *a: read.append(a[1]) or scan(*a))
    assert gate(project, 3, f"{header}\nI,1,3{pad}\nI,2,3{pad}\n").added == 1 and not read
    assert gate(project, 4, f"{header}\nI,1,1{pad}\nI,2,1{pad}\n").added == 0
    assert read and not any(map(versions.has_only_rows, read))


def test_max_deleted_holds_on_a_second_plan_and_can_be_waived(tmp_path):
    project = Project(tmp_path, **CHANGES | {"gate": {}})
    gate(project, 1, "op,id,ts\nI,0,1\n")
    project.deliver(day(3), "op,id,ts\nD,1,3\nD,2,3\n")

    def after_a_rival(publish):
        gate(project, 2, "op,id,ts\nI,1,2\nI,2,2\n")
        return publish()

    gate(project, 4, "op,id,ts\nD,9,4\n")  # So that the rival leaves the contract as it is.
    blocked = pipeline.gate_date(project.dataset, day(3), step=around("publish", after_a_rival))
    assert [cause.kind for cause in blocked.causes] == ["max_deleted"]
    assert "2 of curated's 3 rows" in blocked.causes[0].message and len(rows(project, "id")) == 3
    assert project.reprocess(day(3)).outcome == "blocked"
    waive.grant(project.dataset, as_partition(day(3)), "max_deleted", "me", "a purge")
    assert [attempt.deleted for attempt in project.run()] == [2]


def test_a_new_delete_when_waits_for_the_dates_that_it_would_change(tmp_path):
    project = Project(tmp_path, key="id", order_by="ts", gate=LOOSE)
    gate(project, 1, "op,id,ts\nI,1,1\nI,2,1\n")
    gate(project, 2, "op,id,ts\nD,1,2\n")
    project.configure(**CHANGES)
    assert "`dq reprocess d 2026-06-02`" in gate(project, 3, "op,id,ts\nI,3,3\n").causes[0].message
    assert project.reprocess(day(2)).deleted == 1
    assert [attempt.outcome for attempt in project.run()] == ["published"]
    project.configure(delete_when=None)
    gate(project, 4, "op,id,ts\nI,1,1\n")
    assert rows(project, "id") == [(2,), (3,)]


@pytest.mark.parametrize("change", [{"mode": "snapshot"}, {"order_by": ["seq", "ts"]}])
def test_mode_and_order_are_fixed_by_the_first_publish(tmp_path, change):
    project = Project(tmp_path, key="id", order_by=["ts", "seq"])
    gate(project, 1, "id,ts,seq\n1,1,1\n")
    project.configure(**change)
    assert "curated was built with" in gate(project, 2, "id,ts,seq\n2,1,1\n").causes[0].message


@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_snapshots_store_only_what_differs_and_give_it_back(tmp_path, format):
    project = Project(tmp_path, 'ColumnValues "v" > -1', format=format, **SNAPSHOTS)
    same = "".join(f"{n},1.5\n" for n in range(10, 60))
    gate(project, 1, f"id,v\n1,0.0\n2,1.5\n{same}")
    for number in (2, 3, 4):
        last = gate(project, number, f"id,v\n1,-0.0\n3,1.5\n{same}")
    assert (last.added, last.replaced, last.deleted, last.rows.published) == (0, 0, 0, 52)
    assert read_delta(project.dataset.url_in("versions")).height == 3
    assert set(project.curated()["dt"]) == {"2026-06-04"}
    assert story(project, "2") == [(1, "superseded"), (2, "deleted")]

    maintain(Lake(project.dataset), timedelta(0))
    for number in (3, 2, 4):
        gate(project, number, "id,v\n1,-1\n2,-1\n3,-1\n10,-1\n")
    assert repr(rows(project, "id", "v", "dt")) == repr(
        [(1, 0.0, "2026-06-01"), (2, 1.5, "2026-06-01"), (10, 1.5, "2026-06-01")]
    )


@pytest.mark.parametrize("record", ["2,b,extra", "2x,b"])
def test_a_snapshot_deletes_nothing_on_a_record_that_it_cannot_read(tmp_path, record):
    project = Project(tmp_path, columns={"id": "long"}, **SNAPSHOTS)
    gate(project, 1, "id,v\n1,a\n2,a\n3,a\n")
    assert (
        "whose key cannot be read" in gate(project, 2, f"id,v\n1,b\n{record}\n").causes[0].message
    )
    lake = Lake(project.dataset)
    [name] = backlog.open_rows(lake, status="failed").collect()[backlog.ID]
    edit = pl.DataFrame({backlog.ID: [name], "id": ["2"], "v": ["b"]})
    repair.store(lake, repair.compare(lake, edit), "me")
    assert [attempt.deleted for attempt in project.run()] == [1]
    assert rows(project, "id", "v") == [(1, "b"), (2, "b")]


def test_the_last_snapshot_mends_what_another_writer_did(tmp_path):
    project = Project(tmp_path, 'ColumnValues "v" > 0', **SNAPSHOTS)
    gate(project, 1, "id,v\n1,1\n2,1\n")
    gate(project, 2, "id,v\n1,1\n2,-1\n")
    DeltaTable(project.dataset.curated_url).update({"v": "7"})
    assert out_of_step(Lake(project.dataset)) == [as_partition(day(2))]
    assert "first run `dq reprocess d 2026-06-02`" in project.reprocess(day(1)).causes[0].message
    project.reprocess(day(2))
    assert rows(project, "id", "v") == [(1, 1), (2, 1)]
    gate(project, 2, "id,v\n1,-1\n2,-1\n")
    assert rows(project, "id", "v") == [(1, 1), (2, 1)]


def test_a_snapshot_that_never_landed_leaves_no_false_delete(tmp_path):
    project = Project(tmp_path, 'ColumnValues "v" > 0', **SNAPSHOTS)
    gate(project, 1, "id,v\n7,1\n", "a.csv")
    gate(project, 2, "id,v\n7,1\n", "a.csv")

    def crashing(*_):
        raise RuntimeError

    project.deliver(day(3), "id,v\n7,1\n007,1\nx,1\n", "a.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dq.lake.curated.Curated.publish", crashing)
        assert pipeline.gate_date(project.dataset, day(3)).outcome == "error"
    assert read_delta(project.dataset.url_in("versions")).height == 2
    maintain(Lake(project.dataset), timedelta(0))
    gate(project, 3, "id,v\n7,1\n", "a.csv")
    assert gate(project, 3, "id,v\n7,-1\n", "a.csv").outcome == "published"
    assert rows(project, "id", "dt") == [(7, "2026-06-02")]


@pytest.mark.parametrize(
    "settings, text", [(CHANGES, "D,1,2\nI,2,2\nI,4,2\n"), (SNAPSHOTS, "I,2,2\nI,3,1\nI,4,2\n")]
)
def test_a_dry_run_and_the_report_show_deletes(tmp_path, settings, text):
    project = Project(tmp_path, **settings)
    gate(project, 1, "op,id,ts\nI,1,1\nI,2,1\nI,3,1\n")
    project.deliver(day(2), "op,id,ts\n" + text)
    [(_, changes)] = dry_run(project.dataset, [as_partition(day(2))], pipeline.Request())
    assert vars(changes) == {"added": 1, "changed": 1, "deleted": 1, "withdrawn": 0}
    project.run()
    [_, second] = days_of(Lake(project.dataset).ledger.by_partition())
    details = details_of([second], {}, project.dataset.gate)
    assert "1 added, 1 replaced, 1 deleted" in json.dumps(details)
    assert events.detail(second.entries[0].latest)["deleted"] == 1
