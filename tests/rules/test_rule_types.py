import math
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from support.judging import evaluate, outcome

import dq
from dq.engine.diagnosis import unrunnable
from dq.rules import reference, registry
from dq.rules.aggregates import Count
from dq.rules.measure import Measure, Metric, column_metric

BIG = 2**63 - 1
NOON = datetime(2027, 3, 10, 12, tzinfo=UTC)
CASES = {
    "longs above 2^53 stay apart": (f'ColumnValues "x" in [{BIG}]', [BIG, BIG - 1], "FAIL", "PF"),
    "a bound beyond the type": ('ColumnValues "x" < 1000', pl.Series([127, None], dtype=pl.Int8), "FAIL", "PF"),
    "a negative bound, unsigned": ('ColumnValues "x" > -1', pl.Series([0], dtype=pl.UInt8), "PASS", "P"),
    "decimals are exact": ('ColumnValues "x" > 0.105', [Decimal("0.10"), Decimal("0.11")], "FAIL", "FP"),
    "NaN is not greater": ('ColumnValues "x" > 0', [math.nan, 1.0], "FAIL", "FP"),
    "text is cast for a list": ('ColumnValues "x" in [10]', ["10", "10.0", "ten"], "FAIL", "PPF"),
    "booleans": ('ColumnValues "x" = "true"', [True, False, None], "FAIL", "PFF"),
    "categories": ('ColumnValues "x" matches "a|b"', pl.Series(["a", "ab"], dtype=pl.Categorical), "FAIL", "PF"),
    "no final newline": ('ColumnValues "x" matches "a*"', ["", "a\n"], "FAIL", "PF"),
    "NULL fails not matches": ('ColumnValues "x" not matches "a"', [None, "b"], "FAIL", "FP"),
    "NULL is not EMPTY": ('ColumnValues "x" != EMPTY', [None, ""], "FAIL", "PF"),
    "apostrophes": ("""ColumnValues "x" in ["d'Arc", "a\\\\b"]""", ["d'Arc", "a\\b"], "PASS", "PP"),
    "dates among strings": ('ColumnValues "x" in ["n/a", "2027-01-31"]', ["n/a", "2027-01-31"], "PASS", "PP"),
    "times of day as text": ('ColumnValues "x" in ["09:00"]', ["09:00", "9:00"], "FAIL", "PF"),
    "hours count": ('ColumnValues "x" > (now() - 1 hours)', [NOON, NOON.replace(hour=11)], "FAIL", "PF"),
    "nanoseconds": ('ColumnValues "x" > "1970-01-01"', pl.Series([0, 1], dtype=pl.Datetime("ns")), "FAIL", "FP"),
    "NULL fails not between": ('ColumnValues "x" not between "2020-01-01" and "2021-01-01"', [None, date(2027, 1, 1)], "FAIL", "FP"),
    "a far-off age": ('DataFreshness "x" < 99999999999999999 days', [NOON], "PASS", "P"),
    "an untyped column": ('ColumnValues "x" != 3', [None, None], "PASS", "PP"),
    "an untyped key": ('IsPrimaryKey "x"', [None, None], "FAIL", "FF"),
    "every length counts": ('ColumnLength "x" != 2', ["a", "bb", "ccc"], "FAIL", "PFP"),
    "NULL has length 0": ('ColumnLength "x" not in [0]', [None, "a"], "FAIL", "FP"),
    "list lengths": ('ColumnLength "x" > 0', [[1], [], None], "FAIL", "PFF"),
    "a length's threshold": ('ColumnLength "x" = 1 with threshold >= 0.5', ["a", "bb"], "PASS", "PF"),
    "a long is no INTEGER": ('ColumnDataType "x" = "INTEGER"', [1, 2**40], "FAIL", "PF"),
    "nested fields": ('IsComplete "x.City"', [{"city": "a"}, {"city": None}, None], "FAIL", "PFF"),
    "lists as keys": ('IsUnique "x"', [[1], [1, 2], [1]], "FAIL", "FPF"),
    "sums do not wrap": (f'Sum "x" > {BIG}', [BIG, BIG], "PASS", "SS"),
    "a constant has no spread": ('StandardDeviation "x" = 0', [0.1] * 7, "PASS", "S" * 7),
    "NaN meets nothing": ('Mean "x" != 1', [math.nan], "FAIL", "S"),
    "a statistic of no rows": ('Mean "x" > 0 where "x > 9"', [1], "FAIL", "S"),
    "a row rule of no rows": ('IsUnique "x" where "x > 9"', [1, 1], "PASS", "PP"),
    "existence ignores case": ('ColumnExists "X"', [1], "PASS", "S"),
    "a numeric where": ('RowCount > 0 where "x"', [5], "ERROR", "S"),
    "a list is no number": ("RowCount > last(5)", [1], "ERROR", "S"),
    "an index out of range": ("RowCount > index(last(3), 2)", [1], "ERROR", "S"),
    "history for each value": ('ColumnValues "x" > last()', [1], "ERROR", "S"),
    "Python objects": ('IsUnique "x"', pl.Series([object()], dtype=pl.Object), "ERROR", "S"),
    "a malformed regex": ('ColumnValues "x" matches "("', ["a"], "ERROR", "S"),
    "rows not in the data": ('CustomSql "select x from primary union select 9"', [1], "FAIL", "P"),
    "a repeated value": ('CustomSql "select x from primary where x = 1"', [1, 1, 2], "FAIL", "PPF"),
    "a row query in a composite": ('(CustomSql "select x from primary where x = 1") or (ColumnValues "x" = 2)', [1, 2, 3], "FAIL", "PPF"),
    "NULL is a violation": ("CONSTRAINT c EXPECT (x > 0)", [1, None], "FAIL", "PF"),
    "a constant condition": ("CONSTRAINT c EXPECT (1 = 1)", [1, 2], "PASS", "PP"),
    "no rows, no violation": ("CONSTRAINT c EXPECT (x > 0)", pl.Series(dtype=pl.Int64), "PASS", ""),
}  # fmt: skip


