"""What a run leaves on a real Prefect server."""

import json
import subprocess
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from prefect import tags
from support.prefect_server import eventually
from support.project import as_partition
from support.servers import free_port, smtp_server

from dq import config, flows
from dq.cli import main
from dq.core.errors import DqError
from dq.flows.connection import using
from dq.lake.ledger.attempts import Ledger

DEPLOY = Path(__file__).parents[2] / "deploy"


def finished_tasks(server, run):
    def probe():
        tasks = sorted(server.of_run("task_runs", run), key=lambda task: task["start_time"] or "")
        ended = all(task["end_time"] for task in tasks)
        return tasks if tasks and ended and tasks[-1]["name"] == "notify" else None

    return eventually(probe)


BRANCHES = {
    "Published": ("arrive", "COMPLETED", ["quarantine", "publish"]),
    "Blocked": ("arrive_broken", "FAILED", ["hold"]),
}


@pytest.mark.parametrize("state", BRANCHES)
def test_a_run_shows_its_date_branch_and_verdict(site, server, state):
    arrive, kind, branch = BRANCHES[state]
    [attempt] = site.launch([getattr(site, arrive)(1)])

    [run] = server.runs(site.name)
    assert (run["name"], run["state_name"]) == (f"{site.name} 2026-06-01", state)
    assert run["state_type"] == kind
    assert attempt.run_url.startswith(server.url) and attempt.run_url.endswith(run["id"])
    tasks = finished_tasks(server, run)
    assert [task["name"] for task in tasks] == ["ingest", "evaluate", "choose", *branch, "notify"]
    for before, task in zip(tasks, tasks[1:], strict=False):
        assert [edge["id"] for edge in task["task_inputs"]["wait_for"]] == [before["id"]]

    assert [task["name"] for task in tasks if task["state_type"] != "COMPLETED"] == (
        ["hold"] if state == "Blocked" else []
    )

    shown = {a["key"].rpartition("-")[2]: a["data"] for a in server.of_run("artifacts", run)}
    assert f"dq explain {site.name} --date 2026-06-01" in shown["summary"]
    assert shown["rules"].count("\n- ") == 2
    [event] = eventually(lambda: server.events("dq.evaluation", f"dq.dataset.{site.name}"))
    assert event["event"] == f"dq.evaluation.{state.lower()}"
    assert event["payload"]["rows"]["read"] == 2

    def written():
        events = server.events("prefect.asset.materialization.succeeded", f"file://{site.folder}")
        return len(events) == len(branch) and events

    for event in eventually(written):
        assert f"file://{site.folder}/raw/" in [r["prefect.resource.id"] for r in event["related"]]


@pytest.mark.slow
@pytest.mark.parametrize("dates", [3, 9])
def test_many_dates_are_one_run_and_one_summary(site, server, dates):
    days = [site.arrive_broken(1), site.arrive_broken(2), *map(site.arrive, range(3, dates + 1))]
    seen = []
    attempts = site.launch(days, seen=seen)

    assert seen == attempts
    assert [a.outcome for a in attempts] == ["blocked"] * 2 + ["published"] * (dates - 2)
    [run] = server.runs(site.name)
    assert run["state_name"] == "Blocked"
    names = " ".join(task["name"] for task in finished_tasks(server, run))
    assert all(f"{site.name} {day}" in names for day in days)
    assert [alert["kind"] for alert in site.alerts()] == ["summary"]


@pytest.mark.slow
def test_five_failures_and_a_fix_send_one_alert_and_one_recovery(site, server):
    with smtp_server() as mailbox:
        site.configure(top={"notify": [{"webhook": site.inbox.url}, {"url": mailbox.url}]})
        for arrive in [site.arrive_broken] * 5 + [site.arrive]:
            site.launch([arrive(1)], "reprocess")
    titles = [
        f"{site.name} 2026-06-01 {end}" for end in ("is blocked", "recovered and is published")
    ]
    assert [message["Subject"] for message in mailbox.messages] == titles
    assert [alert["title"] for alert in site.alerts()] == titles
    assert len(site.inbox.json()) == 6


def test_a_failed_delivery_does_not_undo_a_publish(site, server, capsys):
    site.inbox.status = 500
    [attempt] = site.launch([site.arrive(1)])
    assert attempt.outcome == "published"
    assert server.runs(site.name)[0]["state_name"] == "Published"
    assert "not delivered (HTTP 500)" in capsys.readouterr().err


