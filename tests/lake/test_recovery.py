"""A fault at every single write of an attempt that displaces, restores, withdraws and closes."""

import itertools
import shutil
from contextlib import suppress
from datetime import timedelta

import pytest
from support.faults import Killed, at_write, raising
from support.project import OPEN_GATE, Project

from dq.core.errors import StorageError
from dq.lake import Lake
from dq.lake.maintenance import maintain

BEFORE = [(1, "b"), (2, "a"), (3, "b")]
AFTER = [(1, "a"), (2, "c"), (4, "c")]
RULES = 'ColumnValues "v" != "bad" with threshold >= 0'


def project_at(folder):
    return Project(folder, RULES, key=["id"], gate=OPEN_GATE)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    project = project_at(tmp_path_factory.mktemp("template"))
    project.deliver("2026-06-01", "id,v\n1,a\n2,a\n")
    project.deliver("2026-06-02", "id,v\n1,b\n3,b\n8,bad\n")
    project.run()
    project.deliver("2026-06-02", "id,v\n2,c\n4,c\n9,bad\n")
    return project.folder


def copies(template, tmp_path):
    for number in itertools.count():
        yield number, project_at(shutil.copytree(template, tmp_path / str(number)))


def rows(project):
    return sorted(project.curated().select("id", "v").rows())


def assert_converged(project):
    assert rows(project) == AFTER
    assert project.open_rows()["id"].to_list() == ["9"]


@pytest.mark.slow
@pytest.mark.parametrize("error", [Killed, StorageError])
def test_after_a_fault_at_any_write_the_next_run_converges(template, tmp_path, error):
    for write, project in copies(template, tmp_path):
        with suppress(Killed), at_write(write, raising(error("injected"))) as happened:
            project.run()
        if not happened:
            break
        assert rows(project) in (BEFORE, AFTER)
        project.run()
        assert_converged(project)
    assert write > 20


@pytest.mark.slow
def test_maintenance_with_no_grace_at_any_moment_of_a_run_loses_nothing(template, tmp_path):
    for write, project in copies(template, tmp_path):
        lake = Lake(project.dataset)
        with at_write(write, lambda lake=lake: maintain(lake, timedelta(0))) as happened:
            [attempt] = project.run()
        if not happened:
            break
        assert attempt.outcome == "published", (write, attempt.causes)
        assert_converged(project)
    assert write > 20


@pytest.mark.slow
def test_a_second_run_at_any_moment_of_the_first_ends_as_if_in_turn(template, tmp_path):
    for write, project in copies(template, tmp_path):
        with at_write(write, project.run) as happened:
            [attempt] = project.run()
        if not happened:
            break
        assert attempt.outcome == "published", (write, attempt.causes)
        assert_converged(project)
    assert write > 20


def test_a_transient_fault_of_the_commit_is_retried(tmp_path, monkeypatch):
    from dq.lake.tables.delta.delta_table import Delta

    project, commit, failures = project_at(tmp_path), Delta.commit, [StorageError("503")]

    def flaky(table, change):
        if failures:
            raise failures.pop()
        return commit(table, change)

    monkeypatch.setattr(Delta, "commit", flaky)
    project.deliver("2026-06-01", "id,v\n1,a\n")
    assert [(a.outcome, a.number) for a in project.run()] == [("published", 1)]
    assert rows(project) == [(1, "a")]
