"""`kill -9` at each write of a rebuild and of an erasure: `python tests/stress/undo.py`.

A reader must see the old table or the new one, and a rerun must finish the job. Reruns take turns
at being the same command and `dq run`.
"""

import argparse
import itertools
import os
import shutil
import signal
import sys
import tempfile
from collections import Counter
from multiprocessing import get_context
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from stress.run import settings_of  # noqa: E402
from support.faults import at_write  # noqa: E402
from support.project import OPEN_GATE, Project  # noqa: E402
from support.search import files_with  # noqa: E402

from dq import config  # noqa: E402
from dq.lake import Lake  # noqa: E402
from dq.lake.ledger import erasures  # noqa: E402
from dq.operations.erase import erase  # noqa: E402
from dq.operations.rebuild import rebuild  # noqa: E402
from dq.operations.verify import verify  # noqa: E402

COMMANDS = {
    "rebuild": lambda dataset: rebuild(dataset, "tester"),
    "erasure": lambda dataset: erase(dataset, [("who", "7")], "tester", "a request"),
}


def killed_at(path, name, write):
    with at_write(write, lambda: os.kill(os.getpid(), signal.SIGKILL)):
        COMMANDS[name](config.load(path).dataset("d"))


def rows(project):
    return sorted(project.curated().rows())


def has_begun(project, name):
    """Whether it had left anything for `dq run` to finish."""
    if name == "erasure":
        return bool(erasures.in_force(project.dataset))
    attempts = Lake(project.dataset).ledger.by_partition().values()
    return any(attempt.trigger == "rebuild" for dated in attempts for attempt in dated)


def check(folder, name, settings, step=1):
    """Kills at every `step`-th moment. Returns how often readers saw the old table and the new."""
    processes = get_context("forkserver")
    processes.set_forkserver_preload(
        ["dq.operations.erase", "dq.operations.verify", "duckdb", "support.faults"]
    )
    project = Project(folder / name, 'ColumnValues "n" > 0', key="id", gate=OPEN_GATE, **settings)
    for day in (1, 2, 3):
        own = f"{day + 4},7,marker-{day},-1\n{day + 8},8,other,-1\n"
        project.deliver(
            f"2026-03-0{day}", f"id,who,mail,n\n1,7,marker-,{day}\n2,8,other,{day}\n{own}"
        )
    project.run()
    project.configure(key=["id", "n"] if name == "rebuild" else "id")
    lake, saved, old = project.folder / "lake", folder / f"{name}-saved", rows(project)
    shutil.copytree(lake, saved)
    COMMANDS[name](project.dataset)
    new, open_rows, seen = rows(project), project.open_rows().height, Counter()
    assert new != old
    for write in itertools.count(0, step):
        shutil.rmtree(lake)
        shutil.copytree(saved, lake)
        (process := processes.Process(target=killed_at, args=(project.path, name, write))).start()
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL and rows(project) in (old, new), write
        seen["new" if rows(project) == new else "old"] += 1
        if write % 4 < 2 and has_begun(project, name):
            assert project.run() == [], write
        else:
            COMMANDS[name](project.dataset)
        assert (rows(project), project.open_rows().height) == (new, open_rows), write
        assert not verify(project.dataset) and project.run() == [], write
        assert name == "rebuild" or not files_with("marker-", lake), write
    print(f"{seen.total()} kills of the {name}; readers saw the table {dict(seen)}")
    return seen


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", default=[], help="a setting of the dataset")
    settings = settings_of(parser.parse_args().set)
    with tempfile.TemporaryDirectory(prefix="dq-stress-") as folder:
        for name in COMMANDS:
            check(Path(folder), name, settings)


if __name__ == "__main__":
    main()
