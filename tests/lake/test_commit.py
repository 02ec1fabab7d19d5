"""Every command that changes curated goes through `Lake.commit`, and outlasts a fault anywhere."""

import ast
import itertools
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from support.faults import WRITES, Killed, at_write, raising
from support.project import OPEN_GATE, Project
from support.search import files_with

import dq
from dq.core.errors import DqError, StorageError
from dq.core.partition import Partition
from dq.lake import Lake
from dq.lake.tables.staging import Staging
from dq.operations.erase import erase
from dq.operations.rebuild import rebuild
from dq.operations.retract import retract
from dq.operations.verify import verify

FIRST, SECOND = Partition("2026-03-01"), Partition("2026-03-02")
COMMANDS = {
    "run": lambda project: project.run(),
    "retract": lambda project: retract(project.dataset, SECOND, "me", "wrong"),
    "rebuild": lambda project: rebuild(project.dataset, "me"),
    "erase": lambda project: erase(project.dataset, [("who", "marker")], "me", "a request"),
}
# Staged files reach the store by a rename or an upload, and count only once something names them.
STORED = [each for each in WRITES if each[0] is not Staging]


def before(command, folder, **settings):
    """Both dates have a key in common, a row that fails, and the person who is to be erased."""
    rules, gate = 'ColumnValues "n" > 0', OPEN_GATE | {"max_deleted": 1}
    project = Project(folder, rules, key="id", gate=gate, **settings)
    project.deliver(FIRST, "id,who,n\n1,marker,1\n2,b,1\n3,c,-1\n")
    project.run()
    project.deliver(SECOND, "id,who,n\n1,marker,2\n4,d,2\n2,marker,-1\n")
    if command != "run":
        project.run()
    if command == "rebuild":
        project.configure(key=["id", "n"])
    return project


def rows(project):
    return sorted(project.curated().select("dt", "id", "who", "n").rows())


def state(project):
    return rows(project), sorted(project.open_rows().select("dt", "_dq_source_row").rows())


@pytest.mark.slow
@pytest.mark.parametrize("table", ["delta", "iceberg"])
@pytest.mark.parametrize("mode", ["merge", "snapshot"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_fault_at_any_write_leaves_one_state_or_the_other(tmp_path, command, mode, table):
    project = before(command, tmp_path / "project", mode=mode, format=table)
    lake, saved, old = project.folder / "lake", tmp_path / "saved", rows(project)
    shutil.copytree(lake, saved)
    COMMANDS[command](project)
    new = state(project)
    assert new[0] != old
    for write in itertools.count():
        shutil.rmtree(lake)
        shutil.copytree(saved, lake)
        # Just after the write, which is also just before the next.
        fault = Killed() if (write + (mode == "merge")) % 2 else StorageError("injected")
        with suppress(Killed, DqError), at_write(2 * write + 1, raising(fault), STORED) as happened:
            COMMANDS[command](project)
        if not happened:
            break
        assert rows(project) in (old, new[0]), write
        COMMANDS[command](project)
        assert state(project) == new and verify(project.dataset) == [], write
        assert command != "erase" or files_with("marker", lake) == [], write
    assert write > 8


@pytest.mark.parametrize("when", ["refused", "reply lost"])
@pytest.mark.parametrize("command", COMMANDS)
def test_one_failure_of_the_swap_stops_no_command(tmp_path, monkeypatch, command, when):
    COMMANDS[command](expected := before(command, tmp_path / "expected"))
    project, failures = before(command, tmp_path / "project"), [StorageError("injected")]
    table = type(Lake(project.dataset).curated.table)
    commit = table.commit

    def failing_once(self, change):
        is_chosen = failures and self.url == project.dataset.curated_url
        version = None if is_chosen and when == "refused" else commit(self, change)
        if is_chosen:
            raise failures.pop()
        return version

    monkeypatch.setattr(table, "commit", failing_once)
    COMMANDS[command](project)
    assert not failures and state(project) == state(expected)
    assert [each.state for each in project.attempts(SECOND)] == [
        each.state for each in expected.attempts(SECOND)
    ]


def writes_in(text):
    """The calls that write a table or prepare a record, and the imports that they need."""
    on_a_table = {"commit", "purge", "vacuum", "put_on_branches", "publish", "open", "write"}
    tables = {"table", "curated", "versions", "quarantine", "changes"}
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(
            ("dq.lake", "deltal")
        ):
            names = {"Change", "Delta", "Iceberg", "Draft", "write_deltalake", "until_committed"}
            yield from names.intersection(each.name for each in node.names)
        elif isinstance(node, ast.Attribute):
            owner = ast.unparse(node.value).rpartition(".")[2]
            is_a_write = node.attr in on_a_table and owner in tables
            if is_a_write or node.attr == "_prepare" or (node.attr, owner) == ("decide", "lake"):
                yield ast.unparse(node)
        elif isinstance(node, ast.keyword) and ast.unparse(node) == "state='prepared'":
            yield "state='prepared'"


def test_nothing_outside_the_lake_writes_a_table_or_prepares_a_record():
    root = Path(dq.__file__).parent
    files = [*root.rglob("*.py"), *(root / "flows").glob("*.py")]
    found = {str(f.relative_to(root)): set(writes_in(f.read_text())) for f in files}
    assert {"self._prepare", "self.curated.publish"} <= found["lake/lake.py"]
    assert {
        name: each for name, each in found.items() if each and not name.startswith("lake/")
    } == {}
