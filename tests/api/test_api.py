import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.judging import evaluate

import dq
from dq.cli import main

RULES = ['ColumnValues "x" > 1', "RowCount > 0"]
ADDED = [f"DataQuality{n}" for n in ("RulesPass", "RulesFail", "RulesSkip", "EvaluationResult")]


@pytest.mark.parametrize("kind", [pl.DataFrame, pa.table, pd.DataFrame])
@pytest.mark.parametrize("x", [[2, 1, 3], []])
def test_rows_come_back_as_the_same_kind(kind, x):
    data = kind({"x": pl.Series(x, dtype=pl.Int16).to_numpy()})
    result = evaluate(data, *RULES)
    assert {type(result.rows()), type(result.passed_rows()), type(result.failed_rows())} == {
        type(data)
    }
    assert pl.DataFrame(result.passed_rows()).equals(pl.DataFrame(data).filter(pl.col("x") > 1))
    assert pl.DataFrame(result.rows()).columns == ["x", *ADDED]
    assert pl.DataFrame(result.failed_rows()).rows() == (
        [(1, [], RULES[:1], RULES[1:], "Failed", ["x is 1, expected > 1"])] if x else []
    )


def test_pandas_keeps_its_index_and_types():
    data = pd.DataFrame({"x": pd.array([2, None, 3], "Int8"), 7: "a"}, index=["b", "a", "b"])
    result = evaluate(data, *RULES)
    pd.testing.assert_frame_equal(result.passed_rows(), data.iloc[[0, 2]])
    assert result.rows()[ADDED[1]].to_dict() == {"a": RULES[:1], "b": []}


def test_glues_shape():
    found = evaluate({"x": [2, 1]}, RULES[0] + ' labels=["team"="a"]', 'IsComplete "y"').to_dict()
    assert found["RuleResults"][0] == {
        "Name": "Rule_1",
        "Description": RULES[0],
        "Result": "FAIL",
        "EvaluationMessage": "Value: 1.0 does not meet the constraint requirement!",
        "EvaluatedMetrics": {"Column.x.Minimum": 1},
        "EvaluatedRule": RULES[0],
        "RuleMetrics": {"PassedCount": 1, "FailedCount": 1, "SkippedCount": 0, "TotalCount": 2},
        "Labels": {"team": "a"},
    }
    assert found["RuleResults"][1]["EvaluationMessage"] == "Input data does not include column y!"
    assert list(found["AggregatedMetrics"].values()) == [2, 1, 1, 2, 0, 2]


def test_an_unknown_option_is_refused():
    with pytest.raises(dq.DqError, match='"column" or "row"'):
        evaluate({"x": [1]}, *RULES, composite="rows")


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(data, rules, *arguments):
        Path("a.csv").write_text(data)
        Path("a.dqdl").write_text(f"Rules = [{rules}]")
        return main(["check", "a.csv", "--rules", "a.dqdl", *arguments]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "rule, status",
    [
        ('ColumnValues "x" > 0', 0),
        ('ColumnValues "x" > 1', 1),
        ('ColumnValues "x" > 1 labels=["on_fail"="warn"]', 0),
        ('IsComplete "y"', 1),
        ('ReferentialIntegrity "x" "self.x" = 1', 0),
        ('ColumnValues "x" matches "[0-9][.][0-9]0"', 0),
        ('ColumnValues "x" >', 2),
    ],
)
def test_exit_status(check, rule, status):
    assert check("x\n1.00\n2.50\n", rule, "--ref", "self=a.csv")[0] == status


def test_json_is_strict(check):
    _, output, _ = check("x\n1\n", "CustomSql \"select double('inf')\" > 0", "--json")
    [rule] = json.loads(output, parse_constant=pytest.fail)["RuleResults"]
    assert rule["EvaluatedMetrics"] == {"Dataset.*.CustomSQL": "Infinity"}


def test_misfits_and_rejects_fail_the_check_and_lose_no_text(check):
    arguments = ["--column", "x=long", "--rows", "out.parquet", "--reasons"]
    status, output, _ = check("x,y\n1,a\njunk,b\n3,c,extra\n", "RowCount = 2", *arguments)
    assert status == 1
    assert 'Column "x": 1 of its values' in output and "record 3 of a.csv" in output
    complaint = ["x does not fit the type long"]
    assert pl.read_parquet("out.parquet").select("x", ADDED[1], "DataQualityReasons").rows() == [
        ("1", [], []),
        ("junk", complaint, complaint),
        (None, *[["line 4 has 3 field(s) where the header has 2"]] * 2),
    ]


