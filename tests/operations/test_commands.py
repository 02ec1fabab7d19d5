import csv
import json
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.project import OPEN_GATE, Project

from dq.operations import gating
from dq.operations.spreadsheet import guarded, unguarded

DAY = "2026-06-01"
RULE = 'ColumnValues "amount" > 0 with threshold >= 0'


@pytest.fixture(autouse=True)
def without_prefect(monkeypatch):
    """The flows have their own tests. These commands get the same steps, unwrapped."""

    def launch(dataset, partitions, request, on_attempt, _):
        gating.gate(dataset, partitions, request, gating.Runner(), on_attempt)

    monkeypatch.setattr("dq.flows.launch", launch)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, RULE, key=["id"], columns={"amount": "long"}, gate=OPEN_GATE)
    project.deliver(DAY, "id,zip,amount\n1,00123,5\n2,00456,-5\n3,=1+1,1.5\n4,cut\n")
    project.run()
    return project


def edited(project, changes, delimiter=","):
    """Export, change some cells by source row, and save."""
    path = project.folder / "fix.csv"
    assert project.dq("quarantine", "d", "--export", path) == 0
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | changes.get(int(row["_dq_source_row"]), {}) for row in csv.DictReader(file)]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def curated(project):
    return sorted(project.curated().select("id", "zip", "amount").rows())


def open_positions(project):
    return sorted(project.open_rows()["_dq_source_row"])


@pytest.mark.parametrize("delimiter", ",;")
def test_repaired_rows_are_published_once_and_survive_reprocessing(project, delimiter):
    raw = (project.folder / f"raw/dt={DAY}/part.csv").read_bytes()
    changes = {2: {"amount": "7"}, 3: {"amount": "2"}, 4: {"id": "4", "zip": "x", "amount": "1"}}
    path = edited(project, changes, delimiter)
    assert project.dq("repair", "d", path) == 0
    assert project.dq("repair", "d", path) == 0
    project.reprocess(DAY)
    project.reprocess(DAY)
    assert curated(project) == [(1, "00123", 5), (2, "00456", 7), (3, "=1+1", 2), (4, "x", 1)]
    assert open_positions(project) == []
    assert (project.folder / f"raw/dt={DAY}/part.csv").read_bytes() == raw


def test_a_repair_that_is_still_wrong_keeps_its_id_and_gets_its_new_reason(project):
    before = pl.read_csv(edited(project, {3: {"amount": "-1"}}))["_dq_id"]
    project.dq("repair", "d", project.folder / "fix.csv")
    row = project.open_rows().filter(_dq_source_row=3)
    assert row.select("amount", "DataQualityRulesFail").rows() == [("-1", [RULE])]
    assert pl.read_csv(edited(project, {}))["_dq_id"].equals(before)


def test_an_untouched_export_changes_nothing(project, capsys):
    for name in ("fix.csv", "fix.parquet"):
        project.dq("quarantine", "d", "--export", project.folder / name)
        assert project.dq("repair", "d", project.folder / name) == 0
        assert "0 corrected, 0 discarded, 3 unchanged" in capsys.readouterr().err


def test_repairs_are_set_aside_when_their_file_changes(project, capsys):
    path = edited(project, {2: {"amount": "7"}})
    project.dq("repair", "d", path)
    project.deliver(DAY, "id,zip,amount\n1,00123,5\n9,00999,-9\n")
    assert "1 repair(s) set aside" in project.reprocess(DAY).notes[0]
    assert curated(project) == [(1, "00123", 5)]
    assert project.dq("repair", "d", path) == 2
    assert "export again" in capsys.readouterr().err


def test_a_discarded_row_is_closed_with_its_reason_and_still_counted(project):
    project.dq(
        "repair", "d", edited(project, {2: {"_dq_discard": "a test"}, 4: {"_dq_discard": "cut"}})
    )
    attempt = project.reprocess(DAY)
    assert (attempt.rows.read, attempt.rows.quarantined, open_positions(project)) == (4, 3, [3])
    discarded = project.quarantine().filter(_dq_status="discarded").sort("_dq_source_row")
    assert discarded.select("id", "_dq_reasons").rows() == [("2", ["a test"]), (None, ["cut"])]


def test_repairing_a_parquet_row_leaves_its_other_values_exact(tmp_path):
    project = Project(tmp_path, RULE, gate=OPEN_GATE)
    row = {
        "amount": -1, "f": 0.1 + 0.2, "d": Decimal("1.10"), "empty": "", "pad": " NA ", "b": b"\x00\xff",
        "t": datetime(2026, 6, 1, 1, 2, 3, 456789, UTC), "nested": {"xs": [1, None]}, "ok": True,
    }  # fmt: skip
    project.deliver(DAY, pl.DataFrame([row]), "a.parquet")
    project.run()
    project.dq("repair", "d", edited(project, {1: {"amount": "1"}}))
    assert project.curated().drop("dt").to_dicts() == [row | {"amount": 1}]


