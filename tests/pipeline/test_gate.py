import os
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from support.project import OPEN_GATE, Project, around, as_partition

from dq import pipeline
from dq.operations import waive

DAY, NEXT = "2026-06-01", "2026-06-02"
TEN = "id,v\n" + "".join(f"{n},{n}\n" for n in range(10))
WARN, BLOCK = ' labels=["on_fail"="warn"]', ' labels=["on_fail"="block"]'

# Rules, then the causes and the rows published, quarantined and held.
CHOICES = {
    "clean": ('ColumnValues "v" >= 0', [], (10, 0, 0)),
    "a threshold still quarantines": ('ColumnValues "v" > 0 with threshold > 0.5', [], (9, 1, 0)),
    "one row fails a strict rule": ('ColumnValues "v" > 0', ["min_score"], (0, 1, 9)),
    "warn only counts": ('ColumnValues "v" > 5' + WARN, [], (10, 0, 0)),
    "critical": ("RowCount > 10" + BLOCK, ["critical_rule", "min_score"], (0, 0, 10)),
    "too many": ('ColumnValues "v" > 1 with threshold > 0.5', ["max_quarantined"], (0, 2, 8)),
    "cannot run": ('IsComplete "absent"', ["rule_error", "min_score"], (0, 0, 10)),
    "warn cannot run": ('IsComplete "absent"' + WARN, [], (10, 0, 0)),
    "drop row is not scored": ("CONSTRAINT p EXPECT (v > 0) ON VIOLATION DROP ROW", [], (9, 1, 0)),
}


@pytest.mark.parametrize("rules, causes, counts", CHOICES.values(), ids=list(CHOICES))
def test_the_choice(tmp_path, rules, causes, counts):
    project = Project(tmp_path, rules)
    project.deliver(DAY, TEN)
    [attempt] = project.run()
    assert [cause.kind for cause in attempt.causes] == causes
    assert (attempt.rows.published, attempt.rows.quarantined, attempt.rows.held) == counts
    assert (project.curated().height, project.open_rows().height) == (counts[0], 10 - counts[0])


def test_a_strict_rule_that_blocks_suggests_a_threshold(tmp_path):
    project = Project(tmp_path, 'ColumnValues "v" > 0')
    project.deliver(DAY, TEN)
    assert "with threshold" in project.run()[0].causes[0].message


@pytest.mark.parametrize("on_miss, outcome", [("alert", "published"), ("block", "blocked")])
def test_a_missed_column_target(tmp_path, on_miss, outcome):
    targets = {"V": {"target": 0.95, "on_miss": on_miss}}
    project = Project(tmp_path, 'ColumnValues "v" > 0 with threshold > 0.5', column_scores=targets)
    project.deliver(DAY, TEN)
    [attempt] = project.run()
    assert (attempt.outcome, attempt.column_scores["v"].score) == (outcome, 0.9)
    assert attempt.column_scores["v"].missed


def test_every_kind_of_failure_keeps_its_original_text_place_and_reason(tmp_path):
    rules = 'ColumnValues "v" != 7 with threshold >= 0'
    project = Project(tmp_path, rules, key=["id"], columns={"v": "long"}, gate=OPEN_GATE)
    project.deliver(DAY, "id,v\n1,1\n2,1.9\n,3\n4,7\n5,1\n5,2\n6,1\n6,1\n7,1,extra\n")
    [attempt] = project.run()
    counts = {"read": 9, "published": 2, "superseded": 1, "quarantined": 6, "held": 0, "deleted": 0}
    assert attempt.rows.model_dump() == counts | {"erased": 0}
    opened = project.open_rows().sort("_dq_source_row")
    assert opened.select("_dq_source_row", "v", "_dq_record", "DataQualityRulesFail").rows() == [
        (2, "1.9", None, ['Column "v" fits its type']),
        (3, "3", None, ['Key "id" is not NULL']),
        (4, "7", None, [rules]),
        (5, "1", None, ['Key "id" has one version']),
        (6, "2", None, ['Key "id" has one version']),
        (9, None, "7,1,extra", ["Record can be parsed"]),
    ]
    assert opened["_dq_reasons"].list.len().to_list() == [1] * 6
    assert set(opened["_dq_source_file"]) == {f"raw/dt={DAY}/part.csv"}