@pytest.mark.parametrize("rule, x, status, rows", CASES.values(), ids=list(CASES))
def test_rule(rule, x, status, rows):
    assert outcome({"x": x}, rule) == (status, rows)


KEYS = {
    "text and integers": (["1", " 2", "1.5", "a", None], [1, 2], "PPFFF"),
    "integers and doubles": ([1, 2], [1.0, 2.5], "PF"),
    "decimals of other scales": ([Decimal("1.5"), Decimal("2.0")], [Decimal("1.50"), Decimal("2.01")], "PF"),
    "dates and text": ([date(2027, 1, 2), date(2027, 1, 3)], ["2027-01-02"], "PF"),
    "signed and unsigned": ([-1, 5], pl.Series([2**64 - 1, 5], dtype=pl.UInt64), "FP"),
    "a NULL in the reference": ([None, 1], [None, 1], "FP"),
    "an untyped reference": ([1], [None], "F"),
}  # fmt: skip


@pytest.mark.parametrize("ours, theirs, rows", KEYS.values(), ids=list(KEYS))
def test_key_types_are_coerced(ours, theirs, rows):
    references = {"r": pl.DataFrame({"k": theirs})}
    rule = 'ReferentialIntegrity "x" "r.k" >= 0'
    assert outcome({"x": ours}, rule, references=references) == ("PASS", rows)


def test_a_failed_cast_does_not_match_null():
    references = {"r": pl.DataFrame({"id": [1, 2], "v": [None, 7]})}
    data = {"id": [1, 2], "v": ["junk", "7"]}
    assert outcome(data, 'DatasetMatch "r" "id" = 1', references=references) == ("FAIL", "FP")


def test_a_column_with_a_dotted_name_wins_over_a_field():
    assert outcome({"a": [{"b": None}], "a.b": [1]}, 'IsComplete "a.b"') == ("PASS", "P")


