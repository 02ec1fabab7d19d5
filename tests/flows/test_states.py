"""No run is green while a date needs a person, and the artifacts say what is true now."""

import json
from datetime import UTC, date, datetime, timedelta
from functools import partial
from urllib.parse import unquote

import pytest
from support.browser import chromium
from support.project import as_partition

from dq import config, flows
from dq.cli import main
from dq.flows import links, serve, status, upkeep, watchdog
from dq.lake.ledger.attempts import Ledger
from dq.operations import watch
from dq.operations.standing import standings

PATTERN = 'ColumnValues "id" matches "^[A-Za-z0-9._%+-]+@`[a-z]*`*x*\\\\.[A-Za-z]{2,}$"'


def ending(flow, *arguments, **parameters):
    state = flow(*arguments, **parameters, return_state=True)
    return state.is_completed(), state.name, state.message


def test_runs_and_the_watchdog_stay_red_until_a_date_is_waived_or_retracted(site, server):
    run = partial(ending, flows.run, site.name, config=site.config)
    one, two = site.arrive_broken(1), site.arrive_broken(2)
    assert run()[1:] == ("Blocked", f"2 dates: 2 blocked (blocked: {one}, {two})")
    still = f"{site.name} is still blocked: {one}, {two}. This run: "
    assert run() == (False, "Blocked", f"{still}No date is new or changed.")
    three = site.arrive(3)
    assert run()[:2] == (False, "Blocked")
    assert run(first=three)[:2] == (True, "UpToDate")
    named = f"{site.name}: {one} blocked, {two} blocked"
    assert ending(flows.watch, site.config) == (False, "Blocked", named)
    assert server.artifact(links.status_key(site.config))["description"].startswith("1 of 1")

    signed = {"reason": "known", "by": "oncall", "config": site.config}
    assert ending(upkeep.waive, site.name, one, "IsUniq", **signed | {"by": " "})[1] == "Error"
    assert (
        ending(upkeep.waive, site.name, one, "IsUniq", publish_rows=True, **signed)[1]
        == "Published"
    )
    assert ending(upkeep.retract, site.name, two, **signed)[:2] == (True, "Retracted")
    assert server.artifact(links.status_key(site.config))["description"] == "None of 1 in trouble"
    assert ending(upkeep.maintain, site.name, site.config)[:2] == (True, "Maintained")
    assert ending(flows.watch, site.config)[:2] == (True, "AllClear")
    assert [alert["kind"] for alert in site.alerts()] == ["summary", "recovery", "retraction"]


@pytest.mark.slow
def test_a_round_of_the_watchdog_does_not_undo_what_a_run_found_meanwhile(site, server):
    site.launch([site.arrive(1)])
    before, fine = status.shown(site.config), standings(config.load(site.config).chosen(None))
    site.launch([site.arrive_broken(2)])
    status.show_all(site.config, fine, before)
    assert [entry.state for entry in status.shown(site.config)] == ["blocked"]


@pytest.mark.slow
def test_an_idle_run_names_what_is_wrong_with_it(site, server):
    run = partial(ending, flows.run, site.name, config=site.config)
    assert run() == (True, "Waiting", "no file matches raw/{date}.csv yet")
    for first, last, cause in [(2, 1, "swap them"), (1, 2, "no file matches")]:
        green, name, message = run(first=date(2026, 6, first), last=date(2026, 6, last))
        assert (green, name) == (False, "Error") and cause in message
    assert site.alerts() == []
    site.configure(rules='Rules = [IsComplet "id"]')
    for green, name, message in (run(), ending(flows.watch, site.config)):
        assert (green, name) == (False, "Error") and "rules.dqdl:1" in message
    site.configure(kee="id")
    assert ending(flows.watch, site.config)[1] == "Error"
    assert "did you mean" in server.artifact(links.status_key(site.config))["data"]


@pytest.mark.slow
def test_a_dates_artifacts_follow_a_long_run_a_cancelled_one_and_a_command(site, server):
    def shown(day, part="summary"):
        return server.artifact(f"{site.name}-{day}-{part}")["data"]

    days = [site.arrive_broken(day) for day in range(1, 10)]
    site.launch(days)
    assert "is blocked" in shown(days[-1])

    class Stopping(list):
        def append(self, attempt):
            raise BrokenPipeError

    site.arrive(1)
    with pytest.raises(BrokenPipeError):
        site.launch(days, seen=Stopping())
    assert "is published" in shown(days[0]) and "Failed" not in shown(days[0], "rules")

    main(["retract", site.name, str(days[1]), "--reason", "a test", "--config", site.config])
    flows.watch(site.config, return_state=True)
    assert "is retracted" in shown(days[1]) and "No rule" in shown(days[1], "rules")


