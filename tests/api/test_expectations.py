import asyncio
import functools
import inspect
import re
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dq
from dq.api import expectations
from dq.api.expectations import ExpectationFailed

ORDERS = {
    "id": [1, 2, 3, 4],
    "total": [5.0, -1.0, None, 7.0],
    "mail": ["a@b", "c@d", "e", "secret"],
}


def orders():
    return pl.DataFrame(ORDERS)


def ids(frame):
    return pl.DataFrame(frame.collect() if isinstance(frame, pl.LazyFrame) else frame)[
        "id"
    ].to_list()


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_a_stack_is_one_evaluation_and_keeps_the_kind_of_frame(kind, monkeypatch, caplog):
    calls = []
    monkeypatch.setattr(expectations, "evaluate", lambda *a: calls.append(a) or dq.evaluate(*a))

    @dq.expect("valid mail", "mail like '%@%' -- roughly")
    @dq.expect_or_drop("paid", "total > 0")
    @dq.expect_or_fail("has id", "id is not null")
    def load():
        return kind(ORDERS)

    kept, report = load(), load.expectations.last
    assert type(kept) is type(kind(ORDERS))
    assert (ids(kept), ids(report.dropped), len(calls)) == ([1, 4], [2, 3], 1)
    assert report.violations == {"valid mail": 2, "paid": 2, "has id": 0}
    assert "valid mail (2 of 4 rows)" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    "decorator, kept", [(dq.expect_all, [1, 2, 3, 4]), (dq.expect_all_or_drop, [1])]
)
def test_several_at_once(decorator, kept):
    load = decorator({"paid": "total > 0", "mail": "mail rlike '@'"})(orders)
    assert ids(load()) == kept
    assert load.expectations.last.violations == {"paid": 2, "mail": 2}


def test_failure_counts_null_and_rows_that_another_would_drop():
    load = dq.expect_all_or_fail({"small": "total < 100"})(
        dq.expect_or_drop("paid", "total > 0")(orders)
    )
    with pytest.raises(
        ExpectationFailed, match=r"orders failed .* small \(1 of 4 rows\)"
    ) as raised:
        load()
    assert raised.value.report.violations == {"small": 1, "paid": 2}


def test_pandas_index_and_types_are_kept():
    frame = pd.DataFrame(ORDERS, index=[9, 9, 7, 6]).astype({"mail": "category"})
    kept = dq.expect_or_drop("paid", "total > 0")(lambda: frame)()
    pd.testing.assert_frame_equal(kept, frame.iloc[[0, 3]])


def test_empty_frame_violates_nothing():
    load = dq.expect_or_fail("paid", "total > 0")(lambda: orders().clear())
    assert load().is_empty()
    assert load.expectations.last.violations == {"paid": 0}


def test_a_decorator_in_between_still_runs_and_the_inner_function_is_unchanged():
    inner = dq.expect("paid", "total > 0")(orders)
    between = functools.wraps(inner)(lambda: inner().head(2))
    assert ids(dq.expect_or_drop("late", "id > 1")(between)()) == [2]
    assert ids(dq.expect_or_drop("late", "id > 1")(inner)()) == [2, 3, 4]
    assert ids(inner()) == [1, 2, 3, 4]


def test_coroutines_keep_their_signature():
    @dq.expect_or_drop("paid", "total > 0")
    async def load(rows):
        return orders().head(rows)

    assert list(inspect.signature(load).parameters) == ["rows"]
    assert ids(asyncio.run(load(rows=2))) == [1]


@pytest.mark.parametrize(
    "attempt, message",
    [
        (lambda: dq.expect("paid", "total >"), '"paid".*syntax error'),
        (lambda: dq.expect("paid", None), "a name and a SQL condition"),
        (lambda: dq.expect_all(["total > 0"]), "a dict"),
        (lambda: dq.expect("a", "true")(dq.expect("a", "false")(orders)), "two expectations"),
        (lambda: dq.expect_or_drop("paid", "totl > 0")(orders)(), 'did you mean "total"'),
        (lambda: dq.expect("paid", "total")(orders)(), "true or false"),
        (lambda: dq.expect("paid", "total > 0")(lambda: None)(), "returned NoneType"),
    ],
)
def test_mistakes_are_explained(attempt, message):
    with pytest.raises(dq.DqError, match=message):
        attempt()


def test_the_manual_s_examples_work():
    manual = (Path(__file__).parents[2] / "docs/reference/expectations.md").read_text(
        encoding="utf-8"
    )
    rules, program = re.findall(r"```\w+\n(.*?)```", manual, re.DOTALL)
    assert [rule.on_fail for rule in dq.parse(rules).rules] == ["block", "quarantine", "warn"]
    exec(program, {})
