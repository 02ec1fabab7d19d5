"""Each way out, against a real server or moto."""

import json
import logging
from datetime import UTC, datetime, timedelta

import boto3
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.servers import aws_server, free_port, smtp_server

from dq.core.errors import ConfigError
from dq.core.records import RuleRecord

HOSTILE = 'IsComplete "<script>alert(1)</script> **bold** [a](http://x)\nRun: forged"'


@pytest.fixture(scope="module")
def aws():
    with aws_server() as endpoint:
        yield lambda service: boto3.client(service, endpoint_url=endpoint)


def new_queue(aws, name):
    sqs = aws("sqs")
    url = sqs.create_queue(QueueName=name)["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]

    def drain():
        messages = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10)["Messages"]
        return [json.loads(message["Body"]) for message in messages]

    return arn["QueueArn"], drain


def fail_five_times_then_pass(site):
    made = [each for outcome in ["blocked"] * 5 + ["published"] for each in site.run(outcome)]
    assert [each.error for each in made if not each.delivered] == []


def test_mail(site):
    with smtp_server() as mailbox:
        site.configure(notify=[{"url": mailbox.url}])
        fail_five_times_then_pass(site)
    assert [message["Subject"] for message in mailbox.messages] == [
        "orders 2026-06-01 is blocked",
        "orders 2026-06-01 recovered and is published",
    ]


def test_a_column_name_stays_text(site, inbox):
    markdown = inbox.url.replace("http", "json") + "/md?format=markdown"
    with smtp_server() as mailbox:
        site.configure(notify=[{"url": f"{mailbox.url}&format=html"}, {"url": markdown}])
        site.run("blocked", rules=[RuleRecord(rule=HOSTILE, result="FAIL")])
    html = mailbox.messages[0].get_body(["html"]).get_content()
    assert "&lt;script&gt;" in html and "<script>" not in html
    text = inbox.json("/md")[0]["message"]
    assert "bold" in text and "**bold**" not in text and "[a](" not in text
    assert "\nRun: forged" not in text


def test_sns(site, aws):
    arn, drain = new_queue(aws, "pages")
    topic = aws("sns").create_topic(Name="oncall")["TopicArn"]
    aws("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn)
    site.configure(notify=[{"url": "sns://testing/testing/us-east-1/#oncall"}])
    fail_five_times_then_pass(site)
    alert, recovery = (message["Message"] for message in drain())
    assert "is blocked" in alert and "recovered" in recovery


def test_eventbridge(site, aws):
    arn, drain = new_queue(aws, "events")
    aws("events").put_rule(Name="dq", EventPattern=json.dumps({"source": ["dq-gate"]}))
    aws("events").put_targets(Rule="dq", Targets=[{"Id": "queue", "Arn": arn}])
    site.configure(sinks={"eventbridge": {}})
    fail_five_times_then_pass(site)
    assert [event["detail"]["alert"] for event in drain()] == [True, *[False] * 4, True]


def test_cloudwatch(site, aws):
    site.configure(sinks={"cloudwatch": {}})
    fail_five_times_then_pass(site)
    totals = {
        "glue.data.quality.rules.passed": 1,
        "glue.data.quality.rules.failed": 5,
        "dq.score": 1,
        "dq.rows.held": 40,
    }
    for name, total in totals.items():
        points = aws("cloudwatch").get_metric_statistics(
            Namespace="Glue Data Quality",
            MetricName=name,
            Dimensions=[
                {"Name": "JobName", "Value": "orders"},
                {"Name": "EvaluationContext", "Value": "gate"},
            ],
            StartTime=datetime.now(UTC) - timedelta(hours=1),
            EndTime=datetime.now(UTC) + timedelta(hours=1),
            Period=3600,
            Statistics=["Sum"],
        )["Datapoints"]
        assert sum(point["Sum"] for point in points) == total


def test_books_can_live_on_s3(site, inbox, aws):
    aws("s3").create_bucket(Bucket="lake")
    site.configure(lake="s3://lake/prod", notify=[{"webhook": inbox.url}])
    fail_five_times_then_pass(site)
    assert [each["kind"] for each in inbox.alerts()] == ["alert", "recovery"]


def test_prometheus(site, tmp_path):
    site.configure(sinks={"prometheus": {"folder": "metrics"}})
    site.run("blocked")
    families = text_string_to_metric_families((tmp_path / "metrics/dq_orders.prom").read_text())
    samples = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert samples["dq_outcome", "orders", "blocked"] == 1
    assert samples["dq_outcome", "orders", "published"] == 0
    assert samples["dq_rows", "orders", "held"] == 8


def test_openlineage(site, inbox):
    site.configure(sinks={"openlineage": {"url": inbox.url, "api_key": "key"}})
    site.run("published")
    start, end = inbox.json("/api/v1/lineage")
    assert (start["eventType"], end["eventType"]) == ("START", "COMPLETE")
    assert inbox.requests[0].headers["Authorization"] == "Bearer key"
    facets = end["inputs"][0]["inputFacets"]
    assert facets["dataQualityMetrics"]["rowCount"] == 10
    assert [each["success"] for each in facets["dataQualityAssertions"]["assertions"]] == [True]
    written = {o["name"]: o["outputFacets"]["outputStatistics"]["rowCount"] for o in end["outputs"]}
    assert written == {site.dataset.curated_url: 8, site.dataset.quarantine_url: 2}


@pytest.mark.parametrize("answer", [200, 302, 500, None])
def test_an_address_is_never_logged_or_stored(site, inbox, caplog, tmp_path, answer):
    caplog.set_level(logging.DEBUG)
    inbox.status = answer
    url = f"{inbox.url if answer else f'http://127.0.0.1:{free_port()}'}/s3cret"
    webhook = {"webhook": url, "headers": {"Authorization": "s3cret"}}
    site.configure(notify=[webhook, {"url": url.replace("http", "json")}])
    made = site.run("blocked")
    assert [each.delivered for each in made] == [answer == 200] * 2
    stored = [file.read_text() for file in (tmp_path / "lake").rglob("*.json")]
    assert "s3cret" not in f"{made} {stored} {caplog.text} {inbox.json()} {site.project!r}"


MISTAKES = {
    "no address": ({"name": "a"}, "give either url"),
    "two addresses": ({"url": "a://s3cret", "webhook": "http://s3cret"}, "give either url"),
    "not HTTP": ({"webhook": "file:///s3cret"}, "must start with http"),
    "not a URL": ({"url": "s3cret"}, "must be an Apprise URL"),
    "a typo": ({"url": "a://s3cret", "outcome": ["error"]}, 'did you mean "outcomes"'),
}


@pytest.mark.parametrize("route, message", MISTAKES.values(), ids=list(MISTAKES))
def test_a_mistake_in_a_route(site, route, message):
    with pytest.raises(ConfigError, match=message) as caught:
        site.configure(notify=[route])
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("path", ["/team", "/team/", "/team/api/v1/lineage"])
def test_openlineage_keeps_its_urls_path_and_names_raw_by_its_folder(site, inbox, tmp_path, path):
    site.configure(sinks={"openlineage": {"url": inbox.url + path}})
    site.run("published")
    assert [request.path for request in inbox.requests] == ["/team/api/v1/lineage"] * 2
    [raw] = inbox.json()[1]["inputs"]
    assert (raw["namespace"], raw["name"]) == ("file", str(tmp_path / "raw"))
