"""One real `prefect server start`, shared by every test of a session that asks for it."""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import httpx
from support.servers import free_port


def eventually(probe, seconds=120, pause=0.2):
    """The first true result of `probe`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return result


@dataclass
class PrefectServer:
    url: str
    home: Path
    auth: str = ""  # user:password

    @property
    def environment(self):
        """What a process needs to use this server."""
        return {"PREFECT_API_URL": f"{self.url}/api", "PREFECT_HOME": str(self.home)}

    @functools.cached_property
    def _client(self):
        # No connection is kept, since the server may close one just as it is used again.
        auth, limits = tuple(self.auth.split(":")), httpx.Limits(max_keepalive_connections=0)
        return httpx.Client(auth=auth if self.auth else None, limits=limits, timeout=60)

    def _ask(self, method, path, body=None):
        def answer():
            response = self._client.request(method, f"{self.url}/api/{path}", json=body)
            return response.status_code != 503 and response  # SQLite was busy.

        return eventually(answer).raise_for_status().json()

    def post(self, path, **body):
        return self._ask("POST", path, body)

    def get(self, path):
        return self._ask("GET", path)

    def deployment(self, name):
        found = self.post("deployments/filter", deployments={"name": {"any_": [name]}})
        return found[0] if found else None

    def runs(self, tag):
        """Newest first."""
        chosen = {"tags": {"all_": [tag]}}
        return self.post("flow_runs/filter", flow_runs=chosen, sort="EXPECTED_START_TIME_DESC")

    def of_run(self, kind, run):
        """A run's `task_runs` or `artifacts`."""
        return self.post(f"{kind}/filter", flow_runs={"id": {"any_": [run["id"]]}})

    def artifact(self, key):
        """The latest of its versions."""
        [found] = self.post("artifacts/latest/filter", artifacts={"key": {"any_": [key]}})
        return found

    def events(self, prefix, resource):
        chosen = {"event": {"prefix": [prefix]}, "resource": {"id_prefix": [resource]}}
        return self.post("events/filter", filter=chosen)["events"]

    def is_up(self):
        try:
            return self.get("health")
        except httpx.HTTPError:
            return False


@functools.cache
def prefect_server():
    port = free_port()
    server = PrefectServer(f"http://127.0.0.1:{port}", Path(tempfile.mkdtemp(prefix="prefect-")))
    settings = {
        "PREFECT_UI_STATIC_DIRECTORY": str(server.home / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.5",
    }
    with (server.home / "server.log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "prefect", "server", "start", "--port", str(port)],
            env={**os.environ, **server.environment, **settings},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )

    @atexit.register
    def stop():
        process.kill()
        process.wait()
        shutil.rmtree(server.home, ignore_errors=True)

    eventually(lambda: process.poll() is not None or server.is_up())
    assert process.poll() is None, (server.home / "server.log").read_text()
    return server
