from dataclasses import replace

import polars as pl
import pytest
from support.judging import evaluate, sharded

import dq
from dq import engine
from dq.core.source import Outgrown
from dq.engine import steps
from dq.engine.tables import Reference
from dq.sql.patterns import matching

FRAME = pl.DataFrame({"id": [1, 2, 2, 4], "v": [10, None, -77, 40], "other": list("abcd")})


def run(*rules, source=None, sink=None, **options):
    ruleset = dq.parse(f"Rules = [{', '.join(rules)}]")
    return engine.run(source or sharded(FRAME, 2), ruleset, engine.Options(**options), sink)


def quarantined(*rules, **options):
    return pl.concat(run(*rules, sink=lambda judged: judged.quarantined, **options).sunk).to_list()


def test_rules_share_one_scan_and_keys_one_pass():
    source = sharded(FRAME, 4)
    rules = ['IsUnique "id"', 'IsPrimaryKey "ID"', 'Mean "v" > 0', 'IsComplete "v" where "id > 1"']
    run(*rules, source=source, key=("id",))
    assert source.shards[0].reads == [["id"], ["id", "v"]]


def test_the_sink_sees_whole_batches_in_order():
    def sink(judged):
        failures = judged.failures(pl.repeat(True, 2, eager=True)).rows()
        return judged.order, judged.batch.rows.width, judged.repeated_key.to_list(), failures

    rules = ['IsComplete "v"', 'ColumnValues "v" > 0', 'IsUnique "id" labels=["on_fail"="warn"]']
    assert run(*rules, sink=sink, key=("id",)).sunk == [
        (
            (0, 0),
            3,
            [False, True],
            [([], []), (rules[:2], ["v is NULL", "v is NULL, expected > 0"])],
        ),
        ((1, 0), 3, [True, False], [([rules[1]], ["v is -77, expected > 0"]), ([], [])]),
    ]
    assert run(*rules, sink=lambda judged: judged.repeated_key, key=("other",)).sunk == [None] * 2


IN_THE_GATE = {
    'Completeness "v" > 0.5': [1],
    'Completeness "v" < 0.9': [],
    'ColumnValues "v" > 0 with threshold between 0.1 and 0.9': [],
    'Uniqueness "id" = 1': [1, 2],
    'Uniqueness "id" > 0.1': [],
    'UniqueValueRatio "id" >= 0.99': [],
    'DuplicateRowCount "id" = 0': [1, 2],
    'DuplicateRowCount "id" < 9': [],
    'Completeness "v" >= min(last(2))': [],
    '(Uniqueness "id" > 0.1) and (IsComplete "v")': [1],
    '(Uniqueness "id" > 0.1) or (IsComplete "v")': [],
    '(IsComplete "typo") and (IsComplete "v")': [1],
    "CONSTRAINT c EXPECT (v > 0)": [],
    "CONSTRAINT c EXPECT (v > 0) ON VIOLATION DROP ROW": [1, 2],
}


@pytest.mark.parametrize("rule, rows", IN_THE_GATE.items())
def test_what_the_gate_quarantines(rule, rows):
    assert quarantined(rule, gate=True) == [index in rows for index in range(4)]


def test_a_waived_rule_quarantines_nothing():
    assert not any(quarantined('IsComplete "v"', lenient=frozenset(['IsComplete "v"'])))


@pytest.mark.parametrize("points, expected", [([], "warm"), ([9], "warm"), ([9, 9], "FAIL")])
@pytest.mark.parametrize("operand", ["avg(last(2))", "index(last(2), 1)", "81 / min(last(2))"])
def test_the_gate_waits_for_history(operand, points, expected):
    [result] = run(f"RowCount > {operand}", gate=True, history={"Dataset.*.RowCount": points}).rules
    assert ("warm" if result.warming_up else result.status) == expected
    assert result.evaluated_rule == ("" if result.warming_up else "RowCount > 9")


def test_each_series_has_its_own_history():
    rules = [
        'RowCount = last() where "id > 1"',
        'CustomSql "select 7" = last()',
        "RowCount = last()",
    ]
    history = {key: [value] for key, value in run(*rules).series.items()}
    assert run(*rules, history=history, gate=True).score == 1
    assert {key: engine.reveals_values(key) for key in history} == {
        "Dataset.*.RowCount | where id > 1": False,
        "Dataset.*.CustomSQL | select 7": True,
        "Dataset.*.RowCount": False,
    }


def test_safe_messages_hold_no_values():
    found = run(
        'ColumnValues "v" > 0',
        'Sum "v" > last() where "v < 0"',
        'CustomSql "select min(v) from primary" > 0',
        'DetectAnomalies "ColumnValues" "v"',
        '(Mean "v" > 0 where "v < 0") or (Range "v" > 999 where "id = 2")',
        history={"Column.v.Sum": [77], "Column.v.Minimum": [1, 1, 1]},
    )
    assert all("77" in each.message and "77" not in each.safe_message for each in found.rules)
    assert found.rules[0].safe_message == "2 of 4 rows fail"


def test_column_scores():
    rules = ['IsComplete "V"', 'ColumnValues "v" < 40 where "id = 4"', 'IsUnique "id" "other"']
    assert run(*rules, 'Completeness "id" < 0.1').column_scores == {"v": 0.5, "id": 1, "other": 1}


def test_row_mode_says_when_it_falls_back():
    [result] = run('(Completeness "v" = 1) or (ColumnValues "id" = 2)', composite="row").rules
    assert (result.status, result.failed) == ("FAIL", 0)
    assert "Judged by column" in result.message


def test_a_catastrophic_regex_is_refused_and_spares_the_rest(monkeypatch):
    monkeypatch.setattr(matching, "TIME_LIMIT_SECONDS", 0.05)
    source = sharded(pl.DataFrame({"x": ["b", "a" * 60 + "!", None]}), 1)
    result = evaluate(source, r'ColumnValues "x" matches "(a|aa)+\1(?=b)"', 'IsComplete "x"')
    broken, spared = result.rules
    assert (broken.status, broken.skipped, spared.failed) == ("ERROR", 3, 1)
    assert "takes too long" in broken.safe_message
    assert result.evaluation.failed_rows == result.failed_rows().height == 1


def test_work_grows_in_step_with_the_rules(monkeypatch):
    selected, real = [], steps.select_each
    monkeypatch.setattr(steps, "select_each", lambda *a: selected.append(len(a[1])) or real(*a))
    result = evaluate(FRAME, *(f'ColumnValues "id" > {n}' for n in range(2000)))
    assert (result.evaluation.rules_passed, selected) == (1, [2000])


def test_a_reference_is_read_once_for_as_long_as_it_lives():
    reference = Reference(sharded(FRAME, 4), "r")
    for _ in range(2):
        run('ReferentialIntegrity "id" "r.id" = 1', references={"r": reference})
    assert reference.source.shards[0].reads == [["id"]]


class Outgrowing:
    def read(self, columns=None):
        raise Outgrown(lambda source: sharded(FRAME, 4))


@pytest.mark.parametrize(
    "rule", ['ReferentialIntegrity "id" "r.id" = 1', 'CustomSql "select sum(id) from r" = 9']
)
def test_a_reference_is_widened_here_and_the_primary_by_the_caller(rule):
    narrow = replace(sharded(FRAME, 4), shards=[Outgrowing()])
    assert run(rule, references={"r": Reference(narrow, "r")}).score == 1
    with pytest.raises(Outgrown):
        run(rule, source=narrow, references={"r": Reference(sharded(FRAME, 4), "r")})
