"""What `select` knows beside a record's values: its file, and the dataset's zone."""

import pytest
from support.command import LOOSE, lines, parquet

STORE = "regexp_extract(input_file_name(), '([a-z]+)[.][a-z]+$', 1) as store"
FILES = {"csv": "id\n1\n", "jsonl": lines({"id": 1}), "parquet": parquet(id=[1])}


@pytest.mark.parametrize("suffix", FILES)
def test_select_sees_the_files_name(p, suffix):
    p.configure(select=f"*, {STORE}, input_file_name() as path", key=["store", "id"], files="all")
    p.deliver(1, FILES[suffix], f"north.{suffix}")
    p.gate(1, FILES[suffix], f"south.{suffix}")
    assert p.gate(2, FILES[suffix], f"east.{suffix}").code == 0
    assert p.rows("store") == [("east",), ("north",), ("south",)]
    assert p.rows("path")[0] == (f"raw/d/dt=2026-03-01/north.{suffix}",)
    assert set(p.read("curated/d")[0]) == {"id", "store", "path", "dt"}


def test_a_quarantined_record_keeps_its_file(p):
    p.configure(rules='ColumnValues "n" < 50', select=f"*, {STORE}", key=["store"], gate=LOOSE)
    p.deliver(1, "n\n1\n", "north.csv")
    p.gate(1, "n\n99\n", "south.csv")
    assert p.dq("explain", "d", "--key", "store=south").says("south.csv", "failed")
    assert p.repair(",99", ",2").code == 0 and p.rows("store", "n") == [("north", 1), ("south", 2)]


def test_an_erasure_computes_select_in_the_datasets_zone(p):
    """The line cannot be parsed, so each of its fields is tried as the formula's input."""
    visit = "date_format(seen, 'yyyyMMddHHmmss') as visit"
    p.configure(
        select=f"id, {visit}", timezone="Asia/Tokyo", gate=LOOSE, columns={"visit": "string"}
    )
    seen = "2026-03-01T01:02:03Z"
    p.gate(1, f"id,seen\n1,{seen}\n2,2026-03-01T05:00:00Z\n3,{seen},extra\n")
    assert p.erase("visit=20260301100203").code == 0
    assert p.rows("id") == [(2,)] and not p.holding(seen)
