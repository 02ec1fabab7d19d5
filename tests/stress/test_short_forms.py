"""The long checks of this folder, with small counts."""

import pytest
from stress import request_counts, run, runbook, undo

pytestmark = pytest.mark.slow
LAKES = {"delta": {}, "iceberg snapshots": {"format": "iceberg", "mode": "snapshot"}}


@pytest.mark.parametrize("settings", LAKES.values(), ids=list(LAKES))
def test_killed_runs_lose_and_double_no_row(tmp_path, settings):
    run.kill(run.Trial(tmp_path, "lake", settings), count=4)


@pytest.mark.parametrize("settings", LAKES.values(), ids=list(LAKES))
def test_racing_runs_end_as_if_in_turn(tmp_path, settings):
    run.race(run.Trial(tmp_path, "lake", settings), count=1)


@pytest.mark.parametrize("unit", ["hour", "file"])
def test_hours_and_files_survive_kills_and_races(tmp_path, unit):
    run.kill(trial := run.Trial(tmp_path, "lake", {"unit": unit}), count=2)
    run.race(trial, count=1)


@pytest.mark.parametrize("command", undo.COMMANDS)
def test_a_rerun_finishes_what_was_killed(tmp_path, command):
    # An odd step kills both before writes and after them.
    assert undo.check(tmp_path, command, {}, step=11).keys() == {"old", "new"}


def test_the_runbook_can_be_followed(tmp_path):
    runbook.check(tmp_path)


def test_requests_do_not_grow_with_the_dates(tmp_path):
    request_counts.check(tmp_path / "local", tmp_path / "remote", dates=60, new_dates=2)
