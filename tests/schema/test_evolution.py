"""Schemas that change, through the real gate and the command."""

import json

import polars as pl
import pytest
from support.project import Project

D1, D2, D3 = "2026-01-01", "2026-01-02", "2026-01-03"


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, key="id")
    assert gated(project, D1, "id,mail,qty\n1,a@x.org,10\n").outcome == "published"
    return project


def gated(project, day, content, name="part.csv"):
    project.deliver(day, content, name)
    return project.reprocess(day)


def curated(project, *columns):
    return project.curated().sort("id").select(columns).rows()


def schema(project, capsys, *arguments, status=0):
    capsys.readouterr()
    assert project.dq("schema", *arguments, "--json") == status
    return json.loads(capsys.readouterr().out)


def contract(project, required, **types):
    path = project.folder / "contract.json"
    properties = {name: {"type": type_} for name, type_ in types.items()}
    path.write_text(json.dumps({"properties": properties, "required": required.split()}))
    return path


def test_an_added_column_flows_through_and_old_dates_still_reprocess(project, capsys):
    attempt = gated(project, D2, "id,mail,qty,zip\n2,b@x.org,10.5,02134\n")
    assert (attempt.outcome, attempt.schema_version) == ("published", 2)
    assert 'Schema version 2 added "zip" (string, optional).' in attempt.notes
    again = project.reprocess(D1)
    assert (again.outcome, again.schema_version) == ("published", 1)
    assert curated(project, "qty", "zip") == [(10.0, None), (10.5, "02134")]
    assert schema(project, capsys, "diff", "d")["changes"] == [
        {"change": 'changed "qty" from long to double', "backward": True, "forward": False},
        {"change": 'added "zip" (string, optional)', "backward": True, "forward": True},
    ]


def test_a_vanished_column_blocks_before_any_rule_until_it_is_released(project, capsys):
    attempt = gated(project, D2, "id,qty\n2,20\n")
    assert (attempt.outcome, attempt.rules, attempt.rows.held) == ("blocked", [], 1)
    [cause] = attempt.causes
    assert "`columns: {mail: {required: false}}`" in cause.message
    verdict = schema(project, capsys, "check", "d", "--date", D2, status=1)
    assert verdict["problems"][0] in cause.message

    project.configure(columns={"mail": {"required": False}})
    assert project.reprocess(D2).outcome == "published"
    assert curated(project, "mail") == [("a@x.org",), (None,)]


def test_a_date_that_rules_block_leaves_the_schema_alone(project, capsys):
    project.set_rules("RowCount > 5")
    assert gated(project, D2, "id,mail,qty,zip\n2,b@x.org,1.5,x\n").outcome == "blocked"
    assert len(schema(project, capsys, "show", "d")["versions"]) == 1
    assert "zip" not in project.curated().columns


def test_a_column_missing_from_one_of_the_files_blocks(project):
    project.deliver(D2, "id,mail,qty\n2,b@x.org,20\n", "a.csv")
    [cause] = gated(project, D2, "id,qty\n3,30\n", "b.csv").causes
    assert "missing from some of the files" in cause.message


def test_an_alias_carries_the_stored_column_over(project, capsys):
    project.configure(columns={"email": {"aliases": ["mail"]}})
    assert gated(project, D2, "id,email,qty\n2,b@x.org,20\n").outcome == "published"
    assert "mail" not in project.curated().columns
    assert curated(project, "email") == [("a@x.org",), ("b@x.org",)]
    assert project.reprocess(D1).outcome == "published"
    assert curated(project, "email") == [("a@x.org",), ("b@x.org",)]
    [change] = schema(project, capsys, "diff", "d", 1, 2)["changes"]
    assert change["change"] == 'renamed "mail" to "email"'


def test_a_type_that_cannot_widen_blocks_and_its_line_unblocks(project):
    rows = pl.DataFrame({"id": [2], "mail": ["b@x.org"], "qty": [True]})
    [cause] = gated(project, D2, rows, "part.parquet").causes
    assert "`columns: {qty: string}`" in cause.message
    project.configure(columns={"qty": "string"})
    assert project.reprocess(D2).outcome == "published"
    assert curated(project, "qty") == [("10",), ("true",)]