def test_rows_as_text(check):
    for name in ("out.csv", "out.jsonl"):
        check("x,=y\n-1,=cmd()\n", 'IsComplete "x"', "--rows", name)
    assert pl.read_ndjson("out.jsonl").row(0)[:3] == (-1, "=cmd()", ['IsComplete "x"'])
    written = pl.read_csv("out.csv").row(0, named=True)
    assert (written["x"], written["'=y"]) == (-1, "'=cmd()")
    assert json.loads(written[ADDED[0]]) == ['IsComplete "x"']


@pytest.mark.parametrize("destination", ["a.csv", "out.xls"])
def test_a_bad_destination_is_refused(check, destination):
    assert check("x\n1\n", "RowCount > 0", "--rows", destination)[0] == 2
    assert Path("a.csv").read_text() == "x\n1\n"


def test_reports(check):
    check("x\n1\n", "RowCount > 5", "--html", "a.html", "--junit", "a.xml")
    assert "RowCount &gt; 5" in Path("a.html").read_text()
    assert len(ElementTree.parse("a.xml").findall(".//failure")) == 1


def test_rows_of_a_file_that_has_changed_are_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text("x\n1\n")
    result = evaluate(path, *RULES)
    path.write_text("x\n1\n2\n")
    with pytest.raises(dq.DqError, match="has changed"):
        result.rows()


def test_check_imports_nothing_heavy(tmp_path):
    pl.DataFrame({"x": [1, 2]}).write_parquet(tmp_path / "a.parquet")
    rules = 'IsUnique "x", ColumnValues "x" in [1, 2] where "x > 0", StandardDeviation "x" > 0'
    (tmp_path / "a.dqdl").write_text(f"Rules = [{rules}]")
    program = (
        "import sys; from dq.cli import main;"
        "assert main(['check', 'a.parquet', '--rules', 'a.dqdl']) == 0;"
        "heavy = {'prefect', 'pandas', 'pyarrow', 'numpy', 'duckdb', 'sqlglot', 'pydantic'};"
        "sys.exit(' '.join(heavy & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_reference_that_lost_a_record_is_refused(check):
    Path("r.csv").write_text("x,y\n1,a\n2,b,extra\n3,c\n")
    status, _, error = check("x\n2\n", 'ReferentialIntegrity "x" "r.x" = 1', "--ref", "r=r.csv")
    assert status == 2
    assert 'reference "r" cannot be parsed at record 2' in error


def test_the_manuals_examples_run():
    docs = Path(__file__).parents[2] / "docs"
    exec((docs / "reference/python.md").read_text().split("```")[1].removeprefix("python"))
    assert len(dq.parse((docs / "reference/dqdl.md").read_text().split("```")[1]).rules) == 4


def test_history_is_found_by_a_short_name():
    data, rules = pl.DataFrame({"a": [1]}), "Rules = [RowCount > avg(last(3))]"
    assert not dq.evaluate(data, rules, history={"RowCount": [100] * 3}).passed


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"history": [1, 2]}, "history is a dict"),
        ({"history": {"a.Mean": [1]}}, "not the name of a metric"),
        ({"now": "2026-01-01"}, "now is a datetime"),
        ({"rules": None}, "rules is DQDL text"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(dq.DqError, match=message):
        dq.evaluate(pl.DataFrame({"a": [1]}), **{"rules": "Rules = [RowCount > 0]", **arguments})


def test_intervals_and_periods_are_judged_by_their_text():
    periods = pd.PeriodIndex(["2026-01", "2026-01", None], freq="M")
    data = pd.DataFrame({"a": pd.cut([1, 2, 3], 2), "p": periods})
    result = dq.evaluate(data, 'Rules = [IsUnique "a", ColumnValues "p" in ["2026-01", NULL]]')
    assert [rule.status for rule in result.rules] == ["FAIL", "PASS"]
    assert list(result.failed_rows().index) == [0, 1]


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Categorical("own"), pl.Enum(["1", "x"])])
def test_every_kind_of_categorical_is_text(dtype):
    rules = [
        'ColumnValues "a" matches "x"',
        'ColumnValues "a" in ["x"]',
        'ColumnDataType "a" != "INTEGER"',
        'ColumnLength "a" = 2 where "a = \'1\'"',
        'ColumnLength "a" = 2 where "upper(a) = \'X\'"',
    ]
    result = dq.evaluate(
        pl.DataFrame({"a": ["x", "1"]}, {"a": dtype}), f"Rules=[{','.join(rules)}]"
    )
    assert [(rule.status, rule.failed) for rule in result.rules] == [("FAIL", 1)] * 5
