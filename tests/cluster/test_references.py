"""References that are put together from the lake, on a cluster."""

import pytest
from support.command import LOOSE, day, p  # noqa: F401

pytestmark = pytest.mark.slow


def test_a_past_snapshot_and_the_dataset_itself(p, cluster, in_pieces):  # noqa: F811
    p.top["dask"] = cluster.address
    p.configure("c", rules="RowCount > 0", key=["id"], mode="snapshot", gate=LOOSE)
    free = 'CustomSql "select id from primary where customer not in (select customer from me)"'
    p.configure(rules=f'ReferentialIntegrity "customer" "c.id" = 1, {free}', key=["id"], gate=LOOSE)
    p.configure(references={"c": {"dataset": "c"}, "me": {"dataset": "d"}})
    for number, keys in {1: "1\n2\n", 2: "2\n3\n", 20: "4\n"}.items():
        p.deliver(number, f"id\n{keys}", dataset="c")
    p.deliver(1, "id,customer\n11,1\n12,2\n13,3\n14,4\n")
    p.deliver(2, "id,customer\n12,2\n21,1\n23,3\n")
    assert p.dq("run").code == 0
    assert p.rows("id", "dt") == [(11, day(1)), (12, day(2)), (13, day(1))]
