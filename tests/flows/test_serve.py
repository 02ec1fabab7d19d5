"""`dq serve` and the temporary server, as processes."""

import os
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

import httpx
import psutil
import pytest
import yaml
from prefect.client.orchestration import get_client
from support.browser import chromium
from support.prefect_server import eventually, prefect_server
from support.project import as_partition

from dq import config
from dq.cli.serve import silences
from dq.config.serving import Serving, claimed, running
from dq.core.errors import DqError
from dq.flows import restarts, serve
from dq.flows.links import run_url
from dq.flows.server import local_server
from dq.lake.ledger.attempts import Ledger

HOSTILE = "<script>x</script> **bold** ![a](b)"


@contextmanager
def serving(site, server, stop=signal.SIGINT):
    environment = {"PREFECT_RUNNER_POLL_FREQUENCY": "1", **server.environment}
    command = site.command("serve", "--limit", 1, "--watch-every", "1d", **environment)
    with subprocess.Popen(**command, stdout=subprocess.PIPE) as process:
        try:
            assert any(line.startswith("Open ") for line in process.stdout)
            threading.Thread(target=process.stdout.read, daemon=True).start()
            yield psutil.Process(process.pid)
        finally:
            process.send_signal(stop)
            try:
                process.wait(120)
            finally:
                process.kill()
    assert process.returncode == 0
    assert all(server.deployment(f"{site.name}-{end}")["paused"] for end in ("run", "watchdog"))


def ended(server, site):
    return [run for run in server.runs(site.name) if run["end_time"]]


def make_runs_hang(site):
    """A run claims its date, and then waits for ever to read its rules from a pipe."""
    (site.folder / "rules.dqdl").unlink()
    os.mkfifo(site.folder / "rules.dqdl")


def wait_for_claim(site, day):
    eventually(lambda: list(site.folder.glob(f"lake/audit/*/attempts/{day}*")))


def writer_of(pipe):
    """None until a run has opened it, which is a little after its claim."""
    try:
        return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return None


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def submit_date(page, form_url, day):
    """On a busy machine the form can swallow input. Like a person, try again if nothing is sent."""
    from playwright.sync_api import TimeoutError as NothingSent

    for _ in range(5):
        page.goto(form_url)
        page.get_by_role("button", name="date", exact=True).click()
        page.get_by_placeholder("yyyy-MM-dd").fill(str(day))
        page.keyboard.press("Enter")
        submit = page.get_by_role("button", name="Submit")
        submit.click(trial=True)  # Waits for the calendar to be out of the way.
        with suppress(NothingSent):
            with page.expect_request("**/create_flow_run", timeout=20_000) as sent:
                submit.click()
            reply = sent.value.response()
            if reply.status == 503:  # SQLite was busy.
                continue
            assert reply.ok, (reply.status, reply.text(), sent.value.post_data)
            return
    pytest.fail("the form sent nothing, or the server stayed busy")


@pytest.mark.slow
def test_reprocess_from_the_ui_and_read_the_artifact(site, server):
    site.configure(f'Rules = [IsUnique "{HOSTILE}"]')
    day = site.arrive(1, f"{HOSTILE}\n1\n1\n")
    with chromium() as browser, serving(site, server):
        page, form = browser.page, server.deployment(f"{site.name}-reprocess")
        submit_date(page, f"{server.url}/deployments/deployment/{form['id']}/run", day)
        [run] = eventually(lambda: ended(server, site))
        assert (run["name"], run["state_name"]) == (f"{site.name} {day}", "Blocked")

        [alert] = site.alerts()
        page.goto(alert["runUrl"])
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_role("link", name=f"{site.name}-{day}-summary").click()
        summary = page.get_by_test_id("markdown-display")
        summary.get_by_text(f"dq reprocess {site.name} {day}").wait_for()
        assert page.locator("main script, main strong:text('bold')").count() == 0
        summary.get_by_text(HOSTILE).first.wait_for()

        report = summary.get_by_role("link", name="Report").get_attribute("href")
        assert report.endswith(f"#{site.name}/{day}") and f"Report: {report}" in alert["message"]
        assert str(day) in httpx.get(report).raise_for_status().text
        assert httpx.get(report, headers={"Host": "elsewhere.example"}).status_code == 403
    assert browser.outside == []
    logs = eventually(
        lambda: server.post("logs/filter", logs={"flow_run_id": {"any_": [run["id"]]}})
    )
    assert not any(word in line["message"] for line in logs for word in ("Traceback", "NoneType"))


