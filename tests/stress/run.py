"""The long checks: `python tests/stress/run.py machine|kill|race|disk [--s3] [--set KEY=VALUE]`.

Each compares real tables with the in-memory model, and exits non-zero at the first difference.
`--set unit=hour` and `--set unit=file` suit all of them. `machine` draws the unit that each lake
begins with unless it is set, and also takes `unit=folder`, for a pattern with no date.
`disk` mounts a small tmpfs, and so needs Linux and root.
"""

import argparse
import io
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack, redirect_stdout
from datetime import timedelta
from functools import partial
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.faults import WRITES, at_write  # noqa: E402
from support.model import GONE, LIMIT, File, Model  # noqa: E402
from support.project import Project, partition_of  # noqa: E402
from support.servers import s3_bucket  # noqa: E402

from dq import config, pipeline, storage  # noqa: E402
from dq.core.partition import Partition  # noqa: E402
from dq.lake import Lake  # noqa: E402
from dq.lake.maintenance import maintain  # noqa: E402
from dq.lake.tables.staging import Staging  # noqa: E402
from dq.operations.gating import dry_run  # noqa: E402

# Staged files are most of the writes, and would draw the kills away from the commit.
LASTING = [write for write in WRITES if write[0] is not Staging]
PARTITIONS = {
    "day": ["2026-06-01", "2026-06-02", "2026-06-03", "2026-06-04"],
    "hour": ["2026-06-01T22", "2026-06-01T23", "2026-06-02T00", "2026-06-02T01"],
    "file": ["2026-06-01/a.csv", "2026-06-01/b.csv", "2026-06-02/a.csv", "2026-06-02/b.csv"],
}