@pytest.mark.slow
def test_a_users_flow_can_call_the_flows_and_the_task(site, server):
    import pandas as pd
    from prefect import flow

    site.arrive(1)
    frame = pd.DataFrame({"id": [1, None]})

    @flow
    def nightly():
        [attempt] = flows.run(site.name, config=site.config)
        assert attempt.outcome == "published"
        assert flows.run(site.name, config=site.config, return_state=True).name == "UpToDate"
        with pytest.raises(flows.NotPublished) as blocked:
            flows.reprocess(site.name, site.arrive_broken(1), config=site.config)
        assert blocked.value.attempts[0].still_published == 1

        assert flows.validate(frame, "Rules = [RowCount > 1]").score == 1
        with pytest.raises(flows.RulesFailed, match='IsComplete "id"'):
            flows.validate(frame, 'Rules = [IsComplete "id"]')
        return flows.validate(frame, 'Rules = [IsComplete "id"]', strict=False).score

    assert nightly() == 0


def test_broken_rules_end_in_error_and_alert(site, server):
    site.configure(rules='Rules = [IsComplet "id"]')
    [attempt] = site.launch([site.arrive(1)])
    assert attempt.outcome == "error"
    assert server.runs(site.name)[0]["state_name"] == "Error"
    [alert] = site.alerts()
    assert "rules.dqdl:1" in alert["message"]


def test_a_broken_configuration_ends_in_error_and_alerts(site, server):
    site.configure(kee="id")
    with pytest.raises(DqError, match='did you mean "key"'), tags(site.name):
        flows.gate_date(site.name, site.arrive(1), site.config)
    assert server.runs(site.name)[0]["state_name"] == "Error"
    assert [alert["title"] for alert in site.alerts()] == [f"{site.name} could not run"]


def test_reprocessing_a_mistyped_date_fails_and_pages_nobody(site, server):
    with pytest.raises(DqError, match="no file matches"):
        flows.reprocess(site.name, date(2062, 6, 1), config=site.config)
    assert site.inbox.json() == []


@pytest.mark.slow
def test_the_watchdog_reports_a_date_that_never_arrives_and_one_that_is_stuck(site, server):
    missing = datetime.now(UTC).date() - timedelta(days=1)
    site.configure(ready={"deadline": "0s", "since": str(missing)}, stuck_after="0s")
    for _ in range(2):
        assert flows.watch(site.config, return_state=True).name == "Overdue"
    Ledger(config.load(site.config).dataset(site.name)).claim(as_partition(site.arrive(1)), "run")
    assert main(["notify", "watch", "--config", site.config]) == 0
    assert [(alert["partition"], alert["outcome"]) for alert in site.alerts()] == [
        (str(missing), "missing"),
        ("2026-06-01", "error"),
    ]


def test_an_unreachable_server_is_explained(site):
    with (
        using(f"http://me:s3cret@127.0.0.1:{free_port()}/api"),
        pytest.raises(DqError, match="cannot reach the Prefect server at http://127.0.0.1"),
    ):
        site.launch([site.arrive(1)])
    assert not (site.folder / "lake/curated").exists()


def test_a_bugs_own_words_stay_out_of_prefect(site, server):
    from prefect import flow

    from dq.flows.tasks import Chain

    @flow
    def buggy():
        with pytest.raises(ValueError, match="a cell"):
            Chain(config.load(site.config).dataset(site.name)).run("notify", lambda: int("a cell"))

    run = {"id": str(buggy(return_state=True).state_details.flow_run_id)}
    [task] = finished_tasks(server, run)
    assert task["state"]["message"].startswith("unexpected ValueError at test_gate.py")
    assert "a cell" not in json.dumps(task)


