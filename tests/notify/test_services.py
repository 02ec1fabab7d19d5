"""What PagerDuty, Slack and Discord are sent, against the limits that they document."""

import re

import pytest
from apprise.plugins import discord, pagerduty, slack
from support.project import as_partition

from dq import notify
from dq.config import serving
from dq.core.records import Cause, RuleRecord

PAGERDUTY = "pagerduty://routingkey@apikey"
SLACK = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
DISCORD = f"discord://{'1' * 24}/{'t' * 64}"
NAMES = ["amount", "&<>" * 60, "😀" * 200, "*_`" * 90, "@everyone <@&12> <!channel> [a](http://b)"]


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch, inbox):
    for region in list(pagerduty.PAGERDUTY_API_LOOKUP):
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, inbox.url)
    monkeypatch.setattr(slack.NotifySlack, "webhook_url", inbox.url)
    monkeypatch.setattr(discord.NotifyDiscord, "notify_url", inbox.url)


def worst_alert(site, inbox, url, name):
    site.configure(notify=[{"url": url}])
    causes = [Cause(kind="schema", message=f'column "{name}" {"x " * 900}')] * 30
    rules = [RuleRecord(rule=f'IsComplete "{name}{n}"', result="FAIL") for n in range(30)]
    site.run("blocked", causes=causes, rules=rules)
    [payload] = inbox.json()
    return payload


def assert_fits(text, limit):
    """It is as long as it may be, and what was cut is not the link or the next steps."""
    assert limit * 0.85 < len(text.encode("utf-16-le")) / 2 <= limit
    assert text.startswith("orders 2026-06-01 is blocked.\nCause: column ")
    assert "\nRun: http://127.0.0.1:4200/runs/flow-run/1\n" in text
    assert text.endswith("dq reprocess orders 2026-06-01")


@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
def test_pagerduty_limits(site, inbox, name):
    event = worst_alert(site, inbox, f"{PAGERDUTY}?overflow=split", name)
    assert_fits(event["payload"]["summary"], 1024)
    assert event["payload"]["severity"] == "critical" and event["payload"]["source"]
    assert "and 20 more" in event["payload"]["custom_details"]["message"]
    assert len(inbox.requests[0].body) < 512_000


@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
@pytest.mark.parametrize("blocks", ["no", "yes"])
def test_slack_limits(site, inbox, name, blocks):
    [attachment] = worst_alert(site, inbox, f"{SLACK}?blocks={blocks}", name)["attachments"]
    texts = [block["text"]["text"] for block in attachment.get("blocks", [])[:2]]
    title, text = texts or (attachment["title"], attachment["text"])
    assert_fits(text, 3000)
    assert len(title) <= 150 and not re.search("[<>]|@everyone", text)


@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
def test_discord_limits(site, inbox, name):
    text = worst_alert(site, inbox, DISCORD, name)["content"]
    assert_fits(text, 2000)
    assert not re.search(r"@[\w&]|(?<!\\)[*`<\[]", text)


@pytest.mark.parametrize("options, pings", [("format=markdown", []), ("ping=@here", ["@here"])])
def test_discord_pings_only_those_whom_the_url_names(site, inbox, options, pings):
    payload = worst_alert(site, inbox, f"{DISCORD}?{options}", NAMES[-1])
    texts = [payload.get("content", ""), *(e["description"] for e in payload.get("embeds", []))]
    assert re.findall(r"@[\w&]+", " ".join(texts)) == pings
    assert max(map(len, texts)) <= 2000


def incidents(inbox):
    return [(event["event_action"], event["dedup_key"]) for event in inbox.json()]


def test_each_date_is_an_incident_that_its_own_end_resolves(site, inbox):
    site.configure(notify=[{"url": PAGERDUTY}])
    notify.deliver(site.dataset, [site.record("blocked", day) for day in (1, 2, 3)])
    site.run("error", 1)
    site.run("published", 2)
    site.run("retracted", 3, causes=[])
    assert incidents(inbox) == [
        *(("trigger", f"dq/orders/2026-06-0{day}") for day in (1, 2, 3, 1)),
        *(("resolve", f"dq/orders/2026-06-0{day}") for day in (2, 3)),
    ]


def test_incidents_that_were_refused_are_sent_later(site, inbox):
    site.configure(notify=[{"url": f"{PAGERDUTY}?dedup=prod"}])
    inbox.status = 400
    notify.deliver(site.dataset, [site.record("blocked", day) for day in (1, 2)])
    assert [
        each.delivered for each in notify.deliveries(site.dataset, as_partition("2026-06-02"))
    ] == [False]
    inbox.status = 202
    site.retry()
    assert incidents(inbox) == [("trigger", f"prod/orders/2026-06-0{day}") for day in (1, 2)]


def test_a_failed_run_is_an_incident_of_the_dataset_and_a_test_is_seen(site, inbox):
    site.configure(notify=[{"url": PAGERDUTY}])
    notify.report_failure(str(site.path), "orders", "a mistake")
    site.run("published")
    notify.send_test(site.project)
    assert incidents(inbox) == [
        ("trigger", "dq/orders"),
        ("resolve", "dq/orders"),
        ("trigger", "dq/@test"),
    ]


def test_a_long_cause_keeps_its_cure(site, inbox):
    site.run("blocked", causes=[Cause(kind="schema", message=f"{'x ' * 900}; so add `select`")])
    assert "; so add `select`\n" in inbox.alerts()[0]["message"]


def test_an_alert_links_to_the_report_while_it_is_served(site, inbox):
    with serving.claimed(str(site.path), print) as announce:
        announce(serving.Serving(report_port=4311))
        site.run("blocked", 1)
    site.run("blocked", 2)
    served, stopped = (alert["message"] for alert in inbox.alerts())
    assert "\nReport: http://127.0.0.1:4311/orders#orders/2026-06-01\n" in served
    assert "Report:" not in stopped
