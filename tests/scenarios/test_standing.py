"""Where a dataset is said to stand, and what is said to come next."""

from datetime import UTC, datetime

import pytest
from support.command import day
from support.reports import dates, hours, project_of, record

from dq import config
from dq.cli import main
from dq.operations.standing import standing

NEGATIVE = "id,v\n1,-1\n2,2\n"
POSITIVE = 'ColumnValues "v" > 0 labels=["on_fail"="block"]'


def standing_of(p, name="d"):
    return standing(config.load(p.folder / "dq.yaml").dataset(name))


def test_a_worse_problem_neither_moves_since_nor_hides_the_oldest_date(tmp_path):
    dataset, days = project_of(tmp_path, "d").dataset("d"), dates(7)
    record(dataset, days[0], "blocked")
    since = standing(dataset).since
    record(dataset, days[0], "error", 2, started=datetime.now(UTC))
    assert (standing(dataset).state, standing(dataset).since) == ("error", since)

    record(dataset, days[0], "blocked", 3, started=datetime.now(UTC))
    for each in days[1:]:
        record(dataset, each, "error" if each == days[2] else "blocked")
    found = standing(dataset)
    assert (found.state, found.since) == ("error", since)
    assert found.detail == f"{days[0]} blocked, {days[2]} error, {days[6]} blocked and 4 more"

    (tmp_path / "rules.dqdl").write_text("Rules = [")
    found = standing(dataset)
    assert (found.state, found.since, len(found.open)) == ("broken", since, 7)


def test_a_dataset_that_waits_for_another_names_it(p):
    p.configure("customers", rules="RowCount > 0")
    p.configure(references={"c": {"dataset": "customers"}})
    p.gate(1, "id\n1\n")
    found = standing_of(p)
    assert (found.state, found.command) == ("waiting", "dq status customers")
    assert found.detail == f"{day(1)} not ready (it waits for customers)"


def test_a_dataset_that_waits_for_a_marker_says_so(p):
    p.configure(ready={"marker": "_SUCCESS"})
    p.gate(1, "id\n1\n")
    found = standing_of(p)
    assert found.command == "dq run d" and "_SUCCESS has not arrived" in found.detail


def test_a_dataset_whose_only_date_was_retracted_has_run(p):
    p.gate(1, "id\n1\n")
    p.dq("retract", "d", day(1), "--reason", "a test file")
    overview = p.dq("status")
    assert overview.says(f"{day(1)} retracted") and not overview.says("never run")


def test_a_waiver_that_leaves_too_many_rows_out_says_how_to_publish_them(p):
    p.configure(rules=POSITIVE)
    assert not p.gate(1, NEGATIVE).says("publish_rows")
    waive = "waive", "d", day(1), "--rule", "1", "--reason", "refunds"
    p.dq(*waive)
    assert p.dq("reprocess", "d", day(1)).says("max_quarantined", "publish_rows", "--publish-rows")
    p.dq(*waive, "--publish-rows")
    done = p.dq("reprocess", "d", day(1))
    assert done.code == 0 and done.text.count("waived by") == 1 and len(p.rows()) == 2


@pytest.mark.parametrize("dates", [(day(2), "--to", day(1)), (day(5),)])
def test_a_mistaken_date_does_not_blame_the_configuration(p, dates):
    p.gate(1, "id\n1\n")
    done = p.dq("reprocess", "d", *dates)
    assert done.code == 2 and not done.says("dq.yaml") and not done.says("--to")


def test_explain_says_what_each_attempt_did_to_curated(p):
    p.configure(key=["id"])
    p.gate(1, "id,v\n1,1\n")
    p.gate(2, "id,v\n1,2\n2,2\n3,3\n")
    p.dq("reprocess", "d", day(2))
    told = p.dq("explain", "d", "--date", day(2))
    assert told.says("curated: 2 added, 1 replaced", "curated: 0 added, 0 replaced")


def test_status_has_a_line_for_each_date_which_opens_to_its_hours(tmp_path, capsys):
    settings = {"raw": "raw/{date:%Y%m%d%H}.csv", "unit": "hour"}
    project, every = project_of(tmp_path, "d", d=settings), hours(72)
    for index, at in enumerate(every):
        record(project.dataset("d"), at, "blocked" if index == 3 or index >= 64 else "published")

    def first_cells(*options):
        assert main(["status", "d", *options, "--config", project.path]) == 0
        return [line.strip().split("  ")[0] for line in capsys.readouterr().out.splitlines()[3:]]

    one, two, three = map(str, dates(3))
    storm = [*map(str, every[64:69]), "and 3 more"]
    assert first_cells() == [one, f"{one}T03", two, three, *storm]
    assert first_cells("--date", two) == [two, *map(str, every[24:48])]
