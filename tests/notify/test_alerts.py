"""Who is told what, and when."""

import shlex
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.project import as_partition

from dq import notify
from dq.cli import main, parse
from dq.config.notify import Route
from dq.core.records import Attempt, Cause, ColumnScore, RuleRecord, Waiver
from dq.notify.changes import changes
from dq.notify.wording import next_steps

# Attempts at one date, and what people hear of each: A an alert, R a recovery, - nothing.
STORIES = {
    "clean": ("published published", "--"),
    "five failures and a fix": ("blocked " * 5 + "published published", "A----R-"),
    "a relapse": ("blocked published blocked", "ARA"),
    "another kind of trouble": ("blocked error error blocked", "AA-A"),
    "a new cause, once": ("blocked blocked:schema blocked blocked:schema", "AA--"),
    "waiting is not news": ("not_ready missing not_ready missing published", "-A--R"),
}


@pytest.mark.parametrize("attempts, heard", STORIES.values(), ids=list(STORIES))
def test_one_alert_for_each_change_of_state(site, inbox, attempts, heard):
    for attempt in attempts.split():
        outcome, _, cause = attempt.partition(":")
        site.run(outcome, cause=cause or "min_score")
    letters = {"alert": "A", "recovery": "R", "event": "-"}
    assert "".join(letters[each["kind"]] for each in inbox.details()) == heard
    assert [each["alert"] for each in inbox.details()] == [letter != "-" for letter in heard]


@settings(max_examples=50)
@given(st.lists(st.sampled_from(["published", "blocked", "error", "missing", "not_ready"])))
def test_people_always_know_the_latest_state(outcomes):
    route, told, believed = Route(url="json://127.0.0.1"), {}, "published"
    for number, outcome in enumerate(outcomes):
        attempt = unsaved(outcome, number=number)
        news = changes(route, [attempt], told)
        assert bool(news) == (outcome not in (believed, "not_ready"))
        for change in news:
            told[str(attempt.partition)], believed = change.signs, outcome


def unsaved(outcome, number=1):
    causes = [Cause(kind=outcome, message="no files")]
    fields = {"number": number, "outcome": outcome, "causes": causes, "started": datetime.now(UTC)}
    return Attempt(dataset="orders", partition=date(2026, 6, 1), **fields)


def test_an_alert_says_what_happened_and_what_to_do(site, inbox):
    site.run("blocked", still_published=1)
    assert inbox.alerts()[0]["message"].splitlines() == [
        "orders 2026-06-01 is blocked.",
        "Cause: because of min_score",
        'Failed rule: IsComplete "id"',
        "Rows: 10 read, 2 quarantined, 8 held.",
        "Curated is unchanged: it still holds the older rows of attempt 1.",
        "Run: http://127.0.0.1:4200/runs/flow-run/1",
        "See the details: dq explain orders --date 2026-06-01",
        "Correct the raw files or the rules, then: dq reprocess orders 2026-06-01",
    ]


def test_an_alert_does_not_list_a_rule_that_its_cause_names(site, inbox):
    rules = [RuleRecord(rule=f"RowCount > {least}", result="FAIL") for least in (50, 5)]
    cause = Cause(kind="critical_rule", message="a critical rule failed: RowCount > 50 (it is 1)")
    site.run("blocked", rules=rules, causes=[cause])
    lines = inbox.alerts()[0]["message"].splitlines()
    assert [line for line in lines if "Failed rule" in line] == ["Failed rule: RowCount > 5"]


def test_a_schema_alert_and_a_waived_recovery_say_so(site, inbox):
    site.run("blocked", cause="schema")
    waiver = Waiver(target="min_score", by="oncall", reason="known", at=datetime.now(UTC))
    site.run("published", waivers=[waiver])
    alert, recovery = (each["message"] for each in inbox.alerts())
    assert "the columns in dq.yaml" in alert
    assert "Waived: min_score, by oncall" in recovery


def test_the_event_has_glues_shape_and_no_metric(site, inbox):
    site.run("blocked")
    [event] = inbox.json()
    assert event["source"] == "aws.glue-dataquality"
    assert event["detail-type"] == "Data Quality Evaluation Results Available"
    glue = {"state": "FAILED", "score": 0.0, "numRulesFailed": 1, "rulesetNames": ["orders"]}
    ours = {"dataset": "orders", "partition": "2026-06-01", "outcome": "blocked"}
    assert (glue | ours).items() <= event["detail"].items()
    assert b"987654321" not in inbox.requests[0].body


