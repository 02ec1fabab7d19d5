import json
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from support.judging import letters

import dq
from dq.rules.rulesets import salvage

FILES = sorted(Path(__file__).with_name("cases").glob("*.jsonl"))
CASES = [json.loads(line) for file in FILES for line in file.read_bytes().splitlines()]


def instant(text):
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


TYPES = {
    "string": (pl.String, str),
    "int": (pl.Int32, int),
    "long": (pl.Int64, int),
    "double": (pl.Float64, float),
    "boolean": (pl.Boolean, bool),
    "date": (pl.Date, date.fromisoformat),
    "timestamp": (pl.Datetime("us", "UTC"), instant),
}


def frame(table):
    columns = []
    for index, (name, kind) in enumerate(table["schema"].items()):
        dtype, read = TYPES.get(kind) or (pl.Decimal(*map(int, kind[8:-1].split(","))), Decimal)
        values = [None if row[index] is None else read(row[index]) for row in table["rows"]]
        columns.append(pl.Series(name, values, dtype))
    return pl.DataFrame(columns)


def having(field):
    return [pytest.param(case, id=case["id"]) for case in CASES if field in case]


def test_no_case_is_lost():
    assert len(having("valid")) + len(having("expect")) == 768


@pytest.mark.parametrize("case", having("valid"))
def test_syntax(case):
    _, mistakes = salvage(case["ruleset"], "case")
    assert (not mistakes) == case["valid"], mistakes


@pytest.mark.parametrize("case", having("expect"))
def test_evaluation(case):
    options = {k: instant(v) if k == "now" else v for k, v in case.get("options", {}).items()}
    references = {alias: frame(table) for alias, table in case.get("references", {}).items()}
    result = dq.evaluate(
        frame(case), case["ruleset"], references, history=case.get("history"), **options
    )
    rows = result.rows().to_dicts()
    for found, wanted in zip(result.to_dict()["RuleResults"], case["expect"], strict=True):
        assert (found["Result"] == "PASS") == (wanted["outcome"] == "Passed"), found
        for name, value in wanted.get("metrics", {}).items():
            assert found["EvaluatedMetrics"][name] == pytest.approx(float(value), 1e-9, 1e-9)
        if "rows" in wanted:
            assert letters(rows, found["Description"]) == wanted["rows"]
        counts = found["RuleMetrics"]
        assert counts["PassedCount"] + counts["FailedCount"] + counts["SkippedCount"] == len(rows)
