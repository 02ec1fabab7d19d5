import os
import sys
import uuid
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import pytest
import yaml
from support.prefect_server import prefect_server
from support.project import as_partition
from support.servers import http_server

from dq import config, flows
from dq.cli.gating import print_undelivered
from dq.pipeline import Request

RULES = 'Rules = [IsUnique "id" labels=["on_fail"="block"], IsComplete "amount"]'
GOOD = "id,amount\n{day}01,5\n{day}02,6\n"
REPEATED = "id,amount\n{day}01,5\n{day}01,6\n"


@dataclass
class Site:
    """A project with one dataset, named so that its runs can be told apart on a shared server."""

    folder: Path
    name: str
    inbox: object

    @property
    def config(self):
        return str(self.folder / "dq.yaml")

    def configure(self, rules=RULES, top=None, **settings):
        dataset = {"raw": "raw/{date}.csv", "rules": "rules.dqdl", **settings}
        project = {"notify": [{"webhook": "${DQ_TEST_HOOK}"}], "datasets": {self.name: dataset}}
        Path(self.config).write_text(yaml.safe_dump(project | (top or {})))
        (self.folder / "rules.dqdl").write_text(rules)

    def arrive(self, day, text=GOOD):
        partition = date(2026, 6, day)
        (self.folder / "raw").mkdir(exist_ok=True)
        (self.folder / f"raw/{partition}.csv").write_text(text.format(day=day))
        return partition

    def arrive_broken(self, day):
        return self.arrive(day, REPEATED)

    def launch(self, days, trigger="run", seen=None):
        """As the command does."""
        seen = [] if seen is None else seen
        dataset = config.load(self.config).dataset(self.name)
        flows.launch(
            dataset,
            list(map(as_partition, days)),
            Request(trigger),
            seen.append,
            partial(print_undelivered, self.name),
        )
        return seen

    def alerts(self):
        return [event["detail"] for event in self.inbox.json() if event["detail"]["alert"]]

    def command(self, *words, **environment):
        """Arguments for `subprocess.run` or `Popen`."""
        return {
            "args": [sys.executable, "-m", "dq", *map(str, words)],
            "cwd": self.folder,
            "env": {**os.environ, **environment},
            "text": True,
        }


@pytest.fixture
def site(tmp_path, monkeypatch):
    with http_server() as inbox:
        monkeypatch.setenv("DQ_TEST_HOOK", f"{inbox.url}/s3cret")
        site = Site(tmp_path, f"orders-{uuid.uuid4().hex[:6]}", inbox)
        site.configure()
        yield site


@pytest.fixture
def server():
    """The shared server, with this process's flows pointed at it."""
    from dq.flows.connection import using

    server = prefect_server()
    with using(f"{server.url}/api"):
        yield server
