import json
from pathlib import Path

import pytest

from dq.cli import main


@pytest.fixture
def lint(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_text("id,amount,note\n1,0,a\n2,5,b\n3,10,c\n")

    def run(rules, *arguments):
        Path("a.dqdl").write_text(f"Rules = [\n{rules}\n]")
        status = main(["lint", "a.dqdl", *arguments])
        return status, capsys.readouterr().out

    return run


ERRORS = {
    'ColumnDataType "a" = "int"': 'did you mean "INTEGER"?',
    'ColumnValues "a" matches "[a"': "a.dqdl:2:18",
    'IsComplete "a" where "b >"': "a.dqdl:2:22",
    "RowCount > last(5)": "avg(last(5))",
    "RowCount > avrg(last(5))": "did you mean avg?",
    'ColumnValues "a" > 2024-01-31': "a date goes in quotes",
    'AggregateMatch "max(a)" "sum(b)" = 1': "is not an aggregate",
    'ReferentialIntegrity "a,b" "r.c" = 1': "2 columns cannot be looked up in 1",
    'DetectAnomalies "Maen" "a"': 'did you mean "Mean"?',
}
WARNINGS = {
    'Mean "a" between 1 and 5': "between excludes its ends",
    'Mean "a" between 5 and 1': "nothing is between 5 and 1",
    r'ColumnValues "a" matches "\\d+"': r"did you mean \d?",
    r"""IsComplete "a" where "b rlike '\d'" """: r"did you mean \\d?",
    "RowCount > last() + 2 * 3": "left to right",
    '(IsComplete "a") or (IsComplete "b")': "judged by column",
    'CustomSql "select count(*) from primary where a < 0" = 0': "quarantines nothing",
    'ColumnValues "a" > 0 with threshold > 95': "95% is 0.95",
    'FileSize > 0 with recentfiles = 1': "did you mean recentFiles?",
    'RowCount > 0 labels=["onFail"="block"]': 'did you mean "on_fail"?',
}  # fmt: skip
SOUND = [
    r'ColumnValues "a" matches "\d+"',
    "RowCount > last() * 2 + 3",
    "RowCount > index(last(3), 2) / last()",
    '(RowCount > 0) or (IsComplete "b")',
    'CustomSql "select count(*) from primary" > 0',
    'DatasetMatch "r" "a.b->c" "d, e" = 1',
]


@pytest.mark.parametrize("rule, told", [*ERRORS.items(), *WARNINGS.items()])
def test_findings(lint, rule, told):
    status, output = lint(rule)
    assert told in output
    assert (status, output.splitlines()[-1]) == (
        (2, "1 error.") if rule in ERRORS else (0, "1 warning.")
    )


def test_sound_rules(lint):
    assert lint(",\n".join(SOUND), "--strict") == (0, "No mistakes.\n")


def test_mistakes_of_every_kind_come_together(lint):
    rules = """Completness "id" > 0.5,
        Mean "amout" > 1,
        Sum "note" > 1,
        IsComplete "id" where "amont > 0",
        ColumnValues "note" matches "(",
        ColumnValues "amount" between 0 and 10,
        Mean "amount" between 5 and 9"""
    status, output = lint(rules, "--data", "orders.csv", "--json")
    found = json.loads(output)
    assert (status, [each["line"] for each in found]) == (2, [2, 3, 4, 5, 6, 7, 8])
    assert found[1]["message"] == 'orders.csv has no column "amout"'
    assert (found[1]["column"], found[1]["hint"]) == (14, 'did you mean "amount"?')
    assert "needs numbers" in found[2]["message"]
    assert found[5]["message"].endswith("2 of the data's rows sit on an end")
    assert found[6]["message"].endswith("the data sits on an end")


def test_the_project_says_how_rules_are_used(lint):
    Path("dq.yaml").write_text(
        "lake: lake\ndatasets:\n  orders:\n    raw: raw/{date}/*.csv\n    rules: a.dqdl\n"
        "    key: [id]\n    order_by: amount\n    composite: row\n"
    )
    _, output = lint('IsUnique "id",\n(IsComplete "a") or (IsComplete "b")')
    assert "before order_by can pick the newest" in output
    assert output.endswith("1 warning.\n")


@pytest.mark.parametrize(
    "text, said",
    [('Rules = [Completeness "id" > 95]', "95% is 0.95"), ("-- why\nRules = []", "start with #")],
)
def test_habits_from_elsewhere(tmp_path, capsys, text, said):
    (tmp_path / "r.dqdl").write_text(text)
    main(["lint", str(tmp_path / "r.dqdl")])
    assert said in "".join(capsys.readouterr())
