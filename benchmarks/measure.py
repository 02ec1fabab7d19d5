"""Runs one process and measures it, and writes the workloads that the benchmarks share."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
QUIET = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
# An installed package has its bytecode, so a checkout must not compile a module on the clock.
AS_INSTALLED = {"PYTHONDONTWRITEBYTECODE": ""}
SEED = 1  # Of the orders. `run.py --seed` sets it.


@dataclass
class Run:
    wall: float
    gigabytes: float
    output: str

    @property
    def answer(self):
        """The last line printed, as JSON."""
        return json.loads(self.output.splitlines()[-1])


def python(*words, exits=(0,), **environment):
    os.sync()  # Nobody pays for the writes of the one before.
    command = [sys.executable, *map(str, words)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        environment = os.environ | QUIET | AS_INSTALLED | environment
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        if process.returncode not in exits:
            sys.exit(f"{' '.join(command)} failed:\n{output.read()[-2000:]}{errors.read()}")
        per_gigabyte = 1e9 if sys.platform == "darwin" else 1e9 / 1024
        return Run(wall, usage.ru_maxrss / per_gigabyte, output.read())


def in_turn(contenders, repeat):
    """Each contender's runs, interleaved so that the machine's noise falls on all alike."""
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(repeat)]
    return {name: [runs[name] for runs in rounds] for name in contenders}


def median(runs, of):
    return statistics.median(map(of, runs))


def summary(runs):
    seconds = median(runs, lambda run: run.answer["seconds"])
    return f"{seconds:.2f} s, {median(runs, lambda run: run.gigabytes):.2f} GB"


def orders(
    scratch, rows, day="2026-06-26", first_id=0, seed=1, form="parquet", files=1, clean=False
):
    """A project with one date of orders, written once."""
    seed += SEED - 1
    folder = scratch / f"orders-{rows}-{day}-{first_id}-{seed}-{form}-{files}{'-clean' * clean}"
    if not (folder / "dq.yaml").exists():
        options = "--rows", rows, "--day", day, "--first-id", first_id, "--seed", seed
        options += ("--clean",) * clean
        python(HERE / "make_orders.py", folder, *options, "--format", form, "--files", files)
        for name in ("orders.dqdl", "dq.yaml"):
            shutil.copy(HERE / name, folder)
    return folder


def fresh(folder, copy_of=None):
    shutil.rmtree(folder, ignore_errors=True)
    if copy_of:
        shutil.copytree(copy_of, folder)
    return folder


def short(rows):
    return f"{rows / 1e6:g}M" if rows >= 1e6 else f"{rows:,}"


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
