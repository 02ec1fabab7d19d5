"""What a slip by a producer or by the person on call must not do."""

from datetime import date, timedelta

import polars as pl
import pytest
from support.project import OPEN_GATE, Project, around

from dq import pipeline
from dq.core.errors import ConfigError
from dq.lake import Lake
from dq.operations import backlog, repair
from dq.operations.gating import dry_run

ONE, TWO = "2026-06-01", "2026-06-02"


def test_order_by_never_becomes_text(tmp_path):
    project = Project(tmp_path, key=["id"], order_by="v", gate=OPEN_GATE)
    project.deliver(ONE, "id,v,s\n1,10,new\n")
    project.deliver(TWO, "id,v,s\n1,9,old\n2,007,x\n")
    assert "`columns: {v: long}`" in project.run()[1].causes[0].message
    project.configure(columns={"v": "long"})
    assert project.reprocess(TWO).outcome == "published"
    assert sorted(project.curated().select("id", "s").rows()) == [(1, "new"), (2, "x")]


@pytest.mark.parametrize("published_before", [True, False])
def test_a_missing_header_puts_no_value_in_a_message(tmp_path, published_before):
    project = Project(tmp_path, key=["id"])
    if published_before:
        project.deliver(ONE, "id,email\n1,a@example.com\n")
    project.deliver(TWO, "2,marker@example.com\n3,b@example.com\n")
    attempt = project.run()[-1]
    assert "header row" in attempt.causes[0].message
    assert "marker" not in attempt.model_dump_json().replace(str(tmp_path), "")


@pytest.mark.parametrize(
    "edit, published",
    [
        ({"qty": "05"}, (5, None)),
        ({"qty": "5.5"}, None),
        ({"qty": "5", "day": "6/31/2026"}, None),
        ({"qty": "5"}, (5, None)),
        ({"qty": "5", "note": "seen"}, (5, "seen")),
    ],
)
def test_a_repair_neither_retypes_a_column_nor_stops_the_date(tmp_path, edit, published):
    project = Project(tmp_path, gate=OPEN_GATE)
    project.deliver(ONE, "qty,day,note\n" + "".join(f"{n},{ONE},\n" for n in "1234x"))
    project.run()
    lake = Lake(project.dataset)
    edits = pl.DataFrame([{"_dq_id": backlog.open_rows(lake).collect()["_dq_id"][0], **edit}])
    repair.store(lake, repair.compare(lake, edits), "tester")
    [attempt] = project.run()
    assert (attempt.outcome, attempt.rows.quarantined) == ("published", 0 if published else 1)
    rows = sorted(project.curated().select("qty", "note").rows())
    assert rows == [(n, None) for n in (1, 2, 3, 4)] + ([published] if published else [])


def test_a_dry_run_judges_a_date_under_the_schema_of_those_before_it(tmp_path):
    project = Project(tmp_path)
    project.deliver(ONE, "id,v\n1,a\n")
    project.deliver(TWO, "id\n1\n")
    previews = dry_run(project.dataset, pipeline.survey(project.dataset).due, pipeline.Request())
    foretold = [attempt.outcome for attempt, _ in previews]
    assert foretold == [attempt.outcome for attempt in project.run()] == ["published", "blocked"]


def test_a_new_dataset_can_rename_the_partition_column(tmp_path):
    project = Project(tmp_path)
    project.deliver(ONE, "id,dt\n1,x\n")
    assert "partition_column: load_date" in project.run()[0].causes[0].message
    project.configure(partition_column="load_date")
    assert project.run()[0].outcome == "published"


def test_slips_in_the_settings_are_named(tmp_path):
    project = Project(tmp_path, columns={"amout": "long"}, schema="backward")
    project.deliver(ONE, "amount\n1\n")
    assert project.dataset.schema_settings.compatibility == "BACKWARD"
    assert 'did you mean "amount"' in project.run()[0].notes[0]
    project.configure(schedule="0 6 * *")
    with pytest.raises(ConfigError, match="five cron fields"):
        project.run()


def test_an_attempt_starts_again_if_a_file_of_its_snapshot_is_vacuumed(tmp_path):
    project = Project(tmp_path, key=["id"])
    project.deliver(ONE, "id\n1\n2\n")
    project.run()
    project.deliver(ONE, "id\n1\n2\n3\n")
    project.deliver(TWO, "id\n1\n")

    def overtaken(choose):
        if len(project.attempts(ONE)) == 2:
            project.reprocess(TWO)
            assert Lake(project.dataset).curated.table.vacuum(timedelta(0))
        return choose()

    step = around("choose", overtaken)
    attempt = pipeline.gate_date(project.dataset, date.fromisoformat(ONE), step=step)
    assert (attempt.outcome, attempt.number) == ("published", 3)
    assert sorted(project.curated().rows()) == [(1, TWO), (2, ONE), (3, ONE)]


def test_a_polars_panic_ends_the_attempt_as_an_error(tmp_path, monkeypatch):
    def panic(*_, **__):
        raise pl.exceptions.PanicException("a cell's value")

    project = Project(tmp_path)
    project.deliver("2026-06-01", "id\n1\n")
    monkeypatch.setattr(pl.DataFrame, "write_parquet", panic)
    [attempt] = project.run()
    assert (attempt.state, attempt.outcome) == ("done", "error")
    assert "cell" not in attempt.causes[0].message
