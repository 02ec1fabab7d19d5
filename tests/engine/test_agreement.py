"""The engine against a plain row-by-row reference, however the rows are split."""

import math
import operator
import pickle
import re
import statistics
from collections import Counter

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.judging import evaluate, letters, sharded

import dq
from dq import engine
from dq.engine import sorting
from dq.engine.keyset import key_set

SCHEMA = {"n": pl.Int64, "f": pl.Float64, "s": pl.String}
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "n": st.none() | st.integers(-3, 6) | st.just(2**62),
            "f": st.none() | st.integers(-8, 8).map(lambda n: n / 4),
            "s": st.none() | st.sampled_from(["", " ", "a", "ab", "é1", "a much longer value"]),
        }
    ),
    min_size=1,
    max_size=24,
)
WHERES = {
    "": lambda row: True,
    ' where "n > 0"': lambda row: row["n"] is not None and row["n"] > 0,
    ' where "s is not null"': lambda row: row["s"] is not None,
}


def present(rows, name):
    return [row[name] for row in rows if row[name] is not None]


def holds(name, test):
    return lambda row, rows: row[name] is not None and bool(test(row[name]))


def once(*names):
    key = lambda row: [row[name] for name in names]  # noqa: E731
    return lambda row, rows: {*key(row)} == {None} or list(map(key, rows)).count(key(row)) == 1


def entropy(values):
    return -sum(n / len(values) * math.log(n / len(values)) for n in Counter(values).values())


def correlation(rows):
    pairs = [(row["f"], row["n"]) for row in rows if None not in (row["f"], row["n"])]
    return statistics.correlation(*zip(*pairs, strict=True)) if pairs else None


ROW_RULES = {
    'IsComplete "s"': holds("s", lambda s: True),
    'ColumnValues "n" between -2 and 4.5': holds("n", lambda n: -2 < n < 4.5),
    'ColumnValues "f" >= 0.25': holds("f", lambda f: f >= 0.25),
    'ColumnValues "n" not in [1,2]': lambda row, rows: row["n"] not in (1, 2),
    'ColumnValues "s" in ["a",EMPTY,NULL]': lambda row, rows: row["s"] in ("a", "", None),
    'ColumnValues "s" matches "a|[^a]1"': holds("s", re.compile("a|[^a]1").fullmatch),
    'ColumnLength "s" < 2': lambda row, rows: len(row["s"] or "") < 2,
    'IsUnique "n"': once("n"),
    'IsUnique "s"': once("s"),
    'IsUnique "f" "s"': once("f", "s"),
    'IsPrimaryKey "n" "s"': lambda r, rows: (
        None not in (r["n"], r["s"]) and once("n", "s")(r, rows)
    ),
}
STATISTICS = {
    "RowCount": len,
    'Sum "n"': lambda rows: sum(present(rows, "n")) if present(rows, "n") else None,
    'Mean "f"': lambda rows: statistics.mean(present(rows, "f")),
    'StandardDeviation "f"': lambda rows: statistics.pstdev(present(rows, "f")),
    'Range "f"': lambda rows: max(present(rows, "f")) - min(present(rows, "f")),
    'DistinctValuesCount "s"': lambda rows: len({row["s"] for row in rows}),
    'Entropy "s"': lambda rows: entropy(present(rows, "s")) if present(rows, "s") else None,
    'ColumnCorrelation "f" "n"': correlation,
    'UniqueValueRatio "s"': lambda rows: statistics.mean(
        n == 1 for n in Counter(present(rows, "s")).values()
    ),
}


@settings(max_examples=60)
@given(ROWS, st.sampled_from(list(WHERES)), st.integers(1, 12), st.integers(1, 3))
def test_the_engine_agrees_with_the_reference(rows, where, batch, batches):
    source = sharded(pl.DataFrame(rows, SCHEMA), batch, batches)
    texts = [rule + where for rule in ROW_RULES] + [f"{name} > 0{where}" for name in STATISTICS]
    result = evaluate(source, *texts, filtered="skipped")
    found, marked = {each.rule.text: each for each in result.rules}, result.rows().to_dicts()
    kept = list(filter(WHERES[where], rows))
    for rule, passes in ROW_RULES.items():
        wanted = "".join("FP"[passes(r, kept)] if WHERES[where](r) else "S" for r in rows)
        assert letters(marked, rule + where) == wanted, rule
        counted = found[rule + where]
        assert [counted.passed, counted.failed, counted.skipped] == list(map(wanted.count, "PFS"))
    for name, compute in STATISTICS.items():
        try:
            wanted = compute(kept)
        except ValueError:
            wanted = None
        metrics = [v for v in found[f"{name} > 0{where}"].metrics.values() if not math.isnan(v)]
        assert metrics == ([] if wanted is None else [pytest.approx(wanted, abs=1e-9)]), name
    assert result.evaluation.failed_rows == sum(bool(r["DataQualityRulesFail"]) for r in marked)


