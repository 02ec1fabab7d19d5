"""The long checks: `python tests/stress/run.py machine|kill|race|disk [--s3] [--set KEY=VALUE]`.

Each compares real tables with the in-memory model, and exits non-zero at the first difference.
`disk` mounts a small tmpfs, and so needs Linux and root.
"""

import argparse
import io
import itertools
import logging
import os
import random
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack, redirect_stdout
from datetime import date, timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.faults import at_write  # noqa: E402
from support.model import GONE, LIMIT, File, Model  # noqa: E402
from support.project import Project, as_partition  # noqa: E402
from support.servers import s3_bucket  # noqa: E402

from dq import config, pipeline  # noqa: E402
from dq.lake import Lake  # noqa: E402
from dq.lake.maintenance import maintain  # noqa: E402
from dq.operations.gating import dry_run  # noqa: E402

DAYS = [date(2026, 6, day) for day in range(1, 5)]


class Trial:
    """A project whose dates share keys, and the model of it."""

    def __init__(self, folder, lake, settings):
        self.rng = random.Random(1)
        snapshot = settings.get("mode") == "snapshot"
        self.model = Model(
            keyed=True, ordered=True, least_rows=20, deletes=True, snapshot=snapshot, max_deleted=1
        )
        raw = lake.removesuffix("lake") + "raw" if "://" in lake else "raw"
        self.project = Project(
            folder,
            self.model.rules,
            {"lake": lake},
            raw=raw + "/dt={date}/*",
            key=["id"],
            order_by="ts",
            delete_when=f"v = {GONE}",
            gate={"max_quarantined": LIMIT, "max_withdrawn": 1, "max_deleted": 1},
            **settings,
        )

    def deliver(self, day):
        rng = self.rng
        size = rng.choice([10, 300, 300, 300, 400])  # The smallest is blocked.
        rows = [(rng.randrange(500), rng.randrange(4), rng.randint(-1, GONE)) for _ in range(size)]
        self.model.raw[day] = {"part.csv": File(tuple(rows))}
        self.project.deliver(day, "id,ts,v\n" + "".join(f"{k},{t},{v}\n" for k, t, v in rows))
        self.model.decide(day, self.model.judge(day, may_withdraw=True))

    def curated(self):
        rows = self.project.curated()
        return Counter(rows.select("dt", "id", "ts", "v").rows() if rows.height else [])

    def expected(self):
        return Counter((str(day), *row[:3]) for day, row in self.model.curated())

    def verify(self):
        assert self.curated() == self.expected(), "curated differs from the model"
        opened = self.project.open_rows().select("dt", "_dq_status", "_dq_source_row").rows()
        wanted = [(str(d), status, at) for d in DAYS for status, _, at in self.model.open_rows(d)]
        assert Counter(opened) == Counter(wanted), "quarantine differs from the model"

    def child(self, *work):
        """A process that has loaded everything, and starts when it reads a line."""
        command = [sys.executable, __file__, "child", str(self.project.path), *map(str, work)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def child(path, *work):
    dataset, gate = config.load(path).dataset("d"), pipeline.gate_date
    list(dry_run(dataset, [as_partition(DAYS[0])], pipeline.Request()))
    print("ready", flush=True)
    input()
    for item in work:
        if item == "maintain":
            maintain(Lake(dataset), timedelta(0))
            continue
        day, _, write = item.partition("@")  # DAY@N says when it reaches its N-th write.
        with at_write(int(write or -1), lambda: print("writing", flush=True)):
            attempt = gate(dataset, date.fromisoformat(day), pipeline.Request("reprocess"))
        assert attempt.outcome in ("published", "blocked"), attempt.causes


def start(processes):
    for process in processes:
        assert process.stdout.readline() == b"ready\n"
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()


def kill(trial, count):
    states, writes = Counter(), 100
    for day in DAYS * 2:
        trial.deliver(day)
        trial.project.run()
    while states.total() < count:
        if trial.rng.random() < 0.3:  # Keeps the tables small.
            maintain(Lake(trial.project.dataset), timedelta(0))
        before, day = trial.expected(), trial.rng.choice(DAYS)
        trial.deliver(day)
        start([process := trial.child(f"{day}@{trial.rng.randrange(2, writes)}")])
        # Hovers a little above the number that an attempt makes.
        writes = writes + 4 if process.stdout.readline() else max(writes * 2 // 3, 10)
        time.sleep(trial.rng.uniform(0, 0.005))
        process.kill()
        process.wait()
        assert trial.curated() in (before, trial.expected()), "curated is in neither state"
        if (state := trial.project.attempts(day)[-1].state) != "done":
            moved = trial.curated() != before
            states[state + (", after the curated commit" if moved else "")] += 1
        trial.project.run()
        trial.verify()
    print(f"{count} kills in mid-attempt, no row lost or doubled: {dict(states)}")


def race(trial, count):
    for _ in range(count):
        for day in DAYS:
            trial.deliver(day)
        processes = [trial.child(*trial.rng.sample(DAYS, len(DAYS))) for _ in range(4)]
        processes.append(trial.child("maintain"))
        start(processes)
        assert [process.wait() for process in processes] == [0] * 5
        trial.verify()
    ended = Counter(a.state for day in DAYS for a in trial.project.attempts(day))
    print(f"{count} rounds of 4 racing processes beside maintenance agree: {dict(ended)}")


def disk(trial, count):
    lake, outcomes = trial.project.folder / "lake", Counter()
    lake.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", lake], check=True)
    try:
        for free_pages in range(count):
            before, day = trial.expected(), DAYS[free_pages % len(DAYS)]
            trial.deliver(day)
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
    from support.feeds import FEEDS
    from support.machine import drive

    os.fsync = lambda descriptor: None  # No step cuts the power.
    tally, failed = Counter(), []
    for seed, feed in enumerate(itertools.cycle(FEEDS), first_seed):
        if tally["steps"] >= count:
            break
        try:
            with redirect_stdout(steps := io.StringIO()):
                tally += drive(feed, seed, min(count // len(FEEDS), 210), **settings)
        except Exception:
            print("Spelling(" + steps.getvalue().rpartition("Spelling(")[2], traceback.format_exc())
            failed.append(f"{feed} with seed {seed}")
            assert len(failed) < 10, failed
        print(f"{feed}, seed {seed}: {tally['steps']:,} steps so far", flush=True)
    assert not failed, f"these failed: {failed}"
    print(f"the lake equalled the model throughout: {dict(tally)}")


def main():
    counts = {"machine": 10_000, "kill": 100, "race": 10, "disk": 100}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=counts)
    parser.add_argument("--count", type=int)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="of `machine`")
    parser.add_argument("--s3", action="store_true", help="raw and the lake on moto's server")
    parser.add_argument("--set", action="append", default=[], help="a setting of the dataset")
    args = parser.parse_args()
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # moto logs every request.
    count, settings = args.count or counts[args.check], dict(s.split("=") for s in args.set)
    if args.check == "machine":
        return machine(settings, count, args.seed)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="dq-stress-"))
        lake = stack.enter_context(s3_bucket()) + "/lake" if args.s3 else "lake"
        check = {"kill": kill, "race": race, "disk": disk}[args.check]
        return check(Trial(folder, lake, settings), count)


if __name__ == "__main__":
    child(*sys.argv[2:]) if sys.argv[1:2] == ["child"] else main()
