"""What `dq` shows and loads before any command runs, and who may change the environment."""

import os
import subprocess
import sys

import pytest

from dq.cli import COMMANDS, parse

TELEMETRY = ("DO_NOT_TRACK", "PREFECT_SERVER_ANALYTICS_ENABLED")


def printed(program):
    """In a process that has not been told to keep quiet. Under CI, Prefect reports nothing."""
    environment = {name: value for name, value in os.environ.items() if name not in TELEMETRY}
    command, environment["CI"] = [sys.executable, "-c", program], "true"
    return subprocess.check_output(command, env=environment, text=True).splitlines()[-1]


def test_help_lists_each_command_once_and_the_usual_five_first(capsys):
    with pytest.raises(SystemExit, match="0"):
        parse(["--help"])
    groups = capsys.readouterr().out.partition("options:")[0].split("\n\n")[2:-1]
    names = [[line.split()[0] for line in group.splitlines()[1:]] for group in groups]
    assert names[0] == ["init", "check", "run", "status", "explain"]
    assert sorted(name for group in names for name in group) == sorted(COMMANDS)


def test_the_command_turns_telemetry_off_and_its_help_loads_no_library():
    program = f"""
import contextlib, os, sys
from dq.cli import main
with contextlib.suppress(SystemExit):
    main(["--help"])
loaded = {{"polars", "prefect", "pydantic_core"}} & set(sys.modules)
print(*map(os.environ.get, {TELEMETRY}), *loaded)
"""
    assert printed(program) == "1 false"


def test_importing_the_flows_leaves_the_environment_alone():
    program = """
import os
before = dict(os.environ)
import dq.flows.connection, dq.flows.server
print(os.environ == before)
"""
    assert printed(program) == "True"


def test_prefect_is_imported_with_its_usage_reports_off():
    program = """
import os, sys
seen = []
sys.addaudithook(lambda event, given: event == "import" and given[0] == "prefect"
    and seen.append(os.environ.get("DO_NOT_TRACK")))
from dq.flows import run
print(seen[0], os.environ.get("DO_NOT_TRACK"))
"""
    assert printed(program) == "1 None"
