"""`dq init --from` on change records. The project that it writes must give the source's table."""

import json

import pytest
from support.debezium import as_json, event, field, with_schema
from support.project import read_delta

from dq import config, pipeline
from dq.operations.recommend import project_from

# By date: what happened to which row. The table has a column `op` of its own.
CHANGES = {
    "2026-06-01": [("c", n, "a") for n in range(1, 21)] + [("u", 2, "b"), ("u", 2, "c")],
    "2026-06-02": [("c", n, "a") for n in range(21, 41)] + [("d", 1, None), ("u", 3, "b")],
}
TABLE = dict.fromkeys(range(2, 41), "a") | {2: "c", 3: "b"}


def debezium(at, op, number, value, **source):
    row = {"order_no": number, "op": value, "shop_id": 0 if op == "d" else 7}
    images = {"before": row, "after": None} if op == "d" else {"before": None, "after": row}
    return {**images, "source": {"ts_ms": 1780000000000, **source}, "op": op, "ts_ms": 1}


def flattened(at, op, number, value):
    return {"order_no": number, "v": value, "__op": op, "__source_ts_ms": at}


FORMS = {
    "postgres": lambda *change: debezium(*change, lsn=change[0]),
    "mysql": lambda *c: {
        "schema": None,
        "payload": debezium(*c, file="bin.000001", pos=c[0], row=0),
    },
    "flattened": flattened,
    "dms": lambda at, op, number, value: (
        f"{op.replace('c', 'i').upper()},2026-06-01 10:00:00.{at:06},{number},{value or ''}"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_change_feed_gets_its_settings(tmp_path, form):
    for first, (day, changes) in enumerate(CHANGES.items()):
        records = [FORMS[form](at, *change) for at, change in enumerate(changes, 100 * first + 1)]
        lines = ["Op,stamp,order_no,v", *records] if form == "dms" else map(json.dumps, records)
        path = tmp_path / "orders" / day / f"part.{'csv' if form == 'dms' else 'jsonl'}"
        path.parent.mkdir(parents=True)
        path.write_text("\n".join(lines))
    project_from(tmp_path / "orders", tmp_path / "project")
    dataset = config.load(tmp_path / "project").dataset("orders")
    assert [attempt.causes for attempt in pipeline.run_dataset(dataset)] == [[], []]
    rows = read_delta(dataset.curated_url)
    assert dict(rows.select("order_no", "v" if "v" in rows.columns else "op").rows()) == TABLE
    assert rows.height == len(TABLE)


def read(at, order_no, line_no):
    return event("r", {"order_no": order_no, "line_no": line_no, "v": at}, at)


KEYS = {
    "a snapshot that began again": (
        [read(at, n, 1) for at in (1, 2) for n in (1, 2, 3)],
        ["order_no"],
    ),
    "two columns": ([read(at, at // 2, at % 2) for at in range(6)], ["order_no", "line_no"]),
    "what a delete carries": (
        [event("c", {"shop_id": 1, "sku": sku, "v": 5}, at) for at, sku in enumerate("abc", 1)]
        + [debezium(4, "d", 0, 0, lsn=4) | {"before": {"shop_id": 1, "sku": "a", "v": None}}],
        ["shop_id", "sku"],
    ),
}


@pytest.mark.parametrize("records, key", KEYS.values(), ids=list(KEYS))
def test_the_key_is_found_although_snapshots_repeat_it(tmp_path, records, key):
    (tmp_path / "orders").mkdir()
    (tmp_path / "orders/2026-06-01.jsonl").write_text(as_json(*records))
    project_from(tmp_path / "orders", tmp_path / "project")
    assert config.load(tmp_path / "project").dataset("orders").key == key


def test_with_no_evident_key_the_user_is_asked_for_one(tmp_path):
    (tmp_path / "orders").mkdir()
    record = with_schema(event("c", {"name": "a"}, 1), [field("name", "string")])
    (tmp_path / "orders/2026-06-01.json").write_text(as_json(record))
    project_from(tmp_path / "orders", tmp_path / "project", tell=(told := []).append)
    assert told == ["orders is a change feed whose key is not evident; add key to it in dq.yaml"]