def test_a_run_of_many_dates_sends_one_summary(site, inbox):
    attempts = [site.record("published" if day % 2 else "blocked", day) for day in range(1, 31)]
    notify.deliver(site.dataset, attempts)
    [summary] = inbox.alerts()
    assert summary["title"] == "orders, 30 dates: 15 published, 15 blocked"
    assert "and 5 more" in summary["message"]
    assert len(inbox.details()) == 31
    site.run("blocked", 30)
    assert len(inbox.alerts()) == 1


def rule(team):
    return [RuleRecord(rule="RowCount > 5", result="FAIL", labels={"team": team})]


LOW = {"email": ColumnScore(score=0.5, target=0.9)}
ROUTES = {
    "its dataset": ({"datasets": ["orders"]}, "blocked", {}, True),
    "another dataset": ({"datasets": ["refunds"]}, "blocked", {}, False),
    "its outcome": ({"outcomes": ["error"]}, "error", {}, True),
    "another outcome": ({"outcomes": ["error"]}, "blocked", {}, False),
    "its label": ({"labels": {"team": "a"}}, "blocked", {"rules": rule("a")}, True),
    "another label": ({"labels": {"team": "a"}}, "blocked", {"rules": rule("b")}, False),
    "a missed target": ({}, "published", {"column_scores": LOW}, True),
    "a warning unasked": ({}, "published", {"rules": rule("a")}, False),
    "a warning asked for": ({"outcomes": ["warning"]}, "published", {"rules": rule("a")}, True),
}


@pytest.mark.parametrize("filters, outcome, fields, told", ROUTES.values(), ids=list(ROUTES))
def test_a_route_hears_its_own_trouble_and_its_recovery(
    site, inbox, filters, outcome, fields, told
):
    datasets = dict.fromkeys(["orders", "refunds"], {"raw": "{date}.csv", "rules": "r.dqdl"})
    site.configure(notify=[{"webhook": inbox.url, **filters}], datasets=datasets)
    site.run(outcome, **fields)
    site.run("published")
    assert [each["kind"] for each in inbox.alerts()] == (["alert", "recovery"] if told else [])


@pytest.mark.parametrize("blocked_days", [[2], [2, 3]], ids=["alert", "summary"])
def test_a_failed_delivery_is_recorded_and_retried(site, inbox, blocked_days):
    inbox.status = 503
    attempts = [site.record("published"), *(site.record("blocked", d) for d in blocked_days)]
    notify.deliver(site.dataset, attempts)
    site.retry()
    [failed] = notify.deliveries(site.dataset, as_partition("2026-06-02"))
    assert (failed.delivered, failed.error, failed.tries) == (False, "HTTP 503", 2)
    assert site.pending() and inbox.refused == 2

    inbox.status = 200
    site.retry()
    assert [
        entry.delivered for entry in notify.deliveries(site.dataset, as_partition("2026-06-02"))
    ] == [True]
    assert len(inbox.alerts()) == 1
    assert not site.pending() and site.retry() == []


def test_a_dead_route_spares_the_others_and_catches_up_once_corrected(site, inbox):
    good = {"webhook": f"{inbox.url}/good"}
    site.configure(notify=[{"url": "nonsense://secret"}, good])
    assert [made.delivered for made in site.run("blocked")] == [False, True]
    corrected = {"name": "nonsense", "url": inbox.url.replace("http", "json") + "/people"}
    site.configure(notify=[corrected, good])
    site.retry()
    assert (len(inbox.json("/people")), len(inbox.json("/good"))) == (1, 1)


def test_an_attempt_whose_process_died_before_notifying_is_still_reported(site, inbox):
    site.record("blocked")
    assert site.pending()
    site.retry()
    assert len(inbox.alerts()) == 1


def test_a_new_route_is_not_sent_the_past(site, inbox):
    site.run("blocked")
    site.configure(notify=[{"webhook": f"{inbox.url}/new", "name": "new"}])
    assert not site.pending()
    site.run("blocked")
    assert [each["attempt"] for each in inbox.alerts("/new")] == [2]


