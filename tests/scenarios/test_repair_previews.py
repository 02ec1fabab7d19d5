"""A dry run of a repair, and what repeated attempts store."""

import json

import pytest
from support.command import OPEN, day, table


def files(p, area=""):
    found = (p.folder / "lake" / area).rglob("*")
    return {path: path.stat().st_size for path in found if path.is_file()}


def test_a_dry_run_shows_each_value_and_its_verdict_and_stores_nothing(p):
    p.configure(rules='ColumnValues "v" > 0', gate=OPEN, key=["id"])
    p.gate(1, "id,v\n1,1.5\n2,-2\n3,-3\n4,-4\n5,-5\n")
    p.dq("quarantine", "d", "--export", "fix.csv")
    ids = [line.partition(",")[0] for line in (p.folder / "fix.csv").read_text().splitlines()[1:]]
    cells = [("2,5", ""), ("-30", ""), ("-4", "a test"), ("-5", "")]
    rows = "".join(f"{row};{v};{why}\n" for row, (v, why) in zip(ids, cells, strict=True))
    p.write("fix.csv", f"_dq_id;v;_dq_discard\n{rows}")
    before = files(p)

    done = p.dq("repair", "d", "fix.csv", "--dry-run")
    assert done.code == 0 and done.says(
        "2 corrected, 1 discarded, 1 unchanged", "would be published"
    )
    assert [ids[0], "v", "-2", "2.5", "passes"] in [line.split() for line in done.text.splitlines()]
    printed = p.dq("repair", "d", "fix.csv", "--dry-run", "--json").text.splitlines()
    told = [json.loads(line) for line in printed if line.startswith('{"id"')]
    assert [row["verdict"] for row in told] == ["passes", "fails", "discarded"]
    assert told[1]["changes"] == [{"column": "v", "before": "-3", "after": "-30"}]
    assert "-30" in told[1]["reasons"][0]
    p.configure(gate=OPEN | {"max_quarantined": 0})
    blocked = p.dq("repair", "d", "fix.csv", "--dry-run")
    assert blocked.code == 1 and blocked.says("held", "would be blocked")
    assert files(p) == before

    p.configure(gate=OPEN)
    p.dq("repair", "d", "fix.csv")
    before = files(p)
    assert p.dq("repair", "d", "--revoke", ids[0], "--dry-run").says("1 revoked", "fails")
    assert files(p) == before


@pytest.mark.parametrize("gate", [OPEN, None], ids=["published", "blocked"])
def test_rows_that_fail_again_are_not_stored_again(p, gate):
    p.configure(rules='ColumnValues "v" > 0', gate=gate)
    p.gate(1, table("id,v", [(0, 1), (0, "1,1"), *((n, -n) for n in range(1, 99))]))

    def stored():
        return {path for path in files(p, "quarantine") if path.suffix == ".parquet"}

    first, count = stored(), len(p.read("quarantine/d"))
    for _ in range(2):
        p.dq("reprocess", "d", day(1))
    assert stored() == first and p.dq("verify", "d").code == 0

    p.configure(rules='ColumnValues "v" >= 1')  # The same records, for another reason.
    p.dq("reprocess", "d", day(1))
    assert len(p.read("quarantine/d")) == len(p.open_rows()) == count
    p.dq("reprocess", "d", day(1))
    p.repair(",-98,", ",98,")
    closed = [row["v"] for row in p.read("quarantine/d") if row["_dq_status"] == "closed"]
    assert closed == ["-98"] and p.dq("verify", "d").code == 0