def test_correcting_a_blocked_date_closes_its_rows_and_a_tighter_rule_withdraws(tmp_path):
    project = Project(tmp_path, "RowCount > 5" + BLOCK, key=["id"])
    project.deliver(DAY, "id,v\n1,1\n")
    assert project.run()[0].outcome == "blocked"
    project.deliver(DAY, TEN)
    assert project.reprocess(DAY).outcome == "published"
    assert project.quarantine()["_dq_status"].to_list() == ["closed"]

    project.set_rules('ColumnValues "v" > 0 with threshold > 0.8')
    assert project.run() == []
    assert project.reprocess(DAY).withdrawn == 1
    assert sorted(project.curated()["id"]) == list(range(1, 10))


@pytest.mark.parametrize("content", ["id,v\n", "", "id,v\n1,1\n"])
def test_an_emptied_or_shrunken_file_blocks_and_deletes_nothing(tmp_path, content):
    project = Project(tmp_path, key=["id"])
    project.deliver(DAY, TEN)
    project.run()
    project.deliver(DAY, content)
    [attempt] = project.run()
    assert (attempt.outcome, attempt.still_published) == ("blocked", 1)
    assert project.curated().height == 10


def test_vanished_files_erase_nothing(tmp_path):
    project = Project(tmp_path)
    url = project.deliver(DAY, TEN)
    project.run()
    os.unlink(url)
    assert project.run() == []
    assert [cause.kind for cause in project.reprocess(DAY).causes] == ["no_files"]
    assert project.curated().height == 10


