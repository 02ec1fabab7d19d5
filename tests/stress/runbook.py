"""Runs every command of docs/guide/runbook.md on the sample project: `python tests/stress/runbook.py`.

Each must exit as its comment says, or with 0. What the prose asks of people is done in between.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.prefect_server import prefect_server  # noqa: E402
from support.servers import http_server  # noqa: E402

from dq.operations import sample  # noqa: E402

RUNBOOK = Path(__file__).parents[2] / "docs/guide/runbook.md"
BLOCKED = "orders 2026-06-26"
ALERTS = [
    "dq test alert",
    *[f"{BLOCKED} is blocked", f"{BLOCKED} recovered and is published"] * 4,
    "orders 2026-06-28 is blocked",
    "orders 2026-06-28 recovered and is published",
]


def edit(name, old, new, to=None):
    text = Path(name).read_text(encoding="utf-8")
    assert re.search(old, text), f"{name} has no {old}"
    Path(to or name).write_text(re.sub(old, new, text), encoding="utf-8")


def arrive(day, faulty=False):
    day = f"2026-06-{day}"
    path = Path(sample.raw_file(day))
    path.parent.mkdir(exist_ok=True)
    path.write_text(sample.orders(day, faulty), encoding="utf-8")
    return path


def run(command, status=0):
    print(f"\n$ {command}", flush=True)
    assert subprocess.run(command, shell=True).returncode == status, command


def block_again():
    """So that each way out starts from a blocked date, with no repair or waiver."""
    shutil.rmtree("lake")
    arrive(26, faulty=True)
    run("dq run orders", 1)


def loosen_rules():
    block_again()
    edit("orders.dqdl", r'(Referential.*)"block"', r'\1"warn"', to="new.dqdl")


def deliver_renamed():
    edit(arrive(28), ",email,", ",mail,")
    run("dq run orders", 1)


def accept_rename():
    edit("dq.yaml", "    columns:\n", "    columns:\n      mail: {aliases: [email]}\n")
    edit("orders.dqdl", '"email"', '"mail"')


def write_glue_rules():
    Path("glue.dqdl").write_text('Rules = [IsPrimaryKey "order_id", RowCount > 100]')


# In the page's order: the start of a command, and what happens just before it.
STEPS = [
    ("dq reprocess", lambda: arrive(26)),
    ("dq quarantine", block_again),
    ("dq repair", lambda: edit("fix.csv", r",'(0\d\d),", r",C\1,")),
    ("dq waive", block_again),
    ("dq replay", loosen_rules),
    ("dq run", lambda: arrive(27)),
    ("dq schema check", deliver_renamed),
    ("dq schema check", accept_rename),
    ("dq run", lambda: [arrive(22), arrive(23)]),
    ("dq lint", write_glue_rules),
]


def environment():
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    return prefect_server().environment | {"PATH": path}


def check(folder):
    blocks = re.findall(r"```sh\n(.*?)```", RUNBOOK.read_text(), re.DOTALL)
    commands = [line.strip() for block in blocks for line in block.strip().splitlines()]
    with mock.patch.dict(os.environ, environment()), chdir(folder), http_server() as inbox:
        run("dq init shop")
        os.chdir("shop")
        edit("dq.yaml", "# notify:", f"notify: [{{webhook: '{inbox.url}'}}]")
        steps = list(STEPS)
        for command in commands:
            if steps and command.startswith(steps[0][0]):
                steps.pop(0)[1]()
            run(command, 1 if command.endswith("# exits 1") else 0)
        titles = [event["detail"]["title"] for event in inbox.json() if event["detail"]["alert"]]
    assert (steps, titles) == ([], ALERTS), titles
    print(f"\nok  {len(commands)} commands, {len(titles)} alerts")


def main():
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")
    with tempfile.TemporaryDirectory() as folder:
        check(folder)


if __name__ == "__main__":
    main()
