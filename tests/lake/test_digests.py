"""Two snapshots differ in exactly the keys whose rows do."""

from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import product
from types import SimpleNamespace

import polars as pl
import pytest

from dq.lake.merge.ranks import digest
from dq.lake.merge.snapshots import differing_versions
from dq.lake.versions import DELETE, ROW

VALUES = [
    [0, 1], [0.0, -0.0], [True, False], ["", "a"], [b"", b"a"], [[], [None], [1]],
    [{"a": None}, {"a": 1}], [Decimal("1.5"), Decimal("2.5")], [date(2026, 1, 1), date(2026, 1, 2)],
    [datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 1, 2, tzinfo=UTC)],
]  # fmt: skip


def digests(rows, **instead):
    values = {name: pl.col(name) for name in rows.columns} | instead
    return rows.select(digest(values, pl.lit(ROW), SimpleNamespace(types=rows.schema))).to_series()


@pytest.mark.parametrize("values", VALUES, ids=str)
def test_each_value_counts_in_its_own_column(values):
    dtype = pl.Series(values).dtype
    pairs = list(product([None, *values], repeat=2))
    rows = pl.DataFrame(pairs, {"a": dtype, "b": dtype}, orient="row")
    assert digests(rows).n_unique() == len(pairs)
    assert digests(rows.tail(1).rechunk())[0] == digests(rows)[-1]
    assert digests(rows, b=pl.lit(None, dtype))[0] == digests(rows)[0]  # As a file that lacks it.


def test_swapped_added_and_deleted_rows_are_found_among_equal_ones():
    def side(rows, deleted=()):
        frame = pl.DataFrame({"key0": list(rows), "v": list(rows.values())})
        kind = pl.when(pl.col("key0").is_in(list(deleted))).then(DELETE).otherwise(ROW)
        own = pl.when(kind == ROW).then(digests(frame)).otherwise(kind.cast(pl.UInt64))
        return frame.select("key0", kind=kind, digest=own).lazy()

    last = {n: n for n in range(500)}
    new = {n: n for n in range(1, 502)} | {10: 11, 11: 10}
    found = differing_versions(["key0"], side(new, deleted=[20, 501]), side(last))
    assert set(found["key0"]) == {0, 10, 11, 20, 500, 501}
