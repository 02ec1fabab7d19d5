"""Counts each command's requests to S3 at 1,000 dates: `python tests/stress/request_counts.py`.

The dates are gated on disk, and then copied to moto, behind the counting proxy.
"""

import argparse
import json
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from datetime import date, timedelta
from io import StringIO
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.project import Project  # noqa: E402
from support.servers import http_server, proxied_bucket  # noqa: E402

from dq import storage  # noqa: E402
from dq.core.executor import in_threads  # noqa: E402

RULES = 'ColumnValues "v" > 0 with threshold > 0.9, RowCount > avg(last(5)) * 0.5'
FIRST = date(2020, 1, 1)
MOST = {"one new date": 100}  # And 30 for the others.


def deliver(project, number):
    """100 new keys, of which one fails."""
    rows = "".join(f"{number * 100 + row},{row}\n" for row in range(100))
    project.deliver(FIRST + timedelta(days=number), "id,v\n" + rows)


def upload(folder, bucket):
    """The ledger gets the stamps that the raw files have there."""
    store = storage.at(bucket)

    def send(file):
        content = file.read_bytes()
        if file.parent.name == "attempts":
            record = json.loads(content)
            for each in record["files"]:
                each["name"] = f"{bucket}/{each['name']}"
                each["stamp"] = stamps[each["name"]]
            content = json.dumps(record).encode()
        store.write(f"{bucket}/{file.relative_to(folder)}", content)

    in_threads(send, list((folder / "raw").rglob("*.csv")))
    stamps = {file.url: file.stamp for file in store.walk(f"{bucket}/raw")}
    in_threads(send, [file for file in (folder / "lake").rglob("*") if file.is_file()])


def counted(project, proxy, *command):
    with proxy.counting() as counts, redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        assert project.dq(*command) == 0, command
    return counts.total()


def measure(built, folder, dates, new_dates):
    with proxied_bucket() as (bucket, proxy), http_server() as hook:
        upload(built, bucket)
        top = {"lake": f"{bucket}/lake", "notify": [{"webhook": hook.url}]}
        project = Project(folder, RULES, top, key="id", raw=bucket + "/raw/dt={date}/*")
        commands = {
            "one new date": ["run", "d", "--no-prefect"],
            "nothing new": ["run", "d"],
            "status of one date": ["status", "d", "--from", FIRST, "--to", FIRST],
            "a watchdog round": ["notify", "watch"],
        }
        found = {name: [] for name in commands}
        for number in range(dates, dates + new_dates + 1):
            deliver(project, number)
            for name, command in commands.items():
                found[name].append(counted(project, proxy, *command))
        print(f"The first run, which builds the cache: {found['one new date'][0]:,} requests")
        return {name: counts[1:] for name, counts in found.items()}


def check(local, remote, dates, new_dates=10):
    built = Project(local, RULES, key="id")
    if not built.attempts(FIRST):
        for number in range(dates):
            deliver(built, number)
        assert {attempt.outcome for attempt in built.run()} == {"published"}
    found = measure(built.folder, remote, dates, new_dates)
    for name, counts in found.items():
        print(f"| {name} | {min(counts)} to {max(counts)} |")
    assert all(0 < max(counts) <= MOST.get(name, 30) for name, counts in found.items()), found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dates", type=int, default=1000)
    parser.add_argument("--scratch", type=Path, help="keep the gated dates in this folder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="dq-stress-") as folder:
        check(args.scratch or Path(folder, "built"), Path(folder, "remote"), args.dates)


if __name__ == "__main__":
    main()
