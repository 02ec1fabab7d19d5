"""After an erasure the marker is in no file of the lake, and nobody else has lost a row."""

import json
from contextlib import suppress
from datetime import date, timedelta

import polars as pl
import pytest
from deltalake import DeltaTable
from support.faults import Killed, at_write, raising
from support.project import OPEN_GATE, Project, around
from support.search import files_with

from dq import pipeline
from dq.core.errors import BadRequest, ConfigError
from dq.lake import Lake
from dq.lake.maintenance import maintain
from dq.operations import backlog, repair
from dq.operations.erase import erase
from dq.operations.verify import verify

DAYS = [date(2026, 3, n) for n in range(1, 8)]
RULES = """Rules = [ ColumnValues "n" > 0 with threshold >= 0, RowCount > 1 labels=["on_fail"="block"] ]
Analyzers = [ Distribution "mail", AllStatistics "phone" ]"""
HEADER = "mail,who,n,phone\n"
PHONE = "987654321"


def repaired(project, row, **values):
    lake = Lake(project.dataset)
    ids = backlog.open_rows(lake).filter(pl.col("_dq_source_row") == row).collect()[backlog.ID]
    submission = repair.compare(lake, pl.DataFrame({backlog.ID: ids[-1], **values}))
    repair.store(lake, submission, "tester")
    project.run()


def everywhere(folder, **settings):
    """Person 7 is in every place that a lake has."""
    gate = OPEN_GATE | {"max_deleted": 1}
    project = Project(folder, RULES, key="mail", gate=gate, columns={"who": "long"}, **settings)
    first = (
        f"marker-a,7,1,{PHONE}\nother,8,1,5\nmarker-b,7,-1,5\nmarker-c,7x,1,5\nmarker-d,7,1,5,5\n"
    )
    project.deliver(DAYS[0], HEADER + first)
    project.run()
    repaired(project, 3, n="1")
    repaired(project, 4, who="7")
    project.deliver(
        DAYS[1], HEADER + "marker-a,7,2,5\nmarker-e, 7 ,-1,5\nother,8,2,5\nthird,77,1,5\n"
    )
    project.deliver(DAYS[2], HEADER + "marker-f,007,1,5\n")  # Blocked, and so held.
    project.run()
    project.deliver(DAYS[3], HEADER + "marker-g,7,1,5\nother,8,3,5\nthird,77,1,5\n")
    with suppress(Killed):  # It leaves staged files behind.
        pipeline.gate_date(
            project.dataset, DAYS[3], step=around("publish", lambda _: raising(Killed())())
        )
    return project