@pytest.mark.slow
def test_a_publish_starts_the_dataset_that_waits_for_it(site, server):
    waiting = f"{site.name}-after"
    references = {"c": {"dataset": site.name}}
    site.configure(top={"defaults": {"raw": "raw/{date}.csv", "rules": "rules.dqdl"}})
    project = yaml.safe_load(Path(site.config).read_text())
    project["datasets"][waiting] = {"references": references}
    Path(site.config).write_text(yaml.safe_dump(project))
    with serving(site, server):
        site.launch([site.arrive(1), site.arrive(2)])
        eventually(lambda: [run for run in server.runs(waiting) if run["end_time"]])
    [run] = server.runs(waiting)
    assert run["state_name"] == "Published" and "(2 dates)" in run["name"]


@pytest.mark.slow
def test_a_late_scheduled_run_that_is_killed_alerts_about_its_own_date(site, server):
    site.configure(schedule="0 6 1 6 *")
    day = "2026-05-31"
    with serving(site, server, signal.SIGTERM) as process:
        make_runs_hang(site)
        scheduled = server.deployment(f"{site.name}-run")
        assert scheduled["schedules"][0]["schedule"]["cron"] == "0 6 1 6 *"
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2026-06-01T06:00:00Z"}}
        run = server.post(f"deployments/{scheduled['id']}/create_flow_run", state=state)
        wait_for_claim(site, day)
        [hung] = process.children()
        pipe = eventually(lambda: writer_of(site.folder / "rules.dqdl"))
        (site.folder / "rules.dqdl").unlink()  # The run goes on waiting; the watchdog need not.
        site.configure(schedule="0 6 1 6 *")

        # The hung run holds the only slot, and the watchdog runs all the same.
        watchdog = server.deployment(f"{site.name}-watchdog")
        round_ = server.post(f"deployments/{watchdog['id']}/create_flow_run")
        eventually(lambda: server.get(f"flow_runs/{round_['id']}")["state_name"] == "AllClear")

        hung.kill()
        os.close(pipe)
        [alert] = eventually(site.alerts)
    assert server.get(f"flow_runs/{run['id']}")["state_name"] == "Crashed"
    assert (alert["partition"], alert["outcome"]) == (str(day), "error")
    assert "crashed" in alert["message"] and run["id"] in alert["message"]


def test_a_restart_keeps_pauses_drops_what_is_gone_and_takes_up_what_was_cut_short(
    site, server, monkeypatch
):
    monkeypatch.chdir(site.folder)  # A git repository, of which Prefect takes notice.
    for words in ("init -q", "remote add origin /nowhere/p.git", "commit -q --allow-empty -m a"):
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t", *words.split()], check=True
        )

    def start(*names):
        usual = {"raw": "raw/{date}.csv", "rules": "rules.dqdl", "schedule": "0 6 1 1 *"}
        site.configure(top={"datasets": {f"{site.name}-{name}": usual for name in names}})
        project = config.load(site.config)
        wanted = [each for each in serve.deployments(project, timedelta(1)) if each.schedules]
        with get_client(sync_client=True) as client:
            served = {each.apply(): each for each in restarts.take_over(client, project, wanted)}
            restarts.resume(client, project, served)
        return partial(restarts.pause, get_client(sync_client=True), {d.name for d in wanted})

    def deployed(name):
        return server.deployment(f"{site.name}-{name}")

    stop = start("b", "c", "d")
    server.post(f"deployments/{deployed('b-run')['id']}/pause_deployment")
    with get_client(sync_client=True) as client:
        found = deployed("b-maintain")
        client.update_deployment_schedule(found["id"], found["schedules"][0]["id"], active=False)
    stop()
    assert deployed("c-run")["paused"]
    for name in "bc":
        Ledger(config.load(site.config).dataset(f"{site.name}-{name}")).claim(
            as_partition(site.arrive(1)), "run"
        )

    start("a", "b", "c")
    assert [deployed(f"{name}-run")["paused"] for name in "abc"] == [False, True, False]
    assert [deployed(f"{name}-maintain")["schedules"][0]["active"] for name in "bc"] == [
        False,
        True,
    ]
    assert deployed("a-watchdog") and not (deployed("b-watchdog") or deployed("d-run"))
    started = [
        [r for r in server.runs(f"{site.name}-{n}") if not r["auto_scheduled"]] for n in "abc"
    ]
    assert list(map(len, started)) == [0, 0, 1]


