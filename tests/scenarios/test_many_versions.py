"""Rows that repeat a key keep their own text, whether it is staged or made when they clash."""

import pytest
from support.command import OPEN, parquet, table

# Key 1 has a plain winner. The latest rows of 2 clash, and those of 3 are identical.
ROWS = [(1, 1, 1.5), (1, 3, 2.5), (1, 1, 3.5), (2, 1, 4.5), (2, 2, 5.5), (2, 2, None)]
ROWS += [(3, 2, 6.5), (3, 2, 6.5), (3, 1, 7.5)]
IDS, ORDERS, VALUES = zip(*ROWS, strict=True)
FILES = {
    "a.parquet": (parquet(id=IDS, n=ORDERS, v=VALUES), "5.5"),
    "a.csv": (table("id,n,v", [(i, n, f"{v}0" if v else "") for i, n, v in ROWS]), "5.50"),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("select", [None, ["id", "n", "coalesce(v, 0) as v"]])
def test_clashing_rows_are_quarantined_as_they_came(p, name, select):
    content, text = FILES[name]
    p.configure(key=["id"], order_by="n", gate=OPEN, select=select)
    assert p.gate(1, content, name).code == 0
    assert p.rows("id", "n", "v") == [(1, 3, 2.5), (2, 1, 4.5), (3, 2, 6.5)]
    clashing = {(row["id"], row["n"], row["v"]) for row in p.open_rows()}
    assert clashing == {("2", "2", text), ("2", "2", None)}