@pytest.mark.parametrize(
    "text, message",
    [("id\n1\n", "no _dq_id column"), ("_dq_id,amout\nx,1\n", "did you mean"), ("_dq_id,id\nx,1\n", "not a _dq_id")],
)  # fmt: skip
def test_a_bad_repair_file_is_refused_whole(project, capsys, text, message):
    (path := project.folder / "bad.csv").write_text(text)
    assert project.dq("repair", "d", path) == 2
    assert message in capsys.readouterr().err
    assert len(project.attempts(DAY)) == 1


GUARDED = ["=1+1", "+1", "-x", "@a", "\t1", "00123", "1234567890123", "1e5", "2026-06-01", "MAR1", "1/2", "true", "1.50", "'a", ""]  # fmt: skip


@pytest.mark.parametrize("text", [*GUARDED, "-5", "12.5", "May", "12 Main St", "名前"])
def test_only_what_a_spreadsheet_would_run_or_rewrite_is_guarded(text):
    assert pl.select(guarded(pl.lit(text))).item() == ("'" + text if text in GUARDED else text)


@given(st.lists(st.none() | st.text("'=-+1.0 a\n"), max_size=20))
def test_guarding_is_undone_exactly(texts):
    values = pl.Series(texts, dtype=pl.String)
    assert pl.select(unguarded(guarded(pl.lit(values)))).to_series().to_list() == texts


def printed(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_the_summary_and_the_rows(project, capsys):
    project.dq("quarantine", "--json")
    reasons = {entry["reason"]: entry["rows"] for entry in printed(capsys)}
    assert reasons['Column "amount" fits its type'] == reasons["Record can be parsed"] == 1
    project.dq("quarantine", "d", "--reason", "PARSED", "--show", "--json")
    assert [row["_dq_record"] for row in printed(capsys)] == ["4,cut"]


def test_a_dry_run_predicts_the_changes_and_writes_nothing(project, capsys):
    project.deliver("2026-06-02", "id,zip,amount\n1,00123,6\n7,00007,7\n")
    project.deliver(DAY, "id,zip,amount\n8,00008,8\n")
    before = sorted(project.folder.rglob("*"))
    assert project.dq("run", "d", "--dry-run", "--json") == 0
    assert [entry["changes"] for entry in printed(capsys)] == [
        {"added": 1, "changed": 0, "deleted": 0, "withdrawn": 1},
        {"added": 1, "changed": 1, "deleted": 0, "withdrawn": 0},
    ]
    assert sorted(project.folder.rglob("*")) == before


def test_waive_status_and_explain_tell_one_story(project, capsys):
    project.set_rules(RULE + ', RowCount > 9 labels=["on_fail"="block"]')
    project.dq("status", "--json")
    assert printed(capsys)[0]["older_rules"]
    assert project.dq("reprocess", "d", DAY) == 1
    assert (
        project.dq("waive", "d", DAY, "--rule", "RowCount>9", "--reason", "holiday", "--by", "me")
        == 0
    )
    assert project.dq("run", "d") == 0
    project.deliver(
        "2026-06-02", "id,zip,amount\n" + "".join(f"{n},0{n},9\n" for n in range(1, 11))
    )
    project.run()
    capsys.readouterr()

    project.dq("explain", "d", "--date", DAY, "--json")
    [story] = printed(capsys)
    assert [a["outcome"] for a in story["attempts"]] == ["published", "blocked", "published"]
    assert [(w["by"], w["reason"]) for w in story["waivers"]] == [("me", "holiday")]
    failed = sum(e["rows"] for e in story["now"]["quarantine"] if e["status"] == "failed")
    assert (story["now"]["in_curated"], story["now"]["superseded"], failed) == (0, 1, 3)

    project.dq("explain", "d", "--key", "1", "--json")
    [story] = printed(capsys)
    assert [row["status"] for row in story["rows"]] == ["closed", "superseded", "published"]
    assert [place["row"] for place in story["raw"]] == [1, 1]
    for arguments in (["--key", "2"], ["--date", DAY]):
        assert project.dq("explain", "d", *arguments) == 0
        assert "holiday" in capsys.readouterr().out


def test_maintenance_expires_closed_rows_and_keeps_open_ones(project, capsys):
    project.deliver(DAY, "id,zip,amount\n1,00123,5\n2,00456,-6\n3,=1+1,2.5\n4,short\n")
    project.reprocess(DAY)
    project.dq("maintain", "--json")
    assert printed(capsys)[0]["quarantine_rows_expired"] == 0
    project.dq("maintain", "--older-than", "0s", "--json")
    [done] = printed(capsys)
    assert (done["quarantine_rows_expired"], done["files_vacuumed"] > 0) == (3, True)
    assert project.quarantine()["_dq_status"].to_list() == ["failed"] * 3