@pytest.mark.slow
def test_a_crashed_audit_alerts_once_whoever_finds_it(site, server, monkeypatch):
    site.configure(top={"audits": {site.name: {"table": "t.csv", "rules": "rules.dqdl"}}})
    flow_id = server.post("flows/", name=site.name)["id"]
    parameters = {"name": site.name, "config": site.config}
    run = server.post(
        "flow_runs/", flow_id=flow_id, parameters=parameters, state={"type": "CRASHED"}
    )
    audit, today = config.load(site.config).audit(site.name), datetime.now(UTC).date()
    Ledger(audit).claim(as_partition(today), "run", links.run_url(run["id"]))
    watchdog.crash_alert(run["id"])
    assert [alert["title"] for alert in site.alerts()] == [
        f"audit {site.name} {today} could not run"
    ]

    monkeypatch.setattr(watch, "AUDIT_STUCK_AFTER", timedelta(0))
    assert "never finished" in ending(flows.watch, site.config)[2]
    assert len(site.inbox.json()) == 1
    site.configure(top={"audits": {"other": {"table": "t.csv", "rules": "rules.dqdl"}}})
    Ledger(config.load(site.config).audit("other")).claim(as_partition(today), "run")
    main(["notify", "watch", "--config", site.config])
    assert "never finished" in site.alerts()[1]["message"]


@pytest.mark.slow
def test_the_artifacts_can_be_read_on_a_phone_and_a_desktop(site, server):
    rules = f'Rules = [{PATTERN} labels=["on_fail"="block"], IsComplete "{"a_long_name" * 8}"]'
    usual = {"raw": "raw/{date}.csv", "rules": "rules.dqdl"}
    datasets = {f"{site.name}-{n:02}": usual | {"raw": "none/{date}.csv"} for n in range(28)}
    late = {"raw": "none/{date}.csv", "ready": {"deadline": "1h", "since": "2026-06-01"}}
    datasets |= {site.name: usual, "zone_b": usual | late}
    site.configure(rules, {"datasets": datasets})
    served = {each.name: each for each in serve.deployments(config.load(site.config), timedelta(1))}
    served[f"{site.name}-waive"].apply()
    site.launch([day := site.arrive(1)])

    def visit(key):
        page.goto(f"{server.url}/artifacts/artifact/{server.artifact(key)['latest_id']}")
        (shown := page.get_by_test_id("markdown-display")).locator("li").first.wait_for()
        assert shown.evaluate("e => e.scrollWidth <= e.clientWidth"), shown.inner_text()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return shown

    with chromium() as browser:
        page = browser.page
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            overview = visit(links.status_key(site.config))
            assert overview.locator("h2").inner_text() == "2 of 30 in trouble"
            first = overview.locator("li strong").all()[:2]
            assert [e.inner_text() for e in first] == [f"{site.name}: blocked", "zone_b: missing"]
            assert all(each.bounding_box()["y"] < 780 for each in first)
            assert PATTERN in "".join(
                visit(f"{site.name}-{day}-rules").locator("code").all_inner_texts()
            )
            summary = visit(f"{site.name}-{day}-summary")
            assert summary.inner_text().count("`") == PATTERN.count("`")
        form = summary.get_by_role("link", name="Waive").get_attribute("href")
        assert json.loads(unquote(form.partition("parameters=")[2]))["date"] == str(day)
    assert browser.outside == []


@pytest.mark.slow
def test_a_run_that_waits_for_another_dataset_names_it(site, server):
    usual = {"raw": "raw/{date}.csv", "rules": "rules.dqdl"}
    waiting = usual | {"references": {"c": {"dataset": "customers"}}}
    site.configure(top={"datasets": {"customers": usual, site.name: waiting}})
    site.launch([site.arrive(1), site.arrive(2)])
    [run] = server.runs(site.name)
    shown = [each["data"] for each in server.of_run("artifacts", run)]
    shown += [run["state"]["message"], server.artifact(links.status_key(site.config))["data"]]
    assert not any(words in str(shown) for words in ("not_ready", "Once the files"))
    assert "dq status customers" in server.artifact(f"{site.name}-run-summary")["data"]
    assert "it waits for customers" in shown[-1]


@pytest.mark.slow
def test_a_second_waiver_is_listed_once_and_the_first_names_publish_rows(site, server):
    site.launch([day := site.arrive_broken(1)])
    waive = partial(ending, upkeep.waive, site.name, day, "1", "known", "ann", config=site.config)
    _, name, message = waive()
    assert name == "Blocked" and "publish_rows" in message
    assert waive(publish_rows=True)[1] == "Published"
    assert server.artifact(f"{site.name}-{day}-summary")["data"].count("by ann") == 1


@pytest.mark.slow
def test_a_missing_dates_log_is_plain(site, server, caplog):
    site.configure(ready={"deadline": "1h", "since": "2026-06-01"})
    assert site.launch([date(2026, 6, 1)])[0].outcome == "missing"
    assert "no file matches" in caplog.text
    assert "Task run failed" not in caplog.text and "NoneType" not in caplog.text