def test_a_cell_value_and_a_secret_reach_only_quarantine(site, server):
    marker = "marker.person@example.com"
    rules = 'Rules = [ColumnValues "email" matches "[a-z]+" labels=["on_fail"="block"]]'
    site.configure(rules, columns={"amount": "long"})
    site.arrive(1, f"id,amount,email\n1,{marker},{marker}\n2,5,fine\n")
    results = [
        subprocess.run(**site.command(*words, **server.environment), capture_output=True)
        for words in (["run", site.name, "--json"], ["report", "--out", "report.html"])
    ]
    assert [result.returncode for result in results] == [1, 0]
    assert json.loads(results[0].stdout)["outcome"] == "blocked"
    assert "Traceback" not in results[0].stderr and " | " not in results[0].stderr
    finished_tasks(server, server.runs(site.name)[0])
    eventually(lambda: server.events("dq.evaluation", f"dq.dataset.{site.name}"))

    stored = [*server.home.glob("*.*"), site.folder / "report.html"]
    places = {file.name: file.read_bytes() for file in stored if file.is_file()}
    places["terminal"] = repr(results).encode()
    places["alerts"] = json.dumps(site.inbox.json()).encode()
    assert site.name.encode() in places["prefect.db"] + places.get("prefect.db-wal", b"")
    assert [n for n, text in places.items() if marker.encode() in text or b"s3cret" in text] == []

    from deltalake import DeltaTable

    table = DeltaTable(site.folder / "lake/quarantine" / site.name)
    assert marker in str(table.scan().read_all())


@pytest.mark.parametrize(
    "name", ["<script>x</script>", "**a** [b](http://c)", "`` ![a](b) `", "`\n\n# b", "http://a.b"]
)
def test_a_column_name_stays_text_in_an_artifact(name):
    from dq.flows.markdown import code, prose

    for shown in (code(name), prose(name)):
        tokens = MarkdownIt().parseInline(shown)[0].children
        assert {token.type for token in tokens} <= {"text", "code_inline"}
        assert "".join(token.content for token in tokens) == " ".join(name.split())
        assert not any("://" in token.content for token in tokens if token.type == "text")


SCHEDULED = {
    "on time": ("UTC", "2026-06-02T06:00:00Z", date(2026, 6, 1)),
    "by hand, before today's tick": ("UTC", "2026-06-02T05:59:00Z", date(2026, 5, 31)),
    "in the dataset's zone": ("Asia/Seoul", "2026-06-01T21:00:00Z", date(2026, 6, 1)),
}


@pytest.mark.parametrize("zone, scheduled, expected", SCHEDULED.values(), ids=list(SCHEDULED))
def test_the_expected_date_comes_from_the_schedule(site, zone, scheduled, expected):
    site.configure(schedule="0 6 * * *", timezone=zone)
    dataset = config.load(site.config).dataset(site.name)
    assert dataset.expected_at(datetime.fromisoformat(scheduled)) == as_partition(expected)


def test_the_deployment_files_name_real_flows_and_parameters():
    import yaml
    from prefect.events.schemas.automations import AutomationCore
    from prefect.utilities.importtools import import_object

    for deployment in yaml.safe_load((DEPLOY / "prefect.yaml").read_text())["deployments"]:
        accepted = import_object(deployment["entrypoint"]).parameters.properties
        for giver in [deployment, *deployment.get("triggers", [])]:
            assert set(giver.get("parameters", {})) <= set(accepted)
    automation = yaml.safe_load((DEPLOY / "automations.yaml").read_text())
    assert AutomationCore.model_validate(automation).actions[0].state == "CRASHED"


@pytest.mark.slow
def test_the_crash_trigger_starts_its_deployment_with_the_runs_id(site, server):
    import yaml
    from prefect.events import DeploymentEventTrigger

    deployments = yaml.safe_load((DEPLOY / "prefect.yaml").read_text())["deployments"]
    [trigger] = (DeploymentEventTrigger(**t) for d in deployments for t in d.get("triggers", []))
    flow_id = server.post("flows/", name=site.name)["id"]
    target = server.post("deployments/", name=site.name, flow_id=flow_id, tags=[site.name])
    trigger.set_deployment_id(target["id"])
    automation = trigger.as_automation().model_dump(mode="json")
    server.post("automations/", **automation)

    crashed = []

    def crash_another():  # The server takes a moment to load a new automation.
        crashed.append(server.post("flow_runs/", flow_id=flow_id, tags=["dq"])["id"])
        server.post(f"flow_runs/{crashed[-1]}/set_state", state={"type": "CRASHED"}, force=True)
        return server.runs(site.name)

    assert eventually(crash_another, pause=1)[0]["parameters"]["run_id"] in crashed