class Trial:
    """A project whose partitions share keys, and the model of it. Hours and files share dates."""

    def __init__(self, folder, lake, settings):
        self.rng = random.Random(1)
        snapshot, self.unit = settings.get("mode") == "snapshot", settings.get("unit", "day")
        self.partitions = [Partition(each) for each in PARTITIONS[self.unit]]
        self.model = Model(
            keyed=True, ordered=True, least_rows=20, deletes=True, snapshot=snapshot, max_deleted=1
        )
        raw = lake.removesuffix("lake") + "raw" if "://" in lake else "raw"
        self.project = Project(
            folder,
            self.model.rules,
            {"lake": lake},
            raw=raw + ("/dt={date}/{date:%H}/*" if self.unit == "hour" else "/dt={date}/*"),
            key=["id"],
            order_by="ts",
            delete_when=f"v = {GONE}",
            gate={"max_quarantined": LIMIT, "max_withdrawn": 1, "max_deleted": 1},
            **settings,
        )

    def some_rows(self, size):
        """Each partition has keys of others, but too few of their records to be a repeat."""
        rng = self.rng
        return [(rng.randrange(500), rng.randrange(4), rng.randint(-1, GONE)) for _ in range(size)]

    def write(self, partition, rows):
        self.model.raw[partition] = {"part.csv": File(tuple(rows))}
        path = partition.spell(self.project.settings["raw"])
        url = self.project.dataset.project.locate(path.replace("*", partition.file or "part.csv"))
        text = "id,ts,v\n" + "".join(f"{k},{t},{v}\n" for k, t, v in rows)
        storage.at(url).write(url, text.encode())

    def decide(self, partition):
        self.model.decide(partition, self.model.judge(partition, may_withdraw=True))

    def deliver(self, partition):
        size = self.rng.choice([10, 300, 300, 300, 400])  # The smallest is blocked.
        self.write(partition, self.some_rows(size))
        self.decide(partition)

    def curated(self):
        rows = self.project.curated().to_dicts()
        return Counter((partition_of(row), row["id"], row["ts"], row["v"]) for row in rows)

    def expected(self):
        return Counter((partition, *row[:3]) for partition, row in self.model.curated())

    def verify(self):
        assert self.curated() == self.expected(), "curated differs from the model"
        rows = self.project.open_rows().to_dicts()
        opened = [(partition_of(row), row["_dq_status"], row["_dq_source_row"]) for row in rows]
        wanted = [
            (p, status, at) for p in self.model.raw for status, _, at in self.model.open_rows(p)
        ]
        assert Counter(opened) == Counter(wanted), "quarantine differs from the model"

    def child(self, *work):
        """A process that has loaded everything, and starts when it reads a line."""
        command = [sys.executable, __file__, "child", str(self.project.path), *map(str, work)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def child(path, *work):
    dataset, gate = config.load(path).dataset("d"), pipeline.gate_date
    list(dry_run(dataset, [Partition(PARTITIONS[dataset.unit][0])], pipeline.Request()))
    print("ready", flush=True)
    input()
    for item in work:
        if item == "maintain":
            maintain(Lake(dataset), timedelta(0))
            continue
        name, _, write = item.partition("@")  # PARTITION@N says when it reaches its N-th write.
        with at_write(int(write or -1), lambda: print("writing", flush=True), LASTING):
            attempt = gate(dataset, Partition(name), pipeline.Request("reprocess"))
        assert attempt.outcome in ("published", "blocked", "skipped"), attempt.causes


def start(processes):
    for process in processes:
        assert process.stdout.readline() == b"ready\n"
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()


def kill(trial, count):
    states, writes = Counter(), 100
    for partition in trial.partitions * 2:
        trial.deliver(partition)
        trial.project.run()
    while states.total() < count:
        if trial.rng.random() < 0.3:  # Keeps the tables small.
            maintain(Lake(trial.project.dataset), timedelta(0))
        before, partition = trial.expected(), trial.rng.choice(trial.partitions)
        trial.deliver(partition)
        start([process := trial.child(f"{partition}@{trial.rng.randrange(2, writes)}")])
        # Hovers a little above the number that an attempt makes.
        writes = writes + 4 if process.stdout.readline() else max(writes * 2 // 3, 10)
        time.sleep(trial.rng.uniform(0, 0.005))
        process.kill()
        process.wait()
        assert trial.curated() in (before, trial.expected()), "curated is in neither state"
        if (state := trial.project.attempts(partition)[-1].state) != "done":
            moved = trial.curated() != before
            states[state + (", after the curated commit" if moved else "")] += 1
        trial.project.run()
        trial.verify()
    print(f"{count} kills in mid-attempt, no row lost or doubled: {dict(states)}")


def race(trial, count):
    """By file, two processes each begin with one of two equal files."""
    partitions = trial.partitions
    for number in range(count):
        for partition in partitions:
            trial.deliver(partition)
        works = [trial.rng.sample(partitions, len(partitions)) for _ in range(4)]
        day = partitions[-1].date + timedelta(number + 1)
        copies = [
            Partition.of_file(day, name) for name in ("a.csv", "b.csv") if trial.unit == "file"
        ]
        rows = trial.some_rows(300) if copies else []
        for copy, work in zip(copies, works, strict=False):
            trial.write(copy, rows)
            work.insert(0, copy)
        processes = [*(trial.child(*work) for work in works), trial.child("maintain")]
        start(processes)
        assert [process.wait() for process in processes] == [0] * 5
        if copies:
            outcomes = {trial.project.attempts(copy)[-1].outcome: copy for copy in copies}
            assert outcomes.keys() == {"published", "skipped"}, outcomes
            trial.decide(outcomes["published"])
        trial.verify()
    ended = Counter(a.state for each in trial.model.raw for a in trial.project.attempts(each))
    print(f"{count} rounds of 4 racing processes beside maintenance agree: {dict(ended)}")


def disk(trial, count):
    lake, outcomes = trial.project.folder / "lake", Counter()
    lake.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", lake], check=True)
    try:
        for free_pages in range(count):
            before = trial.expected()
            trial.deliver(trial.partitions[free_pages % len(trial.partitions)])
            room = os.statvfs(lake)
            (lake / "ballast").write_bytes(bytes((room.f_bavail - free_pages) * room.f_frsize))
            [attempt] = trial.project.run()
            outcomes[attempt.outcome] += 1
            assert trial.curated() in (before, trial.expected()), "curated is in neither state"
            (lake / "ballast").unlink()
            trial.project.run()
            trial.verify()
    finally:
        subprocess.run(["umount", "--lazy", lake], check=True)
    assert outcomes["error"] and outcomes["published"], f"not every step was reached: {outcomes}"
    print(f"{count} runs on a full disk left a good state and then converged: {dict(outcomes)}")


def machine(settings, count, first_seed):
    """Each kind of feed in turn. It prints the steps of a lake that fails, and goes on."""
    from support import change_machine
    from support.feeds import FEEDS
    from support.machine import drive

    os.fsync = lambda descriptor: None  # No step cuts the power.
    tally, failed = Counter(), []
    drivers = {feed: partial(drive, feed) for feed in FEEDS}
    drivers |= {} if "unit" in settings else {"debezium": change_machine.drive}
    for seed, feed in enumerate(itertools.cycle(drivers), first_seed):
        if tally["steps"] >= count:
            break
        try:
            with redirect_stdout(steps := io.StringIO()):
                tally += drivers[feed](seed, min(count // len(drivers), 210), **settings)
        except Exception:
            print(*steps.getvalue().rpartition("Spelling(")[1:], traceback.format_exc(), sep="")
            failed.append(f"{feed} with seed {seed}")
            assert len(failed) < 10, failed
        print(f"{feed}, seed {seed}: {tally['steps']:,} steps so far", flush=True)
    assert not failed, f"these failed: {failed}"
    print(f"the lake equalled the model throughout: {dict(tally)}")


def settings_of(pairs):
    """Each value is YAML."""
    return {key: yaml.safe_load(value) for key, value in (pair.split("=", 1) for pair in pairs)}


def main():
    counts = {"machine": 10_000, "kill": 100, "race": 10, "disk": 100}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=counts)
    parser.add_argument("--count", type=int)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="of `machine`")
    parser.add_argument("--s3", action="store_true", help="raw and the lake on moto's server")
    parser.add_argument("--set", action="append", default=[], help="a setting of the dataset")
    args = parser.parse_args()
    count, settings = args.count or counts[args.check], settings_of(args.set)
    if args.check == "machine":
        return machine(settings, count, args.seed)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="dq-stress-"))
        lake = stack.enter_context(s3_bucket()) + "/lake" if args.s3 else "lake"
        check = {"kill": kill, "race": race, "disk": disk}[args.check]
        return check(Trial(folder, lake, settings), count)


if __name__ == "__main__":
    child(*sys.argv[2:]) if sys.argv[1:2] == ["child"] else main()