@settings(max_examples=25)
@given(ROWS, st.permutations(list(ROW_RULES)), st.sampled_from(["AND", "OR"]))
def test_a_composite_by_row(rows, rules, word):
    first, second = rules[:2]
    combine = operator.and_ if word == "AND" else operator.or_
    wanted = [combine(ROW_RULES[first](r, rows), ROW_RULES[second](r, rows)) for r in rows]
    source = sharded(pl.DataFrame(rows, SCHEMA), 5)
    [result] = evaluate(source, f"({first}) {word} ({second})", composite="row").rules
    assert (result.status == "PASS", result.passed) == (all(wanted), sum(wanted))


KEYS = {
    "dense integers": lambda n: n,
    "sparse integers": lambda n: n * 7,
    "integers far apart": lambda n: n * 2**40,
    "the greatest integers": lambda n: (n + 3000).cast(pl.UInt64) + pl.lit(2**63, pl.UInt64),
    "dates": lambda n: n.cast(pl.Int32).cast(pl.Date),
    "text": lambda n: "key number " + n.cast(pl.String),
    "pairs": lambda n: pl.struct(a=n % 10, b=(n // 10).cast(pl.String)).struct.unnest(),
}


@pytest.mark.parametrize("size", [1, 50, 6000])
@pytest.mark.parametrize("kind", KEYS)
def test_key_sets(kind, size):
    numbers = pl.DataFrame({"n": [*range(-2000, 9000), None]})
    keys, wanted = numbers.select(KEYS[kind](pl.col("n"))), numbers["n"].is_in(range(-9, size - 9))
    members = keys.filter(wanted)
    contains = pickle.loads(pickle.dumps(key_set(pl.concat([members, members]))))
    assert contains(keys).to_list() == wanted.fill_null(False).to_list()


@pytest.mark.parametrize("values", [[5, 1, 9, 5], [5, 1, -(2**40), 5]])
def test_repeats_are_found_by_the_in_place_sort(monkeypatch, values):
    monkeypatch.setattr(sorting, "MANY", 1)
    assert evaluate(sharded(pl.DataFrame({"x": values}), 2), 'IsUnique "x"').rules[0].failed == 2


def test_equal_hashes_are_not_taken_for_equal_keys(monkeypatch):
    real = pl.DataFrame.hash_rows
    monkeypatch.setattr(pl.DataFrame, "hash_rows", lambda frame, seed=0: real(frame, seed) % 2)
    source = sharded(pl.DataFrame({"x": list("abcdefa")}), 2)
    assert evaluate(source, 'IsUnique "x"').rules[0].failed == 2


def test_few_distinct_values_give_the_same_verdicts():
    data = {"x": ["1", "a", None] * 2000}
    result = evaluate(data, 'ColumnValues "x" not matches "a"', 'ColumnDataType "x" != "LONG"')
    assert [each.passed for each in result.rules] == [2000, 4000]


class ThroughPickle(engine.ScanExecutor):
    """As a cluster would: workers get copies, and share nothing."""

    def map(self, work, items):
        for item in items:
            copy, item = pickle.loads(pickle.dumps((work, item)))
            yield pickle.loads(pickle.dumps(copy(item)))


def count_failures(judged):
    return judged.failures(judged.quarantined).height


def test_work_survives_pickling():
    frame = pl.DataFrame({"n": [1, 2, 2, None], "f": [0.5, 1, 2, 3], "s": list("abab")}, SCHEMA)
    more = [
        'ReferentialIntegrity "n,s" "r.{n,s}" = 1',
        'CustomSql "select n from primary where f > 1"',
        'ColumnValues "s" matches "(?!b)." where "pow(f, 2) > 0"',
        'ColumnDataType "s" = "DATE"',
        'IsUnique "f" where "raise_error(s) is null"',
    ]
    texts = [*ROW_RULES, *(f"{name} > 0" for name in STATISTICS), *more]
    ruleset = dq.parse(f"Rules = [{', '.join(texts)}]")

    def run(executor):
        options = engine.Options(
            {"r": engine.Reference(sharded(frame.head(2), 1), "r")}, executor=executor
        )
        found = engine.run(sharded(frame, 1), ruleset, options, count_failures)
        return found.rules, found.sunk

    assert run(ThroughPickle()) == run(engine.ScanExecutor())
