"""deploy/ without a container engine: `python tests/stress/deploy.py`. Takes about five minutes.

Runs the services of compose.yaml as processes on loopback, with that file's commands and
environment, and exits non-zero at the first check that fails. Needs Debian's `postgresql` and
`chromium`.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.browser import chromium  # noqa: E402
from support.prefect_server import PrefectServer, eventually  # noqa: E402
from support.servers import free_port, http_server  # noqa: E402

DEPLOY = Path(__file__).parents[2] / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
SILENCE = yaml.safe_load((DEPLOY / "automations.yaml").read_text())["trigger"]["within"]
PASSWORD, AUTH, HOOK_SECRET = "pgpassword", "oncall:uipassword", "hooks3cret"
MARKER = "marker.person@example.com"
RULES = 'Rules = [ColumnValues "email" matches "[a-z]+" labels=["on_fail"="block"]]'
PATIENCE = 300


def kill_tree(process):
    """Parents first, as when a machine dies: nothing lives to report its child's end."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(process.pid)
        for each in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


@contextmanager
def postgres(port):
    """Yields a function that dumps the database."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if not programs:
        sys.exit("needs PostgreSQL: apt-get install postgresql")
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="dq-postgres-") as folder:

        def call(program, *words):
            options = {"cwd": folder, "user": user, "env": {"PGPASSWORD": PASSWORD}, "text": True}
            return subprocess.check_output([programs / program, *words], **options)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        call("initdb", "data", "-U", "prefect", "-E", "UTF8", "-A", "md5", "--pwfile", "password")
        listen = f"-h 127.0.0.1 -p {port} -k {folder}"
        call("pg_ctl", "start", "-D", "data", "-l", "log", "-o", listen)
        try:
            database = ["-h", "127.0.0.1", "-p", str(port), "-U", "prefect", "prefect"]
            call("createdb", *database)
            yield lambda: call("pg_dump", *database)
        finally:
            call("pg_ctl", "stop", "-D", "data", "-m", "immediate")


class Stack:
    """The Compose project, and a dq project named `orders` for it to work on."""

    def __init__(self, folder, cleanup):
        self.folder, self.cleanup, self.project = folder, cleanup, folder / "project"
        self.ports = {"database": free_port(), "server": free_port()}
        self.server = PrefectServer(f"http://127.0.0.1:{self.ports['server']}", folder, AUTH)
        self.inbox = cleanup.enter_context(http_server())
        self.dump = cleanup.enter_context(postgres(self.ports["database"]))
        (self.project / "raw").mkdir(parents=True)
        (self.project / "rules.dqdl").write_text(RULES)
        orders = {"raw": "raw/{date}.csv", "rules": "rules.dqdl", "columns": {"n": "long"}}
        settings = {"notify": [{"webhook": "${HOOK}"}], "datasets": {"orders": orders}}
        (self.project / "dq.yaml").write_text(yaml.safe_dump(settings))

    def localise(self, text):
        """Compose's variables filled in, and its hosts and paths as they are on this machine."""
        given = {"POSTGRES_PASSWORD": PASSWORD, "PREFECT_AUTH": AUTH, "PREFECT_UI": self.server.url}
        places = {
            "postgres:5432": f"127.0.0.1:{self.ports['database']}",
            "http://server:4200": self.server.url,
            "0.0.0.0": "127.0.0.1",
            "/opt/deploy": str(DEPLOY),
        }
        if text == "4200":
            return str(self.ports["server"])
        for theirs, ours in places.items():
            text = text.replace(theirs, ours)
        return re.sub(r"\$\{(\w+)[^}]*\}", lambda found: given[found[1]], text)

    def start(self, name):
        service = SERVICES[name]
        environment = {  # What the Dockerfile and the project's .env give.
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "PYTHONPATH": str(Path(__file__).absolute().parents[2]),
            "DQ_PROJECT": str(self.project),
            "DO_NOT_TRACK": "1",
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_HOME": str(self.folder / name),
            "PREFECT_UI_STATIC_DIRECTORY": str(self.folder / "ui"),
            "HOOK": f"{self.inbox.url}/{HOOK_SECRET}",
        }
        environment |= {key: self.localise(text) for key, text in service["environment"].items()}
        with (self.folder / f"{name}.log").open("a") as log:
            command = list(map(self.localise, service["command"]))
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(command, env=environment, cwd=self.project, **options)
        self.cleanup.callback(lambda: process.poll() is None and kill_tree(process))
        return process

    def start_worker(self):
        log = self.folder / "worker.log"
        before = log.read_text().count("started!") if log.exists() else 0
        worker = self.start("worker")
        wait(lambda: worker.poll() is not None or log.read_text().count("started!") > before)
        assert worker.poll() is None, "worker.sh ended"
        return worker

    def arrive(self, day, row="1,fine"):
        (self.project / f"raw/{day}.csv").write_text(f"n,email\n{row}\n")

    def submit(self, name, **parameters):
        deployment = self.server.deployment(name)["id"]
        run = self.server.post(f"deployments/{deployment}/create_flow_run", parameters=parameters)
        return run["id"]

    def state(self, run):
        return self.server.get(f"flow_runs/{run}")["state_name"]

    def ending(self, run):
        wait(lambda: self.server.get(f"flow_runs/{run}")["end_time"])
        return self.state(run)

    def alerts(self, day):
        details = [event["detail"] for event in self.inbox.json()]
        return [each for each in details if each["alert"] and each.get("partition") == day]


