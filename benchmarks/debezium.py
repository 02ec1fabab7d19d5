"""Debezium's JSON: python benchmarks/debezium.py [--rows N] [--repeat N]

Gates a date of PostgreSQL's change records, with schemas and without, beside Polars reading the
same files and writing them as Parquet. Each runs in a process of its own, whose clock starts
after the imports. A million records with schemas take 4 GB of the temporary folder.
"""

import argparse
import base64
import json
import random
import sys
import tempfile
import time
from datetime import date
from functools import partial
from pathlib import Path

from feeds import print_costs
from measure import fresh, in_turn, python, short

DAY, RECORDS_A_FILE = date(2026, 6, 26), 50_000
RULES = 'Rules = [ IsComplete "customer", ColumnValues "total" >= 0, IsComplete "created_at" ]'
SETTINGS = """\
lake: lake
datasets:
  orders:
    raw: raw/{date}/*.jsonl
    rules: orders.dqdl
    changes: debezium
    key: [id]
"""
DECLARED = """\
    columns:
      total: decimal(12,2)
      ordered_on: date
      slot: {type: time, format: epoch_us}
      created_at: {type: timestamp, format: epoch_us}
      receipt: binary
"""
SOURCE = {
    "version": "3.6.3.Final", "connector": "postgresql", "name": "shop", "ts_ms": 0,
    "snapshot": "false", "db": "shop", "sequence": '["22406024","22406024"]', "ts_us": 0,
    "ts_ns": 0, "schema": "public", "table": "orders", "txId": 800, "lsn": 0, "xmin": None,
}  # fmt: skip


def field(name, kind, logical=None, **more):
    named = {"name": logical, "version": 1} if logical else {}
    return {"type": kind, "optional": True, **named, **more, "field": name}


def schema():
    money = {"scale": "2", "connect.decimal.precision": "12"}
    scaled = [field("scale", "int32"), field("value", "bytes")]
    row = [
        field("id", "int32"),
        field("customer", "string"),
        field("total", "bytes", "org.apache.kafka.connect.data.Decimal", parameters=money),
        field("rate", "struct", "io.debezium.data.VariableScaleDecimal", fields=scaled),
        field("ordered_on", "int32", "io.debezium.time.Date"),
        field("slot", "int64", "io.debezium.time.MicroTime"),
        field("created_at", "int64", "io.debezium.time.MicroTimestamp"),
        field("paid_at", "string", "io.debezium.time.ZonedTimestamp"),
        field("gift", "boolean"),
        field("details", "string", "io.debezium.data.Json"),
        field("receipt", "bytes"),
        field("notes", "string"),
    ]
    source = [field(n, "string" if isinstance(v, str) else "int64") for n, v in SOURCE.items()]
    fields = [field(name, "struct", "shop.Value", fields=row) for name in ("before", "after")]
    fields += [field("source", "struct", "io.debezium.connector.postgresql.Source", fields=source)]
    fields += [field("op", "string"), field("ts_ms", "int64")]
    return {"type": "struct", "fields": fields, "optional": False, "name": "shop.Envelope"}


def encoded(number):
    return base64.b64encode(number.to_bytes(number.bit_length() // 8 + 1, "big")).decode()


def changes(count):
    """Six in ten are inserts, and one in twenty a delete. One update in 100 has a placeholder."""
    rng, live = random.Random(1), []
    for at in range(count):
        op = rng.choices("cud", [12, 7, 1])[0] if live else "c"
        live += [at] * (op == "c")
        index = -1 if op == "c" else rng.randrange(len(live))
        live[index], live[-1] = live[-1], live[index]
        is_unchanged = op == "u" and rng.random() < 0.01
        row = {
            "id": live.pop() if op == "d" else live[-1],
            "customer": f"Customer {rng.randrange(9999)}",
            "total": encoded(rng.randrange(500_000)),
            "rate": {"scale": rng.randrange(7), "value": encoded(rng.randrange(10**5))},
            "ordered_on": 20_000 + rng.randrange(600),
            "slot": rng.randrange(86_400 * 10**6),
            "created_at": 1_770_000_000 * 10**6 + rng.randrange(10**12),
            "paid_at": f"2026-02-22T21:54:17.{rng.randrange(10**6):06}Z",
            "gift": rng.random() < 0.3,
            "details": '{"tags": ["a", "b"]}',
            "receipt": encoded(rng.getrandbits(47)),
            "notes": "__debezium_unavailable_value" if is_unchanged else f"Note {at}",
        }
        now = 1_782_000_000_000 + at
        times = {"ts_ms": now, "ts_us": now * 1000, "ts_ns": now * 10**6, "lsn": 10**7 + 120 * at}
        images = {"before": row, "after": None} if op == "d" else {"before": None, "after": row}
        yield {**images, "source": SOURCE | times, "op": op, "ts_ms": now}


def write(folder, rows, has_schemas):
    compact = partial(json.dumps, separators=(",", ":"))
    start, end = (f'{{"schema":{compact(schema())},"payload":', "}") if has_schemas else ("", "")
    (folder / f"raw/{DAY}").mkdir(parents=True)
    (folder / "orders.dqdl").write_text(RULES)
    (folder / "dq.yaml").write_text(SETTINGS + ("" if has_schemas else DECLARED))
    records = changes(rows)
    for first in range(0, rows, RECORDS_A_FILE):
        with (folder / f"raw/{DAY}/orders+0+{first:010}.jsonl").open("w") as file:
            for _, record in zip(range(RECORDS_A_FILE), records, strict=False):
                file.write(f"{start}{compact(record)}{end}\n")


def timed(tool, folder):
    import polars as pl

    from dq import config, pipeline

    wall, processor = time.perf_counter(), time.process_time()
    if tool == "dq":
        attempt = pipeline.gate_date(config.load(folder).dataset("orders"), DAY)
        assert attempt.outcome == "published" and not attempt.rows.quarantined, attempt.causes
    else:
        records = pl.scan_ndjson(f"{folder}/raw/{DAY}/*.jsonl", infer_schema_length=1000)
        records.sink_parquet(f"{folder}/lake/plain.parquet", mkdir=True)
    seconds = time.perf_counter() - wall
    print(json.dumps({"seconds": seconds, "processor": time.process_time() - processor}))


def run(tool, folder):
    fresh(folder / "lake")
    return python(__file__, "timed", tool, folder)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeat", type=int, default=1)
    args = parser.parse_args()
    for has_schemas, title in ((True, "with schemas"), (False, "without schemas")):
        with tempfile.TemporaryDirectory(prefix="dq-debezium-") as scratch:
            write(Path(scratch), args.rows, has_schemas)
            tools = {tool: partial(run, tool, Path(scratch)) for tool in ("dq", "Polars")}
            print_costs(f"{short(args.rows)} records {title}", in_turn(tools, args.repeat))


if __name__ == "__main__":
    timed(*sys.argv[2:]) if sys.argv[1:2] == ["timed"] else main()
