"""`python tests/stress/serve.py [--shots FOLDER]`: `dq serve` with 30 datasets, and a browser.

It is killed in mid-run together with its server, and must gate that date once started again.
Then a blocked date is retried, waived and retracted in the UI. Screenshots are 390 and 1280 px wide.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil  # noqa: E402
import yaml  # noqa: E402
from support.browser import chromium  # noqa: E402
from support.prefect_server import PrefectServer, eventually  # noqa: E402
from support.servers import free_port, http_server  # noqa: E402

from dq.operations.sample import BLOCKED, CLEAN  # noqa: E402

RULES = 'Rules = [IsComplete "id"]'


class Site:
    def __init__(self, folder, inbox):
        self.folder, self.inbox, self.port = folder / "shop", inbox, free_port()
        self.server = PrefectServer(f"http://127.0.0.1:{self.port}", folder / "prefect")
        self.environment = {n: v for n, v in os.environ.items() if not n.startswith("PREFECT_")}
        self.environment["PREFECT_HOME"] = str(self.server.home)
        subprocess.run([sys.executable, "-m", "dq", "init", self.folder], check=True)
        project = yaml.safe_load((self.folder / "dq.yaml").read_text())
        usual = {"raw": "raw/small/{date}.csv", "rules": "small.dqdl"}
        project["datasets"] |= {f"feed_{n:02}": dict(usual) for n in range(27)}
        project["datasets"]["slow"] = usual | {"raw": "raw/slow/{date}.csv", "rules": "slow.dqdl"}
        late = {"raw": "raw/stock/{date}.csv", "ready": {"deadline": "6h", "since": CLEAN}}
        project["datasets"]["stock"] = usual | late | {"calendar": "month"}
        project["notify"] = [{"webhook": inbox.url}]
        self.write("dq.yaml", yaml.safe_dump(project))
        self.write(f"raw/small/{CLEAN}.csv", "id\n1\n")
        for name in ("small.dqdl", "slow.dqdl"):
            self.write(name, RULES)
        self.dq("run", "--to", "2026-06-25", "--no-prefect").wait()

    def write(self, name, text):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(text)

    def dq(self, *words):
        command = [sys.executable, "-m", "dq", *map(str, words)]
        options = {"cwd": self.folder, "env": self.environment, "text": True}
        return subprocess.Popen(command, stdout=subprocess.PIPE, **options)

    @contextmanager
    def served_then_killed(self):
        """Yields the addresses that it printed."""
        with self.dq("serve", "--port", self.port, "--watch-every", "1d") as process:
            try:
                lines = (line.split() for line in process.stdout)
                addresses = {
                    name: next(w[1] for w in lines if w[0] == f"{name}:")
                    for name in ("Status", "Report")
                }
                threading.Thread(target=process.stdout.read, daemon=True).start()
                yield addresses
            finally:
                family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
                for each in family:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()

    def start(self, name):
        return self.server.post(f"deployments/{self.server.deployment(name)['id']}/create_flow_run")

    def ending(self, run, tries=1):
        def ended():
            now = self.server.get(f"flow_runs/{run['id']}")
            return (
                now["run_count"] >= tries and now["state_type"] in ("COMPLETED", "FAILED") and now
            )

        return eventually(ended)["state_name"]

    def alerts(self, dataset):
        details = (event["detail"] for event in self.inbox.json())
        return [each for each in details if each["alert"] and each["dataset"] == dataset]


def kill_in_mid_run(site):
    with site.served_then_killed() as addresses:
        (site.folder / "slow.dqdl").unlink()
        os.mkfifo(site.folder / "slow.dqdl")  # The run claims its date, then waits for its rules.
        site.write(f"raw/slow/{CLEAN}.csv", "id\n1\n")
        run = site.start("slow-run")
        eventually(lambda: list(site.folder.glob("lake/audit/slow/attempts/*.json")))
    site.write("slow.dqdl", RULES)
    return run, addresses


def browse(site, addresses, page, shots):
    def shoot(name):
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            page.wait_for_timeout(2500)  # For the graph to settle.
            page.screenshot(path=shots / f"{name}-{width}.png")

    def submitted(action):
        """On a busy machine the form can swallow a click."""
        return site.server.runs(action) or page.get_by_role("button", name="Submit").click()

    assert site.dq("run", "orders").wait() == 1
    [alert] = site.alerts("orders")
    assert alert["runUrl"].startswith(site.server.url) and addresses["Report"] in alert["message"]
    page.goto(alert["runUrl"])
    page.get_by_role("tab", name="Artifacts").click()
    shoot("run")
    page.set_default_timeout(30_000)
    for part in ("rules", "summary"):
        page.get_by_role("link", name=f"orders-{BLOCKED}-{part}").click()
        page.get_by_test_id("markdown-display").locator("li").first.wait_for()
        shoot(part)
        page.go_back()

    tick, watchdog = site.start("orders-run"), site.start("feed_00-watchdog")
    assert (site.ending(tick), site.ending(watchdog)) == ("Blocked", "Overdue")
    page.goto(f"{site.server.url}/runs/flow-run/{watchdog['id']}?tab=Artifacts")
    shoot("watchdog")
    page.goto(f"{site.server.url}/runs/flow-run/{tick['id']}")
    page.locator("main button[aria-haspopup=menu]").first.click()
    page.get_by_role("menuitem", name="Retry").click()
    page.get_by_role("button", name="Retry").click()
    assert site.ending(tick, tries=2) == "Blocked"
    page.reload()
    shoot("tick")

    page.goto(addresses["Status"])
    status = page.get_by_test_id("markdown-display")
    assert status.locator("h2").inner_text() == "2 of 30 in trouble"
    assert status.locator("strong").all_inner_texts()[:2] == ["orders: blocked", "stock: missing"]
    shoot("status")
    # The waiver is not enough, since the rule's failing rows are also too many.
    for action, fields, ending in [
        ("waive", {"rule": "Referential"}, "Blocked"),
        ("retract", {}, "Retracted"),
    ]:
        page.goto(status.get_by_role("link", name=action).first.get_attribute("href"))
        for label, text in (fields | {"reason": "known", "by": "oncall"}).items():
            page.get_by_label(label, exact=True).fill(text)
        shoot(action)
        [run] = eventually(partial(submitted, action), pause=10)
        assert (site.ending(run), run["parameters"]["date"]) == (ending, BLOCKED)
        page.goto(addresses["Status"])
    assert status.locator("h2").inner_text() == "1 of 30 in trouble"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shots", type=Path)
    shots = parser.parse_args().shots
    with tempfile.TemporaryDirectory() as folder, http_server() as inbox:
        site = Site(Path(folder), inbox)
        killed, before = kill_in_mid_run(site)
        began = time.monotonic()
        with site.served_then_killed() as addresses, chromium() as browser:
            print(f"serving after {time.monotonic() - began:.0f} s")
            [again] = [
                r
                for r in site.server.runs("slow")
                if r["id"] != killed["id"] and "run" in r["tags"]
            ]
            assert site.ending(again) == "Published" and addresses == before
            print(f"the date was gated {time.monotonic() - began:.0f} s after the restart")
            assert site.server.get(f"flow_runs/{killed['id']}")["state_name"] == "Crashed"
            assert [alert["kind"] for alert in site.alerts("slow")] == ["alert", "recovery"]
            browse(site, addresses, browser.page, shots or Path(folder))
            assert browser.outside == []
    print("ok")


if __name__ == "__main__":
    main()
