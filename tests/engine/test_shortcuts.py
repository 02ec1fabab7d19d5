"""Large Parquet files are read in cheaper ways. The answers must be those for a frame in memory."""

import random

import polars as pl
import pyarrow.parquet as pq
import pytest
from support.judging import evaluate

from dq.core.source import Shortcut
from dq.ingest import limits, open_data
from dq.ingest.parquet import shortcuts

ROWS = 12_000
RULES = [
    'IsUnique "id"',
    'IsComplete "id"',
    'IsComplete "whole"',
    'IsComplete "late_null"',
    'Completeness "^a.*$" > 0.5',
    'ColumnValues "holes" != NULL',
    'ColumnValues "status" in ["new", "paid", "never seen"]',
    'ColumnValues "status" not in ["paid"] where "id > 50"',
    'ColumnValues "status" matches "[a-z]{3,4}"',
    'ColumnValues "holes" in ["a", NULL, EMPTY]',
    'ColumnValues "holes" not in ["b", WHITESPACES_ONLY]',
    'ColumnValues "holes" matches "a?"',
    'ColumnValues "*" = "x"',
    'ColumnLength "status" = 3',
    'ColumnDataType "digits" = "INTEGER"',
    'ColumnValues "fanning" matches "v[0-9]{1,3}"',
    'DistinctValuesCount "status" = 3',
    'DistinctValuesCount "holes" > 9 where "id < 4000"',
    'DistinctValuesCount "fanning" = 1',
    'Entropy "holes" > 0',
    '(IsComplete "holes") or (ColumnValues "status" = "new")',
]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 2500)
    monkeypatch.setattr("dq.engine.tables.SMALL_BYTES", 0)
    monkeypatch.setattr(shortcuts, "MOST_CODES", 1000)


@pytest.fixture
def frame():
    pick = random.Random(1).choices
    return pl.DataFrame(
        {
            "status": [*pick(["new", "paid"], k=ROWS - 1), "LOST"],
            "id": [*range(ROWS - 2), 7, None],
            "whole": range(ROWS),
            "late_null": [*range(ROWS - 1), None],
            "^a.*$": range(ROWS),
            "*": pick("xy", k=ROWS),
            "holes": pick(["a", "b", "", " ", None], k=ROWS),
            "digits": pick(["1", "2.5", "x"], k=ROWS),
            "fanning": [f"v{max(n - 3000, 0)}" for n in range(ROWS)],
        }
    )


def answers(data, rules):
    result = evaluate(data, *rules)
    assert all(rule.status != "ERROR" for rule in result.rules)
    verdicts = [(r.status, r.failed, r.metrics) for r in result.rules]
    return verdicts, result.evaluation.failed_rows, result.rows(reasons=True).to_dicts()


@pytest.mark.parametrize("rules", [RULES, RULES[:2], ['IsUnique "id" "whole"', *RULES[2:5]]])
@pytest.mark.parametrize(
    "options",
    [{}, {"write_statistics": False}, {"use_dictionary": False}, {"row_group_size": 700}],
    ids=str,
)
def test_a_file_gives_the_answers_of_its_frame(frame, tmp_path, options, rules):
    pq.write_table(frame.to_arrow(), tmp_path / "a.parquet", **options)
    assert answers(tmp_path / "a.parquet", rules) == answers(frame, rules)


@pytest.mark.parametrize("rules", [RULES, RULES[:2]])
def test_large_and_small_files_with_other_columns_mix(frame, tmp_path, rules):
    parts = [
        frame[:40],
        frame[40:100],
        frame[100:5300],
        frame[5300:5400].drop("whole"),
        frame[5400:],
    ]
    for number, part in enumerate(parts):
        part.write_parquet(tmp_path / f"{number}.parquet")
    assert answers(tmp_path, rules) == answers(pl.concat(parts, how="diagonal"), rules)


def test_a_shortcut_is_taken_only_where_it_holds_and_pays(frame, tmp_path):
    frame.write_parquet(tmp_path / "a.parquet")
    offered = dict.fromkeys(["status", "fanning"], Shortcut.CODES)
    shards = open_data(tmp_path / "a.parquet").shards
    first, *_, last = (batch.rows for shard in shards for batch in shard.read(offered))
    assert type(first["fanning"].dtype) is type(last["status"].dtype) is pl.Categorical
    assert last["fanning"].dtype == pl.String