def traces(project):
    return [
        found for text in ("marker-", PHONE) for found in files_with(text, project.folder / "lake")
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        pytest.param({"format": "iceberg"}, marks=pytest.mark.slow),
        pytest.param({"mode": "snapshot"}, marks=pytest.mark.slow),
        pytest.param({"select": "*, upper(mail) as loud"}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_the_marker_is_nowhere_and_stays_out(tmp_path, settings):
    project = everywhere(tmp_path, **settings)
    areas = {found.split("/")[0] for found in traces(project)}
    assert areas == {"audit", "curated", "quarantine", "repairs", "staging", "versions"}
    others = project.curated().filter(pl.col("who") != 7).sort("mail")

    removed = erase(project.dataset, [("who", "7")], "tester", "a request")
    assert traces(project) == []
    assert project.curated().sort("mail").equals(others)
    assert [int(name.split("-")[2][:2]) for name in removed.raw] == [1, 2, 3, 4]
    assert verify(project.dataset) == []

    attempts = [project.reprocess(day) for day in DAYS[:4]]
    assert [attempt.rows.erased for attempt in attempts] == [3, 2, 1, 1]
    assert attempts[0].rows.quarantined == 1  # The record that was not parsed.
    assert all(attempt.rows.accounted_for for attempt in attempts)
    assert traces(project) == [] and verify(project.dataset) == []
    assert sorted(project.curated()["mail"]) == ["other", "third"]


def test_a_key_leaves_the_bounds_of_the_log_and_its_checkpoints(tmp_path):
    project = Project(tmp_path, key="mail")
    project.deliver(DAYS[0], "mail\na-marker\nb\n")
    project.run()
    DeltaTable(project.dataset.curated_url).create_checkpoint()
    assert sum("_delta_log" in name for name in files_with("a-marker", tmp_path / "lake")) == 2
    erase(project.dataset, [("MAIL", "a-marker")], "tester", "a request")
    assert files_with("a-marker", tmp_path / "lake") == []
    assert project.curated()["mail"].to_list() == ["b"]
    assert pl.read_delta(project.dataset.curated_url).height == 1


def test_a_key_falls_back_to_an_older_row_that_does_not_match(tmp_path):
    project = Project(tmp_path, key="id")
    for day, owner in zip(DAYS, "abb", strict=False):
        project.deliver(day, f"id,owner\n1,{owner}\n")
    project.run()
    removed = erase(project.dataset, [("owner", "b")], "tester", "a request")
    assert removed.found == {"curated": 1, "versions": 1, "fell back": 1}
    assert project.curated().rows() == [(1, "a", str(DAYS[0]))]
    assert project.reprocess(DAYS[2]).outcome == "published"
    assert project.curated().rows() == [(1, "a", str(DAYS[0]))]


def test_columns_must_all_match_and_the_values_of_one_are_choices(tmp_path):
    project = Project(tmp_path)
    project.deliver(DAYS[0], "id,site\n1,a\n1,b\n2,a\n3,a\n")
    project.run()
    erase(project.dataset, [("id", "1"), ("site", "a"), ("id", "2")], "tester", "a request")
    assert sorted(project.curated().drop("dt").rows()) == [(1, "b"), (3, "a")]


def test_it_follows_a_column_through_a_rename_and_a_widening(tmp_path):
    project = Project(tmp_path, gate=OPEN_GATE)
    project.deliver(DAYS[0], "who,n\n7,1\n8,1\n")
    project.run()
    erase(project.dataset, [("who", "7")], "tester", "a request")
    project.configure(columns={"person": {"aliases": ["who"]}})
    project.deliver(DAYS[1], "person,n\n7.0,2\n7.5,2\n")
    project.deliver(DAYS[2], "person,n\n7,3\n9,3\n")
    assert [attempt.rows.erased for attempt in project.run()] == [1, 1]
    assert sorted(project.curated()["person"]) == [7.5, 8, 9]


def test_an_unparsed_record_is_found_under_json_escapes_and_only_as_a_whole_word(tmp_path):
    project = Project(tmp_path, gate=OPEN_GATE)
    broken = [json.dumps({"name": name})[:-1] for name in ("Zoë Marker", "Zoë Markers")]
    project.deliver(DAYS[0], "\n".join(['{"name": "b"}', *broken, '{"name": "c"}']), "a.jsonl")
    project.run()
    erase(project.dataset, [("name", "Zoë Marker")], "tester", "a request")
    assert set(project.open_rows()["_dq_record"]) == {None, broken[1]}
    assert project.reprocess(DAYS[0]).rows.quarantined == 2
    assert set(project.open_rows()["_dq_record"]) == {None, broken[1]}


def test_a_run_that_read_the_record_before_the_erasure_does_not_publish_it(tmp_path):
    project = Project(tmp_path)
    project.deliver(DAYS[0], "mail,n\nb,1\n")
    project.run()
    project.deliver(DAYS[1], "mail,n\na-marker,1\nc,1\n")
    pending = [lambda: erase(project.dataset, [("mail", "a-marker")], "tester", "a request")]

    def after_erasing(publish):
        while pending:
            pending.pop()()
        return publish()

    attempt = pipeline.gate_date(project.dataset, DAYS[1], step=around("publish", after_erasing))
    assert (attempt.outcome, attempt.rows.erased) == ("published", 1)
    assert files_with("a-marker", tmp_path / "lake") == []


def test_the_next_run_finishes_an_erasure_and_verify_says_that_it_must(tmp_path):
    project = Project(tmp_path)
    project.deliver(DAYS[0], "mail,n\na-marker,1\nb,1\n")
    project.run()
    with suppress(Killed), at_write(2, raising(Killed())):
        erase(project.dataset, [("mail", "a-marker")], "tester", "a request")
    assert [found.cure for found in verify(project.dataset)] == ["`dq run d`"]
    assert project.run() == []
    assert files_with("a-marker", tmp_path / "lake") == []


def test_a_dry_run_counts_and_writes_nothing(tmp_path):
    project = everywhere(tmp_path)
    maintain(Lake(project.dataset), timedelta(0))
    before = sorted((tmp_path / "lake").rglob("*"))
    predicted = erase(project.dataset, [("who", "7")], "tester", "a request", dry_run=True)
    assert sorted((tmp_path / "lake").rglob("*")) == before
    assert predicted == erase(project.dataset, [("who", "7")], "tester", "a request")


@pytest.mark.parametrize(
    ("match", "reason", "message"),
    [
        (("whom", "7"), "a request", 'did you mean "who"'),
        (("who", "seven"), "a request", "a value of its type"),
        (("mail", ""), "a request", "a value of its type"),
        (("mail", "a@b.org"), "A@b.org asked", "the reason is kept"),
    ],
)
def test_a_mistake_erases_nothing(tmp_path, match, reason, message):
    project = Project(tmp_path)
    project.deliver(DAYS[0], "mail,who\na@b.org,7\n")
    project.run()
    with pytest.raises(BadRequest, match=message):
        erase(project.dataset, [match], "tester", reason)
    assert project.curated().height == 1


def test_a_repair_cannot_bring_the_value_back(tmp_path):
    project = Project(tmp_path, 'IsComplete "mail"', gate=OPEN_GATE)
    project.deliver(DAYS[0], "mail,n\n,1\nb,1\n")
    project.run()
    erase(project.dataset, [("mail", "a-marker")], "tester", "a request")
    with pytest.raises(ConfigError, match="have been erased"):
        repaired(project, 1, mail="a-marker")


@pytest.mark.parametrize("select", ["* except (mail)", "*, sha2(mail, 256) as mail"])
def test_a_later_select_cannot_hide_the_column_from_it(tmp_path, select):
    project = Project(tmp_path, columns={"mail": {"required": False}})
    project.deliver(DAYS[0], "id,mail\n1,a-marker\n2,b\n")
    project.run()
    erase(project.dataset, [("mail", "a-marker")], "tester", "a request")
    project.configure(select=select)
    assert project.reprocess(DAYS[0]).rows.erased == 1
    assert project.curated()["id"].to_list() == [2]


def change(op, key, mail, n=1, before=None):
    row = {"id": key, "mail": mail, "n": n}
    old = {"id": key, "mail": before or mail, "n": 1}
    record = {"op": op, "before": None if op == "c" else old, "after": None if op == "d" else row}
    return json.dumps(record) + "\n"


def test_a_change_feed_keeps_its_deletes_and_loses_its_before_images(tmp_path):
    select = "coalesce(after.id, before.id) as id, after.mail as email, after.n as n, op"
    feed = {"key": "id", "delete_when": "op = 'd'", "gate": OPEN_GATE | {"max_deleted": 1}}
    project = Project(tmp_path, 'ColumnValues "n" > 0', select=select, **feed)
    project.deliver(DAYS[0], change("c", 1, "old") + change("u", 2, "b"), "a.jsonl")
    failing = change("u", 3, "new", -1, before="a-marker")
    project.deliver(DAYS[1], change("d", 1, "a-marker") + failing, "a.jsonl")
    project.run()
    removed = erase(project.dataset, [("email", "a-marker")], "tester", "a request")
    assert list(removed.raw.values()) == [2] and files_with("a-marker", tmp_path / "lake") == []
    project.configure(select=select.replace("after.mail", "coalesce(after.mail, before.mail)"))
    assert project.reprocess(DAYS[1]).outcome == "published"
    assert project.curated()["id"].to_list() == [2] and verify(project.dataset) == []
    assert files_with("a-marker", tmp_path / "lake") == []


def test_held_rows_go_though_the_producer_renamed_the_column(tmp_path):
    project = Project(tmp_path)
    project.deliver(DAYS[0], "who,name\n8,b\n")
    project.deliver(DAYS[1], "person,name\n7,a-marker\n8,b\n")
    assert project.run()[1].outcome == "blocked"
    assert len(erase(project.dataset, [("who", "7")], "tester", "a request").raw) == 1
    project.reprocess(DAYS[1])
    assert files_with("a-marker", tmp_path / "lake") == []
    assert project.open_rows().sort("_dq_source_row")["name"].to_list() == [None, "b"]


@pytest.mark.parametrize(
    ("csv", "text", "value"), [({"thousands": ","}, '"1,042"', "1042"), ({}, "1,50", "1.5")]
)
def test_a_quarantined_number_is_found_in_its_files_spelling(tmp_path, csv, text, value):
    project = Project(tmp_path, 'ColumnValues "n" > 0', csv=csv, gate=OPEN_GATE)
    project.deliver(DAYS[0], f"who;name;n\n{text};a-marker;-1\n7;b;1\n")
    project.run()
    erase(project.dataset, [("who", value)], "tester", "a request")
    assert files_with("a-marker", tmp_path / "lake") == []


def test_a_number_within_another_field_is_not_the_value(tmp_path):
    project = Project(tmp_path, gate=OPEN_GATE)
    project.deliver(DAYS[0], "id,v\n1,a\n2,a\n3,19.42,x\n4,10:42:00,x\n42,a,x\n5,a\n")
    project.run()
    erase(project.dataset, [("id", "42")], "tester", "a request")
    assert set(project.open_rows()["_dq_record"]) == {"3,19.42,x", "4,10:42:00,x", None}


def test_a_dataset_that_has_published_nothing(tmp_path):
    project = Project(tmp_path, "RowCount > 5", select="*, 1 as one")
    project.deliver(DAYS[0], "who,name\n7,a-marker\n8,b\n")
    project.run()
    erase(project.dataset, [("who", "7")], "tester", "a request")
    assert project.reprocess(DAYS[0]).rows.erased == 1
    assert files_with("a-marker", tmp_path / "lake") == [] and project.open_rows().height == 1
