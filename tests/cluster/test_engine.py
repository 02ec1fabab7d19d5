"""The engine on a cluster says what it says on one machine. tests/stress/cluster.py has all cases."""

from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from support.cluster import differs, dqdl_cases, in_shards

import dq
from dq import engine
from dq.ingest import ReadOptions, open_data

pytestmark = pytest.mark.slow

CASES = dict(list(dqdl_cases())[::25])
KEYS = {
    "long": [1, 2, None, 1, None, 2**62],
    "double": [0.0, float("nan"), 1.5, -0.0, float("nan"), None],
    "text": ["a" * 30, "", None, "b", "a" * 30, ""],
    "date": [date(2026, 1, day) for day in (1, 2, 3, 4, 5, 1)],
    "decimal": [Decimal(text) for text in ("1.0", "2.5", "3.0", "1.0", "4.0", "5.0")],
    "list": [[1], [1, 2], None, [1], [], [2]],
}


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_dqdl_case_in_shards(cluster, in_pieces, case):
    assert differs(workers=cluster, **case) is None


def test_keys_of_every_type_meet_across_shards(cluster, in_pieces):
    frame = pl.DataFrame(KEYS)
    forms = (
        'IsUnique "{0}"',
        'DistinctValuesCount "{0}" > 4',
        'ReferentialIntegrity "{0}" "r.{0}" = 1',
    )
    rules = [form.format(name) for name in KEYS for form in forms]
    rules += [
        'UniqueValueRatio "text" > 0.5 where "long > 0"',
        'Entropy "text" > 1',
        'IsPrimaryKey "long" "text"',
        'DatasetMatch "r" "date" "text" = 1',
        'ReferentialIntegrity "long" "primary.long" = 1',
        'IsUnique "double" where "raise_error(text) is null"',
        "DuplicateRowCount = 0",
    ]
    ruleset = f'Rules = [{", ".join(rules)}] Analyzers = [Distribution "text", Distribution "long"]'
    assert differs(frame, ruleset, cluster, {"r": frame.head(2)}) is None


def test_rows_can_be_read_after_the_verdict(cluster):
    source = in_shards(pl.DataFrame({"x": [1, 2, 3, 4, 5, 1]}))
    found = engine.run(source, dq.parse('Rules = [IsUnique "x"]'), engine.Options(executor=cluster))
    failed = pl.concat(judged.failed for judged in found.judged())
    assert failed.arg_true().to_list() == [0, 5]


def test_workers_judge_amounts_text_and_times_as_the_files_have_them(cluster, in_pieces, tmp_path):
    for number, amount in enumerate(["0.10", "0.20", "-0.30"]):
        row = f"{amount},1.10,2.20,25/02/2026,2026-02-25 18:00:00\n"
        (tmp_path / f"{number}.csv").write_text("a,net,tax,sold,at\n" + row)
    source = open_data(tmp_path, ReadOptions(timezone=(zone := "America/Los_Angeles")))
    condition = "net + tax * 1 = 3.3 and sold like '25/%' and hour(at) = 18"
    rules = f'Sum "a" = 0, RowCount = 3 where "{condition}", DataFreshness "sold" <= 24 hours'
    now = datetime(2026, 2, 26, 7, tzinfo=UTC)
    options = engine.Options(now=now, timezone=zone, executor=cluster)
    found = engine.run(source, dq.parse(f"Rules = [{rules}]"), options)
    assert [rule.status for rule in found.rules] == ["PASS"] * 3
