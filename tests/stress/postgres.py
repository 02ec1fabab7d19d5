"""Change feeds and snapshots of a real table: `python tests/stress/postgres.py [--seed N]`.

Starts PostgreSQL on loopback in a temporary folder, and changes a table at random for 30 days.
Each day's changes are taken by logical decoding, and the table is dumped too. Both feeds are
gated in shuffled order, with reruns and maintenance, and must equal the table. It needs Debian's
`postgresql`.
"""

import argparse
import csv
import glob
import io
import json
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.project import Project  # noqa: E402

from dq.lake import Lake  # noqa: E402
from dq.lake.maintenance import maintain  # noqa: E402

COLUMNS = {
    "region": "string",
    "id": "long",
    "name": "string",
    "balance": "decimal(12,2)",
    "seen": "timestamp",
}
TABLE = """create table accounts (region text, id bigint, name text, balance numeric(12,2),
    seen timestamptz, primary key (region, id))"""
NAMES = ["Ada", "O'Neil", 'say "hi"', "a,b", "two\nlines", " padded ", "007", "naïve 한", None]
CELL = re.compile(r"(\w+)\[[^\]]+\]:('(?:[^']|'')*'|\S+)")
GATE = {"max_deleted": 1}  # Days come far out of order.


@contextmanager
def postgres(folder):
    """Yields a function that runs SQL, and gives what psql prints."""
    programs = Path(max(glob.glob("/usr/lib/postgresql/*/bin")))
    owner = {"user": "postgres"} if os.getuid() == 0 else {}  # It refuses to run as root.
    if owner:
        shutil.chown(folder, **owner)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def run(program, *words, **options):
        command = [programs / program, *map(str, words)]
        return subprocess.run(
            command,
            cwd=folder,
            check=True,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            **owner,
            **options,
        ).stdout

    run("initdb", "-D", "data", "-U", "dq", "-A", "trust", "-E", "UTF8", "--no-sync")
    settings = f"-p {port} -h 127.0.0.1 -k '' -c wal_level=logical -c timezone=UTC -c fsync=off"
    run("pg_ctl", "-D", "data", "-l", "log", "-o", settings, "-w", "start")
    try:
        address = ["-h", "127.0.0.1", "-p", port, "-U", "dq", "-d", "postgres"]
        yield lambda sql: run("psql", "-XqAt", "-v", "ON_ERROR_STOP=1", *address, input=sql)
    finally:
        run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")


def statement(rng):
    """Keys are few, so most are deleted and inserted again, often on one day."""
    name = rng.choice(NAMES)
    name = "null" if name is None else "'" + name.replace("'", "''") + "'"
    balance = rng.choice(["null", f"{rng.randrange(-(10**6), 10**9) / 100:.2f}"])
    region, number, other = rng.choice(["'eu'", "'01'"]), rng.randrange(1500), rng.randrange(1500)
    where = f"where region = {region} and id"
    insert = f"insert into accounts values ({region}, {number}, {name}, {balance}, clock_timestamp()) on conflict do nothing"
    return rng.choice(
        [
            *[insert] * 6,
            f"update accounts set name = {name}, seen = clock_timestamp() {where} = {number}",
            f"update accounts set balance = {balance} {where} between {number} and {number + 3}",
            f"update accounts set id = {other} {where} = {number} and not exists (select from accounts {where} = {other})",
            f"delete from accounts {where} between {number} and {number + 2}",
            f"begin; delete from accounts {where} = {number}; {insert}; commit",
            f"begin; delete from accounts {where} < {number}; rollback",
        ]
    )


def decoded(text):
    def value(cell):
        return cell[1:-1].replace("''", "'") if cell[0] == "'" else None if cell == "null" else cell

    row = {name: value(cell) for name, cell in CELL.findall(text)}
    return row | {"id": int(row["id"])}