def test_the_watchdog_and_a_run_do_not_both_report_a_missing_date(site, inbox):
    for _ in range(2):
        notify.watch(site.dataset, [unsaved("missing")], datetime.now(UTC))
    site.run("missing")
    stale = unsaved("missing")
    site.run("published")
    notify.watch(site.dataset, [stale], datetime.now(UTC))
    assert [each["kind"] for each in inbox.alerts()] == ["alert", "recovery"]


def test_the_watchdog_leaves_a_live_run_its_summary(site, inbox):
    site.record("blocked")
    assert notify.watch(site.dataset, [], datetime.now(UTC)) == []
    notify.watch(site.dataset, [], datetime.now(UTC) + timedelta(hours=1))
    assert len(inbox.alerts()) == 1


def test_an_error_is_reported_with_the_lake_out_of_reach(site, inbox, tmp_path):
    (tmp_path / "file").touch()
    site.configure(lake="file/lake", notify=[{"webhook": inbox.url}])
    notify.deliver(site.dataset, [unsaved("error")])
    notify.report_failure(str(site.path), "orders", "the disk is gone")
    notify.report_failure(str(site.path), "orders", "the disk is gone", only_once=True)
    assert len(inbox.alerts()) == 2


@pytest.mark.parametrize("mistake", ["laek: x", "other: ${NOT_SET_ANYWHERE}"])
def test_a_broken_configuration_alerts_once_and_recovers(site, inbox, mistake):
    site.path.write_text(f"{site.path.read_text()}{mistake}\n")
    for name in ["orders", "orders", "no-such-dataset"]:
        notify.report_failure(str(site.path), name, "dq.yaml:9:1: a mistake")
    site.run("published")
    titles = [each["title"] for each in inbox.alerts()]
    assert titles == ["orders could not run", "orders recovered and runs again"]


@pytest.mark.parametrize("text", ["", "[", "- a", "notify: 3\ndatasets: 4", "notify: []"])
def test_a_configuration_that_names_nobody_is_passed_over(site, text):
    site.path.write_text(text)
    assert notify.report_failure(str(site.path), "orders", "a mistake") == []


def test_notify_test_reports_each_route(site, inbox, capsys):
    command = ["notify", "test", "--config", str(site.path)]
    assert main(command) == 0
    assert [each["kind"] for each in inbox.alerts()] == ["test"]
    inbox.status = 404
    assert main(command) == 2
    assert capsys.readouterr().out.splitlines() == [
        "test to webhook: delivered",
        "test to webhook: not delivered (HTTP 404)",
    ]
    site.configure()
    assert main(command) == 2
    assert "no route to test" in capsys.readouterr().err


@pytest.mark.parametrize("outcome", ["published", "blocked", "error", "missing", "not_ready"])
def test_every_suggested_command_exists(outcome):
    for _, command in next_steps(unsaved(outcome)):
        assert parse(shlex.split(command)[1:]).dataset == "orders"


RETRACTIONS = {
    "of a published date": ({}, "published retracted published", ["retraction"]),
    "of a blocked date": ({}, "blocked retracted published", ["alert", "retraction"]),
    "and a relapse": ({}, "blocked retracted blocked", ["alert", "retraction", "alert"]),
    "ends what a route knew": ({"outcomes": ["blocked"]}, "blocked retracted", ["alert", "retraction"]),
    "that a route did not ask for": ({"outcomes": ["blocked"]}, "published retracted", []),
}  # fmt: skip


@pytest.mark.parametrize("filters, outcomes, heard", RETRACTIONS.values(), ids=list(RETRACTIONS))
def test_a_retraction_closes_its_date_with_one_notice(site, inbox, filters, outcomes, heard):
    site.configure(notify=[{"webhook": inbox.url, **filters}])
    for outcome in outcomes.split():
        site.run(outcome, **({"causes": [], "withdrawn": 8} if outcome == "retracted" else {}))
        notify.watch(site.dataset, [], datetime.now(UTC) + timedelta(hours=1))
    assert [each["kind"] for each in inbox.alerts()] == heard
