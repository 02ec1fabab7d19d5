"""`select:` between the files and everything else."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from support.project import OPEN_GATE, Project

from dq import pipeline
from dq.lake import Lake
from dq.operations import backlog, repair
from dq.operations.explain import explain_key

RECORD = {"Id": 1, "a b": " x ", "s": {"n": 2, "at": "2026-06-01T10:00:00Z"}, "none": None}
AT = datetime(2026, 6, 1, 10, tzinfo=UTC)
RESULTS = {
    "* except (s, none), trim(`a b`) as `A B`": {"Id": 1, "A B": "x"},
    "SELECT s.*, id": {"n": 2, "at": "2026-06-01T10:00:00Z", "id": 1},
    "id + 1 as next, next * 2 as twice, none.deep.field as lost": {
        "next": 2,
        "twice": 4,
        "lost": None,
    },
    "array(struct(cast(s.at as timestamp) as at)) as t, current_date() as today": {
        "t": [{"at": AT}],
        "today": date(2026, 6, 1),
    },
    "coalesce(s, s) as same, struct(none) as empty": {"same": RECORD["s"], "empty": {"none": None}},
    "'c' as fixed": {"fixed": "c"},
}
MISTAKES = {
    "id,": "stray comma",
    "id + 1": "needs a name",
    "id, s.n as ID": 'two columns are called "id"',
    "sum(id) as total": "one value of one record",
    "id from other": "no FROM",
    "read_text('x') as x": "read_text",
    "idd": 'did you mean "Id"',
    "s.m": 'no field "m"',
    "* except (mail)": 'no column "mail"',
}


def gate(project, number, content, name="part.csv"):
    if not isinstance(content, str):
        content, name = "".join(json.dumps(each) + "\n" for each in content), "part.jsonl"
    project.deliver(day := date(2026, 6, number), content, name)
    return pipeline.gate_date(project.dataset, day)


@pytest.mark.parametrize("select", RESULTS)
def test_curated_has_its_result(tmp_path, select):
    project = Project(tmp_path, select=select, timezone="Asia/Seoul")
    assert gate(project, 1, [RECORD]).causes == []
    assert project.curated().drop("dt").to_dicts() == [RESULTS[select]]


@pytest.mark.parametrize("select", MISTAKES)
def test_a_mistake_is_located_by_lint_and_by_a_run(tmp_path, select, capsys):
    project = Project(tmp_path, select=select)
    [cause] = gate(project, 1, [RECORD]).causes
    assert cause.kind == "error" and "dq.yaml:5:5: select: " in cause.message
    assert MISTAKES[select] in cause.message
    assert project.dq("lint", "--data", project.raw_url("2026-06-01", "part.jsonl")) == 2
    printed = capsys.readouterr().out
    assert "dq.yaml:5:5: " in printed and MISTAKES[select] in printed


def test_a_misfit_that_it_reads_is_quarantined_as_it_came_and_can_be_repaired(tmp_path):
    select, columns = "code as id, coalesce(n, 0) as count", {"n": "long", "unread": "long"}
    project = Project(tmp_path, select=select, columns=columns, key="id", gate=OPEN_GATE)
    gate(project, 1, "code,n,unread\n1.10,,x\n1.1,many,x\n")
    assert project.curated().select("id", "count").rows() == [("1.10", 0)]
    assert project.open_rows().select("code", "n", "unread").rows() == [("1.1", "many", "x")]

    lake = Lake(project.dataset)
    [found] = explain_key(lake, ["1.1"])["rows"]
    assert (found["status"], found["row"]) == ("failed", 2)
    edits = backlog.for_editing(lake, backlog.open_rows(lake)).collect().with_columns(n=pl.lit("5"))
    assert "count" not in edits.columns
    repair.store(lake, repair.compare(lake, edits), "me")
    project.run()
    assert sorted(project.curated().select("id", "count").rows()) == [("1.1", 5), ("1.10", 0)]


def test_a_result_takes_its_declared_type_or_is_quarantined(tmp_path):
    columns = {"total": "decimal(6,2)", "zip": "string"}
    select = "trim(s.total) as total, code as zip"
    project = Project(tmp_path, select=select, columns=columns, gate=OPEN_GATE)
    gate(project, 1, [{"s": {"total": t}, "code": "1.50"} for t in (" 1.25", "lots")])
    assert project.curated().select("total", "zip").rows() == [(Decimal("1.25"), "1.50")]
    assert project.open_rows()["s"].to_list() == ['{"total":"lots"}']


def test_the_files_types_are_remembered_and_a_lost_column_is_noticed(tmp_path):
    project = Project(tmp_path, select="id, trim(code) as code, a * b as product")
    gate(project, 1, "id,code,a,b\n1,x,2,3\n")
    gate(project, 2, "id,code,a,b\n2,1.50,2,3\n")
    assert sorted(project.curated()["code"]) == ["1.50", "x"]
    for lacking in ("id,a,b\n3,2,3\n", "id,code,a\n3,x,2\n"):
        assert [cause.kind for cause in gate(project, 3, lacking).causes] == ["schema"]


def test_an_envelope_may_lack_a_half_on_any_date(tmp_path):
    select = "after.*, coalesce(after.id, before.id) as id, coalesce(after.v, before.v) as v, op, n"
    settings = {"key": "id", "order_by": "n", "delete_when": "op = 'd'", "gate": {"max_deleted": 1}}
    project = Project(tmp_path, 'IsComplete "mail"', select=select, **settings)
    row = {"mail": "a", "v": 1}
    dates = [
        [{"op": "d", "before": {"id": 1, "v": None}, "after": None, "n": 5}],
        [{"op": "c", "after": {"id": n, **row}, "n": n} for n in (1, 2, 3)],
        [{"op": "d", "before": {"id": 2}, "n": 6}],
    ]
    assert [gate(project, n, each).causes for n, each in enumerate(dates, 1)] == [[], [], []]
    assert project.curated().select("id", "mail", "v").rows() == [(3, "a", 1)]


def test_a_key_is_never_made_a_double(tmp_path):
    project = Project(tmp_path, select="s.id as id", key="id")
    assert "a double" in gate(project, 1, [{"s": {"id": 401.1}}]).causes[0].message


def test_many_files_and_a_late_field_keep_their_places(tmp_path):
    settings = {"key": "id", "delete_when": "gone", "files": "all", "gate": OPEN_GATE}
    project = Project(tmp_path, 'ColumnValues "v" > 0', select="id, gone, s.late as v", **settings)
    for name, ids in {"a": range(3000), "b": range(3000, 3003), "c": range(3003, 3006)}.items():
        records = (
            {"id": n, "gone": n % 2 == 0, "s": {"late": n - 3003} if n > 2998 else {"x": 1}}
            for n in ids
        )
        project.deliver(
            "2026-06-01", "".join(json.dumps(r) + "\n" for r in records), f"{name}.jsonl"
        )
    [attempt] = project.run()
    assert (attempt.rows.deleted, attempt.rows.quarantined) == (1503, 1502)
    assert project.curated()["id"].to_list() == [3005]
    places = project.open_rows().filter(pl.col("id").is_in(["3001", "3003"])).sort("id")
    assert [(f[-7], n) for f, n in places.select("_dq_source_file", "_dq_source_row").rows()] == [
        ("b", 2),
        ("c", 1),
    ]