@pytest.mark.parametrize("name", ["*", "^a.*$", 'a"b', "a.b", "名前", "row", "len", "count"])
def test_any_name_works_in_every_rule(name):
    inner = name.replace('"', '\\"')
    c, sql = f'"{inner}"', f"`{inner}`"
    numbers = pl.DataFrame({name: [1, 2, 3], "ab": [None, 5, 5], "s": [{name: 1}] * 3})
    on_numbers = [
        *(f"{kind} {c}" for kind in ("IsComplete", "IsUnique", "IsPrimaryKey", "ColumnExists")),
        *(f"{kind} {c} = 1" for kind in ("Completeness", "Uniqueness", "UniqueValueRatio")),
        *(f"{kind} {c} > 0.5" for kind in ("Entropy", "StandardDeviation", "Variance")),
        f"Mean {c} = 2", f"Sum {c} = 6", f"Range {c} = 2", f"DistinctValuesCount {c} = 3",
        f"ColumnCorrelation {c} {c} > 0.99", f"DuplicateRowCount {c} = 0", "DuplicateRowCount = 0",
        f"ColumnValues {c} in [1, 2, 3]", f'ColumnDataType {c} = "LONG"', f'IsUnique {c} "ab"',
        f'RowCount = 2 where "{sql} > 1"', f'RowCount = 1 where "pow({sql}, 2) = 4"',
        f'CustomSql "select sum({sql}) from primary" = 6', f'CustomSql "select {sql} from primary"',
        f'ReferentialIntegrity {c} "r.{inner}" = 1', f'DatasetMatch "r" {c} = 1',
        f'AggregateMatch "sum({inner})" "sum(r.{inner})" = 1', 'SchemaMatch "r" = 1',
        f'DetectAnomalies "Mean" {c}', f"CONSTRAINT c EXPECT (`{name}` > 0)", f'Sum "s.{inner}" = 3',
    ]  # fmt: skip
    texts = pl.DataFrame({name: ["2027-03-10"], "ab": [None]})
    on_texts = [
        f"ColumnLength {c} = 10",
        f'ColumnValues {c} matches "2.*"',
        f"DataFreshness {c} < 1 days",
    ]
    for data, rules in ((numbers, on_numbers), (texts, on_texts)):
        text = f"Rules = [{', '.join(rules)}] Analyzers = [AllStatistics {c}, Distribution {c}]"
        result = dq.evaluate(data, text, {"r": data}, NOON)
        assert [(r.rule.text, r.message) for r in result.rules if r.status != "PASS"] == []
        assert [each.message for each in result.analyzers] == ["", ""]
        assert result.passed_rows().equals(data)
    [reason] = evaluate(texts, f"ColumnLength {c} = 1").failed_rows()["DataQualityReasons"][0]
    assert reason == f'{name} is "2027-03-10", expected a length = 1'


@pytest.mark.parametrize("kind", registry.rule_types().values(), ids=registry.rule_types())
def test_each_example_is_sound(kind):
    section = "Rules" if kind.signature.rule else "Analyzers"
    assert unrunnable(dq.parse(f"{section} = [{kind.example}]")) == []


def test_the_reference_is_current():
    page = Path(__file__).parents[2] / "docs/reference/rules.md"
    assert page.read_text() == reference.markdown(), (
        "python -m dq.rules.reference > docs/reference/rules.md"
    )


def test_one_function_adds_a_rule_type(monkeypatch):
    monkeypatch.setitem(registry.rule_types(), "ZerosCount", None)

    @registry.rule_type('ZerosCount "x" = 0', registry.NUMBER, where=True)
    def zeros_count(data, column):
        field = data.field(column).numeric()
        return Measure(
            [Metric(column_metric("ZerosCount", field), float, [Count(field.value == 0)])]
        )

    [result] = evaluate({"x": [0, 0, 1], "y": [1, 2, 3]}, 'ZerosCount "x" = 1 where "y > 1"').rules
    assert (result.status, result.metrics) == ("PASS", {"Column.x.ZerosCount": 1})


def test_a_time_alone_is_compared_on_the_pinned_clocks_date():
    data, rules = (
        pl.DataFrame({"t": ["08:00:00", "10:30:00"]}),
        'Rules = [ColumnValues "t" > "09:00"]',
    )
    result = dq.evaluate(data, rules, now=datetime(2020, 5, 1, tzinfo=UTC))
    assert result.failed_rows()["t"].to_list() == ["08:00:00"]
