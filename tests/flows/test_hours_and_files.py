"""Hours and files in Prefect: the forms take them, and hundreds of them can be read."""

import json
from datetime import UTC, date, datetime, timedelta
from functools import partial
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import pytest
from markdown_it import MarkdownIt
from prefect.server.schemas.schedules import CronSchedule
from support.browser import chromium
from support.prefect_server import eventually
from support.reports import hours, record

from dq import config, flows
from dq.core.partition import Partition
from dq.flows import artifacts, links, serve, upkeep
from dq.lake import Lake
from dq.operations.dates import to_run

DAY = date(2026, 6, 1)
GOOD, REPEATED = "id,amount\n{n}1,5\n{n}2,6\n", "id,amount\n{n}1,5\n{n}1,6\n"
HOSTILE = "<b>{x} **a** [b](c) `d` $(e) 'f' #%20&" + "_long" * 12 + ".csv"


def ending(flow, *arguments, **parameters):
    state = flow(*arguments, **parameters, return_state=True)
    return state.name, state.message


def deliver(site, name, text, n=1):
    (path := site.folder / "raw" / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.format(n=n))


def deploy(site, *actions):
    for each in serve.deployments(config.load(site.config), timedelta(1)):
        if each.name.rpartition("-")[2] in actions:
            each.apply()


def forms_in(text):
    """The parameters that each link to a form fills in."""
    tokens = (child for token in MarkdownIt().parse(text) for child in token.children or ())
    urls = (token.attrs["href"] for token in tokens if token.type == "link_open")
    return [json.loads(unquote(url.partition("parameters=")[2])) for url in urls if "/run?" in url]


@pytest.mark.slow
@pytest.mark.parametrize("raw", ["raw/{date}/*", "raw/*/*"])
def test_a_files_links_fill_in_the_forms_and_its_name_stays_text(site, server, raw):
    site.configure(raw=raw, unit="file")
    deploy(site, "reprocess", "waive", "retract")
    deliver(site, f"{DAY}/good.csv", GOOD, 1)
    deliver(site, f"{DAY}/{HOSTILE}", REPEATED, 2)
    assert ending(flows.run, site.name, config=site.config)[0] == "Blocked"

    keys = links.status_key(site.config), f"{site.name}-run-summary"
    for text in (server.artifact(key)["data"] for key in keys):
        html = MarkdownIt().render(text)
        assert not any(part in html for part in ("<b>", "<strong>a<", 'href="c"', "<em>"))
        assert "&lt;b&gt;{x} **a** [b](c) `d`" in html
    again, waive, retract = forms_in(text)
    signed = {"reason": "known", "by": "ann"}
    name, message = ending(flows.reprocess, **again)
    assert name == "Blocked" and HOSTILE in message
    assert ending(upkeep.waive, **waive, **signed, publish_rows=True)[0] == "Published"
    assert ending(upkeep.retract, **retract, **signed)[0] == "Retracted"
    lake = Lake(config.load(site.config).dataset(site.name))
    assert [at.file.rpartition("/")[2] for at in lake.ledger.published()] == ["good.csv"]

    deliver(site, f"{DAY}/hot {{copy}}.csv", GOOD, 1)
    [copy] = site.launch(to_run(lake.dataset, None, None).due)
    assert copy.outcome == "skipped" and server.runs(site.name)[0]["state_name"] == "Skipped"


@pytest.mark.slow
def test_a_long_run_has_a_task_and_a_row_for_each_date(site, server):
    site.configure(raw="raw/{date:%Y-%m-%d/%H}.csv", unit="hour")
    for n in range(8):
        deliver(site, f"{DAY}/{n:02}.csv", REPEATED if n else GOOD, n + 1)
    deliver(site, "2026-06-02/00.csv", GOOD, 9)
    site.launch([*(Partition.of(DAY, n) for n in range(8)), "2026-06-02T00"])

    [run] = server.runs(site.name)
    assert run["name"] == f"{site.name} {DAY}T00 to 2026-06-02T00 (9 hours)"

    def tasks():
        found = {task["name"]: task["state_name"] for task in server.of_run("task_runs", run)}
        return found.get("notify") == "Completed" and found

    assert eventually(tasks) == {
        f"gate {site.name} {DAY}": "Blocked",
        f"gate {site.name} 2026-06-02": "Published",
        "notify": "Completed",
    }
    rows = json.loads(server.artifact(f"{site.name}-run-dates")["data"])
    assert [row["Outcome"] for row in rows] == [
        "8 hours: 7 blocked, 1 published",
        "1 hour: 1 published",
    ]
    assert "2 hours: 2 blocked" in server.artifact(f"{site.name}-run-summary")["data"]
    own = [each for each in server.of_run("artifacts", run) if f"{DAY}t" in (each["key"] or "")]
    assert len(own) == 2 * artifacts.MOST_OF_A_DATE

    again = partial(ending, flows.reprocess, site.name, DAY, config=site.config)
    assert again(hour=0)[0] == "Published"
    assert again()[1].startswith("8 hours: 7 blocked")
    for mistake, words in [({"hour": 24}, "0 to 23"), ({"file": "a.csv"}, "not gated by file")]:
        name, message = again(**mistake)
        assert name == "Error" and words in message and "--" not in message