def wait(probe):
    return eventually(probe, PATIENCE, pause=1)


def passed(what):
    print(f"ok  {what}", flush=True)


def check_authentication(stack):
    server = stack.start("server")
    wait(lambda: server.poll() is not None or stack.server.is_up())
    for auth, status in [(None, 401), (("oncall", "wrong"), 401), (tuple(AUTH.split(":")), 200)]:
        answer = httpx.post(f"{stack.server.url}/api/flows/filter", auth=auth, timeout=60)
        assert answer.status_code == status
    passed("the server runs on PostgreSQL, and refuses a request without its password")


def check_runs(stack):
    stack.arrive("2026-06-01")
    stack.arrive("2026-06-02", f"{MARKER},{MARKER}")
    runs = {stack.submit("orders-run", last="2026-06-01"): "Published"}
    runs[stack.submit("orders-reprocess", date="2026-06-02")] = "Blocked"
    assert {run: stack.ending(run) for run in runs} == runs
    [alert] = stack.alerts("2026-06-02")
    assert alert["runUrl"].startswith(stack.server.url)
    passed("the worker publishes one date, blocks another and alerts")
    return runs


def check_ui(stack):
    [alert] = stack.alerts("2026-06-02")
    with chromium() as browser:
        browser.page.goto(alert["runUrl"])
        browser.page.locator("input[type=password]").fill(AUTH)
        browser.page.keyboard.press("Enter")
        browser.page.get_by_text("orders 2026-06-02").first.wait_for()
    passed("the alert's link asks for the password, and then shows the run")


def hang(stack, day):
    """A run that claims its date, and then waits for ever to read its rules from a pipe."""
    stack.arrive(day)
    (stack.project / "rules.dqdl").unlink()
    os.mkfifo(stack.project / "rules.dqdl")
    run = stack.submit("orders-run", first=day)
    wait(lambda: list(stack.project.glob(f"lake/audit/orders/attempts/{day}*")))
    (stack.project / "rules.dqdl").unlink()
    (stack.project / "rules.dqdl").write_text(RULES)
    return run


def check_crash(stack, worker, day="2026-06-03"):
    run = hang(stack, day)
    time.sleep(SILENCE + 20)
    assert (stack.state(run), stack.alerts(day)) == ("Running", [])
    passed("a slow run with a live worker is left alone")

    kill_tree(worker)
    killed = time.monotonic()
    stack.start_worker()
    [alert] = wait(lambda: stack.alerts(day))
    assert stack.state(run) == "Crashed"
    assert "heartbeats" in alert["message"] and run in alert["runUrl"]
    passed(f"a killed worker's run is Crashed, and alerts after {time.monotonic() - killed:.0f} s")

    assert stack.ending(stack.submit("orders-run", first=day)) == "Published"
    assert [alert["kind"] for alert in stack.alerts(day)] == ["alert", "recovery"]
    passed("the next run publishes the date, and sends one recovery")


def check_aftermath(stack, runs):
    assert {run: stack.state(run) for run in runs} == runs
    assert len(stack.server.post("automations/filter")) == 2
    assert len(stack.server.post("deployments/filter")) == 7
    wait(lambda: "Blocked" in [run["state_name"] for run in stack.server.runs("dq-watchdog")])
    passed("finished runs keep their state, a restart repeats nothing, and the watchdog runs")

    kept = [stack.dump(), *(log.read_text() for log in stack.folder.glob("*.log"))]
    assert "orders 2026-06-02 is blocked" in kept[0]
    for secret in (MARKER, HOOK_SECRET, PASSWORD, AUTH):
        assert not any(secret in text for text in kept), secret
    passed("no cell value or secret is in the database or the logs")


def main():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # So that the services stop.
    folder = Path(tempfile.mkdtemp(prefix="dq-deploy-"))
    print(f"Logs are in {folder}, which is kept if a check fails.", flush=True)
    with ExitStack() as cleanup:
        stack = Stack(folder, cleanup)
        check_authentication(stack)
        worker = stack.start_worker()
        runs = check_runs(stack)
        check_ui(stack)
        check_crash(stack, worker)
        check_aftermath(stack, runs)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