def changes(sql):
    """In Debezium's envelope. As there, a change of key is a delete and an insert."""
    query = "select lsn - '0/0', data from pg_logical_slot_get_changes('dq', null, null)"
    for lsn, data in csv.reader(io.StringIO(sql(f"copy ({query}) to stdout csv"))):
        if not (
            found := re.match(
                r"table public.accounts: (\w)\w+: (?:old-key: (.*?) new-tuple: )?(.*)", data, re.S
            )
        ):
            continue
        events = [("d", found[2])] if found[2] else []
        events.append(({"I": "c", "U": "u", "D": "d"}[found[1]], found[3]))
        for op, cells in events:
            images = {"before": None, "after": None} | {
                "before" if op == "d" else "after": decoded(cells)
            }
            yield {**images, "op": op, "source": {"lsn": int(lsn)}}


def table(sql):
    rows = json.loads(sql("select json_agg(accounts) from accounts"), parse_float=Decimal)
    return Counter((*list(row.values())[:-1], datetime.fromisoformat(row["seen"])) for row in rows)


def gate(project, files, name, rng):
    """Some dates first come with half their records, which a later delivery puts right."""
    days, outcomes = list(files), Counter()
    steps = [(day, "whole") for day in days] + [
        (day, "again") for day in rng.sample(days, len(days) // 3)
    ]
    rng.shuffle(steps)
    for day in rng.sample(days, len(days) // 3):
        steps.insert(rng.randrange(steps.index((day, "whole")) + 1), (day, "half"))
    for day, how in steps:
        records = files[day]
        project.deliver(
            day, "".join(records[: len(records) // 2] if how == "half" else records), name
        )
        for attempt in [project.reprocess(day)] if how == "again" else project.run():
            assert attempt.outcome == "published" and not attempt.rows.quarantined, attempt
            outcomes.update(attempts=1, deleted=attempt.deleted, withdrawn=attempt.withdrawn)
        if rng.random() < 0.1:
            maintain(Lake(project.dataset), timedelta(0))
    return dict(outcomes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--format", choices=["delta", "iceberg"], default="delta")
    args = parser.parse_args()
    print(f"seed {args.seed}", flush=True)
    rng, events, dumps = random.Random(args.seed), {}, {}
    with tempfile.TemporaryDirectory(prefix="dq-postgres-") as folder, postgres(folder) as sql:
        sql(f"{TABLE}; select pg_create_logical_replication_slot('dq', 'test_decoding')")
        for day in (date(2026, 6, 1) + timedelta(number) for number in range(args.days)):
            sql("".join(f"{statement(rng)};\n" for _ in range(600)))
            events[day] = [json.dumps(event) + "\n" for event in changes(sql)]
            dump = sql("copy accounts to stdout csv header")
            dumps[day] = re.findall(r'(?:"[^"]*"|[^"\n])+\n', dump)
        wanted = table(sql)

    shared = {
        "key": ["region", "id"],
        "columns": COLUMNS,
        "format": args.format,
        "gate": GATE | {"max_withdrawn": 1},
    }
    key = ", ".join(f"coalesce(after.{name}, before.{name}) as {name}" for name in shared["key"])
    select = f"after.*, {key}, op, source.lsn as lsn"
    feeds = {
        "changes.jsonl": (events, {"select": select, "order_by": "lsn", "delete_when": "op = 'd'"}),
        "snapshot.csv": (dumps, {"mode": "snapshot"}),
    }
    for name, (files, settings) in feeds.items():
        with tempfile.TemporaryDirectory(prefix="dq-postgres-") as folder:
            project = Project(folder, 'IsComplete "seen"', **shared, **settings)
            counts = gate(project, files, name, rng)
            found = Counter(project.curated().select(list(COLUMNS)).rows())
        assert found == wanted, f"{name}: extra {found - wanted}, missing {wanted - found}"
        records = sum(map(len, files.values()))
        print(
            f"{name}: {records:,} records; curated equals the table's {wanted.total():,} rows: {counts}"
        )


if __name__ == "__main__":
    main()
