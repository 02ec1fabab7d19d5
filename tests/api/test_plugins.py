"""Rule types written in Python, and results under pytest."""

from pathlib import Path

import polars as pl
import pytest
from support.plugins import own_rule_types  # noqa: F401

import dq
from dq.cli import main

pytestmark = pytest.mark.usefixtures("own_rule_types")
ROWS = pl.DataFrame({"n": [2, 3, 6, None], "word": ["secret", "b", "c", "d"], "none": None})


def judged(rule):
    [result] = dq.evaluate(ROWS, f"Rules = [ {rule} ]").rules
    return result


def test_a_function_is_a_rule_with_rows_where_and_threshold():
    @dq.rule_type
    def is_multiple(column: pl.Expr, of: int = 2) -> pl.Expr:
        return column % of == 0

    @dq.rule_type("Short")
    def anything(*columns):
        return pl.all_horizontal(
            c.map_elements(lambda text: len(text) < 2, pl.Boolean) for c in columns
        )

    cases = {
        'IsMultiple "n"': ("FAIL", 2),
        'IsMultiple "N" "3" where "n > 2"': ("PASS", 0),
        'IsMultiple "n" with threshold >= 0.5': ("PASS", 2),
        'Short "word" "word"': ("FAIL", 1),
        'Short "none"': ("FAIL", 4),
        '(Short "word") or (IsMultiple "n" with threshold > 0.1)': ("PASS", 0),
    }
    assert {rule: (judged(rule).status, judged(rule).failed) for rule in cases} == cases
    assert "not a whole number" in judged('IsMultiple "n" "x"').message


@pytest.mark.parametrize(
    "test, problem",
    [
        (lambda c: c.is_unique(), "compares a row with other rows"),
        (lambda c: c.str.len_chars(), "not true or false"),
        (lambda c: True, "give a Polars expression"),
        (lambda c: c.map_elements(lambda text: int(text) > 0, pl.Boolean), "raised ValueError"),
    ],
)
@pytest.mark.filterwarnings("ignore::polars.exceptions.PolarsInefficientMapWarning")
def test_a_faulty_function_is_an_error_that_quotes_no_cell(test, problem):
    dq.rule_type("Faulty")(test)
    result = judged('Faulty "word"')
    assert result.status == "ERROR" and problem in result.message and "secret" not in result.message


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()
    exec(
        page.partition("## Your own rule types")[2].split("```")[1].removeprefix("python"),
        {"__name__": "page"},
    )


def test_a_built_in_type_cannot_be_replaced():
    with pytest.raises(dq.DqError, match="IsComplete already"):
        dq.rule_type("IsComplete")(lambda column: column.is_null())


def test_only_the_command_line_or_the_project_loads_a_plugin(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_rules.py").write_text(
        "import dq\n@dq.rule_type\ndef is_odd(n): return n % 2 == 1\n"
    )
    (tmp_path / "r.dqdl").write_text('Rules = [ IsOdd "n" ]')
    (tmp_path / "a.csv").write_text("n\n1\n2\n")
    check = ["check", "a.csv", "--rules", "r.dqdl"]
    assert main(check) == 2 and "unknown rule type" in capsys.readouterr().err
    assert (
        main([*check, "--plugin", "my_rulez"]) == 2 and "or install it" in capsys.readouterr().err
    )
    assert (
        main([*check, "--plugin", "my_rules.py"]) == 1 and "1 of 2 rows" in capsys.readouterr().out
    )


def test_raise_for_failures_names_the_failed_rules_and_no_value():
    rules = 'IsComplete "word", ColumnLength "word" = 1, IsComplete "n" labels=["on_fail"="warn"]'
    dq.evaluate(ROWS.tail(3), f"Rules = [ {rules} ]").raise_for_failures()
    with pytest.raises(AssertionError) as error:
        dq.evaluate(ROWS, f"Rules = [ {rules} ]").raise_for_failures()
    [_, line] = str(error.value).splitlines()
    assert 'ColumnLength "word" = 1' in line and "1 of 4 rows" in line and "secret" not in line
    assert error.value.result.failed_rows()["word"][0] == "secret"
