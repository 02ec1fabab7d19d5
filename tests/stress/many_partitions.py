"""What one more hour or file costs after many: `python tests/stress/many_partitions.py hour`.

It gates 100 partitions in one project and 10,000 in another, 24 to a date, and runs maintenance
on both. Then it gives each a few more, in turn, and compares the medians: first with all of raw
still there, and then with only its last week. Last, it counts an idle run's requests to a bucket.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.project import Project  # noqa: E402
from support.servers import proxied_bucket  # noqa: E402

from dq import storage  # noqa: E402
from dq.core.executor import in_threads  # noqa: E402
from dq.lake import Lake  # noqa: E402
from dq.lake.maintenance import maintain  # noqa: E402

FIRST, FEW, ROWS = datetime(2024, 1, 1, tzinfo=UTC), 100, 100
LAYOUTS = {
    "hour": ("raw/{date:%Y/%m/%d/%H}/*.csv", "hour", "raw/%Y/%m/%d/%H/a.csv"),
    "file": ("raw/dt={date}/*.csv", "file", "raw/dt=%Y-%m-%d/%H.csv"),
    "folder": ("raw/*.csv", "file", "raw/%Y%m%d%H.csv"),
}
TIMED = """import sys, time
from dq import config, pipeline
start = time.perf_counter()
[attempt] = pipeline.run_dataset(config.load("dq.yaml").dataset("d"))
assert attempt.outcome == "published"
print(time.perf_counter() - start)"""


class Feed:
    def __init__(self, folder, layout):
        pattern, unit, self.path = LAYOUTS[layout]
        rules = 'ColumnValues "v" > 0 with threshold > 0.9'
        self.project = Project(folder, rules, raw=pattern, unit=unit, key=["id"])
        self.files = sorted(folder.glob("raw/**/*.csv"))

    def deliver(self):
        """New keys, of which one fails, and a few of the last partition's."""
        number = len(self.files)
        moment = FIRST + timedelta(hours=number)
        rows = "".join(f"{number * (ROWS - 5) + row},{row}\n" for row in range(ROWS))
        (path := self.project.folder / moment.strftime(self.path)).parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_text("id,v\n" + rows)
        os.utime(path, (moment.timestamp(),) * 2)
        self.files.append(path)

    def grow(self, count):
        while len(self.files) < count:
            for _ in range(min(1000, count - len(self.files))):
                self.deliver()
            assert {attempt.outcome for attempt in self.project.run()} == {"published"}
            maintain(Lake(self.project.dataset), timedelta(0))

    def expire(self):
        for path in self.files[: -7 * 24]:
            path.unlink()
        for folder, _, _ in os.walk(self.project.folder / "raw", topdown=False):
            if not os.listdir(folder):
                os.rmdir(folder)
        self.project.run()

    def seconds(self, interface):
        self.deliver()
        in_python = interface == "Python"
        command = ["-c", TIMED] if in_python else ["-m", "dq", "run", "--no-prefect"]
        start, options = time.perf_counter(), {"check": True, "capture_output": True}
        ran = subprocess.run([sys.executable, *command], cwd=self.project.folder, **options)
        return float(ran.stdout) if in_python else time.perf_counter() - start


def compare(few, many, about):
    for interface in ("the command", "Python"):
        pairs = [(few.seconds(interface), many.seconds(interface)) for _ in range(5)]
        early, late = map(median, zip(*pairs, strict=True))
        print(
            f"{about}, through {interface}: {early:.2f} s, then {late:.2f} s: {late / early:.2f}x"
        )


def idle_requests(feed):
    """Raw stays on disk, so that its listing is not counted. An idle run opens no data file."""
    lake = feed.project.folder / "lake"
    with proxied_bucket() as (bucket, proxy):
        files = [file for file in lake.rglob("*") if file.is_file() and "part-" not in file.name]
        in_threads(
            lambda f: storage.at(bucket).write(f"{bucket}/{f.relative_to(lake)}", f.read_bytes()),
            files,
        )
        feed.project.top["lake"] = bucket
        feed.project.configure()
        for _ in range(2):  # The first reads the ledger anew, since its stamps have changed.
            with proxy.counting() as counts:
                assert feed.project.dq("run", "--no-prefect") == 0
    return counts.total()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layout", choices=LAYOUTS)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--in", dest="folder", type=Path, help="keep the large project here")
    parser.add_argument("--only-build", action="store_true")
    args = parser.parse_args()
    os.fsync = lambda descriptor: None  # Only while it builds: the timed runs are processes.
    folder = Path(tempfile.mkdtemp(prefix="dq-stress-"))
    try:
        few, many = (
            Feed(folder / "few", args.layout),
            Feed(args.folder or folder / "many", args.layout),
        )
        many.grow(args.count)
        if not args.only_build:
            few.grow(FEW)
            compare(few, many, f"after {FEW} and {args.count:,}, with all of raw")
            many.expire()
            compare(few, many, "with a week of raw")
            print(f"an idle run in a bucket makes {idle_requests(many)} requests")
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