def test_what_counts_as_a_change(tmp_path):
    project = Project(tmp_path)
    url = project.deliver(DAY, TEN)
    project.run()
    project.deliver(DAY, TEN)
    for name in (".hidden.csv", "_SUCCESS", "part.csv.tmp"):
        project.deliver(DAY, "junk", name)
    assert project.run() == []
    before = os.stat(url)
    project.deliver(DAY, TEN.replace("9,9", "9,8"))
    os.utime(url, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert len(project.run()) == 1


def test_identical_files_block_by_name_unless_they_are_empty(tmp_path):
    project = Project(tmp_path)
    for name, content in {"a.csv": TEN, "b.csv": "id,v\n", "c.csv": "id,v\n"}.items():
        project.deliver(DAY, content, name)
    assert project.run()[0].outcome == "published"
    project.deliver(DAY, TEN, "copy.csv")
    [attempt] = project.run()
    assert (attempt.outcome, attempt.rows.held) == ("blocked", 20)
    assert "a.csv and" in attempt.causes[0].message and "copy.csv" in attempt.causes[0].message


READINESS = {
    "marker": ({"marker": "DONE"}, None, ("DONE", "")),
    "absent file": ({"manifest": "m.json"}, '{"files": {"part.csv": 10, "b.csv": 1}}', ("b.csv", "id,v\n77,1\n")),
    "rows": ({"manifest": "m.json"}, '{"rows": 11}', ("b.csv", "id,v\n77,1\n")),
}  # fmt: skip


@pytest.mark.parametrize("ready, manifest, last", READINESS.values(), ids=list(READINESS))
def test_a_date_waits_until_it_is_complete(tmp_path, ready, manifest, last):
    project = Project(tmp_path, ready=ready)
    project.deliver(DAY, TEN)
    if manifest:
        project.deliver(DAY, manifest, "m.json")
    assert project.run()[0].outcome == "not_ready"
    assert project.quarantine().is_empty()
    project.deliver(DAY, last[1], last[0])
    assert project.run()[0].outcome == "published"


def test_the_quiet_period(tmp_path):
    project = Project(tmp_path, ready={"quiet": "10m"})
    url = project.deliver(DAY, TEN)
    assert project.run()[0].outcome == "not_ready"
    os.utime(url, (0, 0))
    assert project.run()[0].outcome == "published"


@pytest.mark.parametrize("name", ["part.csv", "late.csv"])
def test_files_that_change_during_the_run_are_not_published(tmp_path, name):
    project = Project(tmp_path)
    project.deliver(DAY, TEN)

    def then_change(evaluate):
        evaluated = evaluate()
        project.deliver(DAY, "id,v\n77,1\n", name)
        return evaluated

    step = around("evaluate", then_change)
    attempt = pipeline.gate_date(project.dataset, date.fromisoformat(DAY), step=step)
    assert attempt.outcome == "not_ready"
    assert project.curated().is_empty()


def test_a_date_is_missing_once_past_its_deadline(tmp_path):
    project, today = Project(tmp_path, ready={"deadline": "1d"}), datetime.now(UTC).date()
    project.deliver(today - timedelta(3), TEN)
    handled = [(today - a.partition.date).days for a in project.run() if a.outcome == "missing"]
    assert handled == [2]
    assert project.run() == []
    project.deliver(today - timedelta(2), TEN)
    assert [attempt.outcome for attempt in project.run()] == ["published"]


@pytest.mark.parametrize("zone, fresh", [("UTC", [2, 3]), ("Asia/Seoul", [1, 2, 3])])
def test_an_old_date_is_judged_at_the_end_of_its_day(tmp_path, zone, fresh):
    day = datetime.now(UTC).date() - timedelta(60)
    project = Project(tmp_path, 'DataFreshness "t" <= 24 hours', timezone=zone, gate=OPEN_GATE)
    stamps = [f"{day - timedelta(1)}T23:00:00Z", f"{day}T00:00:00Z", f"{day}T12:00:00Z"]
    project.deliver(day, pl.DataFrame({"id": [1, 2, 3], "t": stamps}))
    project.run()
    assert sorted(project.curated()["id"]) == fresh


def test_a_changed_reference_is_mentioned(tmp_path):
    rules = 'ReferentialIntegrity "id" "known.id" >= 0'
    project = Project(tmp_path, rules, references={"known": "known.csv"}, gate=OPEN_GATE)
    (tmp_path / "known.csv").write_text("id\n1\n")
    project.deliver(DAY, TEN)
    project.run()
    (tmp_path / "known.csv").write_text("id\n1\n2\n")
    attempt = project.reprocess(DAY)
    assert attempt.notes == ['reference "known" has changed since attempt 1']
    assert attempt.rows.published == 2


@pytest.mark.parametrize("publish_rows, published", [(False, 9), (True, 10)])
def test_a_waiver_covers_one_rule_on_one_date(tmp_path, publish_rows, published):
    project = Project(tmp_path, 'ColumnValues "v" > 0' + BLOCK)
    project.deliver(DAY, TEN)
    project.deliver(NEXT, TEN)
    project.run()
    rule = project.attempts(DAY)[0].rules[0].rule
    waive.grant(project.dataset, as_partition(DAY), rule, "me", "known", publish_rows)
    [attempt] = project.run()
    assert (attempt.outcome, attempt.rows.published) == ("published", published)
    assert project.reprocess(NEXT).outcome == "blocked"


FAULTS = {
    "rule typo": (lambda p: p.set_rules("RowCont > 0"), "rules.dqdl:1:11"),
    "no rules file": (lambda p: p.configure(rules="gone.dqdl"), "dq.yaml:"),
    "no reference": (lambda p: p.configure(references={"r": "gone.csv"}), "gone.csv"),
    "unknown alias": (lambda p: p.set_rules('RowCountMatch "gone" = 1'), "gone"),
    "bad parquet": (lambda p: p.deliver(DAY, b"PAR1 junk", "b.parquet"), "b.parquet"),
    "key typo": (lambda p: p.configure(key=["idd"]), 'did you mean "id"?'),
    "own dt column": (lambda p: p.deliver(DAY, "id,v,dt\n1,1,x\n"), "aliases: [dt]"),
}


@pytest.mark.parametrize("cause, message", FAULTS.values(), ids=list(FAULTS))
def test_a_fault_that_is_not_the_datas_is_an_error_and_is_tried_again(tmp_path, cause, message):
    project = Project(tmp_path)
    project.deliver(DAY, TEN)
    project.run()
    cause(project)
    attempt = project.reprocess(DAY)
    assert attempt.outcome == "error"
    assert message in attempt.causes[0].message
    assert (project.curated().height, project.quarantine().height) == (10, 0)
    assert [attempt.outcome for attempt in project.run()] == ["error"]


def test_a_librarys_error_text_stays_out_of_the_ledger(tmp_path, monkeypatch):
    monkeypatch.delenv("DQ_DEBUG", raising=False)
    project = Project(tmp_path)
    project.deliver(DAY, TEN)
    step = around("evaluate", lambda _: int("someone@example.com"))
    pipeline.gate_date(project.dataset, date.fromisoformat(DAY), step=step)
    [attempt] = project.attempts(DAY)
    assert attempt.outcome == "error"
    assert "example.com" not in attempt.model_dump_json()


def test_retries_of_a_blocked_date_keep_one_copy_of_its_rows(tmp_path):
    project = Project(tmp_path, 'ColumnValues "n" > 0')
    project.deliver("2026-06-01", "n\n1\n2\n-1\n")
    for _ in range(3):
        assert project.reprocess("2026-06-01").outcome == "blocked"
    rows = project.quarantine().select("n", "_dq_status").rows()
    assert sorted(rows) == [("-1", "failed"), ("1", "held"), ("2", "held")]
    project.deliver("2026-06-01", "n\n-1\n")
    project.run()
    assert project.quarantine().filter(_dq_status="closed").height == 3
