"""Whole processes on small inputs, where start-up is what people wait for."""

import statistics
import tempfile
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from unittest.mock import patch

from against_peers import SCRIPTS
from measure import HERE, fresh, in_turn, median, orders, print_header, print_row, python, short

from dq import config
from dq.lake.ledger.attempts import Ledger

SMALL, LARGE = 10_000, 1_000_000


def walls(contenders, repeat):
    runs = in_turn(contenders, repeat)
    return {name: median(runs[name], lambda run: run.wall) for name in runs}


def check(scratch, repeat):
    data = orders(scratch, SMALL)
    options = "--rules", data / "orders.dqdl", "--ref", f"customers={data / 'customers.parquet'}"
    files = data / "raw/orders/dt=2026-06-26/part-0.parquet"
    contenders = {name: partial(python, script, "check", data) for name, script in SCRIPTS.items()}
    contenders["dq"] = partial(python, "-m", "dq", "check", files, *options, exits=[1])
    beside_peers(f"`dq check`, {SMALL:,} rows", walls(contenders, repeat * 3))


def without_prefect(scratch, repeat):
    data, lake = orders(scratch, LARGE), scratch / "lake-small"
    command = "-m", "dq", "run", "orders", "--no-prefect", "--config", data
    contenders = {n: lambda s=s: python(s, "gate", data, fresh(lake)) for n, s in SCRIPTS.items()}
    contenders["dq"] = lambda: python(*command, LAKE=str(fresh(lake)))
    beside_peers(f"`dq run --no-prefect`, {short(LARGE)} rows", walls(contenders, repeat * 3))


def beside_peers(title, wall):
    peers = f"dataframely {wall['dataframely']:.2f} s, pandera {wall['pandera']:.2f} s"
    faster = min(wall["dataframely"], wall["pandera"]) / wall["dq"]
    print_row(title, f"{wall['dq']:.2f} s", peers, f"{faster:.2f}× as fast")


def one_date(scratch, repeat, where, **environment):
    lake = scratch / "lake-small"
    command = "-m", "dq", "run", "orders", "--config", orders(scratch, SMALL)
    again = partial(python, *command, LAKE=str(lake), **environment)
    contenders = {
        "empty": partial(python, HERE / "empty_flow.py", **environment),
        "new": lambda: fresh(lake) and again(),
        "idle": again,
    }
    in_turn(contenders, 1)  # Creates Prefect's database.
    wall = walls(contenders, repeat)
    empty, over = f"an empty five-task flow {wall['empty']:.2f} s", wall["new"] - wall["empty"]
    print_row(f"`dq run`, one date, {where}", f"{wall['new']:.2f} s", empty, f"{over:+.2f} s")
    return wall["idle"]


def year(scratch, **environment):
    project = fresh(scratch / "flights")
    python(HERE.parent / "examples/flights/make_project.py", project)
    subflow = python(HERE / "empty_flow.py", "subflows", **environment).answer
    whole = python("-m", "dq", "run", "flights", "--config", project, exits=[1], **environment)
    dated = Ledger(config.load(project).dataset("flights")).by_partition()
    starts = [attempts[0].started.timestamp() for attempts in dated.values()]
    each = [later - earlier for earlier, later in pairwise(starts)]
    per_date, early, late = (
        whole.wall / len(starts),
        *map(statistics.median, (each[:20], each[-20:])),
    )
    beside = f"an empty subflow {subflow:.3f} s"
    print_row("the flights year, a date", f"{per_date:.3f} s", beside, f"{per_date / subflow:.2f}")
    beside = f"its first 20 dates {early:.3f} s"
    print_row("its last 20 dates, a date", f"{late:.3f} s", beside, f"{late / early:.2f}")


@contextmanager
def prefect_server():
    from dq.flows.server import Server

    server = Server()
    try:
        yield {"PREFECT_API_URL": server.wait_for_api()}
    finally:
        server.stop()


def run(scratch, repeat):
    print_header("Whole process", "dq", "Beside", "Result")
    check(scratch, repeat)
    without_prefect(scratch, repeat)
    with tempfile.TemporaryDirectory() as home, patch.dict("os.environ", PREFECT_HOME=home):
        idle = one_date(scratch, repeat, "temporary server")
        with prefect_server() as environment:
            one_date(scratch, repeat, "running server", **environment)
            print_row("`dq run`, nothing new", f"{idle:.2f} s", "", "Prefect is not loaded")
            year(scratch, **environment)