@pytest.mark.slow
def test_a_run_that_lost_its_process_frees_its_slot_and_starts_again(site, server):
    project, day = config.load(site.config), site.arrive(1)
    [wanted] = [each for each in serve.deployments(project, timedelta(1)) if "run" in each.tags]
    served = {(deployment := wanted.apply()): wanted}

    def takes_the_slot(run):
        answer = server.post(f"flow_runs/{run['id']}/set_state", state={"type": "PENDING"})
        return answer["status"] == "ACCEPT"

    assert takes_the_slot(lost := server.post(f"deployments/{deployment}/create_flow_run"))
    Ledger(project.dataset(site.name)).claim(as_partition(day), "run", run_url(lost["id"]))
    with get_client(sync_client=True) as client:
        restarts.resume(client, project, served)
    runs = {run["state_name"]: run for run in server.runs(site.name)}
    assert len(runs) == 2 and runs.pop("Crashed")["id"] == lost["id"]
    assert takes_the_slot(*runs.values())
    assert [(each["partition"], each["outcome"]) for each in site.alerts()] == [(str(day), "error")]


@pytest.mark.slow
def test_a_command_uses_the_server_of_a_running_dq_serve(site, tmp_path):
    server, home = prefect_server(), {"PREFECT_HOME": str(tmp_path / "prefect")}
    site.arrive_broken(1)
    with claimed(site.config, print) as announce:
        announce(Serving(report_port=1, api_url=f"{server.url}/api"))
        assert subprocess.run(**site.command("run", **home)).returncode == 1
        with pytest.raises(DqError, match="already runs"), claimed(site.config, print):
            pass
    assert site.alerts()[0]["runUrl"].startswith(server.url)
    assert running(site.config) is None


@pytest.mark.slow
def test_the_temporary_server_ends_with_a_killed_run_and_the_next_is_quiet(site, tmp_path):
    day, home = site.arrive(1), {"PREFECT_HOME": str(tmp_path / "prefect")}
    make_runs_hang(site)
    with subprocess.Popen(**site.command("run", site.name, **home)) as process:
        try:
            wait_for_claim(site, day)
            [server] = psutil.Process(process.pid).children()
        finally:
            process.kill()
    eventually(lambda: is_gone(server))

    (site.folder / "rules.dqdl").unlink()
    site.configure()
    result = subprocess.run(**site.command("run", site.name, "--json", **home), capture_output=True)
    assert (result.returncode, result.stderr) == (0, "")
    [event] = site.inbox.json()
    assert (event["detail"]["outcome"], event["detail"]["runUrl"]) == ("published", None)


SILENCES = {
    "no route": ({"notify": []}, {}, ["nobody is told"]),
    "a route": ({}, {"schedule": "0 6 * * *"}, []),
}


@pytest.mark.parametrize("top, settings, warnings", SILENCES.values(), ids=list(SILENCES))
def test_serve_says_what_nobody_would_hear_of(site, top, settings, warnings):
    site.configure(top=top, **settings)
    for said, expected in zip(silences(config.load(site.config)), warnings, strict=True):
        assert expected in said


def test_a_taken_port_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(DqError, match="pass another --port"), local_server("127.0.0.1", port):
            pass


@pytest.mark.parametrize("setting, crons", [("", ["30 3 * * *"]), (", maintenance: off", [])])
def test_maintenance_is_scheduled_unless_it_is_off(site, setting, crons):
    Path(site.config).write_text(f"datasets: {{d: {{raw: '{{date}}.csv', rules: r{setting}}}}}")
    served = {each.name: each for each in serve.deployments(config.load(site.config), timedelta(1))}
    assert [each.schedule.cron for each in served["d-maintain"].schedules] == crons