@pytest.mark.parametrize("type_, value", [("date", D2), ("double", "1.5"), ("boolean", "true")])
def test_a_declared_type_never_changes_a_stored_value(project, type_, value):
    project.configure(columns={"mail": type_})
    assert gated(project, D2, f"id,mail,qty\n2,{value},20\n").outcome == "blocked"
    assert curated(project, "mail") == [("a@x.org",)]


def test_a_declared_type_converts_stored_values_that_it_can_hold(project):
    gated(project, D2, "id,mail,qty\n2,b@x.org,10.25\n")
    project.configure(columns={"qty": "decimal(8,2)"})
    assert project.reprocess(D2).outcome == "published"
    assert [str(qty) for (qty,) in curated(project, "qty")] == ["10.00", "10.25"]


def test_a_forced_date_becomes_the_schema(project, capsys):
    project.deliver(D2, "id,qty\n2,20\n")
    schema(project, capsys, "register", "d", "--date", D2, status=1)
    assert schema(project, capsys, "register", "d", "--date", D2, "--force")["version"] == 2
    assert [project.reprocess(day).outcome for day in (D2, D1)] == ["published", "published"]
    assert len(schema(project, capsys, "show", "d")["versions"]) == 2


def test_a_registered_contract_binds_later_dates_only(project, capsys):
    path = contract(
        project, "id mail qty zip", id="integer", mail="string", qty="integer", zip="string"
    )
    schema(project, capsys, "register", "d", path, status=1)
    schema(project, capsys, "check", "d", path, "--mode", "FORWARD")
    for _ in range(2):
        assert schema(project, capsys, "register", "d", path, "--force")["version"] == 2
    assert project.reprocess(D1).outcome == "published"
    assert gated(project, D2, "id,mail,qty\n2,b@x.org,20\n").outcome == "blocked"
    assert gated(project, D2, "id,mail,qty,zip\n2,b@x.org,20,12345\n").outcome == "published"
    [cause] = gated(project, D3, "id,mail,qty,zip\n3,c@x.org,0.5,12345\n").causes
    assert 'changed "qty" from long to double' in cause.message
    assert curated(project, "zip") == [(None,), ("12345",)]


def test_a_contract_answers_to_the_last_definition_on_the_wire(project, capsys):
    def colours(*values):
        path = project.folder / "contract.json"
        path.write_text(json.dumps({"properties": {"mail": {"enum": values}}}))
        return path

    schema(project, capsys, "register", "d", colours("a"), "--force")
    assert gated(project, D2, "id,mail,zip\n2,a,x\n").schema_version == 3
    [problem] = schema(project, capsys, "check", "d", colours("a", "b"), status=1)["problems"]
    assert 'enum lacks "b", against version 2' in problem


def test_not_even_force_registers_a_type_that_curated_cannot_take(project, capsys):
    path = contract(project, "id", id="integer", qty="boolean")
    verdict = schema(project, capsys, "register", "d", path, "--force", status=1)
    assert verdict["problems"] == ['"qty" is stored as long, which cannot become boolean']


def test_a_contract_can_come_before_any_date(tmp_path, capsys):
    project = Project(tmp_path)
    assert project.dq("schema", "show", "d") == 2
    schema(project, capsys, "register", "d", contract(project, "id", id="string", qty="number"))
    assert gated(project, D1, "qty\n1\n").outcome == "blocked"
    assert gated(project, D1, "id\n1\n").schema_version == 1
    assert curated(project, "id", "qty") == [("1", None)]
    assert project.dq("schema", "show", "d") == 0
    assert "contract.json" in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("show d 7", "the versions are 1 to 1"),
        ("check d", "either a definition file or --date"),
        ("check d --date 2020-01-01", "no file matches"),
        ("check only.avsc", "usage: dq schema check"),
        ("register d absent.avsc", "absent.avsc: No such file"),
    ],
)
def test_mistakes(project, capsys, arguments, message):
    assert project.dq("schema", *arguments.split()) == 2
    assert message in capsys.readouterr().err


def test_a_renamed_text_column_stays_text(project):
    project.configure(columns={"contact": {"aliases": ["mail"]}})
    assert gated(project, D2, "id,contact,qty\n2,1.50,20\n").outcome == "published"
    assert curated(project, "contact") == [("a@x.org",), ("1.50",)]
