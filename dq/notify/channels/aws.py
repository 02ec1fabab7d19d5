"""Amazon EventBridge and CloudWatch."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dq.config.notify import Aws, CloudWatch, EventBridge, Route
from dq.core.records import Attempt
from dq.notify.channels.base import TIMEOUT_SECONDS, Channel, Notification, Undelivered


def _client(service: str, settings: Aws) -> Any:
    import boto3
    from botocore.config import Config

    patience = Config(
        connect_timeout=TIMEOUT_SECONDS, read_timeout=TIMEOUT_SECONDS, retries={"max_attempts": 1}
    )
    session = boto3.Session(region_name=settings.region)
    return session.client(service, endpoint_url=settings.endpoint_url, config=patience)


@dataclass
class EventBridgeChannel(Channel):
    settings: EventBridge
    name = "eventbridge"
    route = Route.model_construct()  # Unfiltered, so that a rule can match `detail.alert`.

    @cached_property
    def client(self) -> Any:
        return _client("events", self.settings)

    def transmit(self, notification: Notification) -> None:
        entry = {
            "EventBusName": self.settings.bus,
            "Source": self.settings.source,
            "DetailType": notification.event["detail-type"],
            "Detail": json.dumps(notification.event["detail"]),
        }
        [result] = self.client.put_events(Entries=[entry])["Entries"]
        if "ErrorCode" in result:
            raise Undelivered(result["ErrorCode"])


@dataclass
class CloudWatchChannel(Channel):
    settings: CloudWatch
    name = "cloudwatch"

    @cached_property
    def client(self) -> Any:
        return _client("cloudwatch", self.settings)

    def wants_event(self, attempt: Attempt) -> bool:
        return attempt.outcome in ("published", "blocked")

    def transmit(self, notification: Notification) -> None:
        detail = notification.event["detail"]
        values = {
            "glue.data.quality.rules.passed": detail["numRulesSucceeded"],
            "glue.data.quality.rules.failed": detail["numRulesFailed"],
            "dq.score": detail["score"],
            **{f"dq.rows.{name}": count for name, count in detail["rows"].items()},
        }
        dimensions = [
            {"Name": "JobName", "Value": detail["dataset"]},
            {"Name": "EvaluationContext", "Value": detail["context"]["evaluationContext"]},
        ]
        self.client.put_metric_data(
            Namespace=self.settings.namespace,
            MetricData=[
                {"MetricName": name, "Value": value, "Dimensions": dimensions}
                for name, value in values.items()
            ],
        )