@pytest.mark.slow
def test_the_one_blocked_hour_of_720_is_reprocessed_from_its_link(site, server, monkeypatch):
    monkeypatch.setattr(Lake, "require_in_step", lambda *_, **__: None)  # 719 have no rows.
    site.configure(raw="raw/{date:%Y-%m-%d/%H}.csv", unit="hour")
    dataset, bad = config.load(site.config).dataset(site.name), Partition.of(DAY, 0)
    for at in hours(720, date(2026, 6, 15)):
        if at != bad:
            record(dataset, at)
    deploy(site, "reprocess")
    deliver(site, f"{DAY}/00.csv", REPEATED)
    site.launch([bad])
    status = partial(server.artifact, links.status_key(site.config))

    def submitted(earlier):
        """On a busy machine the form can swallow a click."""
        runs = [r for r in server.runs(site.name) if r["deployment_id"] and r["id"] not in earlier]
        return runs or page.get_by_role("button", name="Submit").click()

    with chromium() as browser:
        page = browser.page
        for width, rows, outcome in [(390, REPEATED, "Blocked"), (1280, GOOD, "Published")]:
            deliver(site, f"{DAY}/00.csv", rows)
            page.set_viewport_size({"width": width, "height": 720})
            page.goto(f"{server.url}/artifacts/artifact/{status()['latest_id']}")
            shown = page.get_by_test_id("markdown-display")
            link = shown.get_by_role("link", name="Reprocess")
            assert link.bounding_box()["y"] < 700 and f"{bad} blocked" in shown.inner_text()
            assert shown.evaluate("e => e.scrollWidth <= e.clientWidth")
            page.screenshot(path=site.folder / f"status-{width}.png")
            page.goto(link.get_attribute("href"))
            earlier = [run["id"] for run in server.runs(site.name)]
            run, *_ = eventually(partial(submitted, earlier), pause=1)
            name, message = ending(flows.reprocess, **run["parameters"])  # As `dq serve` would.
            assert name == outcome and message.startswith(f"{site.name} {bad} is")
    assert browser.outside == []
    assert status()["description"] == "None of 1 in trouble"


CHANGES = {
    "forward": ("America/New_York", date(2026, 3, 8), 23),
    "back": ("America/New_York", date(2026, 11, 1), 24),
    "forward at midnight": ("America/Santiago", date(2026, 9, 6), 23),
    "back in Europe": ("Europe/Berlin", date(2026, 10, 25), 24),
}


@pytest.mark.parametrize("zone, day, count", CHANGES.values(), ids=list(CHANGES))
def test_prefects_ticks_expect_each_hour_after_its_end_and_before_its_deadline(
    site, zone, day, count
):
    site.configure(
        raw="raw/{date:%Y-%m-%d/%H}.csv", unit="hour", timezone=zone, schedule="10 * * * *"
    )
    project = config.load(site.config)
    dataset = project.dataset(site.name)
    [served] = serve.deployments(project, timedelta(1))[0].schedules
    schedule = CronSchedule(cron=served.schedule.cron, timezone=served.schedule.timezone)
    start = datetime.combine(day - timedelta(1), datetime.min.time(), ZoneInfo(zone))
    first_run = {}
    for tick in schedule._get_dates_generator(n=60, start=start):
        moment = datetime.fromtimestamp(tick.timestamp(), UTC)
        first_run.setdefault(dataset.expected_at(moment), moment)
    assert len(expected := dataset.expected_on(day)) == count
    for hour in expected:
        assert hour.end(zone) <= first_run[hour] < dataset.deadline_of(hour), hour


@pytest.mark.slow
def test_the_watchdog_names_a_missing_hour_and_a_silent_feed(site, server):
    now = datetime.now(UTC)
    gap, *come = (Partition.hour_at(now - timedelta(hours=n), "UTC") for n in (2, 3, 1, 0))
    site.configure(raw="raw/{date:%Y-%m-%d/%H}.csv", unit="hour", ready={"deadline": "0s"})
    for n, at in enumerate(come, 1):
        deliver(site, f"{at.date}/{at.hour:02}.csv", GOOD, n)
    for _ in range(2):
        assert ending(flows.watch, site.config) == ("Overdue", f"{site.name}: {gap} missing")
    assert [alert["partition"] for alert in site.alerts()] == [gap.id]

    site.configure(raw="inbox/*.csv", ready={"every": "2h", "since": "2026-06-01"})
    name, message = ending(flows.watch, site.config)
    assert name == "Missing" and message.endswith("no file has come since 2026-06-01 00:00 UTC")
